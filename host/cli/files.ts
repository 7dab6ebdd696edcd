import { basename } from "node:path";
import { buffer } from "node:stream/consumers";
import { GloveboxError, messageOf } from "../../src/errors.ts";
import { isObject } from "../../src/values/json.ts";
import type { Kernel, Who } from "../kernel/index.ts";
import { readUserFile } from "../store/documents.ts";
import { splitFlag } from "./flags.ts";

/** Stores the files of `--artifact` flags. Gives name → id. */
export async function storeFiles(kernel: Kernel, flags: string[], who: Who): Promise<Record<string, string>> {
  const ids: [string, string][] = [];
  for (const [name = "", file = ""] of flags.map((value) => splitFlag("--artifact", "NAME=FILE", value, 2))) {
    ids.push([name, (await kernel.artifacts.put({ name: basename(file), content: readUserFile(file) }, who)).id]);
  }
  return Object.fromEntries(ids);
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
