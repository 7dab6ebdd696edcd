import * as z from "zod";
import { optionsOf } from "./options.ts";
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

/** The `llm` option of `Kernel.open()`. The usual message for a wrong type quotes the value, so these have their own. */
export const LLM_OPTIONS = optionsOf({
  ...LLM_FIELDS,
  provider: z.enum(LLM_FIELDS.provider.options, 'must be "openai" or "anthropic".'),
  apiKey: z.string("must be text.").optional().pipe(LLM_FIELDS.apiKey),
  inputUsdPerMillion: z.number("must be a number.").pipe(price).optional(),
  outputUsdPerMillion: z.number("must be a number.").pipe(price).optional(),
});
