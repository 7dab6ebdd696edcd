import OpenAI from "openai";
import type { LlmOptions } from "../../../src/formats/llm.ts";
import { type Completion, clientOptions, type Model } from "./model.ts";

/** What compatible servers send beside OpenAI's own fields, or in their place. */
interface Reply {
  error?: ReportedError;
  usage?: Partial<OpenAI.CompletionUsage>;
  choices?: {
    error?: ReportedError;
    finish_reason?: string;
    message?: { content?: string | { type: string; text?: string }[] | null; refusal?: string | null };
  }[];
}
type ReportedError = string | { code?: unknown; message?: string };

export function connect({ model, baseUrl = "https://api.openai.com/v1" }: LlmOptions, apiKey: string): Model {
  const client = new OpenAI({ ...clientOptions({ authorization: `Bearer ${apiKey}` }), baseURL: baseUrl, apiKey });
  // OpenAI's newer models refuse the old name, and some other servers ignore the new one, which would lift the cap.
  const cap = /\.(openai|azure)\.com$/.test(new URL(baseUrl).hostname) ? "max_completion_tokens" : "max_tokens";
  return async ({ messages, maxTokens, temperature, stop }, signal) => {
    const body = { model, messages, temperature, stop, [cap]: maxTokens };
    return read(await client.chat.completions.create(body, { signal }));
  };
}

function read({ choices, usage, error }: Reply): Completion {
  const { message, finish_reason: reason, error: choiceError } = choices?.[0] ?? {};
  const isBrokenOff = reason === "error" || reason === "abort";
  const fault = error || choiceError || (isBrokenOff && `The answer ended with the finish_reason "${reason}".`);
  if (!message && !fault) throw new Error("The reply holds no message.");
  const { content, refusal } = message ?? {};
  const text = Array.isArray(content)
    ? content.map((part) => (part.type === "text" ? part.text : "")).join("")
    : (content ?? refusal ?? "");
  return {
    text,
    finishReason: refusal || reason === "content_filter" ? "refusal" : reason === "length" ? "length" : "stop",
    // With no message the model did not run, so nothing is estimated.
    inputTokens: usage?.prompt_tokens ?? (message ? undefined : 0),
    outputTokens: outputTokensOf(usage ?? {}),
    ...(fault && { failure: failureOf(fault) }),
  };
}

/** OpenAI counts reasoning among the completion's tokens. xAI and Gemini count it apart, and bill it alike. */
function outputTokensOf(usage: Partial<OpenAI.CompletionUsage>): number | undefined {
  const { completion_tokens: completion, prompt_tokens: prompt, total_tokens: total } = usage;
  if (typeof completion !== "number") return undefined;
  const reasoning = usage.completion_tokens_details?.reasoning_tokens ?? 0;
  const rest = typeof total === "number" && typeof prompt === "number" ? total - prompt : 0;
  return Math.max(rest, reasoning > completion ? completion + reasoning : completion);
}

/** OpenRouter's `code` is the status that the reply would have had. Any other counts as a bad gateway. */
function failureOf(fault: ReportedError): Completion["failure"] {
  const { code, message = "The reply holds an error." } = typeof fault === "string" ? { message: fault } : fault;
  return { message: String(message), status: typeof code === "number" && code >= 400 && code < 600 ? code : 502 };
}
