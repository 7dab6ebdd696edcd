import { ProtocolError, Server, type Tool } from "@modelcontextprotocol/server";
import { serveStdio as serve } from "@modelcontextprotocol/server/stdio";
import { errorInfo } from "../../src/errors.ts";
import type { Kernel } from "../kernel/index.ts";
import { callTool, fitted } from "./call.ts";
import { pageOf } from "./messages.ts";
import { ARTIFACT_TEMPLATE, listResources, readResource } from "./resources.ts";
import { callSearchTool, SEARCH_TOOLS } from "./search.ts";
import { type McpOptions, Session } from "./session.ts";
import { AnsweringTransport } from "./stdin.ts";

/** Clients of earlier revisions refuse a whole result that holds a resource link. */
const LINKS_SINCE = "2025-06-18";

/** Answers one connection, or one request, from the kernel. */
export function createServer(session: Session): Server {
  const { kernel, options } = session;
  const server = new Server(
    { name: "glovebox", version: options.version },
    { capabilities: { tools: { listChanged: true }, resources: { listChanged: true } } },
  );

  server.setRequestHandler("tools/list", ({ params }) => {
    const { page, ...next } = pageOf<Tool>(
      options.through ? SEARCH_TOOLS[options.through] : kernel.tools("mcp", options.tools),
      params?.cursor,
    );
    return { tools: page, ...next };
  });
  server.setRequestHandler("tools/call", async ({ params }, context) => {
    const reply = await (options.through ? callSearchTool : callTool)(session, params.name, params.arguments, context);
    if ((server.getNegotiatedProtocolVersion() ?? LINKS_SINCE) < LINKS_SINCE) {
      reply.content = reply.content.filter(({ type }) => type !== "resource_link");
    }
    return fitted(reply);
  });
  const refuse = (error: unknown): never => {
    if (!options.shownError || error instanceof ProtocolError) throw error;
    throw new Error(options.shownError(errorInfo(error)).message);
  };
  server.setRequestHandler("resources/list", ({ params }) => listResources(session, params?.cursor).catch(refuse));
  server.setRequestHandler("resources/templates/list", () => ({ resourceTemplates: [ARTIFACT_TEMPLATE] }));
  server.setRequestHandler("resources/read", ({ params }) => readResource(session, params.uri).catch(refuse));
  return server;
}

/** A server for a connection that lasts, whose client hears when a list changes. */
export function createLastingServer(session: Session): Server {
  const { changes, options } = session;
  const server = createServer(session);
  const onTools = () => void server.sendToolListChanged().catch(options.onError);
  const onResources = () => void server.sendResourceListChanged().catch(options.onError);
  changes.on("tools", onTools).on("resources", onResources);
  server.onclose = () => changes.off("tools", onTools).off("resources", onResources);
  return server;
}

/** Serves this process's standard input and output, until the client hangs up or the signal aborts. */
export async function serveStdio(kernel: Kernel, options: McpOptions, signal: AbortSignal): Promise<void> {
  const session = new Session(kernel, options);
  const transport = new AnsweringTransport(process.stdin, process.stdout);
  const served = serve(() => createLastingServer(session), { transport, onerror: options.onError });
  await new Promise<void>((resolve) => {
    const { onclose } = transport;
    transport.onclose = () => {
      onclose?.();
      resolve();
    };
    signal.addEventListener("abort", () => resolve());
    if (signal.aborted) resolve();
  });
  session.close();
  await served.close();
}
