import { type ErrorCode, GloveboxError } from "../../src/errors.ts";
import { type Limits, limitExceeded } from "../../src/limits.ts";
import { type FromGuest, PROGRESS, REQUEST } from "../../src/protocol/messages.ts";
import type { Reply } from "../../src/protocol/payloads.ts";
import { describeFault, findJsonFault } from "../../src/values/json.ts";
import { cut, utf8Length } from "../../src/values/text.ts";

export interface Answer<Value> {
  value: Value;
  bytes: Uint8Array | null;
}

interface Pending {
  resolve(answer: Answer<unknown>): void;
  reject(error: Error): void;
}

type RequestMessage = Extract<FromGuest, [typeof REQUEST, ...unknown[]]>;

const MAX_PROGRESS_BYTES = 1024;

/** One live call, as its instance sees it: its signal, and its requests to the kernel. */
export class GuestCall {
  readonly id: number;
  readonly limits: Limits;
  readonly #send: (message: FromGuest) => void;
  #ended = false;
  #lastRequest = 0;
  // All made on first use: most calls need none of them.
  #pending: Map<number, Pending> | undefined;
  /** Requests that wait for an earlier one's reply, so that no more than `openRequests` are open. */
  #held: RequestMessage[] | undefined;
  #refusals: WeakMap<object, number> | undefined;
  #controller: AbortController | undefined;

  constructor(id: number, limits: Limits, send: (message: FromGuest) => void) {
    this.id = id;
    this.limits = limits;
    this.#send = send;
  }

  get ended(): boolean {
    return this.#ended;
  }

  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    return this.#controller.signal;
  }

  /** Asks the kernel for something. `Value` is what the service of that name is known to give. */
  async request<Value>(name: string, args: unknown, bytes: Uint8Array | null = null): Promise<Answer<Value>> {
    if (this.#ended) throw callEnded();
    const fault = findJsonFault(args, this.limits.valueDepth);
    if (fault) throw new GloveboxError("INVALID_INPUT", `${name}: ${describeFault("arguments", fault)}.`);
    const text = JSON.stringify(args);
    if (utf8Length(text) > this.limits.valueBytes) {
      throw limitExceeded(`The arguments of ${name} are too large`, this.limits, "valueBytes");
    }

    const message: RequestMessage = [REQUEST, this.id, this.#lastRequest + 1, name, text, bytes];
    const answer = new Promise<Answer<unknown>>((resolve, reject) => {
      this.#pending ??= new Map();
      this.#held ??= [];
      if (this.#pending.size >= this.limits.openRequests) this.#held.push(message);
      else this.#send(message);
      // Only now, since sending may overflow the stack, and the kernel allows no gap in the numbers.
      this.#pending.set(++this.#lastRequest, { resolve, reject });
    });
    return answer as Promise<Answer<Value>>;
  }

  /** `request`, for a service that gives no bytes. */
  async ask<Value>(name: string, args: unknown, bytes?: Uint8Array): Promise<Value> {
    return (await this.request<Value>(name, args, bytes)).value;
  }

  settle(request: number, text: string, bytes: Uint8Array | null): void {
    const pending = this.#pending?.get(request);
    if (!pending) return;
    this.#pending?.delete(request);
    const next = this.#held?.shift();
    if (next) this.#send(next);

    const reply: Reply = JSON.parse(text);
    if (!("error" in reply)) {
      pending.resolve({ value: reply.value, bytes });
      return;
    }
    const refusal = new GloveboxError(reply.error.code, reply.error.message);
    this.#refusals ??= new WeakMap();
    this.#refusals.set(refusal, request);
    pending.reject(refusal);
  }

  /** The request that the kernel refused with this very error, if it did. */
  refusedRequest(error: unknown): number | undefined {
    return this.#refusals?.get(error as object);
  }

  progress(fraction: number, message = ""): void {
    if (this.#ended) return;
    const millionths = Math.round(Math.min(1, Math.max(0, Number(fraction) || 0)) * 1e6);
    this.#send([PROGRESS, this.id, millionths, cut(String(message), MAX_PROGRESS_BYTES)]);
  }

  cancel(code: ErrorCode): void {
    const timedOut = code === "TIMEOUT";
    this.#controller ??= new AbortController();
    this.#controller.abort(
      timedOut
        ? new DOMException("The call reached its deadline.", "TimeoutError")
        : new DOMException("The call was cancelled.", "AbortError"),
    );
    this.end();
  }

  /** From here on, `ctx` stops working. */
  end(): void {
    this.#ended = true;
    if (!this.#pending) return;
    for (const { reject } of this.#pending.values()) reject(callEnded());
    this.#pending.clear();
  }
}

export function callEnded(): GloveboxError {
  return new GloveboxError("CANCELLED", "This call has ended, and its ctx with it. Use the ctx of the current call.");
}
