import type { Limits } from "../../src/limits.ts";
import type { Failure } from "../../src/protocol/payloads.ts";
import { causesOf } from "../../src/values/causes.ts";
import { cut } from "../../src/values/text.ts";

/** Thrown by the guest's own checks, to end a call with a code other than `PLUGIN_THREW`. */
export class GuestFault {
  readonly failure: Failure;

  constructor(code: Failure["code"], message: string, more?: Partial<Failure>) {
    this.failure = { ...more, code, message };
  }
}

/** Anything can be thrown, even a value whose getters throw. */
export function describeThrown(thrown: unknown, limits: Limits): Failure {
  try {
    if (thrown instanceof GuestFault) return thrown.failure;
    const { name, message, code, stack } = Object(thrown);
    const kind = typeof name === "string" && name !== "Error" && name !== "GloveboxError" ? `${name}: ` : "";
    const text =
      typeof message === "string"
        ? kind + message + causesOf(thrown, message)
        : typeof thrown === "object"
          ? JSON.stringify(thrown)
          : thrown;
    return {
      code: "PLUGIN_THREW",
      message: cut(String(text), limits.errorBytes),
      pluginCode: typeof code === "string" || typeof code === "number" ? cut(String(code), 128) : undefined,
      // The frames are at the end, after a message of any length.
      stack: typeof stack === "string" ? stack.slice(-limits.errorBytes) : undefined,
    };
  } catch {
    return { code: "PLUGIN_THREW", message: "The plugin threw a value that cannot be described." };
  }
}
