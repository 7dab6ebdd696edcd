import type { Copied } from "../../../src/protocol/shims.ts";
import { cloners, repaired } from "../shared/cloning.ts";

export function structuredClone<Value>(value: Value, options?: { transfer?: Iterable<unknown> }): Value {
  let clone: Value;
  try {
    // Crossing to the process and back is V8's own structured clone.
    clone = host.native("clone", value as Copied) as Value;
  } catch (error) {
    throw new DOMException((error as Error).message, "DataCloneError");
  }
  for (const moved of options?.transfer ?? []) (moved as { transfer?(length: number): void }).transfer?.(0);
  return cloners.length > 0 ? (repaired(value, clone) as Value) : clone;
}
