import type { Json } from "../values/json.ts";
import type { CallResult } from "../values/result.ts";

export interface LlmMessage {
  role: "system" | "user" | "assistant";
  content: string;
}

export interface LlmRequest {
  messages: LlmMessage[];
  /** The most tokens that the answer may have. `ctx.maxTokens` is the default, and also the ceiling. */
  maxTokens?: number;
  /** A wish: Anthropic's endpoints do not take it. */
  temperature?: number;
  /** Texts at which the model stops. */
  stop?: string[];
}

export interface LlmAnswer {
  text: string;
  usage: { inputTokens: number; outputTokens: number; totalTokens: number };
  /** `length`: the text was cut at `maxTokens`. `refusal`: the model or its provider declined. */
  finishReason: "stop" | "length" | "refusal";
}

/** Stand-ins for the own functions of an object that the caller passed. They take and give data only. */
export type Handle = Record<string, <Value = Json>(...args: unknown[]) => Promise<Value>>;

/** The parts of `ctx` that reach the application, its model and other plugins. */
export interface OutsideContext {
  /** Runs one of the application's functions for this call's user. Needs `user_data_access`. */
  api<Value = Json>(name: string, args?: unknown): Promise<Value>;
  /**
   * Calls a capability that the manifest lists under `calls`, in this call's scope. Needs `plugin_call`. It resolves to
   * the result, also of a call that failed, and rejects if the kernel refuses the call. `artifacts` is name → id.
   */
  call(capability: string, inputs?: object, options?: { artifacts?: Record<string, string> }): Promise<CallResult>;
  /** The global `fetch`, tied to this very call. Use it in code that calls share, such as a queue. */
  fetch: typeof fetch;
  /** The operator's model. Needs `llm_call`. */
  llm: { complete(request: LlmRequest): Promise<LlmAnswer> };
  /** Each is `undefined` unless the caller passed it. */
  memory: Handle | undefined;
  cache: Handle | undefined;
  router: Handle | undefined;
}
