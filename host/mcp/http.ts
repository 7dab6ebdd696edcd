import { createHash, randomUUID, timingSafeEqual } from "node:crypto";
import { once } from "node:events";
import { createServer as createHttpServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { localhostHostValidation, localhostOriginValidation, toNodeHandler } from "@modelcontextprotocol/node";
import {
  createMcpHandler,
  isLegacyRequest,
  WebStandardStreamableHTTPServerTransport as Transport,
} from "@modelcontextprotocol/server";
import { GloveboxError, messageOf } from "../../src/errors.ts";
import type { Kernel } from "../kernel/index.ts";
import { MAX_REQUEST_BYTES } from "./messages.ts";
import { createLastingServer, createServer } from "./server.ts";
import { type McpOptions, Session } from "./session.ts";

/** Clients seldom say goodbye. Past this many the longest unused goes, and its client connects again. */
const MAX_CONNECTIONS = 1000;

/**
 * HTTP clients of the 2025 revisions, which need a transport that lasts for cancellation and notices. The protocol
 * calls each a session, but its id only picks a transport: the scope is the token's.
 */
class Connections {
  readonly #session: Session;
  /** The longest unused first. */
  readonly #open = new Map<string, Transport>();

  constructor(session: Session) {
    this.#session = session;
  }

  async fetch(request: Request): Promise<Response> {
    const id = request.headers.get("mcp-session-id");
    if (id === null) return this.#begin(request);
    const transport = this.#open.get(id);
    if (!transport) {
      const error = { code: -32001, message: "That session has ended. Initialize again." };
      return Response.json({ jsonrpc: "2.0", error, id: null }, { status: 404 });
    }
    this.#open.delete(id);
    this.#open.set(id, transport);
    return transport.handleRequest(request);
  }

  async close(): Promise<void> {
    await Promise.all([...this.#open.values()].map((transport) => transport.close()));
  }

  async #begin(request: Request): Promise<Response> {
    const id = randomUUID();
    const transport: Transport = new Transport({
      sessionIdGenerator: () => id,
      onsessioninitialized: () => void this.#open.set(id, transport),
      maxRequestBodySize: MAX_REQUEST_BYTES,
    });
    transport.onclose = () => this.#open.delete(id);
    await createLastingServer(this.#session).connect(transport);
    const response = await transport.handleRequest(request);
    if (!this.#open.has(id)) await transport.close();
    if (this.#open.size > MAX_CONNECTIONS) await this.#open.values().next().value?.close();
    return response;
  }
}

const PATH = "/mcp";

export interface HttpServer {
  url: string;
  close(): Promise<void>;
}

/** Serves Streamable HTTP on loopback, to those who hold the token. Port 0 takes any free one. */
export async function serveHttp(kernel: Kernel, options: McpOptions, port: number, token: string): Promise<HttpServer> {
  const session = new Session(kernel, options);
  const shared = { maxRequestBodySize: MAX_REQUEST_BYTES, onerror: options.onError };
  const legacy = new Connections(session);
  const modern = createMcpHandler(() => createServer(session), { ...shared, legacy: "reject" });
  session.changes.on("tools", () => modern.notify.toolsChanged());
  session.changes.on("resources", () => modern.notify.resourcesChanged());
  const fetch = async (request: Request) =>
    ((await isLegacyRequest(request, undefined, shared)) ? legacy : modern).fetch(request);
  const answer = toNodeHandler({ fetch }, shared);

  // A web page can reach loopback too. Its Host gives away a rebound name, and its Origin the page.
  const guards = [localhostHostValidation(), localhostOriginValidation()];
  const server = createHttpServer((request, response) => {
    if (!guards.every((passes) => passes(request, response))) return;
    if (!holdsToken(request.headers.authorization, token)) {
      response.setHeader("www-authenticate", 'Bearer realm="glovebox"');
      refuse(response, 401, "The token is missing or wrong. Send the header Authorization: Bearer TOKEN.");
    } else if (request.url?.split("?")[0] !== PATH) refuse(response, 404, `The server is at ${PATH}.`);
    else answer(request, response).catch(options.onError);
  });

  try {
    await once(server.listen(port, "127.0.0.1"), "listening");
  } catch (cause) {
    session.close();
    throw new GloveboxError("UNAVAILABLE", `Port ${port} cannot be used: ${messageOf(cause)}. Choose another.`, {
      cause,
    });
  }
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}${PATH}`,
    async close() {
      session.close();
      server.close();
      await Promise.all([modern.close(), legacy.close()]);
      server.closeAllConnections();
    },
  };
}

/** Hashes are compared, so that the time taken tells nothing of the token or its length. */
function holdsToken(header: string | undefined, token: string): boolean {
  const hash = (text: string) => createHash("sha256").update(text).digest();
  const given = /^Bearer +(.+)$/i.exec(header ?? "")?.[1];
  return given !== undefined && timingSafeEqual(hash(given), hash(token));
}

function refuse(response: ServerResponse, status: number, message: string): void {
  response.writeHead(status, { "content-type": "application/json" });
  response.end(JSON.stringify({ jsonrpc: "2.0", error: { code: -32000, message }, id: null }));
}
