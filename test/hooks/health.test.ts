import { expect, test } from "vitest";
import { Health } from "../../host/registry/health.ts";
import { testClock } from "../support/clock.ts";
import { open, plugin } from "../support/kernel.ts";

const BODY = `if (inputs.mode === "throw") throw new Error("No.");
  if (inputs.mode === "fail") return { error: "Expected." };
  if (inputs.mode === "refused") await ctx.files.read("a.txt");`;
const flaky = (more) =>
  plugin(
    "acme.flaky",
    { flaky: { body: BODY, input_schema: { mode: "string" } } },
    { cost_tier: "cheap", cost_per_call_usd: 0.0005, ...more },
  );

const REST_MS = 600_000;

async function setUp() {
  const kernel = await open({ plugins: [flaky()], limits: { trialAfterMs: REST_MS } });
  const call = async (userId, mode, times = 1) => {
    const codes = new Set();
    for (let n = 0; n < times; n++) {
      codes.add((await kernel.call("flaky", { mode }, { userId, sessionId: `s${n % 2}` })).error?.code ?? "ok");
    }
    return [...codes].join();
  };
  const status = async () => (await kernel.plugins.show("acme.flaky")).status;
  const isFound = async (userId) => (await kernel.select("flaky", userId ? { userId } : {})).length === 1;
  return { kernel, call, status, isFound };
}

test("a plugin trips at the 11th failure for one user alone, and is in error once it has for all", async () => {
  const { call, status, isFound } = await setUp();
  expect(await call("bob", "ok")).toBe("ok");
  expect(await call("ada", "throw", 11)).toBe("PLUGIN_THREW");
  expect([await call("ada", "ok"), await call("bob", "ok"), await status()]).toEqual(["UNAVAILABLE", "ok", "enabled"]);
  expect([await isFound("ada"), await isFound("bob"), await isFound()]).toEqual([false, true, true]);
  expect(await call("bob", "throw", 11)).toBe("PLUGIN_THREW");
  expect([await status(), await isFound("bob"), await isFound()]).toEqual(["error", false, false]);
  expect([await isFound("cy"), await call("cy", "ok"), await status()]).toEqual([true, "ok", "enabled"]);
});

test("half of the calls may fail, and bad inputs, refusals and expected failures do not count", async () => {
  const { kernel, call } = await setUp();
  expect(await call("ada", "ok", 12)).toBe("ok");
  expect(await call("ada", "throw", 13)).toBe("PLUGIN_THREW");
  expect(await call("ada", "ok")).toBe("UNAVAILABLE");
  expect(await call("bob", 7, 15)).toBe("INVALID_INPUT");
  expect(await call("bob", "refused", 15)).toBe("PERMISSION_DENIED");
  expect(await call("bob", "fail", 15)).toBe("PLUGIN_FAILED");
  expect(await call("bob", "ok")).toBe("ok");
  const { calls, failures, costUsd, latencyMs } = await kernel.plugins.show("acme.flaky");
  expect({ calls, failures, costUsd }).toEqual({ calls: 72, failures: 59, costUsd: 0.028 });
  expect(latencyMs.max).toBeGreaterThan(latencyMs.median);
});

test("a tripped plugin recovers through a trial call, and not through one that fails", async () => {
  const clock = testClock();
  const { call, status, isFound } = await setUp();
  const rested = async () => {
    expect(await isFound("ada")).toBe(false);
    clock.skip(REST_MS);
    expect(await isFound("ada")).toBe(true);
  };
  await call("ada", "throw", 11);
  await rested();
  expect([await call("ada", "throw"), await status()]).toEqual(["PLUGIN_THREW", "error"]);
  await rested();
  expect([await call("ada", "ok"), await status()]).toEqual(["ok", "enabled"]);
  expect(await call("ada", "throw", 5)).toBe("PLUGIN_THREW");
});

test("each rest lets just one trial through, for each user on their own clock", () => {
  const health = new Health(100);
  for (let n = 0; n < 11; n++)
    for (const [user, now] of [
      ["ada", 0],
      ["bob", 50],
    ])
      health.record(user, "TIMEOUT", now);
  const asks = [
    ["ada", 99],
    ["ada", 100],
    ["ada", 101],
    ["bob", 101],
    ["bob", 150],
    ["ada", 200],
  ];
  expect(asks.map(([user, now]) => health.admit(user, now))).toEqual([1, 0, 99, 49, 0, 0]);
});

test("installing, enabling and updating go through all seven statuses", async () => {
  const kernel = await open();
  const seen = [];
  const look = async () => {
    const { status } = (await kernel.plugins.list()).find(({ id }) => id === "acme.flaky");
    if (seen.at(-1) !== status) seen.push(status);
  };
  const enable = async () => {
    let isDone = false;
    const enabling = kernel.plugins.enable("acme.flaky").finally(() => (isDone = true));
    while (!isDone) await look().then(() => new Promise(setImmediate));
    await enabling.then(look);
  };
  await kernel.plugins.install(flaky());
  await look();
  await enable();
  await kernel.plugins.install(flaky({ version: "1.1.0", deprecated: "Use acme.steady." }));
  await enable();
  for (let n = 0; n < 11; n++) await kernel.call("flaky", { mode: "throw" });
  await look();
  expect(seen).toEqual(["disabled", "loading", "initializing", "enabled", "updating", "deprecated", "error"]);
});
