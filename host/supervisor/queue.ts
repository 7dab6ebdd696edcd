import { type Limits, limitExceeded } from "../../src/limits.ts";
import type { Call, Holder } from "./call.ts";

function endBeforeStart(call: Call): void {
  if (!call.abortedWith) return;
  call.abortedWith = { ...call.abortedWith, blameless: true };
  call.answer(call.abortedWith);
}

/** The calls that wait for one plugin. Scopes take turns, so that none waits behind another's pile. */
export class Queue implements Holder {
  readonly #limits: Limits;
  /** Each scope's waiting calls, oldest first. An aborted one stays until it comes to the front. */
  readonly #lanes = new Map<string, Call[]>();
  readonly #waitingBy = new Map<string, number>();
  #size = 0;
  #nextDeadline = Number.POSITIVE_INFINITY;

  constructor(limits: Limits) {
    this.#limits = limits;
  }

  get size(): number {
    return this.#size;
  }

  /** Adds a new call, or refuses it. */
  add(call: Call, pluginId: string): void {
    const isFull = this.#size >= this.#limits.queuedCalls;
    if (isFull || (this.#waitingBy.get(call.fairnessKey) ?? 0) >= this.#limits.queuedCallsPerUser) {
      const limit = isFull ? "queuedCalls" : "queuedCallsPerUser";
      const { code, message } = limitExceeded(`Too many calls are waiting for ${pluginId}`, this.#limits, limit);
      call.answer({ code, message, blameless: true });
    } else {
      this.#hold(call).push(call);
    }
  }

  /** Puts a call that has had its turn back at the front. */
  putBack(call: Call): void {
    if (call.abortedWith) endBeforeStart(call);
    else this.#hold(call).unshift(call);
  }

  abort(call: Call): void {
    this.#release(call);
    endBeforeStart(call);
  }

  /** The oldest waiting call of each scope, in turn order. */
  *heads(): Generator<Call> {
    for (const [key, lane] of this.#lanes) {
      while (lane[0]?.answered) lane.shift();
      if (lane[0]) yield lane[0];
      else this.#lanes.delete(key);
    }
  }

  /** Takes a scope's oldest call. The scope goes to the back, so a running `heads()` comes to it again. */
  take(head: Call): void {
    const { key } = head.task.scope;
    const lane = this.#lanes.get(key) as Call[];
    this.#lanes.delete(key);
    lane.shift();
    if (lane.length > 0) this.#lanes.set(key, lane);
    this.#release(head);
  }

  expire(now: number): void {
    if (now < this.#nextDeadline) return;
    this.#nextDeadline = Number.POSITIVE_INFINITY;
    for (const call of this.all()) {
      call.abortIfLate(now);
      if (!call.answered) this.#nextDeadline = Math.min(this.#nextDeadline, call.deadline);
    }
  }

  of(scopeKey: string): readonly Call[] {
    return this.#lanes.get(scopeKey) ?? [];
  }

  all(): Call[] {
    return [...this.#lanes.values()].flat();
  }

  #hold(call: Call): Call[] {
    call.holder = this;
    call.queuedAt = performance.now();
    this.#size++;
    this.#waitingBy.set(call.fairnessKey, (this.#waitingBy.get(call.fairnessKey) ?? 0) + 1);
    this.#nextDeadline = Math.min(this.#nextDeadline, call.deadline);
    const { key } = call.task.scope;
    const lane = this.#lanes.get(key) ?? [];
    this.#lanes.set(key, lane);
    return lane;
  }

  #release(call: Call): void {
    call.queuedMs += performance.now() - (call.queuedAt as number);
    call.queuedAt = undefined;
    const left = (this.#waitingBy.get(call.fairnessKey) ?? 1) - 1;
    if (left > 0) this.#waitingBy.set(call.fairnessKey, left);
    else this.#waitingBy.delete(call.fairnessKey);
    if (--this.#size === 0) this.#lanes.clear();
  }
}
