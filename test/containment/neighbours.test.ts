// Users of one isolate plugin share processes, but not a fate.
import { expect, test } from "vitest";
import { jailTest } from "../support/jail.ts";
import { EVALUATOR, open, plugin } from "../support/kernel.ts";
import {
  begin,
  failure,
  HOLDING,
  instanceOf,
  killFromOutside,
  PATIENTLY,
  processesOf,
  processesStarted,
  subject,
} from "./support.ts";

const [ANN, EVE] = [{ userId: "ann" }, { userId: "eve" }];
const BOMB = "const kept = []; for (;;) kept.push(new Uint8Array(2 ** 20).fill(1));";
/** Past a limit of 256 MiB, but not so far that the kernel kills the process. */
const GLUT = "globalThis.kept = new Uint8Array(290 * 2 ** 20).fill(1); for (;;);";
/** It runs on the process's own thread, where nothing but a kill stops it. */
const NATIVE_LOOP = 'ctx.progress(1); (await import("node:crypto")).pbkdf2Sync("a", "b", 2e9, 64, "sha512");';

/** `slow` waits until the test stores an artifact called "go" in its scope. `act` first has an effect. */
async function shared(more = {}, limits = {}, extra = {}) {
  const slow = `console.log("began at", Date.now());
    async function* content() {
      yield "first ";
      ctx.progress(0.5);
      while (!(await ctx.artifactGraph()).some(({ name }) => name === "go")) await sleep(20);
      yield "second";
      ctx.progress(1);
      console.log("ended");
    }
    return { observations: { instance }, artifacts: [{ name: "out.txt", content: content() }] };`;
  const handlers = {
    ...HOLDING,
    ...extra,
    slow,
    act: `await ctx.api("act"); ${slow}`,
    bomb: BOMB,
    glut: GLUT,
    native: NATIVE_LOOP,
  };
  const effects = [];
  const api = { act: (_, { userId }) => void effects.push(userId) };
  const manifest = { permissions: ["user_data_access"], api: ["act"], ...more };
  const made = await subject("isolate", handlers, { ...manifest, kernel: { api, limits, safeMode: false } });
  const go = (who) => made.kernel.artifacts.put({ name: "go", content: "" }, who);
  return { ...made, effects, go };
}

const holding = (user: string) =>
  processesOf("p").filter(({ inFlight }) =>
    [...inFlight.all()].some(({ call, recalled }) => !recalled && !call.answered && call.task.scope.userId === user),
  );

const ATTACKS = {
  "an endless loop": ["spin", "CANCELLED"],
  "a loop in native code": ["native", "CANCELLED"],
  "a memory bomb": ["bomb", "MEMORY_LIMIT"],
};

for (const [name, [attack, code]] of Object.entries(ATTACKS)) {
  test(`beside ${name}, 20 users lose no call, and its user then has a process of their own`, async () => {
    const { call, begin, go } = await shared({ limits: { memory_mb: 64 } });
    const users = Array.from({ length: 20 }, (_, n) => ({ userId: `u${n}` }));
    const controller = new AbortController();
    const begun = [];
    for (const user of users) begun.push(await begin("slow", user));
    const attacking = call(attack, { ...EVE, signal: controller.signal });
    if (attack === "bomb") await attacking;
    else await expect.poll(() => holding("eve")[0]?.confined.cpuMs(), PATIENTLY).toBeGreaterThan(0);
    for (const user of users) await go(user);
    for (const { result } of begun) await instanceOf(result);
    const ann = await begin("wait", ANN);
    controller.abort();
    expect(await attacking).toMatchObject(failure(code));

    await instanceOf(call("ping", EVE));
    const own = await begin("wait", EVE);
    expect(holding("eve").map(({ user }) => user)).toEqual(["user:eve"]);
    expect(await call("bomb", EVE)).toMatchObject(failure("MEMORY_LIMIT"));
    for (const { cancel } of [ann, own]) cancel();
    expect(await ann.result).toMatchObject(failure("CANCELLED"));
  });
}

test("a call that runs again is unseen: its lines, progress and outputs come once", async () => {
  const { kernel, call, go, logs } = await shared();
  const first = await instanceOf(call("ping", ANN));
  await call("ping", EVE);
  const progress = [];
  const pending = call("slow", { ...ANN, onProgress: (fraction) => progress.push(fraction) });
  await expect.poll(() => progress, PATIENTLY).toEqual([0.5]);
  await Promise.all(processesOf("p").map(killFromOutside));
  await go(ANN);
  const result = await pending;
  expect(await instanceOf(result)).not.toBe(first);
  const lines = [expect.stringMatching(/^began at/), "ended"];
  expect([logs, result.logs.map(({ message }) => message), progress]).toEqual([lines, lines, [0.5, 1]]);
  expect(result.artifacts).toMatchObject([{ name: "out.txt", size: "first second".length }]);
  expect(await kernel.artifacts.list(ANN)).toHaveLength(2);
});

test("no effect happens twice: a call that has had one fails when its process is lost", async () => {
  const { call, begin, effects } = await shared();
  await call("ping", EVE);
  const { result } = await begin("act", ANN);
  await Promise.all(processesOf("p").map(killFromOutside));
  expect(await result).toMatchObject(failure("CRASHED"));
  expect(effects).toEqual(["ann"]);
});

