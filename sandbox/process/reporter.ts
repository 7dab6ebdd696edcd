import { performance } from "node:perf_hooks";
import type { Limits } from "../../src/limits.ts";
import {
  BLAME,
  DECLINED,
  DROPPED,
  ENTER,
  FAILED,
  FROM_GUEST,
  type FromGuest,
  isAnswer,
  LOG,
  NO_CALL,
  PROGRESS,
  REQUEST,
} from "../../src/protocol/messages.ts";
import type { Failure } from "../../src/protocol/payloads.ts";
import type { Outbox } from "./outbox.ts";
import { Quota } from "./quota.ts";

/** No finished answer waits in a batch longer than this, unless a call blocks the process. */
const BATCH_MS = 0.15;
const PROGRESS_EVERY_MS = 20;

/** Tells the kernel about calls, and keeps what a runtime says within the protocol's rules. */
export class Reporter {
  readonly #outbox: Outbox;
  readonly #limits: Limits;
  readonly #live = new Map<number, Quota>();
  #entered = NO_CALL;
  #batchSince = 0;
  /** Each call that begins renews the allowance for lines that belong to no call. */
  #hasBegunAny = true;

  constructor(outbox: Outbox, limits: Limits) {
    this.#outbox = outbox;
    this.#limits = limits;
  }

  /**
   * Whether a call may begin. The mark is saved before the fence is read, and the kernel writes the fence before
   * it reads the marks, so a call never runs both here and in another process.
   */
  begin(call: number): boolean {
    this.enter(call);
    if (call > this.#outbox.readFence()) {
      this.#open(call);
      this.#hasBegunAny = true;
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
    const [kind, call] = message;
    if (call === NO_CALL && this.#hasBegunAny) {
      this.#open(NO_CALL);
      this.#hasBegunAny = false;
    }
    if (!FROM_GUEST.includes(kind) || !this.#live.get(call)?.admits(message)) return;
    if (isAnswer(message)) this.#live.delete(call);
    this.#outbox.add(message);
    // The call may never yield again. Its log can wait in the journal, but its progress is of use only now.
    if (kind === LOG) this.#outbox.save();
    if (kind === PROGRESS) this.flush();
    // The kernel gets the next chunk ready while the plugin works on the last.
    if (kind === REQUEST && message[3] === "stream.read") this.flush();
  }

  fail(call: number, code: Failure["code"], message: string): void {
    this.send([FAILED, call, JSON.stringify({ code, message } satisfies Failure)]);
  }

  /** Answers for a call that ignored its signal. */
  abandon(call: number): void {
    this.fail(call, "CRASHED", "The call did not end when it was told to.");
  }

  dropped(scope: number): void {
    this.#outbox.add([DROPPED, scope]);
  }

  /** This scope holds up the others, or holds much of the memory that they share. */
  blame(scope: number): void {
    this.#outbox.add([BLAME, scope]);
    this.flush();
  }

  /** Call this before going back to the event loop. */
  flush(): void {
    this.#batchSince = 0;
    this.#outbox.flush();
  }

  #open(call: number): void {
    this.#live.set(call, new Quota(this.#limits.logBytes, PROGRESS_EVERY_MS));
  }
}
