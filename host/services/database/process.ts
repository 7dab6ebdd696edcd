import { join } from "node:path";
import { GloveboxError } from "../../../src/errors.ts";
import { type Limits, MiB } from "../../../src/limits.ts";
import { PACKAGE_ROOT } from "../../store/layout.ts";
import { Tethered } from "../stores/tethered.ts";
import type { Outcome, Task } from "./messages.ts";

const PROGRAM = join(PACKAGE_ROOT, "dist", "database.js");
/** Room for a result of the largest size, whatever the plugin's own limit. */
const LEAST_MEMORY_MB = 192;
/** What a process still holds would count against the next query. */
const REUSABLE_GROWTH = 48 * MiB;

/** The kernel's side of one database process. */
export class DatabaseProcess {
  /** Never rejects. */
  readonly exited: Promise<void>;
  readonly #tree: Tethered;
  readonly #limits: Limits;
  readonly #memoryMb: number;
  readonly #ready: Promise<unknown>;
  #waiting: { resolve(message: unknown): void; reject(error: unknown): void } | undefined;
  #death: unknown;

  constructor(limits: Limits, memoryMb: number) {
    this.#limits = limits;
    this.#memoryMb = Math.max(memoryMb, LEAST_MEMORY_MB);
    this.#tree = new Tethered([process.execPath, "--expose-gc", "--max-semi-space-size=2", PROGRAM], {
      cwd: "/",
      stdio: ["ignore", "ignore", "ignore", "ipc"],
      // The write-ahead log grows without end while a reader stays open.
      fileBytes: 2 * limits.databaseBytes + 16 * MiB,
    });
    this.#tree.process.on("message", (message) => this.#waiting?.resolve(message));
    const died = () => {
      this.#death ??= this.#cause();
      this.#waiting?.reject(this.#death);
    };
    this.exited = this.#tree.exited.then(died, died);
    this.#ready = this.#next().then(() => this.#tree.startWatch(this.#memoryMb * MiB));
    this.#ready.catch(() => {});
  }

  get isReusable(): boolean {
    return this.#death === undefined && (this.#tree.watch.growthBytes() ?? 0) < REUSABLE_GROWTH;
  }

  /** Rejects only once the process is dead. */
  async perform(task: Task, signal?: AbortSignal): Promise<Outcome> {
    const cancel = () => this.kill(signal?.reason);
    signal?.addEventListener("abort", cancel);
    if (signal?.aborted) cancel();
    let timer: NodeJS.Timeout | undefined;
    this.#setBusy(true);
    try {
      await this.#ready;
      if (this.#death) throw await this.exited.then(() => this.#death);
      const { queryTimeoutMs } = this.#limits;
      timer = setTimeout(() => {
        const message = `A query was stopped after ${queryTimeoutMs} ms (limits.queryTimeoutMs). Add an index, or ask for less.`;
        this.kill(new GloveboxError("TIMEOUT", message));
      }, queryTimeoutMs);
      // If it cannot be sent, the process has died, and that is what is reported.
      this.#tree.process.send(task, () => {});
      return (await this.#next()) as Outcome;
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener("abort", cancel);
      this.#setBusy(this.#death !== undefined);
    }
  }

  kill(reason: unknown = new GloveboxError("CANCELLED", "The database was closed.")): void {
    this.#death ??= reason;
    this.#tree.process.ref();
    this.#tree.kill();
  }

  #next(): Promise<unknown> {
    return new Promise((resolve, reject) => {
      this.#waiting = { resolve, reject };
    });
  }

  /** An idle process does not keep Node alive. */
  #setBusy(busy: boolean): void {
    const { process, watch } = this.#tree;
    watch.setBusy(busy);
    for (const handle of [process, process.channel]) handle?.[busy ? "ref" : "unref"]();
  }

  #cause(): GloveboxError {
    if (this.#tree.watch.verdict() !== "memory") return new GloveboxError("CRASHED", "The database's process ended.");
    const problem = `A query was stopped for using more than ${this.#memoryMb} MiB (limits.memory_mb)`;
    return new GloveboxError("MEMORY_LIMIT", `${problem}. Sort or group fewer rows, or add an index.`);
  }
}
