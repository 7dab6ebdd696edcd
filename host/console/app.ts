import { Hono } from "hono";
import { errorInfo } from "../../src/errors.ts";
import type { Kernel } from "../kernel/index.ts";
import { hardened, loopbackOnly, sameOriginOnly, tokenOnly } from "./guard.ts";

export function consoleApp(kernel: Kernel, token: string): Hono {
  return new Hono()
    .use(hardened, loopbackOnly)
    .use("/api/*", sameOriginOnly, tokenOnly(token))
    .get("/api/plugins", async (c) => c.json(await kernel.plugins.list()))
    .onError((error, c) => c.json({ error: errorInfo(error) }, 403));
}
