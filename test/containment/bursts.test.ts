// A burst of quick calls reaches a process in one batch, and its answers come back in one. Each call stays its own.
import { expect, test, vi } from "vitest";
import { Pace } from "../../host/supervisor/pace.ts";
import { EXHAUST, expireCalls, failure, killFromOutside, PATIENTLY, processesOf, subject } from "./support.ts";

// As on a quiet machine, a burst always goes whole to the first process that has room.
vi.spyOn(Pace.prototype, "observe").mockImplementation(function () {
  this.msPerCall = 0.001;
});

const range = (length: number) => Array.from({ length }, (_, n) => n);

/** A plugin that does one of `acts` if a call names it, and otherwise answers at once with its inputs. */
async function eager(acts = {}, more = {}) {
  const cases = Object.entries(acts).map(([name, code]) => `if (inputs.act === "${name}") { ${code} }`);
  const body = `${cases.join("\n")}
    return { observations: { n: inputs.n, instance, user: ctx.userId, nth: (globalThis.ran = (globalThis.ran ?? 0) + 1) } };`;
  const input_schema = { n: "integer", act: { type: "string", default: "" } };
  const made = await subject("isolate", { go: { input_schema, body } }, more);
  const burst = (length: number, acts = {}, options = {}) =>
    range(length).map((n) => made.call("go", options, { n, act: acts[n] }));

  const warm = (options = {}) => Promise.all(burst(24, {}, options));
  return { ...made, burst, warm };
}

const numbers = (results) => results.map(({ observations, error }) => observations.n ?? error.code);
const withAt = (length: number, changes) => Object.assign(range(length), changes);

test("each call of a burst runs once, in order, and gets its own answer", async () => {
  const { burst, warm } = await eager();
  await warm();
  const results = await Promise.all(burst(200));
  expect(numbers(results)).toEqual(range(200));
  const { instance, nth } = results[0].observations;
  const here = results.filter(({ observations }) => observations.instance === instance);
  expect(here.map(({ observations }) => observations.nth - nth)).toEqual(range(here.length));
});

const atStackEnd = (code: string) => `(function dive() { try { dive(); } catch (error) { ${code} } })();`;

const ODD_CALLS = {
  logs: ['console.log("line", inputs.n);', { success: true, logs: [{ message: "line 10" }] }],
  sleeps: ["await sleep(5);", { observations: { n: 10 } }],
  "asks the kernel": ["return { observations: { seen: await ctx.artifactGraph() } };", { observations: { seen: [] } }],
  hashes: ['await crypto.subtle.digest("SHA-256", new Uint8Array(1));', { observations: { n: 10 } }],
  "logs at the end of its stack": [atStackEnd('console.error("deep");'), { logs: [{ message: "deep" }] }],
  "sets a timer there": [atStackEnd("setTimeout(() => {});"), { observations: { n: 10 } }],
  "asks there, and again": [
    `const asked = []; let left = 3; ${atStackEnd("asked.push(ctx.artifactGraph()); if (--left > 0) throw error;")}
    await Promise.allSettled(asked);
    return { observations: { seen: await ctx.artifactGraph() } };`,
    { observations: { seen: [] } },
  ],
  "takes a while": ["spin(3);", { observations: { n: 10 } }],
  throws: ['throw new Error("no");', failure("PLUGIN_THREW", /no/)],
  "breaks a rule": ["return { metrics: { made_up: 1 } };", failure("INVALID_RESULT", /made_up/)],
  "makes an artifact": [
    'return { artifacts: [{ name: "a.txt", type: "dataset", content: "a" }] };',
    { artifacts: [{ name: "a.txt" }] },
  ],
  "says much": ['return { observations: { text: "x".repeat(9000) } };', { observations: { text: "x".repeat(9000) } }],
  "says odd things": [
    'return { observations: { text: "é\\n🐧\\ud800\\u2028" } };',
    { observations: { text: "é\n🐧\ud800\u2028" } },
  ],
};

test("a call that does more than answer gets all that is its own, and those around it get none of it", async () => {
  const { burst, warm } = await eager(
    Object.fromEntries(Object.entries(ODD_CALLS).map(([name, [code]]) => [name, code])),
  );
  for (const [name, [, expected]] of Object.entries(ODD_CALLS)) {
    await warm();
    const results = await Promise.all(burst(24, { 10: name }));
    expect(results.splice(10, 1)[0], name).toMatchObject(expected);
    expect(numbers(results), name).toEqual(range(24).filter((n) => n !== 10));
    expect(
      results.flatMap(({ logs, artifacts }) => [...logs, ...artifacts]),
      name,
    ).toEqual([]);
  }
});

test("a call that spins in a burst traps neither the answers before it nor the calls after", async () => {
  const { burst, warm } = await eager({ block: "for (;;);" });
  await warm();
  const controller = new AbortController();
  const pending = burst(24, { 10: "block" }, { signal: controller.signal });
  const [blocked] = pending.splice(10, 1);
  const others = await Promise.all(pending);
  expect(numbers(others)).toEqual(range(24).filter((n) => n !== 10));
  expect(others[9].observations.instance).toBe(others[0].observations.instance);
  expect(others[10].observations.instance).not.toBe(others[0].observations.instance);
  controller.abort();
  expect(await blocked).toMatchObject(failure("CANCELLED"));
});

