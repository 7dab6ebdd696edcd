import * as z from "zod";
import { GloveboxError } from "../errors.ts";
import { formatPath } from "../values/json.ts";
import { refuseUnknownKeys } from "./options.ts";
import { text } from "./shape.ts";

/** The model behind `ctx.llm`. */
export interface LlmOptions {
  /** The format that the endpoint speaks. `openai` also fits Ollama, vLLM, OpenRouter and the like. */
  provider: "openai" | "anthropic";
  model: string;
  /** Default: the provider's own. */
  baseUrl?: string;
  apiKey?: string;
  /** The environment variable that holds the key. With no `baseUrl`, the default is the provider's usual one. */
  apiKeyEnv?: string;
  /** With prices, the kernel also counts `cost_usd`. */
  inputUsdPerMillion?: number;
  outputUsdPerMillion?: number;
}

const price = z.number().min(0, "is negative. Give 0 or more.");

function isPlainAddress(value: string): boolean {
  return /^https?:\/\/[^@?#]+$/i.test(value) && URL.canParse(value);
}

// No message quotes a value that may be a key, even one put in the wrong field.
export const LLM_FIELDS = {
  provider: z.enum(["openai", "anthropic"]),
  model: text,
  baseUrl: z.string().refine(isPlainAddress, "must be an address such as http://localhost:11434/v1.").optional(),
  apiKey: text.regex(/^[!-~]*$/, "must be printable ASCII with no spaces.").optional(),
  apiKeyEnv: z
    .string()
    .regex(/^[A-Za-z_]\w*$/, "must be the name of an environment variable.")
    .optional(),
  inputUsdPerMillion: price.optional(),
  outputUsdPerMillion: price.optional(),
};

/** Reads the `llm` option of `Kernel.open()`. */
export function readLlmOptions(given: LlmOptions): LlmOptions {
  refuseUnknownKeys(given, Object.keys(LLM_FIELDS), "The option llm");
  const { data, error } = z.object(LLM_FIELDS).safeParse(given);
  if (data) return data;
  const problems = error.issues.map(({ path, message }) => `${formatPath("llm", path)}: ${message}`);
  throw new GloveboxError("INVALID_INPUT", problems.join("\n"));
}
