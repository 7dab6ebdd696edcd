// Work that the shims hand to the plugin process's own Node. None of it touches files, the network or other scopes.

import { addressNatives } from "./addresses.ts";
import type { Native } from "./arguments.ts";
import { builtinNatives } from "./builtins.ts";
import { cipherNatives } from "./ciphers.ts";
import { keyNatives } from "./keys.ts";
import { textNatives } from "./text.ts";
import { zlibNatives } from "./zlib.ts";

function createTable(origin: number): Map<string, Native> {
  return new Map(
    Object.entries({
      "clock.now": () => performance.now() - origin,
      "clock.origin": () => performance.timeOrigin + origin,
      // It settles once the isolate has run out of microtasks, and before any timer.
      yield: () => undefined,
      // The copies on the way here and back are the work.
      clone: (value: unknown) => value,
      ...textNatives(),
      ...addressNatives,
      ...builtinNatives,
      ...zlibNatives(),
      ...cipherNatives(),
      ...keyNatives,
    }),
  );
}

/** One for each instance, so that its open hashes and streams are its own, and end with it. */
export function createNatives(): (name: string, args: unknown[]) => unknown {
  const origin = performance.now();
  let table: Map<string, Native> | undefined;
  return (name, args) => {
    table ??= createTable(origin);
    const native = table.get(name);
    if (!native) throw new TypeError("There is no such native.");
    return native(...args);
  };
}
