import { createRequire } from "node:module";
import { setFlagsFromString } from "node:v8";
import type * as IsolatedVm from "isolated-vm";
import { exposeGc } from "../process/memory.ts";

export type Engine = typeof IsolatedVm;

export function loadEngine(path: string): Engine {
  const engine: Engine = createRequire(__filename)(path);
  exposeGc();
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
