// Many tenants, called at random over HTTP with default limits: node bench/tenants/tenants.mjs [TENANTS] [SECONDS]
// Each has a plugin with code of its own, and the server starts with none of them running.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Kernel } from "../../dist/index.js";
import { addTenant, startServer } from "../contenders/served.mjs";
import { pluginFiles } from "../harness/jobs.mjs";
import { privateMib, tree } from "../harness/processes.mjs";
import { requireRight } from "../harness/questions.mjs";
import { inFlight, percentile } from "../harness/timing.mjs";

const CLIENTS = 64;
const [count = 500, seconds = 60] = process.argv.slice(2).map(Number);
const dataDir = mkdtempSync(join(tmpdir(), "glovebox-tenants-"));
process.on("exit", () => rmSync(dataDir, { recursive: true, force: true }));

const kernel = await Kernel.open({ dataDir });
const tokens = new Array(count);
const waiting = tokens.keys();
async function fill() {
  for (const tenant of waiting) {
    const files = pluginFiles("echo", `export default ({ n }) => ({ n, tenant: ${tenant} });`);
    tokens[tenant] = await addTenant(kernel, `tenant-${tenant}`, { files });
  }
}
await Promise.all([fill(), fill(), fill(), fill()]).finally(() => kernel.close());

const server = await startServer(dataDir, CLIENTS);
const errors = [];
let [asked, mostMib] = [0, 0];
const watch = setInterval(() => (mostMib = Math.max(mostMib, privateMib(tree(server.pid)))), 3_000);
async function callAtRandom() {
  const [tenant, n, startedAt] = [Math.floor(Math.random() * count), ++asked, performance.now()];
  await server
    .call(tokens[tenant], { n, text: "Hello" })
    .then((answer) => requireRight(answer.n === n && answer.tenant === tenant, answer))
    .catch((error) => errors.push(error.message));
  return performance.now() - startedAt;
}
const { value, samples } = await inFlight(callAtRandom, seconds * 1000, CLIENTS);
clearInterval(watch);
await server.close();

const ms = (fraction) => `${percentile(samples, fraction).toFixed(0)} ms`;
console.log(`${count} tenants, ${CLIENTS} clients, ${seconds} s: ${asked} calls, ${value.toFixed(0)} a second.`);
console.log(`Median ${ms(0.5)}, p99 ${ms(0.99)}. The server and its processes held up to ${mostMib.toFixed(0)} MiB.`);
console.log(`${errors.length} errors. The goal is none.`);
for (const message of [...new Set(errors)].slice(0, 5)) console.log(`  ${message}`);
if (errors.length > 0) process.exitCode = 1;
