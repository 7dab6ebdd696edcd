import { GloveboxError } from "../../../src/errors.ts";
import { KiB } from "../../../src/limits.ts";
import type { RequestHead } from "../../../src/protocol/network.ts";

const MAX_HEAD_BYTES = 128 * KiB;

/** These steer or frame the request, and so belong to the kernel. `Host` could reach another site at one address. */
const KERNELS_OWN = /^(host|connection|keep-alive|transfer-encoding|te|trailer|upgrade|expect|proxy-.*)$/;

export function readUrl(text: string): URL {
  const url = text.length <= MAX_HEAD_BYTES && URL.canParse(text) ? new URL(text) : undefined;
  if (url && /^https?:$/.test(url.protocol) && !url.username && !url.password && url.hostname.length < 256) return url;
  throw new GloveboxError(
    "INVALID_INPUT",
    "fetch takes an http or https URL of up to 128 KiB, with no password in it.",
  );
}

/** The plugin's headers as they will be sent, and their size. */
export function readHeaders({ headers, hasBody }: RequestHead): { headers: Map<string, string>; size: number } {
  const size = headers.reduce((sum, [name, value]) => sum + name.length + value.length + 4, 0);
  if (size > MAX_HEAD_BYTES) {
    throw new GloveboxError("LIMIT_EXCEEDED", "A request's headers can have 128 KiB. Send more in its body.");
  }
  const sent = new Map([
    ["accept", "*/*"],
    ["user-agent", "glovebox"],
  ]);
  for (const [name, value] of headers) {
    if (!KERNELS_OWN.test(name.toLowerCase())) sent.set(name.toLowerCase(), value);
  }
  if (!hasBody) sent.delete("content-length");
  // Only what the kernel can decode, since it must see the plain bytes to blank secrets.
  const isPlain = sent.has("range") || sent.get("accept-encoding") === "identity";
  sent.set("accept-encoding", isPlain ? "identity" : "gzip, br");
  return { headers: sent, size };
}
