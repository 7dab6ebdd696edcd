// MCP for a token's tenant and user. Nothing lasts between requests, so a revoked token keeps no session.
import { toNodeHandler } from "@modelcontextprotocol/node";
import { createMcpHandler } from "@modelcontextprotocol/server";
import { GloveboxError } from "../../src/errors.ts";
import type { Who } from "../kernel/index.ts";
import { createServer } from "../mcp/server.ts";
import { Session } from "../mcp/session.ts";
import type { Exchange } from "./exchange.ts";
import type { Asked } from "./route.ts";

export async function answerMcp({ bearer, exchange, service: { version, censor } }: Asked, who: Who): Promise<void> {
  const message = await exchange.json();
  // Each would be under way at once, and count as one request. MCP has had no batches since 2025-06-18.
  if (Array.isArray(message)) throw new GloveboxError("INVALID_INPUT", "Send one MCP message a request, not a batch.");
  const ignore = () => {};
  const options = { tools: {}, through: undefined, version, onLog: ignore, onError: ignore };
  const session = new Session(
    bearer.kernel,
    { ...options, traceparent: exchange.callOptions.traceparent, shownError: (error) => censor.error(error) },
    who,
  );
  const handler = createMcpHandler(() => createServer(session));
  session.changes.on("tools", () => handler.notify.toolsChanged());
  if (exchange.request.headers["mcp-method"] === "subscriptions/listen") exchange.stop = () => void handler.close();
  const fetch: typeof handler.fetch = async (...request) => counted(await handler.fetch(...request), exchange);
  try {
    await toNodeHandler({ fetch })(exchange.request, exchange.response, message);
  } finally {
    session.close();
    await handler.close();
  }
}

/** Its status is sent before its size is known, so a reply that finds no room can only be cut off. */
function counted(reply: Response, exchange: Exchange): Response {
  const count = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, next) {
      try {
        exchange.keepReply(chunk.length);
        next.enqueue(chunk);
      } catch {
        exchange.response.destroy();
        next.terminate();
      }
    },
  });
  return new Response(reply.body?.pipeThrough(count), reply);
}
