import type { NativeOutcome } from "./crossing.ts";
import { createNatives } from "./natives/index.ts";

function failed(thrown: unknown): NativeOutcome {
  const { name, message, code } = Object(thrown);
  return { error: { name: String(name), message: String(message), code: typeof code === "string" ? code : undefined } };
}

/** One instance's natives, with what they throw turned into data. */
export class NativeCalls {
  #natives: ReturnType<typeof createNatives> | undefined;

  run(name: string, args: unknown[]): NativeOutcome {
    try {
      return { value: this.#call(name, args) };
    } catch (thrown) {
      return failed(thrown);
    }
  }

  async runAsync(name: string, args: unknown[]): Promise<NativeOutcome> {
    try {
      return { value: await this.#call(name, args) };
    } catch (thrown) {
      return failed(thrown);
    }
  }

  #call(name: string, args: unknown[]): unknown {
    this.#natives ??= createNatives();
    return this.#natives(name, args);
  }
}