test("a loop or a bomb is stopped alone, beside a call that has had an effect", async () => {
  for (const [attack, code] of [
    ["spin", "CANCELLED"],
    ["glut", "MEMORY_LIMIT"],
  ]) {
    const { kernel, call, begin, go, effects } = await shared({}, { processesPerPlugin: 1 });
    const first = await instanceOf(call("ping", ANN));
    const [ann, bob] = [await begin("act", ANN), await begin("act", { userId: "bob" })];
    const eve = attack === "spin" ? await begin(attack, EVE) : { result: call(attack, EVE) };
    await expect.poll(() => processesOf("p")[0].retired, PATIENTLY).toBe(true);
    await go(ANN);
    expect(await instanceOf(ann.result)).toBe(first);
    eve.cancel?.();
    expect(await eve.result).toMatchObject(failure(code));
    await go({ userId: "bob" });
    await instanceOf(bob.result);
    expect(effects).toEqual(["ann", "bob"]);
    await kernel.close();
  }
});

test("beside a call that has had an effect, ordinary code works as it does alone", async () => {
  const body = `const order = [];
    const late = Promise.reject(new Error("handled later"));
    queueMicrotask(() => order.push("microtask"));
    order.push(new URL("https://a.example/b?c=d").searchParams.get("c"));
    await late.catch(() => {});
    await crypto.subtle.digest("SHA-256", new Uint8Array(1));
    console.log(await new Response(await ctx.resolvedArtifacts.data.bytes()).text().then((text) => text.length));
    return { observations: { order } };`;
  const { kernel, call, begin } = await shared(
    {},
    { processesPerPlugin: 1 },
    { usual: { artifact_inputs: { data: {} }, body } },
  );
  await begin("act", ANN);
  const users = ["bob", "cat", "dan"].map(async (userId, n) => {
    const size = 3 * 2 ** 20 + n;
    const { id } = await kernel.artifacts.put({ name: "data", content: userId[0].repeat(size) }, { userId });
    const result = await call("usual", { userId, artifacts: { data: id } });
    expect(result).toMatchObject({ observations: { order: ["d", "microtask"] }, logs: [{ message: `${size}` }] });
  });
  await Promise.all(users);
});

test("a call that is only slow keeps running when others are moved away from it", async () => {
  const { call, begin, go } = await shared();
  const [ann, bob] = [await begin("slow", ANN), await begin("act", { userId: "bob" })];
  const eve = await begin("native", EVE);
  const [blocked] = holding("eve");
  await go(ANN);
  await instanceOf(ann.result);
  expect([holding("eve"), holding("bob"), blocked.ending]).toEqual([[blocked], [blocked], false]);
  // The one exception: bob has had an effect, and only a kill stops this loop.
  eve.cancel();
  expect(await bob.result).toMatchObject(failure("CRASHED", /another call/));
  await instanceOf(call("ping", EVE));
});

test("one user holds 240 MiB, another then needs 170, and both are served", async () => {
  const { kernel, call } = await shared();
  for (let round = 0; round < 2; round++) {
    await instanceOf(call("keep", EVE, { mb: 240 }));
    await instanceOf(call("keep", ANN, { mb: 170 }));
  }
  const bob = await begin(kernel, "p.hold", { userId: "bob" }, { mb: 240 });
  await instanceOf(call("keep", { userId: "cat" }, { mb: 170 }));
  bob.cancel();
  expect(await bob.result).toMatchObject(failure("CANCELLED"));
});

test("a call runs again three times at most, however often its process is lost", async () => {
  const { result } = await (await shared()).begin("wait", ANN);
  const users = [];
  let outcome: unknown;
  void result.then((answer) => (outcome = answer));
  while (!outcome) {
    await expect.poll(() => holding("ann")[0]?.inFlight.backlog, PATIENTLY).toBe(0);
    const [process] = holding("ann");
    users.push(process.user);
    // As the kernel does when memory is short: nobody is suspected, and even a process of one user's gives its calls up.
    process.confined.evict();
    await process.gone;
    await expect.poll(() => outcome ?? holding("ann")[0], PATIENTLY).toBeDefined();
  }
  expect(outcome).toMatchObject(failure("MEMORY_LIMIT", /overloaded/));
  expect(users).toEqual([undefined, "user:ann", "user:ann", "user:ann"]);
});

test("an evaluation never runs again", async () => {
  const path = plugin("judge", { "judge.score": "await new Promise(() => {});" }, EVALUATOR);
  const kernel = await open({ plugins: [{ path, trust: true }] });
  const targets = { labels: { name: "labels.csv", content: "1" } };
  await kernel.evaluations.create({ id: "holdout", evaluator: "judge.score", targets });
  const before = processesStarted("judge");
  const result = kernel.call("judge.score", { evaluation_id: "holdout" }, ANN);
  await expect.poll(() => processesOf("judge")[0]?.inFlight.lastBegun, PATIENTLY).toBe(1);
  processesOf("judge")[0].confined.evict();
  expect(await result).toMatchObject(failure("EVALUATION_FAILED"));
  expect(processesStarted("judge")).toBe(before + 1);
});

jailTest("one user's crashes do not slow the start of another's process", async () => {
  const { call, begin } = await subject("worker");
  for (let crashes = 0; crashes < 8; crashes++) {
    const { result } = await begin("wait", EVE);
    await Promise.all(processesOf("p").map(killFromOutside));
    await result;
  }
  void call("ping", EVE);
  const pending = call("ping", ANN);
  await expect.poll(() => processesOf("p").length, PATIENTLY).toBeGreaterThan(0);
  expect(processesOf("p")[0].user).toBe("user:ann");
  await instanceOf(pending);
});
