// Scans, erasures, checkpoints and migrations run in a process of their own, so that the application's event loop goes on. A
// thread would not do: it cannot be stopped inside SQLite, and it shares the locks that closing a file drops.
import { type ChildProcess, fork } from "node:child_process";
import { join } from "node:path";
import { type ErrorInfo, GloveboxError } from "../../src/errors.ts";
import type { Limits } from "../../src/limits.ts";
import { storeFailed } from "./failure.ts";
import { Serial } from "./turns.ts";

export type Job =
  | { kind: "migrate" | "checkpoint" | "verify" | "scrub" }
  | { kind: "forget"; userId: string }
  | { kind: "prune"; before: number };

export interface Place {
  dataDir: string;
  /** The operator's data folder. It differs for a tenant's store. */
  rootDir: string;
  limits: Limits;
}

export interface Order extends Place {
  job: Job;
}

export type Report = { value?: unknown; error?: ErrorInfo };

/** Checkpoints come often while much is written, so their process waits this long for the next. */
const IDLE_MS = 30_000;

export class Maintenance {
  readonly #place: Place;
  readonly #jobs = new Serial();
  readonly #checkpoints = new Serial();
  #verifier: MaintenanceProcess | undefined;
  #checkpointer: MaintenanceProcess | undefined;
  #idle: NodeJS.Timeout | undefined;
  #isClosed = false;

  constructor(place: Place) {
    this.#place = place;
  }

  /** One at a time, since an erasure has to wait for every reader. Settles once the process is gone. */
  run<T>(job: Job): Promise<T> {
    return this.#jobs.run(async () => {
      const program = await findProgram();
      if (job.kind === "verify" && this.#isClosed) throw closed();
      const child = new MaintenanceProcess(program);
      if (job.kind === "verify") this.#verifier = child;
      return child.perform({ ...this.#place, job }).finally(() => child.end("SIGKILL")) as Promise<T>;
    });
  }

  /** One process makes them, one at a time, for tenants' stores too. It does not keep the application alive. */
  checkpoint(place: Place): Promise<void> {
    return this.#checkpoints.run(() => this.#checkpoint(place));
  }

  async #checkpoint(place: Place): Promise<void> {
    clearTimeout(this.#idle);
    try {
      const program = await findProgram();
      if (this.#isClosed) throw closed();
      const child = this.#checkpointer?.isUsable ? this.#checkpointer : new MaintenanceProcess(program).unref();
      this.#checkpointer = child;
      await child.perform({ ...place, job: { kind: "checkpoint" } });
    } finally {
      if (!this.#isClosed) this.#idle = setTimeout(() => this.#checkpointer?.end("SIGTERM"), IDLE_MS).unref();
    }
  }

  /** Lets erasures finish, and ends the rest. */
  async close(): Promise<void> {
    this.#isClosed = true;
    clearTimeout(this.#idle);
    await Promise.all([this.#verifier?.end("SIGKILL"), this.#checkpointer?.end("SIGTERM"), this.#jobs.idle]);
  }
}

class MaintenanceProcess {
  readonly #child: ChildProcess;
  readonly #ended: Promise<void>;
  #waiting: { resolve(value: unknown): void; reject(error: unknown): void } | undefined;

  constructor(program: string) {
    // What the application preloads is not for this program.
    const { NODE_OPTIONS, ...env } = process.env;
    const child = fork(program, { execArgv: [], env, stdio: ["ignore", "ignore", "inherit", "ipc"] });
    this.#child = child;
    child.on("message", ({ value, error }: Report) =>
      error ? this.#waiting?.reject(new GloveboxError(error.code, error.message)) : this.#waiting?.resolve(value),
    );
    this.#ended = new Promise<GloveboxError>((resolve) => {
      child.on("error", (error) => child.pid === undefined && resolve(storeFailed(error)));
      child.on("close", (status, killedBy) => {
        const problem = `The store's maintenance process ended early (${killedBy ?? `status ${status}`})`;
        resolve(
          child.killed ? closed() : new GloveboxError("STORE_FAILED", `${problem}. Nothing is damaged. Try again.`),
        );
      });
    }).then((error) => this.#waiting?.reject(error));
  }

  get isUsable(): boolean {
    return this.#child.connected && !this.#child.killed;
  }

  perform(order: Order): Promise<unknown> {
    return new Promise((resolve, reject) => {
      this.#waiting = { resolve, reject };
      // Not as arguments, which every user of the machine can read.
      if (this.#child.connected) this.#child.send(order);
    });
  }

  unref(): this {
    this.#child.unref();
    this.#child.channel?.unref();
    return this;
  }

  /** `SIGTERM` lets a checkpoint that has begun finish. */
  end(signal: "SIGTERM" | "SIGKILL"): Promise<void> {
    this.#child.ref();
    this.#child.channel?.ref();
    if (this.#child.pid !== undefined) this.#child.kill(signal);
    return this.#ended;
  }
}

async function findProgram(): Promise<string> {
  return join((await import("./layout.ts")).PACKAGE_ROOT, "dist", "maintenance.js");
}

function closed(): GloveboxError {
  return new GloveboxError("UNAVAILABLE", "The store is closed. Open it again.");
}
