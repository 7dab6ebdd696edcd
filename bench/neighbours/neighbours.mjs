// What users and plugins cost each other: node bench/neighbours/neighbours.mjs [attacks] [workers] [plugins] [tenants]
// All limits are the defaults. It exits with 1 if a figure misses its goal.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Kernel } from "../../dist/index.js";

const ATTACK_MS = 4_000;
const MAX_DELAY_MS = 1_000;
const folder = mkdtempSync(join(tmpdir(), "glovebox-neighbours-"));
const names = (length, prefix) => Array.from({ length }, (_, n) => `${prefix}${n}`);

const CODE = `const instance = Math.random();
export default {
  async execute(_, { act, ms }, ctx) {
    if (act === "loop") for (;;);
    if (act === "bomb") for (const kept = []; ; ) kept.push(new Uint8Array(2 ** 20).fill(1));
    if (act === "effect") await ctx.api("note");
    if (act === "sql") await ctx.db.query("SELECT 1");
    if (ms) await new Promise((resolve) => setTimeout(resolve, ms));
    return { observations: { instance } };
  },
};`;

function plugin(id, runtime = "isolate") {
  const path = mkdtempSync(join(folder, "plugin-"));
  const input_schema = { act: { type: "string", default: "" }, ms: { type: "integer", default: 0 } };
  const about = { id, version: "1.0.0", sdk_version: 1, author: "Glovebox", description: "Waits, or attacks." };
  const asks = { permissions: ["database_access", "user_data_access"], api: ["note"] };
  const capabilities = [{ id: `${id}.run`, description: "Does what its inputs say.", input_schema }];
  writeFileSync(
    join(path, "plugin.json"),
    JSON.stringify({ ...about, ...asks, runtime, entrypoint: "index.js", capabilities }),
  );
  writeFileSync(join(path, "index.js"), CODE);
  return path;
}

async function withKernel(plugins, use) {
  const dataDir = mkdtempSync(join(folder, "data-"));
  const kernel = await Kernel.open({ dataDir, plugins, safeMode: false, api: { note() {} } });
  try {
    return await use(kernel);
  } finally {
    await kernel.close();
  }
}

function quantile(results, share) {
  const times = results.map(({ durationMs }) => durationMs).sort((a, b) => a - b);
  return times[Math.floor(share * (times.length - 1))];
}

function report(isMet, line) {
  console.log(`${isMet ? "ok    " : "MISSED"} ${line}`);
  if (!isMet) process.exitCode = 1;
}

/** Twenty users call without pause, half for 50 ms and half for 1 s, while one more attacks with good calls between. */
async function attack(kernel, name, act) {
  const users = names(20, "u").map((userId, n) => ({ userId, inputs: { act, ms: n % 2 ? 1_000 : 50 } }));
  const call = ({ userId, inputs }) => kernel.call("p.run", inputs, { userId });
  await Promise.all(users.map(call));
  const usual = await Promise.all(users.map(call));
  const until = performance.now() + ATTACK_MS;
  const seen = { calls: 0, lost: 0, delayMs: 0, attacks: 0 };
  const others = users.map(async (user, n) => {
    for (await sleep(n * 25); performance.now() < until; seen.calls++) {
      const { error, durationMs } = await call(user);
      if (error) seen.lost++;
      seen.delayMs = Math.max(seen.delayMs, durationMs - usual[n].durationMs);
    }
  });
  for (await sleep(600); performance.now() < until; seen.attacks++) {
    await kernel.call("p.run", {}, { userId: "eve" });
    await kernel.call("p.run", { act: name }, { userId: "eve", timeoutMs: 1_500 });
  }
  await Promise.all(others);
  const beside = `${seen.attacks} ${name}s beside calls ${act ? "with" : "without"} effects`;
  const figures = `${seen.lost} of ${seen.calls} lost, at most ${Math.round(seen.delayMs)} ms later than usual`;
  report(seen.lost === 0 && seen.delayMs <= MAX_DELAY_MS, `${beside}: ${figures}`);
}

/** A call is warm if it meets the instance that it met in the first round. */
async function warmth(label, round) {
  const first = (await round()).map(({ observations }) => observations.instance);
  const later = [];
  for (let again = 0; again < 10; again++) later.push(...(await round()));
  const warm = later.filter(
    ({ success, observations }, n) => success && observations.instance === first[n % first.length],
  );
  const times = `median ${quantile(later, 0.5).toFixed(1)} ms, p99 ${quantile(later, 0.99).toFixed(1)} ms`;
  report(warm.length === later.length, `${label}: ${warm.length} of ${later.length} calls warm, ${times}`);
}

const CASES = {
  async attacks() {
    for (const name of ["loop", "bomb"]) {
      for (const act of ["", "effect"]) await withKernel([plugin("p")], (kernel) => attack(kernel, name, act));
    }
  },

  workers: () =>
    withKernel([plugin("p", "worker")], (kernel) =>
      warmth("20 users of a worker plugin", () =>
        Promise.all(names(20, "u").map((userId) => kernel.call("p.run", {}, { userId }))),
      ),
    ),

  plugins() {
    const ids = names(200, "p");
    return withKernel(
      ids.map((id) => plugin(id)),
      (kernel) =>
        warmth("200 plugins in turn", async () => {
          const results = [];
          for (const id of ids) results.push(await kernel.call(`${id}.run`));
          return results;
        }),
    );
  },

  tenants: () =>
    withKernel([plugin("p")], async (kernel) => {
      const results = await Promise.all(
        names(200, "u").map((userId) => kernel.call("p.run", { act: "sql" }, { userId })),
      );
      const served = results.filter(({ success }) => success).length;
      const refused = results.filter(({ error }) => error?.message.includes("overloaded")).length;
      const figures = `${served} served, ${refused} told of overload, the last after ${Math.round(quantile(results, 1))} ms`;
      report(served + refused === 200, `200 tenants' SQL at once: ${figures}`);
    }),
};

try {
  for (const name of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(CASES)) await CASES[name]();
} finally {
  rmSync(folder, { recursive: true, force: true });
}
