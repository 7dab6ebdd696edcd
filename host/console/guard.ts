// Who may speak to the console. There is no cookie, since a browser sends those to every port of loopback.
import { createHash, timingSafeEqual } from "node:crypto";
import type { MiddlewareHandler } from "hono";
import { GloveboxError } from "../../src/errors.ts";

const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "connect-src 'self'",
  // A `data:` image has no origin, even when it is opened in a tab of its own. A `blob:` would have the console's.
  "img-src 'self' data:",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  // The browser itself then refuses to parse any string as markup.
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
].join("; ");

const HEADERS = {
  "Content-Security-Policy": POLICY,
  "Cache-Control": "no-store",
  "Referrer-Policy": "no-referrer",
  "X-Content-Type-Options": "nosniff",
  "Cross-Origin-Opener-Policy": "same-origin",
  "Cross-Origin-Resource-Policy": "same-origin",
};

/** On every answer, refusals too. A route may set a stricter value of its own. */
export const hardened: MiddlewareHandler = async (c, next) => {
  await next();
  for (const [name, value] of Object.entries(HEADERS)) if (!c.res.headers.has(name)) c.header(name, value);
};

/** Any port, so that an SSH tunnel works. What matters is that no outside name, rebound to loopback, is served. */
const LOOPBACK = /^(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?$/i;

export const loopbackOnly: MiddlewareHandler = (c, next) => {
  if (LOOPBACK.test(c.req.header("host") ?? "")) return next();
  throw new GloveboxError("PERMISSION_DENIED", "The console answers only at 127.0.0.1 and localhost.");
};

/** Another port of loopback is another origin, though a browser calls it the same site. */
export const sameOriginOnly: MiddlewareHandler = (c, next) => {
  const own = `http://${c.req.header("host")}`;
  const { origin = own, "sec-fetch-site": site = "none" } = c.req.header();
  if (origin === own && (site === "same-origin" || site === "none")) return next();
  throw new GloveboxError("PERMISSION_DENIED", "The console answers only its own pages.");
};

const digest = (text: string): Buffer => createHash("sha256").update(text).digest();

export function tokenOnly(token: string): MiddlewareHandler {
  const wanted = digest(`Bearer ${token}`);
  return async (c, next) => {
    if (timingSafeEqual(digest(c.req.header("authorization") ?? ""), wanted)) return next();
    const message = "The token is missing or out of date. Open the address that `glovebox console` printed.";
    return c.json({ error: { code: "PERMISSION_DENIED", message } }, 401, { "WWW-Authenticate": "Bearer" });
  };
}
