// Every feature through each interface that has it, at two sizes, beside the same work with no sandbox:
// node bench/breadth/breadth.mjs [FEATURE]… [INTERFACE]…
import { deepStrictEqual } from "node:assert";
import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { Kernel } from "../../dist/index.js";
import { scratch, writeFolder } from "../harness/jobs.mjs";
import { machineCpuMs } from "../harness/processes.mjs";
import { amount, table } from "../report/tables.mjs";
import { FEATURES, manifest, TASK } from "./features.mjs";
import { connect, FRONTS } from "./fronts.mjs";
import { plainContext } from "./plain.mjs";
import { WORK } from "./work.mjs";

const PERMISSIONS = ["database_access", "vector_store", "file_read", "file_write", "system_call"];
/** Apart, since each program of a plugin that may reach the network pays for a route to it. */
const ONLINE = ["requests", "download", "routed"];
const PYTHON_PLUGIN = `from glovebox import PluginResult, ScientificPlugin
class Echo(ScientificPlugin):
    async def execute(self, capability, inputs, context):
        return PluginResult(success=True, observations=dict(inputs))`;
const PYTHON_PEER = "import json, sys\nfor line in sys.stdin: print(json.dumps(json.loads(line)), flush=True)";
const COUNTER = 'export default { execute: (_, { n }) => ({ artifacts: [{ name: "n.txt", content: String(n) }] }) };';

const names = process.argv.slice(2);
const unknown = names.find((name) => !FRONTS[name] && !FEATURES.some((feature) => feature.name === name));
if (unknown) throw new Error(`Name some of: ${[...FEATURES.map(({ name }) => name), ...Object.keys(FRONTS)]}.`);
const chosen = (all, nameOf) =>
  all.filter((each) => names.includes(nameOf(each)) || !all.some((one) => names.includes(nameOf(one))));
const features = chosen(FEATURES, ({ name }) => name);

process.env.BENCH_SCRATCH = mkdtempSync(join(tmpdir(), "glovebox-breadth-"));
process.on("exit", () => rmSync(scratch(), { recursive: true, force: true, maxRetries: 3 }));
const python = process.env.BENCH_PYTHON ?? "/usr/bin/python3";
const own = (name) => readFileSync(join(import.meta.dirname, name));
const tasks = join(writeFolder(scratch("tasks"), { "tasks.jsonl": JSON.stringify(TASK) }), "tasks.jsonl");

const web = createServer(({ url }, response) => response.end(Buffer.alloc(Number(url.slice(1)), "x")));
await once(web.listen(0, "127.0.0.1").unref(), "listening");
const host = `127.0.0.1:${web.address().port}`;

function worker(id, asks) {
  const names = Object.keys(WORK).filter((name) => ONLINE.includes(name) === (id === "online"));
  const capabilities = Object.fromEntries(names.map((name) => [name, { size: "integer", url: "string" }]));
  return { "plugin.json": manifest(id, capabilities, { programs: ["seq"], ...asks }), "index.js": own("work.mjs") };
}

async function installPlugins({ plugins }) {
  const folders = {
    offline: worker("offline", { permissions: PERMISSIONS }),
    online: worker("online", { permissions: ["system_call", "network_access"], network: [host] }),
    counter: { "plugin.json": manifest("counter", { count: { n: "integer" } }), "index.js": COUNTER },
    python: {
      "plugin.json": manifest("python", { "python.echo": { notes: "array" } }, { entrypoint: "main.py" }),
      "main.py": PYTHON_PLUGIN,
    },
  };
  for (const [id, files] of Object.entries(folders)) await plugins.install(writeFolder(scratch(id), files));
  for (const id of Object.keys(folders)) await plugins.enable(id);
  for (const name of PERMISSIONS) await plugins.grant("offline", name);
  await plugins.grant("online", "system_call");
  await plugins.grant("online", "network_access", [host]);
  const server = writeFolder(scratch("server"), { "server.mjs": own("server.mjs") });
  await plugins.wrap("wrapped", server, { args: ["node", "server.mjs"] });
}

