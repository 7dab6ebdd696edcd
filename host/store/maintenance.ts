// Scans, erasures and migrations run in a process of their own, so that the application's event loop goes on. A
// thread would not do: it cannot be stopped inside SQLite, and it shares the locks that closing a file drops.
import { fork } from "node:child_process";
import { join } from "node:path";
import { type ErrorInfo, GloveboxError } from "../../src/errors.ts";
import type { Limits } from "../../src/limits.ts";
import { storeFailed } from "./failure.ts";

export type Job =
  | { kind: "migrate" | "checkpoint" | "verify" | "scrub" }
  | { kind: "forget"; userId: string }
  | { kind: "prune"; before: number };

export interface Order {
  dataDir: string;
  limits: Limits;
  job: Job;
}

export type Report = { value?: unknown; error?: ErrorInfo };

export class Maintenance {
  readonly #place: Omit<Order, "job">;
  readonly #closing = new AbortController();
  #last: Promise<unknown> = Promise.resolve();
  #checkpoint: Promise<unknown> | undefined;

  constructor(dataDir: string, limits: Limits) {
    this.#place = { dataDir, limits };
  }

  /** One at a time, since an erasure has to wait for every reader. */
  run<T>(job: Job): Promise<T> {
    const signal = job.kind === "verify" ? this.#closing.signal : undefined;
    const result = this.#last.then(() => perform({ ...this.#place, job }, signal));
    this.#last = result.catch(() => {});
    return result as Promise<T>;
  }

  /** If it fails, the log goes on growing, and so it is asked for again. */
  checkpoint(): void {
    this.#checkpoint ??= perform({ ...this.#place, job: { kind: "checkpoint" } }, this.#closing.signal)
      .catch(() => {})
      .finally(() => {
        this.#checkpoint = undefined;
      });
  }

  /** Lets erasures finish, and ends the rest. */
  async close(): Promise<void> {
    this.#closing.abort();
    await Promise.all([this.#last, this.#checkpoint]);
  }
}

/** Settles once the process is gone. */
async function perform(order: Order, signal: AbortSignal | undefined): Promise<unknown> {
  const { PACKAGE_ROOT } = await import("./layout.ts");
  // What the application preloads is not for this program.
  const { NODE_OPTIONS, ...env } = process.env;
  return new Promise((resolve, reject) => {
    const program = join(PACKAGE_ROOT, "dist", "maintenance.js");
    const stdio = ["ignore", "ignore", "inherit", "ipc"] as const;
    const child = fork(program, { execArgv: [], env, stdio: [...stdio], signal, killSignal: "SIGKILL" });
    let report: Report | undefined;
    child.on("message", (message: Report) => {
      report = message;
    });
    child.on("error", (error) => child.pid === undefined && reject(storeFailed(error)));
    child.on("close", (status, killedBy) => {
      if (report?.error) reject(new GloveboxError(report.error.code, report.error.message));
      else if (report) resolve(report.value);
      else if (signal?.aborted) reject(new GloveboxError("UNAVAILABLE", "The store is closed. Open it again."));
      else {
        const problem = `The store's maintenance process ended early (${killedBy ?? `status ${status}`})`;
        reject(new GloveboxError("STORE_FAILED", `${problem}. Nothing is damaged. Try again.`));
      }
    });
    // Not as arguments, which every user of the machine can read.
    if (child.connected) child.send(order);
  });
}
