// The HTTP proxy that is a jail's one way out. All that it reads is hostile. It decides nothing: each request becomes
// a `Transfer`, as a `fetch` does. src/protocol/route.ts says what it answers.
import { createServer, type IncomingMessage, ServerResponse } from "node:http";
import type { Socket } from "node:net";
import { createSecureContext, type SecureContext, TLSSocket } from "node:tls";
import { GloveboxError } from "../../../src/errors.ts";
import { KiB } from "../../../src/limits.ts";
import { AUTHORITY_PATH, QUIET_HEADER, REACH_PATH } from "../../../src/protocol/route.ts";
import { hostOf } from "../../authority/hosts.ts";
import { authorise } from "../../authority/permissions.ts";
import { HeldMemory } from "../../budget/held.ts";
import type { CallHandler } from "../../supervisor/index.ts";
import { CallContext } from "../context.ts";
import { Allowance, OUTSIDE_CALLS } from "./allowance.ts";
import { JailAuthority } from "./certificates.ts";
import { Connections, MAX_UNDER_WAY } from "./connections.ts";
import { exchange, headersOf, type Payer, refusal, refuse } from "./exchange.ts";
import { Redirects } from "./redirects.ts";
import { asksForWebSocket, readUrl } from "./request.ts";

const MAX_CONNECTIONS = MAX_UNDER_WAY;
const MAX_HEAD_BYTES = 64 * KiB;
/** What the buffers of one connection, and of its twin outside, may hold. */
const CONNECTION_BYTES = 512 * KiB;
const KEPT_CERTIFICATES = 32;
const IDLE_MS = 60_000;
const TLS_HANDSHAKE = 0x16;

const NOT_HTTP = new GloveboxError(
  "INVALID_INPUT",
  "Only HTTP/1.1, HTTPS and WebSocket leave a jail, with up to 64 KiB of headers.",
);

