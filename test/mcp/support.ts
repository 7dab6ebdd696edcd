import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { Client as Client1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as Stdio1 } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport as Http1 } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { afterEach } from "vitest";
import { folder } from "../support/files.ts";
import { CLI } from "../support/kernel.ts";

const INFO = { name: "tests", version: "1.0.0" };
const KINDS = {
  "1.x": [(options) => new Client1(INFO, options), Stdio1, Http1],
  "2.x": [(options) => new Client(INFO, options), StdioClientTransport, StreamableHTTPClientTransport],
  "2.x on 2026-07-28": [
    (options) => new Client(INFO, { ...options, versionNegotiation: { mode: { pin: "2026-07-28" } } }),
    StdioClientTransport,
    StreamableHTTPClientTransport,
  ],
};
export const EVERY_WAY = Object.keys(KINDS).flatMap((kind) => ["stdio", "http"].map((over) => [kind, over]));

const endings = [];
afterEach(async () => {
  for (const end of endings.splice(0).reverse()) await end();
});

/** Starts `glovebox mcp`. */
export function start(flags, { dataDir = join(folder(), "data"), env = {} } = {}) {
  const child = spawn(process.execPath, [CLI, "mcp", "--data-dir", dataDir, ...flags], {
    env: { ...process.env, ...env },
  });
  const server = { child, dataDir, exit: once(child, "exit"), stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"]) child[name].on("data", (chunk) => (server[name] += chunk));
  endings.push(() => {
    child.kill();
    return server.exit;
  });
  return server;
}

export async function startHttp(flags, options) {
  const server = start([...flags, "--http", "0", "--json"], options);
  const failed = server.exit.then(() => ({}));
  const { url, token } = await Promise.race([once(server.child.stdout, "data").then(JSON.parse), failed]);
  if (!url) throw new Error(server.stdout + server.stderr);
  return Object.assign(server, { url, token });
}

/** An official client of a new server, or of `server`. `heard` has the lists that it was told have changed. */
export async function connect(flags, { kind = "2.x", over = "stdio", dataDir = join(folder(), "data"), server } = {}) {
  const [create, Stdio, Http] = KINDS[kind];
  const heard = [];
  const listen = (list) => ({ autoRefresh: false, debounceMs: 0, onChanged: () => heard.push(list) });
  const client = create({ listChanged: { tools: listen("tools"), resources: listen("resources") } });
  const errors = [];
  client.onerror = (error) => errors.push(error);
  let stderr = "";
  if (over === "stdio" && !server) {
    const args = [CLI, "mcp", "--data-dir", dataDir, ...flags];
    const transport = new Stdio({ command: process.execPath, args, env: process.env, stderr: "pipe" });
    transport.stderr.on("data", (chunk) => (stderr += chunk));
    await client.connect(transport);
  } else {
    server ??= await startHttp(flags, { dataDir });
    const requestInit = { headers: { authorization: `Bearer ${server.token}` } };
    await client.connect(new Http(new URL(server.url), { requestInit }));
  }
  endings.push(() => client.close());
  const call = (name, args, options) =>
    client.callTool({ name, arguments: args }, ...(kind === "1.x" ? [undefined, options] : [options]));
  return { client, call, heard, errors, dataDir, stderr: () => server?.stderr ?? stderr };
}
