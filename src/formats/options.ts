import type * as z from "zod";
import { GloveboxError } from "../errors.ts";
import { formatPath, isObject } from "../values/json.ts";
import { MAX_PROBLEMS } from "./document.ts";
import { type Problems, readShape } from "./shape.ts";
import { quote, suggest } from "./wording.ts";

/** Checks what the operator passed to `method`, as a manifest is checked. Throws `INVALID_INPUT` with every problem. */
export function readOptions<T>(shape: z.ZodType<T>, options: unknown, method: string): T {
  const found: string[] = [];
  const problems: Problems = {
    get isFull() {
      return found.length > MAX_PROBLEMS;
    },
    report: (path, problem) => void found.push(`In ${method}, ${formatPath("", path) || "the argument"} ${problem}`),
  };
  const read = readShape(problems, shape, options);
  if (read !== undefined) return read;
  throw new GloveboxError("INVALID_INPUT", found.join("\n"));
}

/** A misspelt option must never be dropped in silence: it may be the one that narrows something. */
export function refuseUnknownKeys(options: unknown, known: readonly string[], what: string): void {
  if (!isObject(options)) throw new GloveboxError("INVALID_INPUT", `${what} must be an object.`);
  for (const key of Object.keys(options)) {
    if (known.includes(key)) continue;
    throw new GloveboxError("INVALID_INPUT", `${what} has no field ${quote(key)}. ${suggest(key, known)}`);
  }
}
