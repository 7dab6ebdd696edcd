// `glovebox serve` with default settings, called as a tenant over kept-alive connections on loopback.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { Pool } from "undici";
import { Kernel } from "../../dist/index.js";
import { pluginFolder } from "../harness/jobs.mjs";
import { newDataDir, observationsOf } from "./glovebox.mjs";

const CLI = join(import.meta.dirname, "..", "..", "dist", "cli.js");

export async function startServer(dataDir, connections) {
  const args = [CLI, "serve", "--port", "0", "--data-dir", dataDir];
  const child = spawn(process.execPath, args, { stdio: ["ignore", "pipe", 2] });
  const ended = once(child, "exit");
  const [url] = await Promise.race([once(createInterface(child.stdout), "line"), ended]);
  if (typeof url !== "string") throw new Error("glovebox serve ended before it listened.");
  const pool = new Pool(url, { connections });
  return {
    pid: child.pid,
    async call(token, inputs) {
      const request = { method: "POST", path: "/v1/calls/bench", body: JSON.stringify({ inputs }) };
      const { body } = await pool.request({ ...request, headers: { authorization: `Bearer ${token}` } });
      return observationsOf(await body.json());
    },
    async close() {
      await pool.destroy();
      child.kill();
      await ended;
    },
  };
}

/** Gives the tenant's token. */
export async function addTenant(kernel, tenantId, source) {
  const { plugins } = kernel.tenant(tenantId);
  await plugins.enable((await plugins.install(source)).id);
  return (await kernel.tokens.create({ role: "caller", tenantId })).token;
}

export async function open({ job, lanes = 1 }) {
  const dataDir = newDataDir();
  const kernel = await Kernel.open({ dataDir });
  const token = await addTenant(kernel, "tenant", pluginFolder(job)).finally(() => kernel.close());
  const { call, close } = await startServer(dataDir, lanes);
  return { call: (inputs) => call(token, inputs), close };
}
