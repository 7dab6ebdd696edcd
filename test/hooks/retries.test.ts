import { execFileSync } from "node:child_process";
import { expect, onTestFinished, test, vi } from "vitest";
import { CallContext } from "../../host/services/context.ts";
import { testClock } from "../support/clock.ts";
import { EVALUATOR, open, plugin } from "../support/kernel.ts";

/** Each try asks the application what to do, so the tries are counted outside the sandbox. */
const BODY = `const step = await ctx.api("next");
  if (step === "hang") await new Promise((resolve) => setTimeout(resolve, 1e6));
  if (step === "throw") throw new Error("No.");
  if (step === "fail") return { error: "Expected." };
  if (step === "bomb") { const kept = []; for (;;) kept.push(new Array(1e6).fill(1.5)); }`;

const DEADLINE_MS = 50_000;

async function setUp(config, manifest) {
  const path = plugin("acme.retry", { retry: BODY }, { permissions: ["user_data_access"], api: ["next"], ...manifest });
  const clock = testClock();
  let left = [];
  const next = () => {
    const step = left.shift();
    if (step === "hang") clock.skip(DEADLINE_MS);
    return typeof step === "function" ? step() : step;
  };
  const kernel = await open({ plugins: [{ path, grants: ["user_data_access"], config }], api: { next } });
  /** The outcome, and how many of the steps were tried. */
  const attempt = async (steps, options) => {
    // A success in between, so that the failures do not add up to a back-off.
    left = ["ok"];
    await kernel.call("retry");
    left = [...steps];
    const { error } = await kernel.call("retry", {}, { timeoutMs: DEADLINE_MS, ...options });
    return [error?.code ?? "ok", steps.length - left.length];
  };
  return attempt;
}

/** Kills the sandboxes that this test's own kernel started. */
function crash() {
  const lines = execFileSync("ps", ["-A", "-ww", "-o", "pid=,ppid=,args="], { encoding: "utf8" }).split("\n");
  for (const [pid, parent, ...args] of lines.map((line) => line.trim().split(/\s+/))) {
    if (Number(parent) === process.pid && args.includes("--no-node-snapshot")) process.kill(Number(pid), "SIGKILL");
  }
  return "hang";
}

test("with retries, a timeout or a crash is tried again, and no other failure is", async () => {
  const attempt = await setUp({ retries: 1, memoryMb: 32 });
  expect(await attempt(["hang", "ok"])).toEqual(["ok", 2]);
  expect(await attempt(["hang", "hang", "ok"])).toEqual(["TIMEOUT", 2]);
  expect(await attempt([crash, "ok"])).toEqual(["ok", 2]);
  expect(await attempt([crash, crash, "ok"])).toEqual(["CRASHED", 2]);
  expect(await attempt(["throw", "ok"])).toEqual(["PLUGIN_THREW", 1]);
  expect(await attempt(["fail", "ok"])).toEqual(["PLUGIN_FAILED", 1]);
  expect(await attempt(["bomb", "ok"])).toEqual(["MEMORY_LIMIT", 1]);
  const controller = new AbortController();
  expect(await attempt([() => controller.abort(), "ok"], { signal: controller.signal })).toEqual(["CANCELLED", 1]);
});

test.each([
  ["by default", {}, {}],
  ["for an action plugin", { retries: 3 }, { type: "action" }],
])("there are no retries %s", async (_when, config, manifest) => {
  const attempt = await setUp(config, manifest);
  expect(await attempt(["hang", "ok"])).toEqual(["TIMEOUT", 1]);
  expect(await attempt([crash, "ok"])).toEqual(["CRASHED", 1]);
});

test("an evaluation is never tried again", async () => {
  const path = plugin(
    "acme.judge",
    { judge: "console.log('a try'); await new Promise((r) => setTimeout(r, 1e6));" },
    EVALUATOR,
  );
  // An evaluator can tell nobody that it has begun, so its log is watched from inside.
  const [clock, { log }] = [testClock(), CallContext.prototype];
  const spy = vi.spyOn(CallContext.prototype, "log").mockImplementation(function (...line) {
    log.apply(this, line);
    clock.skip(DEADLINE_MS);
  });
  onTestFinished(() => spy.mockRestore());
  const kernel = await open({ plugins: [{ path, trust: true, config: { retries: 3, timeoutMs: DEADLINE_MS } }] });
  await kernel.evaluations.create({ id: "e", evaluator: "judge", targets: { labels: { name: "l.csv", content: "" } } });
  expect((await kernel.call("judge", { evaluation_id: "e" })).error.code).toBe("EVALUATION_FAILED");
  const attempts = await kernel.inspect.attempts();
  expect(attempts.map(({ detail }) => detail.match(/a try/g))).toEqual([["a try"]]);
});
