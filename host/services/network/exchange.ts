// Carries one HTTP request from a jail through a `Transfer`, and its response back.
import type { IncomingMessage, ServerResponse } from "node:http";
import type { Socket } from "node:net";
import type { Readable, Writable } from "node:stream";
import { GloveboxError } from "../../../src/errors.ts";
import { findRoute } from "../../authority/network.ts";
import { authorise } from "../../authority/permissions.ts";
import type { CallContext } from "../context.ts";
import type { Allowance } from "./allowance.ts";
import { KERNELS_OWN, readRequest } from "./request.ts";
import { codeOf, type Opener, Transfer, written } from "./transfer.ts";

/** A connection may outlast a call, so each step asks again whose it is. */
export interface Payer extends Pick<Opener, "connections" | "redirects" | "hold"> {
  readonly call: CallContext;
  readonly allowance: Allowance;
}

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
  const request = readRequest({ url, method, headers, hasBody, via: [], isShared: false, isVerbatim: true });
  const permit = authorise(call, "network.open", request);
  const route = await findRoute(permit, call.plugin.authority, request.url, () => payer.call);
  if (socket.destroyed) return;
  payer.allowance.spend(request.headBytes);

  const spend = (bytes: number) => payer.allowance.spend(bytes);
  const hold = (bytes: number) => payer.hold(bytes);
  const transfer = new Transfer(request, route, { connections, redirects, spend, hold, release() {} });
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
    const switched = head.status === 101 ? upgraded : undefined;
    const kept = head.headers.filter(([name]) => !KERNELS_OWN.test(name) && !name.includes("*"));
    if (switched) kept.push(["connection", "Upgrade"], ["upgrade", "websocket"]);
    // Node garbles the bytes above 127 of a Content-Disposition that follows a length, and of all headers in a flush.
    kept.sort(([a], [b]) => Number(a === "content-length") - Number(b === "content-length"));
    response.writeHead(head.status, head.statusText, kept.flat());
    if (switched) response.flushHeaders();
    else response.write("", "latin1");
    hasAnswered = true;
    if (switched) upload(switched).catch(fail);
    const sink: Writable = switched ?? response;
    for (let turn = 1, pieces = await step().read(turn); pieces; pieces = await step().read(++turn)) {
      await written(sink, pieces, socket, transfer.discard);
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
