import { json } from "node:stream/consumers";
import { serve } from "./server.ts";

export const MODEL_KEY = "sk-test-7f3a9c1e5b2d8046";

/**
 * A scripted model on loopback. It speaks OpenAI's Chat Completions and Anthropic's Messages, without streaming, and
 * refuses a wrong key or a malformed request as they do. `script` is a list of steps, whose last one repeats, or a
 * function of the request's body that gives one. A step is the answer's text, or:
 * - `{ text, toolCalls: [{ name, input }], inputTokens, outputTokens, finish: "length" | "refusal" }`;
 * - `{ status, message, retryAfter }` for an error;
 * - `{ raw }` for a body that is sent as it is.
 * `llm(provider)` gives the kernel's `llm` option, and `requests` has each `{ provider, headers, body }`.
 */
export async function modelServer(script = ["Hello."]) {
  const requests = [];
  let steps = 0;
  const server = await serve(async (request, response) => {
    const send = (status, body, headers = {}) =>
      response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(body));
    const provider = PATHS[request.url];
    if (!provider || request.method !== "POST") return send(404, FORMATS.openai.error(404, "Unknown request URL."));
    const format = FORMATS[provider];
    const { headers } = request;
    const body = await json(request);
    requests.push({ provider, headers, body });
    // OpenAI quotes a wrong key in its answer.
    const key = format.key(headers);
    if (key !== MODEL_KEY) return send(401, format.error(401, `Incorrect API key provided: ${key}.`));
    const fault = format.fault(body, headers);
    if (fault) return send(400, format.error(400, fault));

    const given =
      typeof script === "function" ? await script(body, response) : script[Math.min(steps++, script.length - 1)];
    const step = typeof given === "string" ? { text: given } : given;
    if (step.raw !== undefined) return response.writeHead(200, { "content-type": "application/json" }).end(step.raw);
    if (!step.status)
      return send(200, format.answer(body, { inputTokens: 11, outputTokens: 7, toolCalls: [], ...step }));
    const wait = step.retryAfter === undefined ? {} : { "retry-after": String(step.retryAfter) };
    send(step.status, format.error(step.status, step.message ?? "The request failed."), wait);
  });
  const llm = (provider = "openai", more = {}) => {
    const baseUrl = provider === "openai" ? `${server.url}/v1` : server.url;
    return { provider, model: "test-model", baseUrl, apiKey: MODEL_KEY, ...more };
  };
  return { ...server, requests, llm };
}

const PATHS = { "/v1/chat/completions": "openai", "/v1/messages": "anthropic" };

function faultIn({ model, messages }, roles) {
  if (typeof model !== "string") return "model: Field required";
  if (!Array.isArray(messages) || messages.length === 0) return "messages: at least one message is required";
  return messages.some(({ role }) => !roles.includes(role)) && "messages: unexpected role";
}

const ANTHROPIC_ERRORS = {
  400: "invalid_request_error",
  401: "authentication_error",
  403: "permission_error",
  404: "not_found_error",
  413: "request_too_large",
  429: "rate_limit_error",
  529: "overloaded_error",
};

const FORMATS = {
  openai: {
    key: (headers) => headers.authorization?.replace(/^Bearer /, ""),
    fault: (body) => faultIn(body, ["system", "developer", "user", "assistant", "tool"]),
    error: (status, message) => ({
      error: {
        message,
        type: status >= 500 ? "server_error" : status === 429 ? "requests" : "invalid_request_error",
        param: null,
        code: { 401: "invalid_api_key", 429: "rate_limit_exceeded" }[status] ?? null,
      },
    }),
    answer({ model }, { text = null, toolCalls, inputTokens, outputTokens, finish }) {
      const calls = toolCalls.map(({ name, input }, index) => ({
        id: `call_${index}`,
        type: "function",
        function: { name, arguments: JSON.stringify(input) },
      }));
      const said = finish === "refusal" ? { content: null, refusal: text } : { content: text, refusal: null };
      const message = { role: "assistant", ...said, ...(calls.length > 0 && { tool_calls: calls }) };
      const reason = calls.length > 0 ? "tool_calls" : finish === "length" ? "length" : "stop";
      return {
        id: "chatcmpl-1",
        object: "chat.completion",
        created: 1_700_000_000,
        model,
        choices: [{ index: 0, message, logprobs: null, finish_reason: reason }],
        usage: {
          prompt_tokens: inputTokens,
          completion_tokens: outputTokens,
          total_tokens: inputTokens + outputTokens,
        },
      };
    },
  },
  anthropic: {
    key: (headers) => headers["x-api-key"] ?? FORMATS.openai.key(headers),
    fault(body, headers) {
      if (!headers["anthropic-version"]) return "anthropic-version: header is required";
      return Number.isInteger(body.max_tokens) ? faultIn(body, ["user", "assistant"]) : "max_tokens: Field required";
    },
    error: (status, message) => ({
      type: "error",
      error: { type: ANTHROPIC_ERRORS[status] ?? "api_error", message },
      request_id: "req_1",
    }),
    answer: ({ model }, { text, toolCalls, inputTokens, outputTokens, finish }) => ({
      id: "msg_1",
      type: "message",
      role: "assistant",
      model,
      content: [
        ...(text === undefined ? [] : [{ type: "text", text }]),
        ...toolCalls.map((call, index) => ({ type: "tool_use", id: `toolu_${index}`, ...call })),
      ],
      stop_reason:
        toolCalls.length > 0 ? "tool_use" : ({ length: "max_tokens", refusal: "refusal" }[finish] ?? "end_turn"),
      stop_sequence: null,
      usage: { input_tokens: inputTokens, output_tokens: outputTokens },
    }),
  },
};
