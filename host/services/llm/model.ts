import { type Dispatcher, fetch, getGlobalDispatcher, type RequestInit } from "undici";
import type { LlmOptions } from "../../../src/formats/llm.ts";
import { MAX_TIMER_MS } from "../../../src/limits.ts";
import type { LlmAnswer, LlmRequest } from "../../../src/sdk/outside.ts";

export type Question = LlmRequest & { maxTokens: number };

export interface Completion extends Pick<LlmAnswer, "text" | "finishReason"> {
  /** As the provider reports them, if it does. */
  inputTokens: number | undefined;
  outputTokens: number | undefined;
  /** The provider failed after it had sent status 200. The tokens are charged, and the text is no answer. */
  failure?: { message: string; status: number };
}

/** One try at one request. An HTTP error rejects with its `status` and `headers`. */
export type Model = (question: Question, signal: AbortSignal) => Promise<Completion>;

export interface Provider {
  connect(options: LlmOptions, apiKey: string): Model;
}

/**
 * The application's dispatcher, which may be a proxy, without its limits of 300 s. A model sends nothing until it has
 * the whole answer, and the call's deadline decides how long that may take.
 */
const patient = {
  dispatch: (options, handler) =>
    getGlobalDispatcher().dispatch({ ...options, headersTimeout: 0, bodyTimeout: 0 }, handler),
} as Dispatcher;

/** For either client. Only these headers are sent: the clients add others from variables, whatever the address. */
export function clientOptions(ownHeaders: Record<string, string>) {
  const json = "application/json";
  const headers = { accept: json, "content-type": json, "user-agent": "glovebox", ...ownHeaders };
  // A redirect would take the key to another host.
  const send = (url: string, init: RequestInit) =>
    fetch(url, { ...init, headers, redirect: "manual", dispatcher: patient });
  return {
    // The clients' own waits between tries would outlast the call.
    maxRetries: 0,
    timeout: MAX_TIMER_MS,
    logLevel: "off",
    fetch: send as unknown as typeof globalThis.fetch,
  } as const;
}
