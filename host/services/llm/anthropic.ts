import Anthropic from "@anthropic-ai/sdk";
import type { LlmOptions } from "../../../src/formats/llm.ts";
import { clientOptions, type Model } from "./model.ts";

export function connect({ model, baseUrl = "https://api.anthropic.com" }: LlmOptions, apiKey: string): Model {
  const options = clientOptions({ "x-api-key": apiKey, "anthropic-version": "2023-06-01" });
  const client = new Anthropic({ ...options, baseURL: baseUrl, apiKey, authToken: null });
  return async ({ messages, maxTokens, stop }, signal) => {
    const system = messages.filter(({ role }) => role === "system").map(({ content }) => content);
    const body = {
      model,
      system: system.length > 0 ? system.join("\n\n") : undefined,
      messages: messages.flatMap(({ role, content }) => (role === "system" ? [] : [{ role, content }])),
      max_tokens: maxTokens,
      stop_sequences: stop,
    };
    const { content, stop_reason: reason, usage } = await client.messages.create(body, { signal });
    const isCut = reason === "max_tokens" || reason === "model_context_window_exceeded";
    const cached = (usage?.cache_creation_input_tokens ?? 0) + (usage?.cache_read_input_tokens ?? 0);
    return {
      text: content.map((block) => (block.type === "text" ? block.text : "")).join(""),
      finishReason: reason === "refusal" ? "refusal" : isCut ? "length" : "stop",
      inputTokens: usage?.input_tokens + cached,
      outputTokens: usage?.output_tokens,
    };
  };
}
