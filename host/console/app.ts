import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { type Context, Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import type { ContentfulStatusCode } from "hono/utils/http-status";
import { type ErrorCode, errorInfo, GloveboxError } from "../../src/errors.ts";
import { parseJson } from "../../src/formats/json.ts";
import { limitExceeded } from "../../src/limits.ts";
import type { Kernel } from "../kernel/index.ts";
import { changes, uploads } from "./changes.ts";
import { Downloads } from "./downloads.ts";
import { hardened, loopbackOnly, sameOriginOnly, tokenOnly } from "./guard.ts";
import type { Operation } from "./operation.ts";
import { reads } from "./reads.ts";

/** The built pages. They hold no data, so they need no token. */
const DIR = join(dirname(createRequire(import.meta.url).resolve("glovebox/package.json")), "dist", "console");

const TYPES = new Map([
  ["/console.js", "text/javascript; charset=utf-8"],
  ["/console.css", "text/css; charset=utf-8"],
  ["/icon.svg", "image/svg+xml"],
]);

/** Any other path is a page, which the browser's router finds. */
async function serveAsset(c: Context): Promise<Response> {
  const type = TYPES.get(c.req.path);
  const text = await readFile(join(DIR, type ? c.req.path : "index.html"), "utf8");
  return c.body(text, 200, { "Content-Type": type ?? "text/html; charset=utf-8" });
}

const STATUS: Partial<Record<ErrorCode, ContentfulStatusCode>> = {
  PERMISSION_DENIED: 403,
  NOT_FOUND: 404,
  ARTIFACT_NOT_FOUND: 404,
  CONFLICT: 409,
  LIMIT_EXCEEDED: 413,
  ARTIFACT_CORRUPT: 500,
  STORE_FAILED: 500,
  INTERNAL: 500,
};

export function consoleApp(kernel: Kernel, token: string): Hono {
  const { limits } = kernel.inspect;
  const downloads = new Downloads(kernel);
  const [read, change] = [reads(kernel), changes(kernel, downloads)];
  const bounded = bodyLimit({
    maxSize: limits.valueBytes,
    onError() {
      throw limitExceeded("The request is too large", limits, "valueBytes");
    },
  });

  return new Hono()
    .use(hardened, loopbackOnly)
    .use("/api/*", sameOriginOnly, tokenOnly(token))
    .get("/api/read/:name", (c) => answer(c, read, c.req.query("args")))
    .post("/api/change/:name", bounded, async (c) => answer(c, change, await c.req.text()))
    .post("/api/upload/:name", (c) => answer(c, uploads(kernel, bodyOf(c)), c.req.query("args")))
    .all("/api/*", unknown)
    .get("/download/:ticket", sameOriginOnly, (c) => downloads.serve(c.req.param("ticket")))
    .get("*", serveAsset)
    .onError((thrown, c) => {
      const error = errorInfo(thrown);
      return c.json({ error }, STATUS[error.code] ?? 400);
    });
}

async function answer(c: Context, table: Record<string, Operation<unknown, unknown>>, args = "{}"): Promise<Response> {
  const run = new Map(Object.entries(table)).get(c.req.param("name") ?? "") ?? unknown(c);
  return Response.json(await run(parseJson(args, "The request"), c.req.raw.signal));
}

async function* bodyOf(c: Context): AsyncGenerator<Uint8Array> {
  // Cancelling it would cut the connection before a refusal could be sent.
  yield* c.req.raw.body?.values({ preventCancel: true }) ?? [];
}

function unknown(c: Context): never {
  throw new GloveboxError("NOT_FOUND", `The console has no ${c.req.method} ${c.req.path}. Reload the page.`);
}
