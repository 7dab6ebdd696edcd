const WINDOW_MS = 0.2;
const MAX_MISSES = 8;

/**
 * Keeps the event loop awake for a moment after sending, since waking a sleeping process costs more than a
 * whole call. When that does not pay, as when both sides share a core, it is tried ever more rarely.
 */
export class Poller {
  readonly #nextTurn: (callback: () => void) => void;
  #until = 0;
  #turning = false;
  #misses = 0;
  #skips = 0;

  constructor(nextTurn: (callback: () => void) => void) {
    this.#nextTurn = nextTurn;
  }

  /** Something was sent, so something will probably come back. */
  expect(): void {
    if (this.#skips > 0) {
      this.#skips--;
      return;
    }
    this.#until = performance.now() + WINDOW_MS;
    if (this.#turning) return;
    this.#turning = true;
    this.#nextTurn(this.#turn);
  }

  arrived(): void {
    if (this.#until === 0) return;
    this.#until = 0;
    this.#misses = 0;
  }

  readonly #turn = (): void => {
    if (performance.now() < this.#until) {
      this.#nextTurn(this.#turn);
      return;
    }
    this.#turning = false;
    if (this.#until === 0) return;
    this.#until = 0;
    this.#skips = 2 ** this.#misses - 1;
    this.#misses = Math.min(this.#misses + 1, MAX_MISSES);
  };
}
