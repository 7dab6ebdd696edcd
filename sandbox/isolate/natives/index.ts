// Work that the shims hand to the plugin process's own Node. None of it touches files, the network or other scopes.

import type { NativeOutcome } from "../crossing.ts";
import { addressNatives } from "./addresses.ts";
import { builtinNatives } from "./builtins.ts";
import { cipherNatives } from "./ciphers.ts";
import { keyNatives } from "./keys.ts";
import type { Native } from "./native.ts";
import { textNatives } from "./text.ts";
import { zlibNatives } from "./zlib.ts";

function createTable(): Map<string, Native> {
  const origin = performance.now();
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

function failed(thrown: unknown): NativeOutcome {
  const { name, message, code } = Object(thrown);
  return { error: { name: String(name), message: String(message), code: typeof code === "string" ? code : undefined } };
}

/** One for each instance, so that its open hashes and streams are its own. What a native throws becomes data. */
export class NativeCalls {
  #table: Map<string, Native> | undefined;

  run(name: string, args: unknown[]): NativeOutcome {
    try {
      this.#table ??= createTable();
      const native = this.#table.get(name);
      if (!native) throw new TypeError("There is no such native.");
      return { value: native(...args) };
    } catch (thrown) {
      return failed(thrown);
    }
  }

  async runAsync(name: string, args: unknown[]): Promise<NativeOutcome> {
    const outcome = this.run(name, args);
    return "error" in outcome ? outcome : Promise.resolve(outcome.value).then((value) => ({ value }), failed);
  }
}
