import type { LlmOptions } from "../../../src/formats/llm.ts";
import type { LlmAnswer, LlmRequest } from "../../../src/sdk/outside.ts";

export type Question = LlmRequest & { maxTokens: number };

export interface Completion extends Pick<LlmAnswer, "text" | "finishReason"> {
  /** As the provider reports them, if it does. */
  inputTokens: number | undefined;
  outputTokens: number | undefined;
}

/** One try at one request. An HTTP error rejects with its `status` and `headers`. */
export type Model = (question: Question, signal: AbortSignal) => Promise<Completion>;

export interface Provider {
  connect(options: LlmOptions, apiKey: string): Model;
}

export const CLIENT_OPTIONS = {
  // The clients' own waits between tries would outlast the call.
  maxRetries: 0,
  timeout: 3_600_000,
  logLevel: "off",
  // A redirect would take the key to another host.
  fetchOptions: { redirect: "manual" },
} as const;
