// Node's `ClientRequest`. The kernel makes the connection, so an agent or a look-up has no say in it.
import type { ResponseHead } from "../../../src/protocol/network.ts";
import Stream, { type Done } from "../node/stream.ts";
import { nextTick } from "../web/timers.ts";
import { builtin } from "./builtins.ts";
import { abortError, coded } from "./define.ts";
import { IncomingMessage } from "./http-response.ts";
import { bufferOf, Socket } from "./http-socket.ts";
import { refusal } from "./refusal.ts";

type Value = string | number | string[];

export interface Options {
  protocol?: string;
  host?: string;
  hostname?: string;
  port?: number | string;
  defaultPort?: number;
  path?: string;
  method?: string;
  auth?: string;
  headers?: Record<string, Value> | string[] | [string, Value][];
  agent?: { options?: { timeout?: number } };
  timeout?: number;
  signal?: AbortSignal;
  socketPath?: string;
}

const TOKEN = /^[\w!#$%&'*+.^`|~-]+$/;
const invalid = (message: string, code: string) => coded(new TypeError(message), code);
const reset = (message: string) => coded(new Error(message), "ECONNRESET");

export function validateHeaderName(name: unknown, label = "Header name"): void {
  if (typeof name === "string" && TOKEN.test(name)) return;
  throw invalid(`${label} must be a valid HTTP token ["${name}"]`, "ERR_INVALID_HTTP_TOKEN");
}

export function validateHeaderValue(name: string, value: unknown): void {
  if (value === undefined)
    throw invalid(`Invalid value "undefined" for header "${name}"`, "ERR_HTTP_INVALID_HEADER_VALUE");
  if (/[^\t -~\x80-\xff]/.test(`${value}`))
    throw invalid(`Invalid character in header content ["${name}"]`, "ERR_INVALID_CHAR");
}

/** To ignore one of these would trust more servers than the plugin asked for, or not say who is calling. */
const STRICTER_TLS = ["ca", "crl", "checkServerIdentity", "cert", "pfx", "secureContext"];

function refuseStricterTls(options: Record<string, unknown>): void {
  // got passes Node's own check, which the kernel makes anyway.
  const isGiven = (name: string) => options[name] && options[name] !== (builtin("tls") as typeof options)[name];
  const name = options.minVersion === "TLSv1.3" ? "minVersion" : STRICTER_TLS.find(isGiven);
  if (!name) return;
  const why = "the kernel makes the connection, checks the server by its own authorities, and sends no certificate";
  const message = `The TLS option ${name} cannot be applied: ${why}. Leave it out if that will do.`;
  throw coded(new Error(message), "ERR_FEATURE_UNAVAILABLE_ON_PLATFORM");
}

function pairsOf(headers: Options["headers"]): [string, Value][] {
  if (!Array.isArray(headers)) return Object.entries(headers ?? {});
  if (Array.isArray(headers[0])) return headers as [string, Value][];
  return headers.flatMap((name, at) => (at % 2 === 0 ? [[name, headers[at + 1]] as [string, Value]] : []));
}

export class ClientRequest extends Stream.Writable {
  readonly protocol: string;
  readonly host: string;
  readonly agent: unknown;
  readonly reusedSocket = false;
  method: string;
  path: string;
  socket: Socket | null = null;
  connection: Socket | null = null;
  res: IncomingMessage | null = null;
  aborted = false;
  finished = false;
  #hasBody = false;
  readonly #socket: Socket;
  readonly #origin: string;
  readonly #headers = new Map<string, [name: string, value: Value]>();

  constructor(options: Options, onResponse?: (response: unknown) => void) {
    super({ autoDestroy: false });
    const { protocol = "http:", auth, signal, timeout = options.agent?.options?.timeout } = options;
    if (options.socketPath) throw refusal("http.request with a socketPath");
    if (protocol === "https:") for (const each of [options, options.agent?.options]) refuseStricterTls({ ...each });
    this.protocol = protocol;
    this.agent = options.agent;
    this.host = options.hostname || options.host || "localhost";
    this.method = (options.method || "GET").toUpperCase();
    this.path = options.path || "/";
    validateHeaderName(this.method, "Method");
    if (/[^!-\xff]/.test(this.path))
      throw invalid("Request path contains unescaped characters", "ERR_UNESCAPED_CHARACTERS");
    const name = /^[^[].*:.*:|^::/.test(this.host) ? `[${this.host}]` : this.host;
    const port = options.port || options.defaultPort;
    const url = new URL(`${protocol}//${name}${port ? `:${port}` : ""}`);
    this.#origin = url.origin;
    this.#socket = new Socket(protocol === "https:");
    this.#socket.on("error", (error) => this.destroy(error)).on("close", () => this.#onSocketClose());
    for (const [header, value] of pairsOf(options.headers)) {
      if (Array.isArray(options.headers)) this.appendHeader(header, value);
      else this.setHeader(header, value);
    }
    if (!this.hasHeader("host")) this.setHeader("Host", url.host);
    if (auth && !this.hasHeader("authorization")) {
      this.setHeader("Authorization", `Basic ${btoa(String.fromCharCode(...new TextEncoder().encode(auth)))}`);
    }
    if (onResponse) this.once("response", onResponse);
    this.#socket.setTimeout(timeout ?? 0).on("timeout", () => {
      if (!this.#socket.isUpgraded) for (const each of [this, this.res]) each?.emit("timeout");
    });
    if (signal) this.#obey(signal);
    nextTick(() => {
      if (this.destroyed) return;
      this.socket = this.connection = this.#socket;
      this.emit("socket", this.#socket);
      // The kernel does not wait for the server's leave, as the standard allows.
      if (/^100-continue$/i.test(`${this.getHeader("expect")}`)) this.emit("continue");
    });
  }

  get headersSent(): boolean {
    return this.#socket.exchange !== undefined;
  }

  setHeader(name: string, value: Value): this {
    if (this.headersSent) throw coded(new Error("Cannot set headers after they are sent"), "ERR_HTTP_HEADERS_SENT");
    validateHeaderName(name);
    validateHeaderValue(name, value);
    this.#headers.set(name.toLowerCase(), [name, value]);
    return this;
  }

  appendHeader(name: string, value: Value): this {
    return this.setHeader(name, this.hasHeader(name) ? [this.getHeader(name), value].flat().map(String) : value);
  }

  getHeader(name: string): Value | undefined {
    return this.#headers.get(name.toLowerCase())?.[1];
  }

  hasHeader(name: string): boolean {
    return this.#headers.has(name.toLowerCase());
  }

  removeHeader(name: string): void {
    this.#headers.delete(name.toLowerCase());
  }

  getHeaders(): Record<string, Value> {
    return Object.fromEntries([...this.#headers].map(([name, [, value]]) => [name, value]));
  }

  getHeaderNames(): string[] {
    return [...this.#headers.keys()];
  }

  getRawHeaderNames(): string[] {
    return [...this.#headers.values()].map(([name]) => name);
  }

  flushHeaders(): void {
    this.#send(!/^(GET|HEAD)$/.test(this.method) || Number(this.getHeader("content-length")) > 0);
  }

  setTimeout(delayMs: number, listener?: () => void): this {
    if (listener) this.once("timeout", listener);
    if (!this.destroyed) this.#socket.setTimeout(delayMs);
    return this;
  }

  setNoDelay(): void {}
  setSocketKeepAlive(): void {}

  abort(): void {
    if (!this.aborted) nextTick(() => this.emit("abort"));
    this.aborted = true;
    this.destroy();
  }

  override end(...args: unknown[]): this {
    this.finished = true;
    return super.end(...(args as []));
  }

  _writev(writes: { chunk: Uint8Array }[], done: Done): void {
    const parts = writes.map(({ chunk }) => chunk);
    const length = parts.reduce((sum, part) => sum + part.length, 0);
    if (length === 0) return void done();
    // A body that comes whole, with `end()`, is sent with its length.
    const isFramed = this.headersSent || this.hasHeader("content-length") || this.hasHeader("transfer-encoding");
    if (this.finished && !isFramed) this.setHeader("Content-Length", length);
    this.#send(true);
    this.#socket.send(parts, done);
  }

  _final(done: Done): void {
    this.#send(false);
    if (this.#hasBody) this.#socket.send(null, done);
    else done();
  }

  _destroy(error: unknown, done: Done): void {
    const { res } = this;
    if (this.#socket.isUpgraded || res?.complete) return void done(error);
    this.#socket.destroy();
    res?.destroy(reset("aborted"));
    done(error ?? (res || (this.aborted && !this.socket) ? undefined : reset("socket hang up")));
  }

  #send(hasBody: boolean): void {
    if (this.headersSent || this.destroyed) return;
    this.#hasBody = hasBody;
    const headers = [...this.#headers].map(([name, [, value]]): [string, string] => [
      name,
      [value].flat().join(name === "cookie" ? "; " : ", "),
    ]);
    // A whole URL is what a client sends to a proxy. Any other path must not run into the host's name.
    const url = /^https?:\/\//.test(this.path) ? this.path : this.#origin + this.path.replace(/^\/?/, "/");
    const head = { url, method: this.method, headers, hasBody, via: [], isVerbatim: true };
    const exchange = host.exchange(head);
    this.#socket.exchange = exchange;
    this.#socket.step(
      exchange.response,
      (head) => this.#receive(head),
      (error) => this.destroy(error),
    );
  }

  #receive(head: ResponseHead): void {
    const isEmpty = this.method === "HEAD" || [101, 204, 304].includes(head.status);
    const response = Object.assign(new IncomingMessage(this.#socket, head), { req: this });
    this.res = response;
    response.complete = isEmpty;
    if (head.status === 101) {
      this.#socket.isUpgraded = true;
      if (!this.emit("upgrade", response, this.#socket, bufferOf(new Uint8Array()))) this.#socket.destroy();
      return void this.destroy();
    }
    if (isEmpty) this.#socket.setTimeout(0).exchange?.close();
    response.on("close", () => this.destroy());
    if (!this.emit("response", response)) response.resume();
    else nextTick(() => response.read(0));
  }

  #onSocketClose(): void {
    if (!this.res?.complete) this.destroy();
  }

  #obey(signal: AbortSignal): void {
    const abort = () => this.destroy(abortError(signal));
    if (signal.aborted) return void abort();
    signal.addEventListener("abort", abort);
    this.on("close", () => signal.removeEventListener("abort", abort));
  }
}
