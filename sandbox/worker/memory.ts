import { availableParallelism } from "node:os";
import { getHeapStatistics, setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import type { ResourceLimits } from "node:worker_threads";
import { MiB } from "../../src/limits.ts";

/** What a thread holds before it has a plugin. */
const THREAD_BYTES = 10 * MiB;
const CHECK_MS = 2;

export const MAX_THREADS = Math.max(2, availableParallelism());

export function heapLimits(memoryMb: number): ResourceLimits {
  return {
    // Well above the resident limit: near its own, V8 crawls through collections instead of failing.
    maxOldGenerationSizeMb: memoryMb * 2 + 64,
    // Mostly garbage, but all of it resident.
    maxYoungGenerationSizeMb: Math.max(3, memoryMb / Math.max(8, 2 * MAX_THREADS)),
  };
}

/** The process's resident memory, against its limit. Each thread has one of these, for its own heap. */
export class Memory {
  readonly idleBytes: number;
  readonly #limitBytes: number;
  #checkAt = 0;
  /** Since the last collection. */
  #leastBuffers = 0;
  #leastGrowth = 0;
  #gc: (() => void) | undefined;

  constructor(memoryMb: number, idleBytes: number) {
    this.#limitBytes = memoryMb * MiB;
    this.idleBytes = idleBytes;
  }

  get growth(): number {
    return process.memoryUsage.rss() - this.idleBytes;
  }

  /** Whether one more instance, as large as those there are, would stay within the limit. */
  fitsAnother(threads: number): boolean {
    const { growth } = this;
    return growth + growth / threads + THREAD_BYTES < this.#limitBytes;
  }

  /** V8 does not know of the resident limit, so by itself it would collect garbage too late. */
  collectIfTight(): void {
    if (performance.now() < this.#checkAt) return;
    const { growth } = this;
    // Freed buffers stay resident until they are used again, so the resident size alone would creep upward.
    const buffers = getHeapStatistics().external_memory;
    this.#leastBuffers = Math.min(this.#leastBuffers, buffers);
    this.#leastGrowth = Math.min(this.#leastGrowth, growth);
    const isDue = Math.max(buffers - this.#leastBuffers, growth - this.#leastGrowth) > this.#limitBytes / 16;
    if (isDue && growth > this.#limitBytes / 3) {
      this.#collect();
      this.#leastBuffers = getHeapStatistics().external_memory;
      this.#leastGrowth = this.growth;
    }
    this.#checkAt = performance.now() + CHECK_MS;
  }

  #collect(): void {
    if (!this.#gc) {
      // Not at start, where it would void the compiled cache of Node's own modules.
      setFlagsFromString("--expose-gc");
      this.#gc = runInNewContext("gc");
    }
    this.#gc?.();
  }
}
