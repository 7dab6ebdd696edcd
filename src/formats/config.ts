import type * as z from "zod";
import { DEFAULT_LIMITS, type Limits } from "../limits.ts";
import { Document } from "./document.ts";
import { LIMIT_FIELDS } from "./limits.ts";
import { LLM_FIELDS, type LlmOptions } from "./llm.ts";
import { fields, readShape, text } from "./shape.ts";
import { snakeName } from "./snake-case.ts";

export interface Config {
  limits?: Partial<Limits>;
  llm?: LlmOptions;
  python?: string;
  proxy?: string;
}

/** The same fields as an option has in code, written in snake case. */
function section(shape: Record<string, z.ZodType>): z.ZodType {
  const names = new Map(Object.keys(shape).map((name) => [snakeName(name), name]));
  return fields(Object.fromEntries(Object.entries(shape).map(([name, field]) => [snakeName(name), field])))
    .transform((read) => Object.fromEntries(Object.entries(read).map(([key, value]) => [names.get(key), value])))
    .optional();
}

const proxy = text.refine(
  (url) => /^https?:\/\/[^/?#]+\/?$/i.test(url) && URL.canParse(url),
  "must be the address of an HTTP proxy, such as http://proxy.example.com:3128",
);

const CONFIG = fields({
  limits: section(LIMIT_FIELDS),
  llm: section(LLM_FIELDS),
  python: text.optional(),
  proxy: proxy.optional(),
});

/** A relative path starts at the folder of `config.yaml`. A bare name is a program on PATH. */
export function configuredPython({ python }: Config, dataDir: string): string | undefined {
  return python?.includes("/") && !python.startsWith("/") ? `${dataDir}/${python}` : python;
}

/** Reads the data folder's `config.yaml`. Throws `INVALID_INPUT`, with one line for each problem. */
export function parseConfig(text: string, file: string): Config {
  const document = new Document(text, file, "INVALID_INPUT", DEFAULT_LIMITS);
  const config = readShape(document, CONFIG, document.value ?? {});
  document.throwProblems();
  return config as Config;
}
