// The kernel's only connections on behalf of plugins. They go to addresses that have passed the check.
import { once, setMaxListeners } from "node:events";
import { isIP, type LookupFunction, type Socket } from "node:net";
import type { Duplex, Readable } from "node:stream";
import { buildConnector, Pool } from "undici";
import { GloveboxError } from "../../../src/errors.ts";
import { fixedAddresses, isLoopback } from "../../authority/addresses.ts";
import { hostOf } from "../../authority/hosts.ts";
import { Batches } from "./batches.ts";
import type { Outgoing } from "./request.ts";

export const MAX_UNDER_WAY = 128;
/** Beyond this many origins, those with no request under way lose their connections. */
const KEPT_POOLS = 32;

export interface Reply {
  status: number;
  statusText: string;
  headers: Record<string, string | string[] | undefined>;
  body: Batches;
  /** The connection itself, after an upgrade. */
  socket?: Duplex;
}

/** The connections of one call or one jail. None serves another's. */
export class Connections {
  readonly #proxy: URL | undefined;
  readonly #pools = new Map<string, Pool>();
  readonly #closing = new AbortController();
  #upgraded = 0;

  constructor(proxy: string | undefined) {
    this.#proxy = proxy === undefined ? undefined : new URL(proxy);
    setMaxListeners(0, this.#closing.signal);
  }

  /** `signal` ends the request, its response's body, or the upgraded connection. */
  send(request: Outgoing, addresses: string[], upload: Readable | undefined, signal: AbortSignal): Promise<Reply> {
    const { url, method, headers, isUpgrade } = request;
    const pool = this.#pool(url, addresses);
    const options = { path: url.pathname + url.search, method, headers: [...headers].flat(), body: upload };
    return new Promise((resolve, reject) => {
      let flow: { resume(): void; abort(reason: Error): void } | undefined;
      let upgraded: Duplex | undefined;
      const body = new Batches(() => flow?.resume());
      const fail = (error: Error) => {
        reject(error);
        for (const stream of [body, upgraded]) stream?.destroy(error);
      };
      signal.addEventListener("abort", () => {
        flow?.abort(signal.reason);
        fail(signal.reason);
      });
      pool.dispatch(isUpgrade ? { ...options, upgrade: "websocket" } : options, {
        onRequestStart(controller) {
          flow = controller;
          if (signal.aborted) controller.abort(signal.reason);
        },
        onRequestUpgrade: (_controller, status, headers, socket) => {
          flow = undefined;
          this.#upgraded++;
          upgraded = socket.on("error", () => {}).once("close", () => this.#upgraded--);
          resolve({ status, statusText: "Switching Protocols", headers, body, socket: socket.setMaxListeners(0) });
        },
        onResponseStart(_controller, status, headers, statusText = "") {
          if (status >= 200) resolve({ status, statusText, headers, body });
        },
        onResponseData: (controller, chunk) => void (body.add(chunk) || controller.pause()),
        onResponseEnd() {
          flow = undefined;
          body.end();
        },
        onResponseError: (_controller, error) => fail(error),
      });
    });
  }

  async close(): Promise<void> {
    this.#closing.abort();
    await Promise.allSettled([...this.#pools.values()].map((pool) => pool.destroy()));
  }

  #pool(url: URL, addresses: string[]): Pool {
    if ([...this.#pools.values()].reduce((sum, { stats }) => sum + stats.size, this.#upgraded) >= MAX_UNDER_WAY) {
      const fix = "Read or cancel the bodies of earlier responses first.";
      throw new GloveboxError("LIMIT_EXCEEDED", `A call can have ${MAX_UNDER_WAY} fetches under way. ${fix}`);
    }
    for (const [key, pool] of this.#pools) {
      if (this.#pools.size <= KEPT_POOLS) break;
      if (pool.stats.size === 0 && this.#pools.delete(key)) pool.destroy().catch(() => {});
    }
    const key = `${url.origin} ${addresses.toSorted()}`;
    // A call's deadline, or the jail's own client, decides how long to wait.
    const timeouts = { headersTimeout: 0, bodyTimeout: 0, keepAliveMaxTimeout: 4_000 };
    const pool =
      this.#pools.get(key) ?? new Pool(url.origin, { connect: this.#connector(url, addresses), ...timeouts });
    this.#pools.set(key, pool);
    return pool;
  }

  /** The name is never looked up again. Neither a proxy in the environment nor the application's dispatcher is used. */
  #connector(url: URL, addresses: string[]): buildConnector.connector {
    const { signal } = this.#closing;
    const all = addresses.map((address) => ({ address, family: isIP(address) }));
    const lookup: LookupFunction = (_name, _options, answer) => process.nextTick(answer, null, all);
    // With `autoSelectFamily`, Node asks `lookup` for the whole list, and tries each address.
    const direct = buildConnector({ lookup, autoSelectFamily: true, rejectUnauthorized: true, signal });
    const proxy = this.#proxy;
    if (!proxy || !goesThrough(proxy, addresses)) return direct;
    return (options, done) =>
      void tunnel(proxy, addresses, hostOf(url).port, signal).then(
        (httpSocket) => (url.protocol === "https:" ? direct({ ...options, httpSocket }, done) : done(null, httpSocket)),
        (error) => done(error, null),
      );
  }
}

/** To a proxy on another machine, a loopback address would mean that machine. */
function goesThrough(proxy: URL, addresses: string[]): boolean {
  return !addresses.some(isLoopback) || (fixedAddresses(proxy.hostname)?.every(isLoopback) ?? false);
}

/** Asks the proxy for each address in turn. Given the name, it would choose an address that nobody has checked. */
async function tunnel(proxy: URL, addresses: string[], port: number | undefined, signal: AbortSignal): Promise<Socket> {
  const { request } = await (proxy.protocol === "https:" ? import("node:https") : import("node:http"));
  const login = Buffer.from(decodeURIComponent(`${proxy.username}:${proxy.password}`)).toString("base64");
  let code = "";
  for (const address of addresses) {
    const path = `${isIP(address) === 6 ? `[${address}]` : address}:${port}`;
    const headers = { host: path, ...(proxy.username && { "proxy-authorization": `Basic ${login}` }) };
    // Node would otherwise hold the proxy's certificate against the Host header.
    const servername = isIP(proxy.hostname.replace(/^\[|\]$/g, "")) ? "" : proxy.hostname;
    const asking = request(proxy.origin, { method: "CONNECT", path, headers, servername, agent: false, signal }).end();
    const [{ statusCode }, socket, head] = await once(asking, "connect").catch((error) => {
      throw Object.assign(error, { code: `PROXY_${error.code}` });
    });
    if (statusCode === 200 && head.length === 0) return socket;
    socket.destroy();
    code = `PROXY_STATUS_${statusCode}`;
  }
  throw Object.assign(new Error("The proxy refused."), { code });
}
