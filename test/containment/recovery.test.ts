import { expect, test } from "vitest";
import { jailTest } from "../support/jail.ts";
import { EVALUATOR, open, plugin } from "../support/kernel.ts";
import {
  EXHAUST,
  failure,
  inBothRuntimes,
  instanceOf,
  killFromOutside,
  PATIENTLY,
  processesOf,
  subject,
} from "./support.ts";

const counted = {
  input_schema: { n: "integer" },
  body: "console.log(String(inputs.n)); return { observations: inputs };",
};

inBothRuntimes("a kill from outside gives CRASHED to the calls that had begun, and the next works", async (runtime) => {
  const { call, begin } = await subject(runtime);
  const begun = [await begin("wait"), await begin("wait")];
  await Promise.all(processesOf("p").map(killFromOutside));
  for (const { result } of begun) expect(await result).toMatchObject(failure("CRASHED", /SIGKILL/));
  await instanceOf(call("ping"));
});

inBothRuntimes("after a bomb, it gets MEMORY_LIMIT, begun calls get CRASHED, and none runs twice", async (runtime) => {
  const bomb = "const kept = []; for (;;) kept.push(new Uint8Array(2 ** 20).fill(1));";
  const { call, begin, logs } = await subject(runtime, { bomb, counted }, { limits: { memory_mb: 64 } });
  const waiting = await begin("wait");
  const atFault = call("bomb");
  const behind = await Promise.all(Array.from({ length: 200 }, (_, n) => call("counted", {}, { n })));

  expect(await atFault).toMatchObject(failure("MEMORY_LIMIT"));
  expect(await waiting.result).toMatchObject(failure("CRASHED", /another call/));
  expect(new Set(logs).size).toBe(logs.length);
  for (const [n, result] of behind.entries()) {
    // A worker's other threads begin calls while the bomb grows.
    if (runtime === "worker" && !result.success) expect(result).toMatchObject(failure("CRASHED", /another call/));
    else expect(result).toMatchObject({ observations: { n }, logs: [{ message: `${n}` }] });
  }
  expect(behind.filter(({ success }) => success).length).toBeGreaterThan(100);
});

inBothRuntimes("calls that had not begun when their process died move to another, and run once", async (runtime) => {
  const { call, logs } = await subject(runtime, { counted });
  await instanceOf(call("ping"));
  const frozen = processesOf("p");
  for (const { confined } of frozen) process.kill(await confined.pid, "SIGSTOP");
  const results = Array.from({ length: 50 }, (_, n) => call("counted", {}, { n }));
  expect(frozen.some(({ inFlight }) => inFlight.size > 0)).toBe(true);
  await Promise.all(frozen.map(killFromOutside));
  expect((await Promise.all(results)).map(({ observations }) => observations.n)).toEqual(results.map((_, n) => n));
  expect(logs.map(Number).sort((a, b) => a - b)).toEqual(results.map((_, n) => n));
});

test("a call that spins does not trap the answers of those before it", async () => {
  const { call } = await subject("isolate", { block: "for (;;);" });
  await instanceOf(call("ping"));
  const controller = new AbortController();
  const [first, blocked] = [call("ping"), call("block", { signal: controller.signal })];
  expect((await first).error).toBeUndefined();
  controller.abort();
  expect(await blocked).toMatchObject(failure("CANCELLED"));
});

test("what a call left waiting can use up its isolate, and harms no other scope", async () => {
  const leave = `crypto.subtle.digest("SHA-256", new Uint8Array(1)).then(() => { ${EXHAUST} }); return {};`;
  const { call, begin } = await subject("isolate", { leave }, { limits: { memory_mb: 64 } });
  const bob = await begin("wait", { userId: "bob" });
  await call("leave");
  await expect.poll(async () => (await call("ping")).error?.code, { ...PATIENTLY, interval: 200 }).toBe("MEMORY_LIMIT");
  await instanceOf(call("ping"));
  bob.cancel();
  expect(await bob.result).toMatchObject(failure("CANCELLED"));
});

inBothRuntimes("with retries on, a crashed call runs again", async (runtime) => {
  const { begin, logs } = await subject(
    runtime,
    { again: 'console.log("ran"); ctx.progress(1); await never();' },
    { config: { retries: 1 } },
  );
  const { result } = await begin("again");
  for (const runs of [1, 2]) {
    await expect.poll(() => logs.length, PATIENTLY).toBe(runs);
    await Promise.all(processesOf("p").map(killFromOutside));
  }
  expect(await result).toMatchObject(failure("CRASHED"));
  expect(logs).toEqual(["ran", "ran"]);
});

inBothRuntimes("a plugin that keeps crashing backs off, and recovers", async (runtime) => {
  const { kernel, call, begin } = await subject(runtime);
  let diedAt = 0;
  for (let crashes = 0; crashes < 6; crashes++) {
    const { result } = await begin("wait");
    diedAt = performance.now();
    await Promise.all(processesOf("p").map(killFromOutside));
    expect(await result).toMatchObject(failure("CRASHED"));
  }
  const next = call("ping");
  expect(processesOf("p")).toEqual([]);
  await expect.poll(() => processesOf("p").length, PATIENTLY).toBeGreaterThan(0);
  expect(performance.now() - diedAt).toBeGreaterThan(800);
  await instanceOf(next);
  await instanceOf(kernel.call("bystander.ping"));
});

const shout = (text: string) =>
  `(await import("node:fs")).writeSync(2, "x".repeat(50_000) + "\\x1b[2J" + ${text}); ctx.progress(1); await new Promise(() => {});`;

jailTest("what a dying process printed goes to the operator, bounded and escaped, and not to callers", async () => {
  const { begin, logs } = await subject("worker", { shout: shout('"last words"') });
  const { result } = await begin("shout");
  await Promise.all(processesOf("p").map(killFromOutside));
  expect(await result).toMatchObject(failure("CRASHED", /SIGKILL\.$/));
  expect(JSON.stringify(await result)).not.toContain("last words");
  expect(logs).toEqual([expect.stringContaining("\\u001b[2Jlast words")]);
  expect(logs[0].length).toBeLessThan(4096);
});

jailTest("what a dying evaluator printed reaches neither its caller nor a hook", async () => {
  const body = `const labels = await ctx.evaluation.targets.labels.text();
    const fs = await import("node:fs");
    fs.writeSync(2, labels);
    console.log("printed", labels);
    await ctx.artifactGraph();
    fs.closeSync(4);`;
  const path = plugin("judge", { "judge.score": body }, { ...EVALUATOR, runtime: "worker" });
  const kernel = await open({ plugins: [{ path, trust: true }] });
  const heard = [];
  for (const event of ["plugin.log", "plugin.failed"]) kernel.on(event, (data) => void heard.push(data));
  const targets = { labels: { name: "labels.csv", content: "CANARY" } };
  await kernel.evaluations.create({ id: "holdout", evaluator: "judge.score", targets });
  const result = await kernel.call("judge.score", { evaluation_id: "holdout" }, { userId: "ann" });

  expect(result).toMatchObject(failure("EVALUATION_FAILED"));
  expect(JSON.stringify([result, heard])).not.toMatch(/CANARY|exit code/);
  expect((await kernel.inspect.attempts())[0].detail).toMatch(/^CRASHED.*exit code.*printed CANARY/s);
});
