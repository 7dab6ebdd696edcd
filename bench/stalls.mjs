// The longest stall of the application's event loop in each case: `node bench/stalls.mjs --artifacts 1000000 verify`.
// It needs Linux, and exits with 1 if one reaches the bound. To add a case, add it to `stalls/cases.mjs`.
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";

const BOUND_MS = 100;

const options = { artifacts: { type: "string", default: "100000" } };
const { values, positionals } = parseArgs({ options, allowPositionals: true });
const artifacts = Number(values.artifacts.replace(/[,_]/g, ""));
await import("../scripts/ready.mjs");
const { CASES, PLUGIN } = await import("./stalls/cases.mjs");
if (!Number.isSafeInteger(artifacts) || artifacts < 1000 || positionals.some((name) => !Object.hasOwn(CASES, name))) {
  console.error(`Give --artifacts 1000 or more, and any of these cases: ${Object.keys(CASES).join(" ")}`);
  process.exit(2);
}
const { Kernel } = await import("../dist/index.js");
const { API } = await import("./stalls/values.mjs");
const { fill } = await import("./stalls/fill.mjs");
const scratch = mkdtempSync(join(tmpdir(), "glovebox-stalls-"));
process.once("exit", () => rmSync(scratch, { recursive: true, force: true }));
const dataDir = join(scratch, "data");

const filling = performance.now();
await (await Kernel.open({ dataDir, engine: false })).close();
const filled = await fill(dataDir, artifacts);
console.log(`${artifacts.toLocaleString("en-US")} artifacts, stored in ${seconds(performance.now() - filling)}\n`);
const kernel = await Kernel.open({ dataDir, api: API });
const plugin = await kernel.plugins.load(PLUGIN);
await plugin.call("store", {}, { userId: "bystander" });

console.log(row("case", "longest stall", "with a core", "on the CPU", "took", "slowest write"));
for (const [name, prepare] of Object.entries(CASES)) {
  if (positionals.length > 0 && !positionals.includes(name)) continue;
  const run = await prepare({ kernel, plugin, dataDir, scratch, ...filled });
  const stopWatching = watchLoop();
  const stopWriting = keepWriting();
  const startedAt = performance.now();
  await run();
  const took = performance.now() - startedAt;
  const slowest = await stopWriting();
  const { stall, own, cpu } = stopWatching();
  if (stall >= BOUND_MS) process.exitCode = 1;
  console.log(row(name, ...[stall, own, cpu].map((ms) => `${ms.toFixed(0)} ms`), seconds(took), seconds(slowest)));
}
await plugin.unload();
await kernel.close();

/** Of a stall, `own` leaves out waiting for a core, which is a busy machine's doing, and `cpu` also waiting for the disk. */
function watchLoop() {
  const sample = () => {
    const [cpu, queued] = readFileSync("/proc/thread-self/schedstat", "latin1").split(" ");
    const stall = performance.now();
    return { stall, own: stall - queued / 1e6, cpu: cpu / 1e6 };
  };
  const longest = { stall: 0, own: 0, cpu: 0 };
  let last = sample();
  const look = () => {
    const now = sample();
    for (const key of Object.keys(longest)) longest[key] = Math.max(longest[key], now[key] - last[key]);
    last = now;
  };
  const timer = setInterval(look, 2);
  return () => {
    clearInterval(timer);
    look();
    return longest;
  };
}

/** Another user's calls, which store artifacts throughout. The function that ends them gives the slowest. */
function keepWriting() {
  let isOver = false;
  const slowest = (async () => {
    let most = 0;
    for (let count = 0; !isOver; count++) {
      const { error, durationMs } = await plugin.call("store", {}, { userId: "bystander", sessionId: `${count}` });
      if (error) throw new Error(`A bystander's call failed: ${error.message}`);
      most = Math.max(most, durationMs);
      await sleep(20);
    }
    return most;
  })();
  return () => {
    isOver = true;
    return slowest;
  };
}

function seconds(ms) {
  return `${(ms / 1000).toFixed(2)} s`;
}

function row(name, ...cells) {
  return name.padEnd(16) + cells.map((cell) => cell.padStart(14)).join("  ");
}
