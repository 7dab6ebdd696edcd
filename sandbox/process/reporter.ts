import { performance } from "node:perf_hooks";
import type { Limits } from "../../src/limits.ts";
import {
  DECLINED,
  DROPPED,
  ENTER,
  FAILED,
  type FromGuest,
  LOG,
  NO_CALL,
  PROGRESS,
  REQUEST,
  RETURNED,
} from "../../src/protocol/messages.ts";
import { type Failure, LOG_LINE_BYTES } from "../../src/protocol/payloads.ts";
import type { Outbox } from "./outbox.ts";

/** No finished answer waits in a batch longer than this, unless a call blocks the process. */
const BATCH_MS = 0.15;
const PROGRESS_EVERY_MS = 20;

interface Allowance {
  logBytes: number;
  progressAt: number;
  completed: boolean;
}

/** Progress is thinned out, but the first report of completion always passes. */
function isDue(allowance: Allowance, millionths: number): boolean {
  const completes = millionths >= 1e6 && !allowance.completed;
  if (!completes && performance.now() < allowance.progressAt) return false;
  allowance.completed ||= completes;
  allowance.progressAt = performance.now() + PROGRESS_EVERY_MS;
  return true;
}

/** Tells the kernel about calls, and keeps what a runtime says within the protocol's rules. */
export class Reporter {
  readonly #outbox: Outbox;
  readonly #limits: Limits;
  readonly #live = new Map<number, Allowance>();
  #entered = NO_CALL;
  #batchSince = 0;

  constructor(outbox: Outbox, limits: Limits) {
    this.#outbox = outbox;
    this.#limits = limits;
    this.#open(NO_CALL);
  }

  /**
   * Whether a call may begin. The mark is saved before the fence is read, and the kernel writes the fence before
   * it reads the marks, so a call never runs both here and in another process.
   */
  begin(call: number): boolean {
    this.enter(call);
    if (call > this.#outbox.readFence()) {
      this.#open(call);
      return true;
    }
    this.#outbox.add([DECLINED, call]);
    return false;
  }

  /** Plugin code is about to run for this call, which gets the blame if the process then has to be killed. */
  enter(call: number): void {
    const now = performance.now();
    if (this.#batchSince > 0 && now - this.#batchSince > BATCH_MS) this.flush();
    this.#batchSince ||= now;
    if (call !== this.#entered) this.#outbox.add([ENTER, call]);
    this.#entered = call;
    this.#outbox.save();
  }

  /** Passes on what an instance says. Anything of another kind, or about a call that has ended, is dropped. */
  send(message: FromGuest): void {
    const allowance = this.#live.get(message[1]);
    if (!allowance) return;
    switch (message[0]) {
      case LOG:
        // The line that passes the limit is still sent, for the kernel to cut.
        if (allowance.logBytes < 0) return;
        allowance.logBytes -= Buffer.byteLength(message[3]) + LOG_LINE_BYTES;
        this.#outbox.add(message);
        this.#outbox.save();
        return;
      case PROGRESS:
        if (!isDue(allowance, message[2])) return;
        this.#outbox.add(message);
        this.flush();
        return;
      case REQUEST:
        this.#outbox.add(message);
        return;
      case RETURNED:
      case FAILED:
        this.#live.delete(message[1]);
        this.#outbox.add(message);
    }
  }

  fail(call: number, code: Failure["code"], message: string): void {
    this.send([FAILED, call, JSON.stringify({ code, message } satisfies Failure)]);
  }

  dropped(scope: number): void {
    this.#outbox.add([DROPPED, scope]);
  }

  /** Call this before going back to the event loop. */
  flush(): void {
    this.#batchSince = 0;
    this.#outbox.flush();
  }

  #open(call: number): void {
    this.#live.set(call, { logBytes: this.#limits.logBytes, progressAt: 0, completed: false });
  }
}
