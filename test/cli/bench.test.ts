import { join } from "node:path";
import { expect, test } from "vitest";
import { folder } from "../support/files.ts";
import { cli, open, plugin } from "../support/kernel.ts";

const MiB = 1 << 20;

function bench(capability, dir, more = [], dataDir = join(folder(), "data")) {
  return cli(["bench", capability, "--plugin", dir, "--data-dir", dataDir, "--seconds", "0.05", ...more]);
}

const needsSeven = {
  body: `if (inputs.n !== 7) throw new Error("got " + inputs.n);`,
  input_schema: { n: "integer" },
};

test("bench calls with the example, and reports cold start, latency, throughput and the plugin's memory", async () => {
  const body = `${needsSeven.body} await new Promise((done) => setTimeout(done, 20));`;
  const top = `globalThis.held = new Uint8Array(${100 * MiB}).fill(1);`;
  const dir = plugin("t", { "t.wait": { ...needsSeven, body, example: { n: 7 } } }, { top });
  const { status, json } = await bench("t.wait", dir, ["--concurrency", "8,1", "--json"]);

  expect(status).toBe(0);
  expect(json).toMatchObject({ capability: "t.wait", plugin: "t", runtime: "isolate" });
  expect(json.cold_start.first_call_ms).toBeGreaterThan(18);
  expect(json.cold_start.total_ms).toBeGreaterThan(json.cold_start.first_call_ms);
  const times = ["min", "median", "p90", "p99", "max"].map((name) => json.latency[`${name}_ms`]);
  expect(times).toEqual(times.toSorted((a, b) => a - b));
  expect(times[0]).toBeGreaterThan(18);
  expect(json.throughput.map((level) => level.concurrency)).toEqual([1, 8]);
  for (const { concurrency, calls, calls_per_second } of json.throughput) {
    expect(calls).toBeGreaterThanOrEqual(concurrency);
    expect(calls_per_second).toBeLessThan((concurrency * 1000) / 18);
  }
  expect(json.memory.peak_growth_bytes).toBeGreaterThan(90 * MiB);
  expect(json.memory.limit_bytes).toBe(256 * MiB);
  if (process.platform === "linux") expect(json.memory.peak_bytes).toBeGreaterThan(json.memory.peak_growth_bytes);
});

test("bench takes --input over the example, passes artifacts, and leaves nothing of its own stored", async () => {
  const body = `${needsSeven.body}
    if ((await ctx.resolvedArtifacts.table.text()) !== "a,b") throw new Error("wrong table");
    return { artifacts: [{ name: "out.txt", content: "made" }] };`;
  const dir = plugin("t", { "t.read": { ...needsSeven, body, example: { n: 1 }, artifact_inputs: { table: {} } } });
  const kernel = await open();
  const kept = await kernel.artifacts.put({ name: "mine.csv", content: "a,b" });
  const file = join(folder({ "t.csv": "a,b" }), "t.csv");
  const flags = ["--input", '{"n":7}', "--artifact", `table=${file}`, "--concurrency", "2"];
  const { status, stdout } = await bench("t.read", dir, flags, kernel.dataDir);

  expect(status).toBe(0);
  expect(stdout).toMatch(/Cold start[\s\S]+p99[\s\S]+2 in flight\t≈?[\d,.]+ calls\/s[\s\S]+Peak memory/);
  expect((await kernel.inspect.artifacts()).items.map(({ id }) => id)).toEqual([kept.id]);
  expect(await kernel.verify()).toEqual({ ok: true, problems: [] });
});

test("a call that fails ends the measurement with its own error and no figures", async () => {
  const dir = plugin("t", { "t.tire": `if (++calls === 3) throw new Error("worn out");` }, { top: "let calls = 0;" });
  const { status, json } = await bench("t.tire", dir, ["--json"]);
  expect(status).toBe(1);
  expect(Object.keys(json)).toEqual(["error"]);
  expect(json.error).toMatchObject({ code: "PLUGIN_THREW", message: expect.stringMatching(/^Call 3 .*worn out/) });
});

test("with no example and no --input, the failure names both", async () => {
  const { status, stderr } = await bench("t.n", plugin("t", { "t.n": needsSeven }));
  expect(status).toBe(1);
  expect(stderr).toContain("Give --input, or add an example");
});

test("an action, a paid plugin and an evaluator are repeated only when the operator says so", async () => {
  const reached = { "t.do": `throw new Error("reached");` };
  const action = plugin("t", reached, { type: "action" });
  const paid = plugin("t", reached, { cost_tier: "cheap", cost_per_call_usd: 0.01 });
  const refused = await Promise.all([bench("t.do", action), bench("t.do", paid), bench("eval.regression", action)]);
  for (const [at, reason] of ["is an action", "costs $0.01", "is an evaluator"].entries()) {
    expect(refused[at].stderr).toContain(reason);
    expect(refused[at]).toMatchObject({ status: 2, stderr: expect.stringContaining("--allow-repeats") });
  }
  expect((await bench("t.do", action, ["--allow-repeats"])).stderr).toContain("reached");
});

test.each([
  ["--concurrency", "1,x"],
  ["--concurrency", "0"],
  ["--seconds", "soon"],
])("%s %s is a wrong command", async (flag, value) => {
  const { status, stderr } = await cli(["bench", "t.n", flag, value]);
  expect(status).toBe(2);
  expect(stderr).toContain(flag);
});