test("a loop that is left behind in a burst costs the call that left it, and no other", async () => {
  const { burst, warm } = await eager({ leave: "(async () => { for (;;) await null; })();" });
  await warm();
  const pending = burst(24, { 10: "leave" });
  await Promise.all(pending.filter((_, n) => n !== 10));
  expireCalls("p");
  const answers = numbers(await Promise.all(pending));
  expect(answers).toEqual(withAt(24, { 10: "TIMEOUT" }));
});

test("a bomb in a burst gets MEMORY_LIMIT, and no other call fails", async () => {
  const bomb = "const kept = []; for (;;) kept.push(new Uint8Array(2 ** 20).fill(1));";
  const { burst, warm } = await eager({ bomb }, { limits: { memory_mb: 64 } });
  await warm();
  expect(numbers(await Promise.all(burst(24, { 10: "bomb" })))).toEqual(withAt(24, { 10: "MEMORY_LIMIT" }));
});

test("a kill from outside costs a burst only the call that was running", async () => {
  const { burst, warm } = await eager({ block: "for (;;);" });
  await warm();
  const doomed = processesOf("p");
  const pending = burst(24, { 10: "block" });
  await pending[9];
  await expect.poll(() => doomed.some(({ stall }) => stall), PATIENTLY).toBe(true);
  await killFromOutside(doomed.find(({ stall }) => stall));
  expect(numbers(await Promise.all(pending))).toEqual(withAt(24, { 10: "CRASHED" }));
});

test("calls that were taken back behind a slow call do not run in its process as well", async () => {
  const { burst, warm, call } = await eager({ stall: "spin(1500);" });
  await warm();
  const [stalled] = processesOf("p");
  const pid = await stalled.confined.pid;
  const pending = burst(8, { 2: "stall" });
  await pending[1];
  // Stopped, it cannot finish the slow call before another process has taken the rest.
  process.kill(pid, "SIGSTOP");
  await Promise.all(pending.slice(3));
  process.kill(pid, "SIGCONT");
  const results = await Promise.all(pending);
  expect(numbers(results)).toEqual(range(8));
  const { instance, nth } = results[2].observations;
  expect(results[3].observations.instance).not.toBe(instance);

  await expect.poll(() => stalled.idle, PATIENTLY).toBe(true);
  await Promise.all(
    processesOf("p")
      .filter((each) => each !== stalled)
      .map(killFromOutside),
  );
  expect((await call("go", {}, { n: 0 })).observations).toMatchObject({ instance, nth: nth + 1 });
});

test("an isolate that runs out of memory in a burst takes over no other scope's call", async () => {
  const { burst, warm, begin, call } = await eager({ exhaust: EXHAUST }, { limits: { memory_mb: 64 } });
  const bob = await begin("wait", { userId: "bob" });
  await warm({ userId: "ann" });
  const results = await Promise.all(burst(8, { 3: "exhaust" }, { userId: "ann" }));
  expect(results[3]).toMatchObject(failure("MEMORY_LIMIT", /instance ran out/));
  expect(numbers(results)).toEqual(withAt(8, { 3: "MEMORY_LIMIT" }));
  expect(await call("ping", { userId: "bob" })).toMatchObject({ success: true });
  bob.cancel();
  expect(await bob.result).toMatchObject(failure("CANCELLED"));
});

test("a call that is cancelled while it waits in a burst never runs", async () => {
  const { warm, call } = await eager({
    mark: "globalThis.marked = true;",
    look: "if (globalThis.marked) throw new Error('it ran');",
  });
  await warm();
  const [stopped] = processesOf("p");
  const pid = await stopped.confined.pid;
  process.kill(pid, "SIGSTOP");
  const controller = new AbortController();
  const pending = range(8).map((n) =>
    call("go", { signal: n === 5 ? controller.signal : undefined }, { n, act: n === 5 ? "mark" : "" }),
  );
  controller.abort();
  expect(await pending[5]).toMatchObject(failure("CANCELLED"));
  process.kill(pid, "SIGCONT");
  expect(numbers(await Promise.all(pending))).toEqual(withAt(8, { 5: "CANCELLED" }));
  await expect.poll(() => stopped.idle, PATIENTLY).toBe(true);
  expect(await call("go", {}, { n: 0, act: "look" })).toMatchObject({ success: true });
});

test("calls of two scopes in one burst each run in their own scope's instance", async () => {
  const { call } = await eager();
  const users = range(60).map((n) => (n % 10 < 5 ? "ann" : "bob"));
  const results = await Promise.all(users.map((userId, n) => call("go", { userId }, { n })));
  expect(results.map(({ observations }) => [observations.n, observations.user])).toEqual([...users.entries()]);
  const [ann, bob] = ["ann", "bob"].map((user) =>
    results.flatMap(({ observations }) => (observations.user === user ? observations.instance : [])),
  );
  expect(ann.filter((instance) => bob.includes(instance))).toEqual([]);
});
