import OpenAI from "openai";
import type { LlmOptions } from "../../../src/formats/llm.ts";
import { CLIENT_OPTIONS, type Model } from "./model.ts";

export function connect({ model, baseUrl = "https://api.openai.com/v1" }: LlmOptions, apiKey: string): Model {
  const unset = { adminAPIKey: null, organization: null, project: null };
  const client = new OpenAI({ ...CLIENT_OPTIONS, ...unset, baseURL: baseUrl, apiKey });
  // OpenAI's newer models refuse the old name, and some other servers ignore the new one, which would lift the cap.
  const cap = /\.(openai|azure)\.com$/.test(new URL(baseUrl).hostname) ? "max_completion_tokens" : "max_tokens";
  return async ({ messages, maxTokens, temperature, stop }, signal) => {
    const body = { model, messages, temperature, stop, [cap]: maxTokens };
    const { choices, usage } = await client.chat.completions.create(body, { signal });
    const { message, finish_reason: reason } = choices[0] as OpenAI.ChatCompletion.Choice;
    const isRefusal = Boolean(message.refusal) || reason === "content_filter";
    return {
      text: message.content ?? message.refusal ?? "",
      finishReason: isRefusal ? "refusal" : reason === "length" ? "length" : "stop",
      inputTokens: usage?.prompt_tokens,
      outputTokens: usage?.completion_tokens,
    };
  };
}
