import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { getRequestListener } from "@hono/node-server";
import { GloveboxError, messageOf } from "../../src/errors.ts";
import type { Kernel } from "../kernel/index.ts";
import { consoleApp } from "./app.ts";

export interface ConsoleServer {
  /** The token is in its fragment, which a browser sends to no server. */
  url: string;
  close(): Promise<void>;
}

/** Serves the console on loopback. Port 0 takes a free one. */
export async function serveConsole(kernel: Kernel, port: number): Promise<ConsoleServer> {
  const token = randomBytes(32).toString("base64url");
  const server = createServer(getRequestListener(consoleApp(kernel, token).fetch, { overrideGlobalObjects: false }));
  try {
    await once(server.listen(port, "127.0.0.1"), "listening");
  } catch (cause) {
    const fix = "Choose another with --port, or leave it out.";
    throw new GloveboxError("CONFLICT", `The console cannot use port ${port}: ${messageOf(cause)}. ${fix}`, { cause });
  }
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/#token=${token}`,
    async close() {
      server.close().closeAllConnections();
      await once(server, "close");
    },
  };
}
