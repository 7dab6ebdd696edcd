import { open } from "node:fs/promises";
import { buffer } from "node:stream/consumers";
import { GloveboxError, messageOf } from "../../src/errors.ts";
import { MiB } from "../../src/limits.ts";
import { isObject } from "../../src/values/json.ts";

/** A file that the user named, as a stream. */
export async function* readUserFile(path: string): AsyncGenerator<Uint8Array> {
  try {
    yield* (await open(path)).createReadStream({ highWaterMark: MiB });
  } catch (cause) {
    throw new GloveboxError("INVALID_INPUT", `${path} cannot be read: ${messageOf(cause)}`, { cause });
  }
}

/** The value of `--input`: JSON, or `@FILE`. */
export async function readInputFlag(value = "{}", flag = "--input"): Promise<Record<string, unknown>> {
  const file = value.startsWith("@") ? value.slice(1) : undefined;
  const bytes = file === undefined ? undefined : await buffer(readUserFile(file));
  let inputs: unknown;
  try {
    inputs = JSON.parse(bytes ? new TextDecoder("utf-8", { fatal: true }).decode(bytes) : value);
  } catch (error) {
    throw new GloveboxError("INVALID_INPUT", `${file ?? flag} is not JSON in UTF-8: ${messageOf(error)}`);
  }
  if (isObject(inputs)) return inputs;
  throw new GloveboxError("INVALID_INPUT", `${file ?? flag} must hold a JSON object, such as {"column":"mass"}.`);
}
