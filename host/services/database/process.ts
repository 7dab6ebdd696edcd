import * as z from "zod";
import { ERROR_CODES, GloveboxError } from "../../../src/errors.ts";
import { type Limits, MiB, OVERLOADED } from "../../../src/limits.ts";
import { encodeFrame, FrameReader } from "../../../src/protocol/frames.ts";
import type { Child } from "../../jail/index.ts";
import { stringifyInSteps } from "../../store/json-pieces.ts";
import { sharingTurns } from "../json.ts";
import { MESSAGE, type Message, type Outcome, type Task } from "./messages.ts";

/** Room for a result of the largest size, whatever the plugin's own limit. */
export const LEAST_MEMORY_MB = 192;
/** What a process still holds would count against the next query. */
const REUSABLE_GROWTH = 48 * MiB;

const OUTCOME = z.object({
  textBytes: z.int().min(0).default(0),
  error: z.object({ code: z.enum(ERROR_CODES), message: z.string() }).optional(),
  hasState: z.boolean(),
  inTransaction: z.boolean(),
  fileBytes: z.int().min(0).optional(),
});

/** The kernel's side of one database process. Its answers are checked like a plugin's. */
export class DatabaseProcess {
  /** Never rejects. */
  readonly exited: Promise<void>;
  readonly #child: Child;
  readonly #limits: Limits;
  readonly #memoryMb: number;
  readonly #ready: Promise<unknown>;
  #waiting: { resolve(outcome: Outcome): void; reject(error: unknown): void } | undefined;
  #death: unknown;

  constructor(child: Child, limits: Limits, memoryMb: number) {
    this.#limits = limits;
    this.#memoryMb = memoryMb;
    this.#child = child;
    this.#listen();
    const died = () => {
      child.release();
      this.#death ??= this.#cause();
      this.#waiting?.reject(this.#death);
    };
    this.exited = child.ended.then(died, died);
    this.#ready = this.#next().then(() => child.startWatch(this.#memoryMb * MiB));
    this.#ready.catch(() => {});
  }

  get isEnding(): boolean {
    return this.#death !== undefined || this.#child.verdict() !== "none";
  }

  get isReusable(): boolean {
    return !this.isEnding && (this.#child.growthBytes() ?? 0) < REUSABLE_GROWTH;
  }

  /** Rejects only once the process is dead. */
  async perform(task: Task, blobs: Uint8Array | null = null, signal?: AbortSignal): Promise<Outcome> {
    const cancel = () => this.kill(signal?.reason);
    signal?.addEventListener("abort", cancel);
    if (signal?.aborted) cancel();
    let timer: NodeJS.Timeout | undefined;
    this.#setBusy(true);
    try {
      const text = await sharingTurns(stringifyInSteps(task), true);
      await this.#ready;
      if (this.#death) throw await this.exited.then(() => this.#death);
      const { queryTimeoutMs } = this.#limits;
      timer = setTimeout(() => {
        const message = `A query was stopped after ${queryTimeoutMs} ms (limits.queryTimeoutMs). Add an index, or ask for less.`;
        this.kill(new GloveboxError("TIMEOUT", message));
      }, queryTimeoutMs);
      // If it cannot be sent, the process has died, and that is what is reported.
      this.#child.socket(0).write(encodeFrame([0, text, blobs]));
      return await this.#next();
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener("abort", cancel);
      this.#setBusy(this.#death !== undefined);
    }
  }

  kill(reason: unknown = new GloveboxError("CANCELLED", "The database was closed.")): void {
    this.#death ??= reason;
    this.#child.ref();
    this.#child.kill();
  }

  #listen(): void {
    // JSON can make an error's text six times as long.
    const maxBytes = this.#limits.valueBytes + 6 * this.#limits.errorBytes + MiB;
    const reader = new FrameReader<Message>(MESSAGE, maxBytes, ([, text, bytes]) => {
      const { textBytes, ...outcome } = OUTCOME.parse(JSON.parse(text));
      if (!this.#death) this.#waiting?.resolve({ ...outcome, packed: bytes ? { bytes, textBytes } : undefined });
    });
    const output = this.#child.socket(1).on("data", (chunk: Buffer) => {
      try {
        reader.push(chunk);
      } catch {
        output.destroy();
        this.kill(new GloveboxError("CRASHED", "The database's process broke the protocol."));
      }
    });
  }

  #next(): Promise<Outcome> {
    return new Promise((resolve, reject) => {
      this.#waiting = { resolve, reject };
    });
  }

  /** An idle process does not keep Node alive. */
  #setBusy(busy: boolean): void {
    this.#child.setBusy(busy);
    this.#child[busy ? "ref" : "unref"]();
  }

  #cause(): GloveboxError {
    const verdict = this.#child.verdict();
    if (verdict === "total") return new GloveboxError("MEMORY_LIMIT", `A query was stopped. ${OVERLOADED}`);
    if (verdict !== "memory") return new GloveboxError("CRASHED", "The database's process ended.");
    const problem = `A query was stopped for using more than ${this.#memoryMb} MiB (limits.memory_mb)`;
    return new GloveboxError("MEMORY_LIMIT", `${problem}. Sort or group fewer rows, or add an index.`);
  }
}
