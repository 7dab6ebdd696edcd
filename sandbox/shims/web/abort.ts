import { coded, tag } from "../shared/define.ts";
import { defineHandler } from "../shared/listeners.ts";
import { Event, EventTarget } from "./events.ts";

const PERMIT = Symbol();
let abort: (signal: AbortSignal, reason: unknown) => void;

export class AbortSignal extends EventTarget {
  #aborted = false;
  #reason: unknown;

  static {
    abort = (signal, reason) => {
      if (signal.#aborted) return;
      signal.#aborted = true;
      signal.#reason = reason === undefined ? new DOMException("This operation was aborted", "AbortError") : reason;
      signal.dispatchEvent(new Event("abort"));
    };
  }

  constructor(permit: symbol) {
    if (permit !== PERMIT) throw coded(new TypeError("Illegal constructor"), "ERR_ILLEGAL_CONSTRUCTOR");
    super();
  }

  static abort(reason?: unknown): AbortSignal {
    const signal = new AbortSignal(PERMIT);
    abort(signal, reason);
    return signal;
  }

  static timeout(delayMs: number): AbortSignal {
    const signal = new AbortSignal(PERMIT);
    setTimeout(
      () => abort(signal, new DOMException("The operation was aborted due to timeout", "TimeoutError")),
      delayMs,
    );
    return signal;
  }

  static any(signals: Iterable<AbortSignal>): AbortSignal {
    const sources = [...signals];
    const done = sources.find((source) => source.aborted);
    if (done) return AbortSignal.abort(done.reason);
    const signal = new AbortSignal(PERMIT);
    function follow(this: AbortSignal) {
      for (const source of sources) source.removeEventListener("abort", follow);
      abort(signal, this.reason);
    }
    for (const source of sources) source.addEventListener("abort", follow);
    return signal;
  }

  get aborted(): boolean {
    return this.#aborted;
  }

  get reason(): unknown {
    return this.#reason;
  }

  throwIfAborted(): void {
    if (this.#aborted) throw this.#reason;
  }
}

export class AbortController {
  readonly #signal = new AbortSignal(PERMIT);

  get signal(): AbortSignal {
    return this.#signal;
  }

  abort(reason?: unknown): void {
    abort(this.#signal, reason);
  }
}

defineHandler(AbortSignal.prototype, "abort");
tag(AbortSignal, AbortController);
