import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { messageOf } from "../../src/errors.ts";
import type { LlmOptions } from "../../src/formats/llm.ts";
import type { LlmAnswer, LlmRequest } from "../../src/sdk/outside.ts";
import type { StandInModel } from "./shared.ts";

/** A stand-in has no tokenizer, so four characters count as a token. */
const tokensIn = (text: string): number => Math.ceil(text.length / 4);

export async function ask(model: StandInModel, request: LlmRequest): Promise<LlmAnswer> {
  const text = await model(request);
  const inputTokens = tokensIn(request.messages.map(({ content }) => content).join(""));
  const outputTokens = tokensIn(text);
  return { text, finishReason: "stop", usage: { inputTokens, outputTokens, totalTokens: inputTokens + outputTokens } };
}

/** Serves a stand-in on loopback, so that the kernel's own checks and counting lie between it and the plugin. */
export async function serveModel(model: StandInModel): Promise<{ llm: LlmOptions; close(): void }> {
  const apiKey = randomUUID();
  const server = createServer(async (request, response) => {
    const send = (status: number, body: object) =>
      response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
    if (request.headers.authorization !== `Bearer ${apiKey}`) return send(401, {});
    try {
      const body = (await json(request)) as LlmRequest & { max_tokens: number };
      const { messages, temperature, stop, max_tokens: maxTokens } = body;
      const { text, usage } = await ask(model, { messages, temperature, stop, maxTokens });
      send(200, {
        choices: [{ message: { role: "assistant", content: text }, finish_reason: "stop" }],
        usage: { prompt_tokens: usage.inputTokens, completion_tokens: usage.outputTokens },
      });
    } catch (error) {
      send(400, { error: { message: messageOf(error) } });
    }
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  const baseUrl = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return {
    llm: { provider: "openai", model: "stand-in", baseUrl, apiKey },
    close: () => server.close().closeAllConnections(),
  };
}
