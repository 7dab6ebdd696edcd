// workerd, over kept-alive connections to a Unix socket, or with `overTcp` to loopback.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { Pool } from "undici";
import { jobModule, scratch, writeFolder } from "../harness/jobs.mjs";

const { default: program, compatibilityDate } = createRequire(import.meta.url)("workerd");

const MAIN = `import job from "job.mjs";
export default { fetch: async (request) => Response.json(await job(await request.json())) };`;

const config = (address) => `using Workerd = import "/workerd/workerd.capnp";
const config :Workerd.Config = (
  services = [(name = "main", worker = (
    modules = [(name = "main.mjs", esModule = embed "main.mjs"), (name = "job.mjs", esModule = embed "job.mjs")],
    compatibilityDate = "${compatibilityDate}",
  ))],
  sockets = [(name = "http", address = ${JSON.stringify(address)}, http = (), service = "main")],
);`;

export async function open({ job, lanes = 1, overTcp }) {
  const dir = mkdtempSync(scratch("workerd-"));
  const socketPath = join(dir, "socket");
  const address = overTcp ? "127.0.0.1:0" : `unix:${socketPath}`;
  writeFolder(dir, { "main.mjs": MAIN, "job.mjs": readFileSync(jobModule(job)), "config.capnp": config(address) });
  const args = ["serve", "config.capnp", "--control-fd=3"];
  const child = spawn(program, args, { cwd: dir, stdio: ["ignore", 2, 2, "pipe"] });
  const ended = once(child, "exit");
  // It writes to the control descriptor once it listens.
  const [listening] = await Promise.race([once(child.stdio[3], "data"), ended]);
  if (child.exitCode !== null) throw new Error(`workerd ended with ${child.exitCode} before it listened.`);
  const pool = overTcp
    ? new Pool(`http://127.0.0.1:${JSON.parse(listening).port}`, { connections: lanes })
    : new Pool("http://localhost", { socketPath, connections: lanes });
  return {
    call: async (inputs) =>
      (await pool.request({ method: "POST", path: "/", body: JSON.stringify(inputs) })).body.json(),
    async close() {
      await pool.destroy();
      child.kill("SIGKILL");
      await ended;
    },
  };
}
