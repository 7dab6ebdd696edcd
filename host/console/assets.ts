// The built pages. They hold no data, so they need no token.
import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import type { Context } from "hono";

const DIR = join(dirname(createRequire(import.meta.url).resolve("glovebox/package.json")), "dist", "console");

const TYPES = new Map([
  ["/console.js", "text/javascript; charset=utf-8"],
  ["/console.css", "text/css; charset=utf-8"],
  ["/icon.svg", "image/svg+xml"],
]);

/** Any other path is a page, which the browser's router finds. */
export async function serveAsset(c: Context): Promise<Response> {
  const type = TYPES.get(c.req.path);
  const text = await readFile(join(DIR, type ? c.req.path : "index.html"), "utf8");
  return c.body(text, 200, { "Content-Type": type ?? "text/html; charset=utf-8" });
}
