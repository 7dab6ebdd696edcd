import type { Reporter } from "../process/reporter.ts";
import type { Slate, Slates } from "./slates.ts";

/** An instance runs series once this many calls in a row have each answered at once, and done nothing else. */
const PLAIN_CALLS = 500;
/** As arguments, these take 128 KiB of stack, which is more than closing a series does. */
let padding: number[] | undefined;

/** The process's side of one instance's series: whether it may run one, and what the kernel is told of it. */
export class SeriesKeeper {
  readonly #reporter: Reporter;
  readonly #slates: Slates;
  readonly #handOver: (buffers: ArrayBuffer[]) => boolean;
  #plainCalls = 0;
  #slate: Slate | undefined;
  #isHandedOver = false;
  #open: { first: number; count: number; slate: Slate } | undefined;

  /** `handOver` moves the slate and the fence into the isolate, if it can. */
  constructor(reporter: Reporter, slates: Slates, handOver: (buffers: ArrayBuffer[]) => boolean) {
    this.#reporter = reporter;
    this.#slates = slates;
    this.#handOver = handOver;
  }

  countCall(): void {
    this.#plainCalls++;
  }

  /** A call has done more than answer at once. */
  startCountAgain(): void {
    this.#plainCalls = 0;
  }

  /**
   * A callback runs on what the plugin has left of the stack. If that is too little to close the open series, this
   * throws the plugin a `RangeError` now, and not halfway through.
   */
  requireStack(): void {
    if (!this.#open) return;
    padding ??= new Array(16_384).fill(0);
    Reflect.apply(Function.prototype, undefined, padding);
  }

  /** False if these calls must go in one at a time. */
  open(first: number, count: number): boolean {
    if (this.#plainCalls < PLAIN_CALLS) return false;
    const slate = this.#slate ?? this.#borrow();
    if (!slate || !this.#isHandedOver) return false;
    this.#reporter.beginSeries(first, count, slate.number);
    slate.open(first);
    this.#open = { first, count, slate };
    return true;
  }

  /** Passes on the answers of the open series, if there is one, and gives the call after them, which has begun. */
  close(): number | undefined {
    if (!this.#open) return undefined;
    const { first, count, slate } = this.#open;
    this.#open = undefined;
    return this.#reporter.endSeries(slate.close(first, count));
  }

  /** Only once the isolate is gone. */
  release(): void {
    if (this.#slate) this.#slates.takeBack(this.#slate);
    this.#slate = undefined;
  }

  #borrow(): Slate | undefined {
    this.#slate = this.#slates.lend();
    if (this.#slate) this.#isHandedOver = this.#handOver(this.#slate.buffers());
    return this.#slate;
  }
}
