// MCP for a token's tenant and user. Nothing lasts between requests, so a revoked token keeps no session.
import { toNodeHandler } from "@modelcontextprotocol/node";
import { createMcpHandler } from "@modelcontextprotocol/server";
import type { Who } from "../kernel/index.ts";
import { createServer } from "../mcp/server.ts";
import { Session } from "../mcp/session.ts";
import type { Asked } from "./route.ts";

export async function answerMcp({ bearer, exchange, service: { version, censor } }: Asked, who: Who): Promise<void> {
  const message = await exchange.json();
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
  try {
    await toNodeHandler(handler)(exchange.request, exchange.response, message);
  } finally {
    session.close();
    await handler.close();
  }
}
