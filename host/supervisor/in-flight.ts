import type { ErrorInfo } from "../../src/errors.ts";
import { ProtocolError } from "../../src/protocol/frames.ts";
import { NO_CALL } from "../../src/protocol/messages.ts";
import type { Scope } from "../../src/values/scope.ts";
import type { Call } from "./call.ts";

const RENEW_EVERY = 512;

/** A scope, as one process knows it: by a number that means nothing elsewhere. */
export interface ScopeSlot {
  readonly number: number;
  readonly key: string;
  readonly fairnessKey: string;
  calls: number;
  /** When its last call was sent here. */
  usedAt: number;
}

/** What the kernel knows about a call that it has sent to a process. */
export interface SentCall {
  readonly id: number;
  readonly call: Call;
  readonly slot: ScopeSlot;
  readonly sentAt: number;
  /** Taken back. If it had not begun, the process may only decline it. If it had, what it says is ignored. */
  recalled?: "waiting" | "begun";
  /** It has logged, reported or asked something, so it can no longer be declined. */
  active?: true;
  /** When it was told to end. */
  signalledAt?: number;
  logBytes: number;
  requests: number;
  openRequests: number;
  refusals?: Map<number, ErrorInfo>;
}

/**
 * Which calls one process holds, and which of them have begun. A process can speak only of these, so it can never
 * answer for another process's call, nor act in a scope that has no live call there.
 */
export class InFlightCalls {
  /** The scope of the first call that was ever sent here. */
  firstScope: Scope | undefined;
  /** Whether calls of more than one user have ever been sent here. */
  isShared = false;
  #calls = new Map<number, SentCall>();
  readonly #scopes = new Map<string, ScopeSlot>();
  readonly #scopesByNumber = new Map<number, ScopeSlot>();
  #lastScope = 0;
  #lastSent = 0;
  #lastBegun = 0;
  #entered = NO_CALL;

  get size(): number {
    return this.#calls.size;
  }

  get lastSent(): number {
    return this.#lastSent;
  }

  get lastBegun(): number {
    return this.#lastBegun;
  }

  /** Calls sent but, as far as the kernel knows, not begun. */
  get backlog(): number {
    return this.#lastSent - this.#lastBegun;
  }

  get oldestWaiting(): SentCall | undefined {
    return this.#calls.get(this.#lastBegun + 1);
  }

  /** The call whose code ran last, if it is still live. */
  get running(): SentCall | undefined {
    return this.#calls.get(this.#entered);
  }

  get instances(): number {
    return this.#scopes.size;
  }

  all(): IterableIterator<SentCall> {
    return this.#calls.values();
  }

  /** The calls of all other users that still wait for their answer from here. */
  othersThan(user: string | undefined): SentCall[] {
    return [...this.all()].filter(({ call, recalled }) => call.fairnessKey !== user && !recalled && !call.answered);
  }

  find(id: number): SentCall | undefined {
    return this.#calls.get(id);
  }

  slotOf(key: string): ScopeSlot | undefined {
    return this.#scopes.get(key);
  }

  slotNumbered(number: number): ScopeSlot | undefined {
    return this.#scopesByNumber.get(number);
  }

  hasBegun(sent: SentCall): boolean {
    return sent.id <= this.#lastBegun;
  }

  add(call: Call, now: number): SentCall {
    const { key } = call.task.scope;
    let slot = this.slotOf(key);
    if (!slot) {
      this.firstScope ??= call.task.scope;
      const { fairnessKey } = call;
      this.isShared ||= fairnessKey !== this.firstScope.fairnessKey;
      slot = { number: ++this.#lastScope, key, fairnessKey, calls: 0, usedAt: now };
      this.#scopes.set(key, slot);
      this.#scopesByNumber.set(slot.number, slot);
    }
    slot.calls++;
    slot.usedAt = now;
    const sent = { id: ++this.#lastSent, call, slot, sentAt: now, logBytes: 0, requests: 0, openRequests: 0 };
    // V8 links each table that a Map outgrows to the next. Once one is old, that chain keeps every call from dying young.
    if (sent.id % RENEW_EVERY === 0) this.#calls = new Map(this.#calls);
    this.#calls.set(sent.id, sent);
    return sent;
  }

  remove(sent: SentCall): void {
    this.#calls.delete(sent.id);
    sent.slot.calls--;
  }

  /** Calls begin in the order in which they were sent. */
  enter(id: number): void {
    if (id === this.#lastBegun + 1 && id <= this.#lastSent) this.#lastBegun = id;
    else if (id !== NO_CALL) this.live(id);
    this.#entered = id;
  }

  begun(id: number): SentCall {
    const sent = this.#calls.get(id);
    if (!sent || !this.hasBegun(sent)) throw new ProtocolError("a message about a call that is not live there");
    return sent;
  }

  /** The call that a message is about. */
  live(id: number): SentCall {
    const sent = this.begun(id);
    if (sent.recalled === "waiting") throw new ProtocolError("a message about a call that was taken back");
    sent.active = true;
    return sent;
  }

  dropScope(number: number): void {
    const slot = this.#scopesByNumber.get(number);
    if (!slot || slot.calls > 0) return;
    this.#scopes.delete(slot.key);
    this.#scopesByNumber.delete(number);
  }
}
