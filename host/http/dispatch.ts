// From a request to its route: find it, ask the kernel who the bearer is, check the fields, and word any refusal.
import { TrieRouter } from "hono/router/trie-router";
import { errorInfo, GloveboxError } from "../../src/errors.ts";
import { readOptions } from "../../src/formats/options.ts";
import { snakeCase } from "../../src/formats/snake-case.ts";
import { quote } from "../../src/formats/wording.ts";
import { KiB } from "../../src/limits.ts";
import { cut } from "../../src/values/text.ts";
import { asBearer, requireToken, UnknownToken } from "../kernel/bearer.ts";
import type { Kernel } from "../kernel/index.ts";
import { Busy, Load } from "../kernel/load.ts";
import { CALLING } from "./calling.ts";
import type { Exchange } from "./exchange.ts";
import { MANAGING } from "./managing.ts";
import { describeRoutes } from "./openapi.ts";
import type { Asked, Route, Service } from "./route.ts";
import { statusOf, TRY_AGAIN } from "./status.ts";

export const ROUTES = [...CALLING, ...MANAGING];

/** A refusal may quote the request, and is sent when the request no longer counts against its token. */
const REFUSAL_BYTES = 32 * KiB;

export class Dispatcher {
  readonly #kernel: Kernel;
  readonly #service: Service;
  readonly #load: Load;
  readonly #router = new TrieRouter<Route>();
  /** What needs no token, by path. */
  readonly #open: Map<string, object>;

  constructor(kernel: Kernel, service: Service) {
    this.#kernel = kernel;
    this.#service = service;
    this.#load = new Load(kernel.inspect.limits);
    for (const route of ROUTES) this.#router.add("ALL", route.path, route);
    this.#open = new Map([
      ["/healthz", { ok: true }],
      ["/openapi.json", describeRoutes(ROUTES, service.version)],
    ]);
  }

  /** Never rejects. */
  async answer(exchange: Exchange): Promise<void> {
    try {
      await this.#route(exchange);
    } catch (thrown) {
      await this.refuse(exchange, thrown);
    }
  }

  /** Never rejects. */
  async refuse(exchange: Exchange, thrown: unknown): Promise<void> {
    if (exchange.signal.aborted) return;
    const info = errorInfo(thrown);
    const shown = this.#service.censor.error(info);
    const error = { ...shown, message: cut(shown.message, REFUSAL_BYTES) };
    if (exchange.response.headersSent) return void exchange.response.destroy();
    const [status, headers] =
      thrown instanceof UnknownToken
        ? [401, { "www-authenticate": 'Bearer realm="glovebox"' }]
        : thrown instanceof Busy
          ? TRY_AGAIN
          : statusOf(info);
    await exchange.send(status, { error }, headers).catch(() => {});
  }

  #route(exchange: Exchange): Promise<void> {
    const { method, url = "", headers } = exchange.request;
    const mark = url.indexOf("?");
    const path = mark < 0 ? url : url.slice(0, mark);
    const open = (method === "GET" || method === "HEAD") && this.#open.get(path);
    if (open) return exchange.send(200, open);

    const secret = /^Bearer +(\S+)$/i.exec(headers.authorization ?? "")?.[1] ?? "";
    const matches = this.#router.match("ALL", path)[0];
    const [route, params] = matches.find(([each]) => each.method === method) ?? [];
    if (!route) {
      requireToken(this.#kernel, secret);
      const allow = matches.map(([each]) => each.method).join(", ");
      const fix = allow ? `That path takes ${allow}.` : "See /openapi.json.";
      const error = { code: "NOT_FOUND", message: `There is no ${method} ${quote(path)}. ${fix}` };
      return allow ? exchange.send(405, { error }, { allow }) : exchange.send(404, { error });
    }

    return asBearer(this.#kernel, secret, route.right, async (bearer) => {
      const { reserve, reserveReply, release } = this.#load.admit(bearer.token.id);
      exchange.reserve = reserve;
      exchange.reserveReply = reserveReply;
      try {
        const value = await route.answer({
          bearer,
          exchange,
          service: this.#service,
          params: decoded(params as Asked["params"]),
          query: readOptions(route.query, mark < 0 ? {} : queryOf(url.slice(mark)), "the query"),
          body: route.body && readOptions(route.body, await exchange.json(), "the body"),
        });
        if (value !== undefined) await exchange.send(200, snakeCase(value));
      } finally {
        // Nothing would give back what is reserved from here on.
        exchange.reserve = exchange.reserveReply = () => {};
        release();
      }
    });
  }
}

function decoded({ id = "", name = "" }: Asked["params"]): Asked["params"] {
  try {
    return { id: decodeURIComponent(id), name: decodeURIComponent(name) };
  } catch {
    throw new GloveboxError("INVALID_INPUT", "The path has a % that starts no character. Write it as %25.");
  }
}

function queryOf(search: string): Record<string, string> {
  const given = new URLSearchParams(search);
  const query = Object.fromEntries(given);
  // A proxy in front may have read the other one.
  if (Object.keys(query).length < given.size) throw new GloveboxError("INVALID_INPUT", "The query has a field twice.");
  return query;
}
