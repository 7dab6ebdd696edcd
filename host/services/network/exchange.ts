// Carries one HTTP request from a jail through a `Transfer`, and its response back.
import type { IncomingMessage, ServerResponse } from "node:http";
import type { Socket } from "node:net";
import type { Readable, Writable } from "node:stream";
import { GloveboxError } from "../../../src/errors.ts";
import { MAX_REDIRECTS, type ResponseHead } from "../../../src/protocol/network.ts";
import { findRoute } from "../../authority/network.ts";
import { authorise } from "../../authority/permissions.ts";
import type { CallContext } from "../context.ts";
import type { Allowance } from "./allowance.ts";
import type { Connections } from "./connections.ts";
import { KERNELS_OWN, readRequest } from "./request.ts";
import { codeOf, Transfer, written } from "./transfer.ts";

const KEPT_REDIRECTS = 128;

/** A connection may outlast a call, so each step asks again whose it is. */
export interface Payer {
  readonly call: CallContext;
  readonly allowance: Allowance;
  readonly connections: Connections;
  readonly redirects: Redirects;
}

/** A jail's client follows redirects by itself. This remembers where they led, since secrets depend on it. */
export class Redirects {
  readonly #via = new Map<string, string[]>();

  /** The origins whose redirects named this URL. */
  take(url: string): string[] {
    const via = this.#via.get(placeOf(url)) ?? [];
    this.#via.delete(placeOf(url));
    return via;
  }

  note(from: URL, via: string[], { status, headers }: ResponseHead): void {
    const location = headers.find(([name]) => name === "location")?.[1];
    if (status < 300 || status > 399 || location === undefined || !URL.canParse(location, from.href)) return;
    if (this.#via.size >= KEPT_REDIRECTS) this.#via.delete(this.#via.keys().next().value as string);
    this.#via.set(placeOf(new URL(location, from).href), [...new Set([...via, from.origin])].slice(0, MAX_REDIRECTS));
  }
}

/** Clients escape a query in different ways. */
const placeOf = (url: string) => (URL.canParse(url) ? new URL(url).href : url).replace(/[?#].*/s, "").slice(0, 1024);

export function headersOf({ rawHeaders }: IncomingMessage): [string, string][] {
  return rawHeaders.flatMap((name, at) => (at % 2 === 0 ? [[name, rawHeaders[at + 1] as string]] : []));
}

/** `upgraded` is the client's connection, if it asks for a WebSocket. */
export async function exchange(
  payer: Payer,
  url: string,
  incoming: IncomingMessage,
  response: ServerResponse,
  upgraded?: Socket,
): Promise<void> {
  const { call, allowance, connections, redirects } = payer;
  const { method, socket } = incoming;
  allowance.count();
  const hasBody = "transfer-encoding" in incoming.headers || Number(incoming.headers["content-length"]) > 0;
  const headers = headersOf(incoming).filter(([name]) => upgraded || !/^upgrade$/i.test(name));
  const via = redirects.take(url);
  const request = readRequest({ url, method, headers, hasBody, via, isShared: false, isVerbatim: true });
  const route = await findRoute(authorise(call, "network.open", request), call.plugin.authority, request.url);
  if (socket.destroyed) return;
  payer.allowance.spend(request.headBytes);

  const spend = (bytes: number) => payer.allowance.spend(bytes);
  const transfer = new Transfer(request, route, { connections, spend, release() {} });
  const close = () => transfer.close();
  const step = () => {
    transfer.proceed(payer.call);
    return transfer;
  };
  let hasAnswered = false;
  let failure: unknown;
  // HTTP has no way to explain a response that is cut off, so the call's log does.
  const fail = (error: unknown) => {
    if (failure === undefined && hasAnswered && error instanceof GloveboxError) payer.call.log("warn", error.message);
    failure ??= error;
    if (hasAnswered) socket.destroy();
    close();
  };
  const upload = async (source: Readable) => {
    let turn = 0;
    for await (const chunk of source.iterator({ destroyOnReturn: false })) {
      if (!(await step().write(++turn, chunk))) return;
    }
    await step().write(++turn, null);
  };
  transfer.onRevoked = fail;
  socket.setMaxListeners(0).once("close", close);
  try {
    const answering = step().head;
    const uploading = hasBody ? upload(incoming).catch(fail) : undefined;
    // What is left of a body has to be read, or the connection could carry no other request.
    void uploading?.then(() => incoming.resume());
    const head = await answering;
    redirects.note(request.url, via, head);
    const switched = head.status === 101 ? upgraded : undefined;
    const kept = head.headers.filter(([name]) => !KERNELS_OWN.test(name) && !name.includes("*"));
    if (switched) kept.push(["connection", "Upgrade"], ["upgrade", "websocket"]);
    response.writeHead(head.status, head.statusText, kept.flat()).flushHeaders();
    hasAnswered = true;
    if (switched) upload(switched).catch(fail);
    const sink: Writable = switched ?? response;
    for (let turn = 1, bytes = await step().read(turn); bytes; bytes = await step().read(++turn)) {
      await written(sink, bytes, socket);
    }
    if (switched) switched.destroySoon();
    else response.end();
  } catch (error) {
    fail(error);
    if (!hasAnswered) throw failure;
  } finally {
    socket.off("close", close);
    close();
  }
}

/** A refusal as a response. Most clients show only the status line, so that says it all too. */
export function refusal(error: unknown, url: string): { status: number; reason: string; text: string } {
  const isRefused = error instanceof GloveboxError && error.code !== "INTERNAL" && error.code !== "STORE_FAILED";
  const host = URL.canParse(url) ? new URL(url).host : "its host";
  const text = isRefused ? error.message : `The request to ${host} failed with ${codeOf(error)}.`;
  const status = isRefused ? (error.code === "INVALID_INPUT" ? 400 : 403) : 502;
  return { status, reason: text.replace(/[^ -~]+/g, " ").slice(0, 1024), text: `${text}\n` };
}

export function refuse(response: ServerResponse, error: unknown, url: string): void {
  if (response.headersSent) return void response.destroy();
  const { status, reason, text } = refusal(error, url);
  response.writeHead(status, reason, { "content-type": "text/plain; charset=utf-8" }).end(text);
}
