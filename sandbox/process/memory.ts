// The kernel limits resident memory, of which V8 knows nothing. So each runtime collects garbage in time by itself.
import { getHeapStatistics, setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";

/** Measuring takes longer than a whole call, so it is done at most this often. */
export const MEMORY_CHECK_MS = 2;

/** Well above the resident limit: near its own, V8 crawls through collections instead of failing. */
export const heapLimitMb = (memoryMb: number): number => memoryMb * 2 + 64;

/** How far a size has risen from its lowest since the last collection. */
export class Rise {
  readonly #measure: () => number;
  #least = 0;

  constructor(measure: () => number) {
    this.#measure = measure;
  }

  get bytes(): number {
    const now = this.#measure();
    this.#least = Math.min(this.#least, now);
    return now - this.#least;
  }

  collected(): void {
    this.#least = this.#measure();
  }
}

/** This thread's buffers. Freed ones stay resident until they are reused, so the resident size alone creeps upward. */
export const ownBuffers = new Rise(() => getHeapStatistics().external_memory);

/** Gives `gc` to later contexts. As a flag at start, it would void the compiled cache of Node's own modules. */
export const exposeGc = (): void => setFlagsFromString("--expose-gc");

let gc: (() => void) | undefined;

export function collectOwnGarbage(): void {
  if (!gc) exposeGc();
  gc ??= runInNewContext("gc");
  gc?.();
  ownBuffers.collected();
}
