import { ProtocolError } from "../../src/protocol/frames.ts";
import { NO_CALL } from "../../src/protocol/messages.ts";
import type { Scope } from "../../src/values/scope.ts";
import type { Call } from "./call.ts";
import { SentCall, type Tenancy } from "./sent-call.ts";

const RENEW_EVERY_CALLS = 1024;

/**
 * Which calls one process holds, and which of them have begun. A process can speak only of these, so it can never
 * answer for another process's call, nor act in a scope that has no live call there.
 */
export class Ledger {
  /** The scope of the first call that was ever sent here. */
  firstScope: Scope | undefined;
  #calls = new Map<number, SentCall>();
  readonly #scopes = new Map<string, Tenancy>();
  readonly #scopesByNumber = new Map<number, Tenancy>();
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

  find(id: number): SentCall | undefined {
    return this.#calls.get(id);
  }

  tenancyOf(key: string): Tenancy | undefined {
    return this.#scopes.get(key);
  }

  hasBegun(sent: SentCall): boolean {
    return sent.id <= this.#lastBegun;
  }

  add(call: Call, now: number): SentCall {
    const { key } = call.task.scope;
    let tenancy = this.tenancyOf(key);
    if (!tenancy) {
      this.firstScope ??= call.task.scope;
      tenancy = { number: ++this.#lastScope, key, calls: 0 };
      this.#scopes.set(key, tenancy);
      this.#scopesByNumber.set(tenancy.number, tenancy);
    }
    tenancy.calls++;
    const sent = new SentCall(++this.#lastSent, call, tenancy, now);
    // V8 links each outgrown table of a Map to the next. Once one of them is old, the chain keeps every later call
    // alive through young collections. A new Map breaks it.
    if (sent.id % RENEW_EVERY_CALLS === 0) this.#calls = new Map(this.#calls);
    this.#calls.set(sent.id, sent);
    return sent;
  }

  remove(sent: SentCall): void {
    this.#calls.delete(sent.id);
    sent.tenancy.calls--;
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
    if (sent.recalled) throw new ProtocolError("a message about a call that was taken back");
    sent.active = true;
    return sent;
  }

  dropScope(number: number): void {
    const tenancy = this.#scopesByNumber.get(number);
    if (!tenancy || tenancy.calls > 0) return;
    this.#scopes.delete(tenancy.key);
    this.#scopesByNumber.delete(number);
  }
}
