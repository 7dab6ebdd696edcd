import { DEFAULT_LIMITS, type Limits } from "../limits.ts";
import { Document } from "./document.ts";
import { LIMIT_NAMES, limitProblem } from "./limits.ts";
import { LLM_FIELDS, type LlmOptions } from "./llm.ts";
import { anything, fields, readShape } from "./shape.ts";

export interface Config {
  limits?: Partial<Limits>;
  llm?: LlmOptions;
}

const snakeCase = (name: string): string => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);

const CONFIG = fields({
  limits: fields(Object.fromEntries(LIMIT_NAMES.map((name) => [snakeCase(name), anything.optional()]))).optional(),
  llm: fields(
    Object.fromEntries(Object.entries(LLM_FIELDS).map(([name, shape]) => [snakeCase(name), shape])),
  ).optional(),
});

/** Reads the data folder's `config.yaml`. Throws `INVALID_INPUT`, with one line for each problem. */
export function parseConfig(text: string, file: string): Config {
  const document = new Document(text, file, "INVALID_INPUT", DEFAULT_LIMITS);
  const { limits: written, llm } = readShape(document, CONFIG, document.value ?? {}) ?? {};
  const limits: Partial<Record<keyof Limits, number>> = {};
  for (const name of LIMIT_NAMES) {
    const value = written?.[snakeCase(name)];
    if (value === undefined) continue;
    const problem = limitProblem(name, value);
    if (problem) document.report(["limits", snakeCase(name)], problem);
    else limits[name] = value as number;
  }
  document.throwProblems();
  const model = llm && Object.fromEntries(Object.keys(LLM_FIELDS).map((name) => [name, llm[snakeCase(name)]]));
  return { ...(written && { limits }), ...(model && { llm: model as unknown as LlmOptions }) };
}
