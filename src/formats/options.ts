import { GloveboxError } from "../errors.ts";
import { isObject } from "../values/json.ts";
import { quote, suggest } from "./wording.ts";

/** A misspelt option must never be dropped in silence: it may be the one that narrows something. */
export function refuseUnknownKeys(options: unknown, known: readonly string[], what: string): void {
  if (!isObject(options)) throw new GloveboxError("INVALID_INPUT", `${what} must be an object.`);
  for (const key of Object.keys(options)) {
    if (known.includes(key)) continue;
    throw new GloveboxError("INVALID_INPUT", `${what} has no field ${quote(key)}. ${suggest(key, known)}`);
  }
}
