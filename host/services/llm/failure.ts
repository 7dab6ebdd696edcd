import { GloveboxError } from "../../../src/errors.ts";

const TRIES = 3;
const FIRST_WAIT_MS = 500;
const LONGEST_WAIT_MS = 20_000;

/** What both clients' errors have. With no answer from the provider, both are `undefined`. */
interface ClientError {
  status?: number;
  headers?: Headers;
}

/** Servers and proxies close idle connections, and a request may be sent just as they do. */
function wasReset(error: unknown): boolean {
  const { code, cause } = Object(error);
  return ["ECONNRESET", "EPIPE", "UND_ERR_SOCKET"].includes(code) || (cause !== undefined && wasReset(cause));
}

/** How long to wait before another try, or `undefined` if there should be none. */
export function retryAfterMs(error: unknown, tries: number): number | undefined {
  const { status = 0, headers }: ClientError = Object(error);
  if (tries >= TRIES || !(status === 408 || status === 429 || status >= 500 || wasReset(error))) return undefined;
  const asked = Number.parseFloat(headers?.get("retry-after") ?? "") * 1000;
  const waitMs = asked >= 0 ? asked : FIRST_WAIT_MS * 2 ** (tries - 1) * (1 - Math.random() / 4);
  return waitMs <= LONGEST_WAIT_MS ? waitMs : undefined;
}

/** A fixed message and the status. A provider's own text may quote the key, or name the operator's account. */
export function refusalFor(error: unknown): GloveboxError {
  const { status }: ClientError = Object(error);
  const say = (code: GloveboxError["code"], what: string, fix: string) =>
    new GloveboxError(code, `The model's provider ${what}${status ? ` (HTTP ${status})` : ""}. ${fix}`);
  if (status === 429) return say("LIMIT_EXCEEDED", "is limiting requests", "Try again later.");
  if (status === 401 || status === 403) return say("UNAVAILABLE", "refused the key", "The operator must check it.");
  if (status === 400 || status === 413 || status === 422) {
    return say("INVALID_INPUT", "refused the request", "It may be too long, or set what this model does not take.");
  }
  if (status && status >= 500) return say("UNAVAILABLE", "failed", "Try again later.");
  return say("UNAVAILABLE", "gave no answer that can be used", "The operator must check the llm settings.");
}
