import * as z from "zod";
import { GloveboxError } from "../../../src/errors.ts";
import { KiB } from "../../../src/limits.ts";
import { MAX_REDIRECTS, type RequestHead } from "../../../src/protocol/network.ts";
import { listOf, parse } from "../service.ts";

const MAX_HEAD_BYTES = 128 * KiB;

/**
 * These steer or frame a message, and so belong to the kernel. `Host` could reach another site at one address, and a
 * WebSocket's extensions could compress a secret out of the redactor's sight.
 */
export const KERNELS_OWN =
  /^(host|connection|keep-alive|transfer-encoding|te|trailer|upgrade|expect|proxy-.*|sec-websocket-extensions)$/;

const DEFAULTS = Object.entries({ accept: "*/*", "user-agent": "glovebox", "accept-encoding": "gzip, br" });

const HEAD = z.object({
  url: z.string(),
  // CONNECT would open a tunnel, and TRACE asks the server to echo the secrets.
  method: z
    .string()
    .regex(/^(?!(CONNECT|TRACE|TRACK)$)[\w!#$%&'*+.^`|~-]{1,64}$/i, "is not a method that fetch allows"),
  headers: listOf(z.tuple([z.string(), z.string()]), MAX_HEAD_BYTES / 4),
  hasBody: z.boolean(),
  via: listOf(z.string(), MAX_REDIRECTS),
  isShared: z.boolean(),
  isVerbatim: z.boolean().optional(),
});

/** A request as it will be sent, but for its secrets. */
export interface Outgoing extends Pick<RequestHead, "method" | "hasBody" | "isVerbatim"> {
  url: URL;
  /** The URLs that redirected to it. */
  via: URL[];
  headers: Map<string, string>;
  headBytes: number;
  isShared: boolean;
  /** It asks for a WebSocket, the only protocol that a connection may change to. */
  isUpgrade: boolean;
}

export function readRequest(json: unknown): Outgoing {
  const head = parse(HEAD, json);
  const url = readUrl(head.url);
  const { headers, size } = readHeaders(head);
  const isUpgrade = head.method === "GET" && !head.hasBody && head.headers.some(asksForWebSocket);
  return { ...head, url, via: head.via.map(readUrl), headers, headBytes: url.href.length + size, isUpgrade };
}

export function asksForWebSocket([name, value]: [string, string]): boolean {
  return /^upgrade$/i.test(name) && /^websocket$/i.test(value);
}

export function readUrl(text: string): URL {
  const url = text.length <= MAX_HEAD_BYTES && URL.canParse(text) ? new URL(text) : undefined;
  if (url && /^https?:$/.test(url.protocol) && !url.username && !url.password && url.hostname.length < 256) return url;
  throw new GloveboxError(
    "INVALID_INPUT",
    "A request takes an http or https URL of up to 128 KiB, with no password in it.",
  );
}

/** The plugin's headers as they will be sent, and their size. */
function readHeaders({ headers, hasBody, isVerbatim }: RequestHead): { headers: Map<string, string>; size: number } {
  const size = headers.reduce((sum, [name, value]) => sum + name.length + value.length + 4, 0);
  if (size > MAX_HEAD_BYTES) {
    throw new GloveboxError("LIMIT_EXCEEDED", "A request's headers can have 128 KiB. Send more in its body.");
  }
  const sent = new Map<string, string>();
  for (const [given, value] of headers) {
    const name = given.toLowerCase();
    if (KERNELS_OWN.test(name)) continue;
    sent.set(name, sent.has(name) ? `${sent.get(name)}${name === "cookie" ? ";" : ","} ${value}` : value);
  }
  if (!hasBody) sent.delete("content-length");
  return { headers: isVerbatim ? sent : new Map([...DEFAULTS, ...sent]), size };
}
