import { DEFAULT_LIMITS, type Limits } from "../limits.ts";
import { Document } from "./document.ts";
import { LIMIT_NAMES, limitProblem } from "./limits.ts";
import { anything, fields, readShape, refused } from "./shape.ts";

export interface Config {
  limits?: Partial<Limits>;
}

const snakeCase = (name: string): string => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);

const CONFIG = fields({
  limits: fields(Object.fromEntries(LIMIT_NAMES.map((name) => [snakeCase(name), anything.optional()]))).optional(),
  llm: refused("is not supported yet. Remove it."),
});

/** Reads the data folder's `config.yaml`. Throws `INVALID_INPUT`, with one line for each problem. */
export function parseConfig(text: string, file: string): Config {
  const document = new Document(text, file, "INVALID_INPUT", DEFAULT_LIMITS);
  const written = readShape(document, CONFIG, document.value ?? {})?.limits;
  const limits: Partial<Record<keyof Limits, number>> = {};
  for (const name of LIMIT_NAMES) {
    const value = written?.[snakeCase(name)];
    if (value === undefined) continue;
    const problem = limitProblem(name, value);
    if (problem) document.report(["limits", snakeCase(name)], problem);
    else limits[name] = value as number;
  }
  document.throwProblems();
  return written ? { limits } : {};
}
