import { createRequire } from "node:module";
import { getHeapStatistics, setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import type * as IsolatedVm from "isolated-vm";

export type Engine = typeof IsolatedVm;

export function loadEngine(path: string): Engine {
  const engine: Engine = createRequire(__filename)(path);
  // Set here and not at start, where it would void the compiled cache of Node's own modules.
  setFlagsFromString("--expose-gc");
  return engine;
}

/**
 * A busy isolate's young generation grows to 10 MiB. That is quick for a few, but many would not fit, and would be
 * dropped and made again without end. The flag is put back at once, since compiled code is checked against it.
 */
export function newIsolate(engine: Engine, memoryLimit: number, isOneOfMany: boolean): IsolatedVm.Isolate {
  if (isOneOfMany) setFlagsFromString("--max-semi-space-size=1");
  try {
    return new engine.Isolate({ memoryLimit });
  } finally {
    if (isOneOfMany) setFlagsFromString("--max-semi-space-size=0");
  }
}

/** How far the bytes in a heap's buffers have risen since they were last collected. */
export class BufferRise {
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

export const ownBuffers = new BufferRise(() => getHeapStatistics().external_memory);

let gc: (() => void) | undefined;

/** Collects the process's own garbage. V8 does not know of the resident limit, so it would do that too late. */
export function collectOwnGarbage(): void {
  gc ??= runInNewContext("gc");
  gc?.();
  ownBuffers.collected();
}
