import { randomUUID } from "node:crypto";
import { WebStandardStreamableHTTPServerTransport as Transport } from "@modelcontextprotocol/server";
import { MAX_REQUEST_BYTES } from "./messages.ts";
import { createLastingServer } from "./server.ts";
import type { Session } from "./session.ts";

/** Clients seldom say goodbye. Past this many the longest unused goes, and its client connects again. */
const MAX_CONNECTIONS = 1000;

/**
 * HTTP clients of the 2025 revisions, which need a transport that lasts for cancellation and notices. The protocol
 * calls each a session, but its id only picks a transport: the scope is the token's.
 */
export class Connections {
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
