import type { Answer, GuestCall } from "../call.ts";

const joined = new WeakMap<GuestCall, Promise<unknown>>();

/**
 * The calls that a request may belong to, the likeliest first. Code that resumes from a queue or a promise that calls
 * share does not show which it serves, so its request goes on through the next of them when one ends.
 */
export class Carrier {
  readonly #calls: GuestCall[];
  readonly isShared: boolean;

  constructor(likeliest: GuestCall, live: Iterable<GuestCall> = []) {
    this.#calls = [...new Set([likeliest, ...live])];
    this.isShared = this.#calls.length > 1;
  }

  /** Once all have ended it is the last, which refuses every request. */
  get call(): GuestCall {
    while (this.#calls.length > 1 && this.#calls[0]?.ended) this.#calls.shift();
    return this.#calls[0] as GuestCall;
  }

  /** Makes them all known to the kernel, which keeps a shared request open for those that it knows. */
  async join(): Promise<void> {
    for (const call of this.#calls)
      if (!joined.has(call))
        joined.set(
          call,
          call.ask("network.join", {}).catch(() => {}),
        );
    await Promise.all(this.#calls.map((call) => joined.get(call)));
  }

  /** The kernel does each step once, however often it is asked for. */
  async request<Value>(name: string, args: unknown, bytes?: Uint8Array): Promise<Answer<Value>> {
    for (;;) {
      const { call } = this;
      try {
        return await call.request<Value>(name, args, bytes);
      } catch (error) {
        if (!call.ended || this.call.ended) throw error;
      }
    }
  }
}

const turnsOfCalls = new WeakMap<GuestCall, { free: number; waiting: (() => void)[] }>();

/**
 * Settles when this call may begin another request, with the function that ends its turn. Each turn takes up to two
 * of the call's open requests. Some stay free, or an abort would wait behind the very requests that it should end.
 */
export async function takeTurn(call: GuestCall): Promise<() => void> {
  const turns = turnsOfCalls.get(call) ?? { free: Math.max(1, (call.limits.openRequests - 1) >> 1), waiting: [] };
  turnsOfCalls.set(call, turns);
  if (turns.free > 0) turns.free--;
  else await new Promise<void>((resolve) => turns.waiting.push(resolve));
  return () => {
    const next = turns.waiting.shift();
    if (next) next();
    else turns.free++;
  };
}