export class Gateway implements Payer {
  readonly connections: Connections;
  readonly redirects = new Redirects();
  readonly #live: () => CallHandler[];
  /** Stands in for a call while the jail has none. */
  readonly #outside: CallContext;
  readonly #outsideAllowance: Allowance;
  readonly #server = createServer({
    maxHeaderSize: MAX_HEAD_BYTES,
    requireHostHeader: false,
    keepAliveTimeout: IDLE_MS,
  });
  readonly #sockets = new Set<Socket>();
  /** Where each tunnel leads. A request's own `Host` has no say. */
  readonly #origins = new WeakMap<Socket, string>();
  readonly #certificates = new Map<string, SecureContext>();
  #authority: JailAuthority | undefined;
  #underWay = 0;

  constructor(
    { environment, ...whose }: Pick<CallContext, "environment" | "plugin" | "scope">,
    live: () => CallHandler[],
    ended: Promise<unknown>,
    authority: JailAuthority | undefined,
  ) {
    this.connections = new Connections(environment.proxy);
    this.#live = live;
    this.#authority = authority;
    this.#outside = new CallContext({ environment, serve: () => Promise.reject(NOT_HTTP) }, whose);
    this.#outsideAllowance = new Allowance(this.#outside, OUTSIDE_CALLS);
    this.#server
      .on("request", (request, response) => this.#answer(request, response))
      .on("checkExpectation", (request, response) => this.#answer(request, response))
      .on("connect", (request, _socket, head) => mayLeaveHttp(request.socket) && this.#tunnel(request, head))
      .on("upgrade", (request, _socket, head) => mayLeaveHttp(request.socket) && this.#upgrade(request, head))
      .on("clientError", (_error, socket) => hangUp(socket as Socket, NOT_HTTP));
    void ended.then(() => {
      for (const socket of this.#sockets) socket.destroy();
      return Promise.all([this.connections.close(), this.#outside.end()]);
    });
  }

  /** A socket does not show which call it serves. All have the same grants, and the oldest pays. */
  get call(): CallContext {
    const calls = this.#live().filter((each) => each instanceof CallContext);
    for (const call of calls) call.noteEffect();
    return calls.find((call) => call.unprivileged) ?? calls.find((call) => !call.signal.aborted) ?? this.#outside;
  }

  get allowance(): Allowance {
    const { call } = this;
    return call === this.#outside ? this.#outsideAllowance : call.state(Allowance);
  }

  hold(bytes: number): () => void {
    return this.#outside.state(HeldMemory).take(bytes);
  }

  accept(socket: Socket): void {
    if (socket.destroyed) return;
    try {
      this.allowance.countContact();
      if (this.#sockets.size >= MAX_CONNECTIONS) throw tooMany("connections");
      const free = this.hold(CONNECTION_BYTES);
      this.#sockets.add(socket.once("close", () => this.#sockets.delete(socket) && free()));
      this.#server.emit("connection", socket.setNoDelay());
    } catch (error) {
      hangUp(socket, error);
    }
  }

  #answer(request: IncomingMessage, response: ServerResponse, upgraded?: Socket): void {
    const { socket, url = "" } = request;
    if (socket.destroyed) return;
    try {
      this.allowance.countContact();
      // A client may send any number of requests without reading an answer.
      if (this.#underWay >= 2 * MAX_UNDER_WAY) throw tooMany("requests");
    } catch (error) {
      hangUp(socket, error);
      return;
    }
    this.#underWay++;
    const origin = this.#origins.get(socket);
    const isOwn = origin === undefined && url.startsWith("/");
    const target = url.startsWith("/") ? origin + url : url;
    (isOwn ? this.#tell(url, response) : exchange(this, target, request, response, upgraded))
      .catch((error) => refuse(response, error, target))
      .finally(() => this.#underWay--);
  }

  async #tell(path: string, response: ServerResponse): Promise<void> {
    if (path === AUTHORITY_PATH) return void response.end(this.#jailAuthority().certificate);
    if (!path.startsWith(REACH_PATH)) throw NOT_HTTP;
    try {
      authorise(this.call, "network.open", { url: readUrl(`http://${path.slice(REACH_PATH.length)}`) });
    } catch (error) {
      this.allowance.count();
      throw error;
    }
    response.end();
  }

  /** Nothing is connected yet. Few clients show why a tunnel was refused, so the requests in it are refused instead. */
  #tunnel({ url, headers, socket }: IncomingMessage, head: Buffer): void {
    if (this.#origins.has(socket)) {
      hangUp(socket, NOT_HTTP);
      return;
    }
    if (!headers[QUIET_HEADER]) socket.write("HTTP/1.1 200 OK\r\n\r\n");
    const begin = (first: Buffer) => {
      socket.pause().unshift(first);
      try {
        const to = readUrl(`${first[0] === TLS_HANDSHAKE ? "https" : "http"}://${url}`);
        const inner = to.protocol === "https:" ? this.#endTls(socket, hostOf(to).host) : socket;
        this.#origins.set(inner, to.origin);
        this.#server.emit("connection", inner);
        inner.resume();
      } catch (error) {
        hangUp(socket, error);
      }
    };
    if (head.length > 0) begin(head);
    else socket.once("data", begin).resume();
  }

  #upgrade(request: IncomingMessage, head: Buffer): void {
    const { method, url, httpVersion, socket } = request;
    socket.pause().unshift(head);
    if (method === "GET" && headersOf(request).some(asksForWebSocket)) {
      const response = new ServerResponse(request).once("finish", () => socket.destroySoon());
      response.shouldKeepAlive = false;
      response.assignSocket(socket);
      this.#answer(request, response, socket);
      return;
    }
    // Some clients offer HTTP/2 this way. Without the offer it is a plain request, whose body has yet to be parsed.
    const lines = headersOf(request).flatMap(([name, value]) =>
      /^(upgrade|connection|http2-settings)$/i.test(name) ? [] : `${name}: ${value}\r\n`,
    );
    socket.unshift(`${method} ${url} HTTP/${httpVersion}\r\n${lines.join("")}connection: close\r\n\r\n`, "latin1");
    this.#server.emit("connection", socket);
    socket.resume();
  }

  #endTls(socket: Socket, host: string): TLSSocket {
    let secureContext = this.#certificates.get(host);
    if (!secureContext) {
      this.allowance.count();
      secureContext = createSecureContext({ ...this.#jailAuthority().issue(host), ca: [] });
      if (this.#certificates.size >= KEPT_CERTIFICATES) this.#certificates.clear();
      this.#certificates.set(host, secureContext);
    }
    const inner = new TLSSocket(socket, { isServer: true, secureContext, ALPNProtocols: ["http/1.1"] });
    // With no TLS server around it, a failed handshake is told only by this event.
    inner.on("_tlsError", () => inner.destroy()).disableRenegotiation();
    return inner.on("error", () => {});
  }

  #jailAuthority(): JailAuthority {
    this.#authority ??= new JailAuthority();
    return this.#authority;
  }
}

/**
 * Closes a connection that asks for a tunnel or an upgrade while it still waits for an answer. Two parsers would share
 * it, and Node throws where nothing can catch it when their responses get out of order.
 */
function mayLeaveHttp(socket: Socket & { _httpMessage?: unknown }): boolean {
  if (socket._httpMessage) socket.destroy();
  return !socket.destroyed;
}

function tooMany(what: string): GloveboxError {
  return new GloveboxError("LIMIT_EXCEEDED", `A jail can have ${MAX_CONNECTIONS} ${what} open. Close some first.`);
}

/** For a connection that has no request to answer. Nothing is added to a response that has begun. */
function hangUp(socket: Socket, error: unknown): void {
  const { status, reason, text } = refusal(error, "");
  if (socket.writable && socket.bytesWritten < KiB) socket.write(`HTTP/1.1 ${status} ${reason}\r\n\r\n${text}`);
  socket.destroy();
}