/** A data folder, with an admin's token. */
async function fillFolder(name, fill) {
  const dataDir = writeFolder(scratch(name), { "config.yaml": JSON.stringify({ python }) });
  const kernel = await Kernel.open({ dataDir });
  await fill(kernel);
  const { token } = await kernel.tokens.create({ role: "admin", userId: "ada" });
  await kernel.close();
  return { dataDir, token, tasks };
}

const main = await fillFolder("data", installPlugins);
const ownFolders = {};
for (const size of features.find((feature) => feature.hasOwnFolder)?.sizes ?? []) {
  const put = (kernel) => kernel.artifacts.put({ name: "file", content: randomBytes(16_384) }, { userId: "ada" });
  ownFolders[size] = await fillFolder(`data-${size}`, async (kernel) => {
    for (let left = size; left > 0; left -= 20) await Promise.all(Array(20).fill(kernel).map(put));
  });
}

const packer = await Kernel.open({ dataDir: scratch("packer"), engine: false });
const peer = spawn(python, ["-c", PYTHON_PEER], { stdio: ["pipe", "pipe", 2] });
const answers = createInterface(peer.stdout);
const peers = {
  ...{ python, url: `http://${host}`, ctx: plainContext(writeFolder(scratch("plain"), {})) },
  server: await connect(scratch("server", "server.mjs")),
  pack: (folder) => packer.plugins.pack(folder),
  async askPython(inputs) {
    peer.stdin.write(`${JSON.stringify(inputs)}\n`);
    return JSON.parse(await once(answers, "line"));
  },
};

/** Once at each size, after once at the small size to start what must be started. */
async function measure(feature, work, { isWarm = true } = {}) {
  const figures = [];
  for (const size of [...(isWarm ? [feature.sizes[0]] : []), ...feature.sizes]) {
    const input = await feature.prepare(size, peers);
    const [{ busy }, startedAt] = [machineCpuMs(), performance.now()];
    const answer = await work(input, size);
    figures.push({ ms: performance.now() - startedAt, cpuMs: machineCpuMs().busy - busy, answer });
  }
  return figures.slice(-2);
}

const results = new Map();
for (const feature of features) {
  results.set(feature, { plain: await measure(feature, (input) => feature.plain(input, peers)), rows: [] });
}
peer.kill();
await peers.server.close();

const shown = ({ ms, cpuMs }) => `${amount(ms, "ms")} (${Math.round(cpuMs)})`;
for (const name of chosen(Object.keys(FRONTS), String)) {
  const front = await FRONTS[name](main);
  for (const feature of features.filter(({ needs }) => front[needs])) {
    const others = new Map();
    for (const size of feature.hasOwnFolder ? feature.sizes : [])
      others.set(size, await FRONTS[name](ownFolders[size]));
    const work = (input, size) => feature.through(others.get(size) ?? front, input);
    const figures = await measure(feature, work, { isWarm: Boolean(front.close) });
    for (const other of others.values()) await other.close?.();
    const { plain, rows } = results.get(feature);
    for (const at of [0, 1])
      deepStrictEqual(figures[at].answer, plain[at].answer, `${feature.name} by ${name} is wrong.`);
    rows.push([name, ...figures.map(shown)]);
  }
  await front.close?.();
}
await packer.close();

const rows = [...results].flatMap(([{ title, sizes }, { plain, rows }]) =>
  rows.map((row, at) =>
    at > 0 ? ["", ...row, ""] : [`${title}: ${sizes.join(", ")}`, ...row, plain.map(shown).join(", ")],
  ),
);
console.log(`Time, and in brackets the CPU time of the whole machine in ms, which must be doing nothing else.\n`);
console.log(table(["Feature", "Interface", "Small", "Large", "Plain: small, large"], rows));
process.exit();
