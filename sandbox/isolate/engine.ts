import { createRequire } from "node:module";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import type * as IsolatedVm from "isolated-vm";

export type Engine = typeof IsolatedVm;

export function loadEngine(path: string): Engine {
  const engine: Engine = createRequire(__filename)(path);
  // Set here and not at start, where it would void the compiled cache of Node's own modules.
  setFlagsFromString("--expose-gc");
  return engine;
}

let gc: (() => void) | undefined;

/** Collects the process's own garbage. V8 does not know of the resident limit, so it would do that too late. */
export function collectOwnGarbage(): void {
  gc ??= runInNewContext("gc");
  gc?.();
}
