import { availableParallelism } from "node:os";
import type { ResourceLimits } from "node:worker_threads";
import { MiB } from "../../src/limits.ts";
import { collectOwnGarbage, heapLimitMb, MEMORY_CHECK_MS, ownBuffers, Rise } from "../process/memory.ts";

/** What a thread holds before it has a plugin. */
const THREAD_BYTES = 10 * MiB;

export const MAX_THREADS = Math.max(2, availableParallelism());

export function heapLimits(memoryMb: number): ResourceLimits {
  return {
    maxOldGenerationSizeMb: heapLimitMb(memoryMb),
    // Mostly garbage, but all of it resident.
    maxYoungGenerationSizeMb: Math.max(3, memoryMb / Math.max(8, 2 * MAX_THREADS)),
  };
}

/** The process's resident memory, against its limit. Each thread has one of these, for its own heap. */
export class Memory {
  readonly idleBytes: number;
  readonly #limitBytes: number;
  #checkAt = 0;
  readonly #resident = new Rise(() => this.growth);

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

  collectIfTight(): void {
    if (performance.now() < this.#checkAt) return;
    const isDue = Math.max(ownBuffers.bytes, this.#resident.bytes) > this.#limitBytes / 16;
    if (isDue && this.growth > this.#limitBytes / 3) {
      collectOwnGarbage();
      this.#resident.collected();
    }
    this.#checkAt = performance.now() + MEMORY_CHECK_MS;
  }
}
