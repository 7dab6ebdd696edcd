// An instance whose calls keep answering at once runs them in series. Every promise must hold there too.
import { beforeEach, expect, test, vi } from "vitest";
import { Pace } from "../../host/supervisor/pace.ts";
import { PluginProcess } from "../../host/supervisor/process.ts";
import { SeriesReader } from "../../host/supervisor/series.ts";
import { findMapper } from "../../host/walls/mapper.ts";
import { ANSWERS, ENTER, SERIES } from "../../src/protocol/messages.ts";
import { EXHAUST, failure, killFromOutside, PATIENTLY, processesOf, subject } from "./support.ts";

vi.mock("../../host/walls/mapper.ts", { spy: true });

// As on a quiet machine, a burst always goes whole to the first process that has room.
vi.spyOn(Pace.prototype, "observe").mockImplementation(function () {
  this.msPerCall = 0.001;
});

let series = [];
/** The `act` of each call that began within a series. */
let acted = [];
let isInSeries = false;
// These only observe.
const { push } = SeriesReader.prototype;
SeriesReader.prototype.push = function (message) {
  if (message[0] === SERIES) series.push({ count: message[2], slate: message[3] });
  isInSeries = message[0] === SERIES || message[0] === ANSWERS;
  push.call(this, message);
};
const { pushSlate } = SeriesReader.prototype;
SeriesReader.prototype.pushSlate = function (bytes) {
  isInSeries = true;
  pushSlate.call(this, bytes);
};
const { receive } = PluginProcess.prototype;
PluginProcess.prototype.receive = function (message) {
  const sent = isInSeries && message[0] === ENTER && this.ledger.find(message[1]);
  if (sent) acted.push(JSON.parse(sent.call.task.inputs).act);
  receive.call(this, message);
};
beforeEach(() => {
  series = [];
  acted = [];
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

  /** Calls until the instance runs series, and gives its slate. */
  async function warm(options = {}) {
    for (let bursts = 0; bursts < 500; bursts++) {
      series = [];
      await Promise.all(burst(24, {}, options));
      if (!series[0]) continue;
      const [{ slate }] = series.splice(0);
      return slate;
    }
    throw new Error("No series began.");
  }
  return { ...made, burst, warm };
}

const numbers = (results) => results.map(({ observations, error }) => observations.n ?? error.code);
const withAt = (length: number, changes) => Object.assign(range(length), changes);

test("each call of a series runs once, in order, and gets its own answer", async () => {
  const { burst, warm } = await eager();
  await warm();
  const results = await Promise.all(burst(200));
  expect(numbers(results)).toEqual(range(200));
  const { instance, nth } = results[0].observations;
  const here = results.filter(({ observations }) => observations.instance === instance);
  expect(here.map(({ observations }) => observations.nth - nth)).toEqual(range(here.length));
  expect(series.length).toBeGreaterThan(0);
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
    expect(acted).toContain(name);
    expect(results.splice(10, 1)[0], name).toMatchObject(expected);
    expect(numbers(results), name).toEqual(range(24).filter((n) => n !== 10));
    expect(
      results.flatMap(({ logs, artifacts }) => [...logs, ...artifacts]),
      name,
    ).toEqual([]);
  }
});

test("a call that spins in a series traps neither the answers before it nor the calls after", async () => {
  const { burst, warm } = await eager({ block: "for (;;);" });
  await warm();
  const controller = new AbortController();
  const pending = burst(24, { 10: "block" }, { signal: controller.signal });
  const [blocked] = pending.splice(10, 1);
  const others = await Promise.all(pending);
  expect(numbers(others)).toEqual(range(24).filter((n) => n !== 10));
  expect(others[9].observations.instance).toBe(others[0].observations.instance);
  expect(others[10].observations.instance).not.toBe(others[0].observations.instance);
  expect(acted).toContain("block");
  controller.abort();
  expect(await blocked).toMatchObject(failure("CANCELLED"));
});

test("a loop that is left behind in a series costs one call of that scope, and no more", async () => {
  const { burst, warm } = await eager({ leave: "(async () => { for (;;) await null; })();" });
  await warm();
  const answers = numbers(await Promise.all(burst(24, { 10: "leave" }, { timeoutMs: 3_000 })));
  const lost = answers.indexOf("TIMEOUT");
  expect(lost).toBeGreaterThanOrEqual(10);
  expect(answers).toEqual(withAt(24, { [lost]: "TIMEOUT" }));
  expect(acted).toContain("leave");
});

test("a bomb in a series gets MEMORY_LIMIT, and no other call fails", async () => {
  const bomb = "const kept = []; for (;;) kept.push(new Uint8Array(2 ** 20).fill(1));";
  const { burst, warm } = await eager({ bomb }, { limits: { memory_mb: 64 } });
  await warm();
  expect(numbers(await Promise.all(burst(24, { 10: "bomb" })))).toEqual(withAt(24, { 10: "MEMORY_LIMIT" }));
  expect(acted).toContain("bomb");
});

test("a kill from outside costs a series only the call that was running", async () => {
  const { burst, warm } = await eager({ block: "for (;;);" });
  await warm();
  const doomed = processesOf("p");
  const pending = burst(24, { 10: "block" });
  await pending[9];
  await expect.poll(() => doomed.some(({ stall }) => stall), PATIENTLY).toBe(true);
  await killFromOutside(doomed.find(({ stall }) => stall));
  expect(numbers(await Promise.all(pending))).toEqual(withAt(24, { 10: "CRASHED" }));
  expect(acted).toContain("block");
});

/** Stalls while an answer is copied to the slate, so that the fence rises in the very middle of the series. */
const DAWDLER = `let dawdleAt;
  const { charCodeAt } = String.prototype;
  String.prototype.charCodeAt = function (at) {
    if (dawdleAt !== undefined && dawdleAt === globalThis.ran) { dawdleAt = undefined; spin(1500); }
    return charCodeAt.call(this, at);
  };`;
const DAWDLE = "dawdleAt = globalThis.ran + 1;";

const STALLS = {
  "a slow call": "spin(1500);",
  "a slow answer": DAWDLE,
  "a slow answer and an unhandled rejection": `globalThis.kept = Promise.reject(new Error("stray")); ${DAWDLE}`,
};

for (const [name, stall] of Object.entries(STALLS)) {
  test(`calls that were taken back behind ${name} do not run in that series as well`, async () => {
    const { burst, warm, call } = await eager({ stall }, { top: DAWDLER });
    // The clock can end a series before the copy, and the call then does not stall.
    let results = [];
    for (let tries = 0; tries < 50 && !(results[2]?.durationMs > 1_000); tries++) {
      await warm();
      results = await Promise.all(burst(8, { 2: "stall" }));
    }
    const [stalled] = processesOf("p");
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
}

test("an isolate that runs out of memory in a series takes over no other scope's call", async () => {
  const { burst, warm, begin, call } = await eager({ exhaust: EXHAUST }, { limits: { memory_mb: 64 } });
  const bob = await begin("wait", { userId: "bob" });
  await warm({ userId: "ann" });
  const results = await Promise.all(burst(8, { 3: "exhaust" }, { userId: "ann" }));
  expect(acted).toContain("exhaust");
  expect(results[3]).toMatchObject(failure("MEMORY_LIMIT", /instance ran out/));
  expect(numbers(results)).toEqual(withAt(8, { 3: "MEMORY_LIMIT" }));
  expect(await call("ping", { userId: "bob" })).toMatchObject({ success: true });
  bob.cancel();
  expect(await bob.result).toMatchObject(failure("CANCELLED"));
});

test("a call that is cancelled while it waits in a series never runs", async () => {
  const { warm, call } = await eager({
    mark: "globalThis.marked = true;",
    look: "if (globalThis.marked) throw new Error('it ran');",
  });
  await warm();
  const [{ confined }] = processesOf("p");
  const pid = await confined.pid;
  process.kill(pid, "SIGSTOP");
  const controller = new AbortController();
  const pending = range(8).map((n) =>
    call("go", { signal: n === 5 ? controller.signal : undefined }, { n, act: n === 5 ? "mark" : "" }),
  );
  controller.abort();
  expect(await pending[5]).toMatchObject(failure("CANCELLED"));
  process.kill(pid, "SIGCONT");
  expect(numbers(await Promise.all(pending))).toEqual(withAt(8, { 5: "CANCELLED" }));
  await expect.poll(() => acted, PATIENTLY).toContain("mark");
  expect(await call("go", {}, { n: 0, act: "look" })).toMatchObject({ success: true });
});

test("each scope has a slate of its own, and calls of two scopes never share a series", async () => {
  const { warm, call } = await eager();
  const slates = [await warm({ userId: "ann" }), await warm({ userId: "bob" })];
  expect(new Set(slates).size).toBe(2);
  const users = range(60).map((n) => (n % 10 < 5 ? "ann" : "bob"));
  const results = await Promise.all(users.map((userId, n) => call("go", { userId }, { n })));
  expect(results.map(({ observations }) => [observations.n, observations.user])).toEqual([...users.entries()]);
  expect(Math.max(...series.map(({ count }) => count))).toBe(5);
});

test("a plugin that replaces built-ins is never handed the slate", async () => {
  const top = `
    const caught = [];
    const { apply, construct } = Reflect;
    const { isView } = ArrayBuffer;
    const Bytes = ArrayBuffer;
    const look = (value) => { if (value instanceof Bytes || isView(value)) caught[caught.length] = value; };
    const watch = (owner, name) => {
      owner[name] = new Proxy(owner[name], {
        apply(real, self, args) { look(self); for (let at = 0; at < args.length; at++) look(args[at]); return apply(real, self, args); },
        construct(real, args) { look(args[0]); return construct(real, args); },
      });
    };
    const typed = Object.getPrototypeOf(Uint8Array.prototype);
    for (const name of ["load", "store"]) watch(Atomics, name);
    for (const name of ["set", "subarray", "fill"]) watch(typed, name);
    for (const name of ["Uint8Array", "Uint16Array", "Uint32Array", "DataView"]) watch(globalThis, name);
    for (const name of ["length", "buffer", "byteLength"]) {
      const { get } = Object.getOwnPropertyDescriptor(typed, name);
      Object.defineProperty(typed, name, { get() { look(this); return apply(get, this, []); } });
    }`;
  const report =
    "const before = caught.length; Atomics.load(new Uint32Array(1), 0); return { observations: { before, after: caught.length } };";
  const { warm, call } = await eager({ report }, { top });
  await warm();
  expect((await call("go", {}, { n: 0, act: "report" })).observations).toEqual({ before: 0, after: 1 });
});

test("an answer with a line break in it cannot stand for the next call's", async () => {
  const forge = `const { stringify } = JSON;
    JSON.stringify = () => { JSON.stringify = stringify; return '{"observations":{"n":10}}\\n{"observations":{"n":-1}}'; };`;
  const { warm, burst } = await eager({ forge });
  await warm();
  // Many times, since the clock may end a series just before the answer.
  for (const _ of range(20)) {
    expect(numbers(await Promise.all(burst(24, { 10: "forge" })))).toEqual(withAt(24, { 10: "INVALID_RESULT" }));
    await warm();
  }
  expect(acted).toContain("forge");
});

test("the slate of an instance that is gone serves the next scope", async () => {
  const { warm, burst, begin } = await eager();
  const slate = await warm({ userId: "ann" });
  const { result, cancel } = await begin("wait", { userId: "ann" });
  cancel();
  await result;
  await expect.poll(() => processesOf("p")[0].ledger.instances, PATIENTLY).toBe(0);
  expect(await warm({ userId: "bob" })).toBe(slate);
  const results = await Promise.all(burst(24, {}, { userId: "bob" }));
  expect(results.map(({ observations }) => [observations.n, observations.user])).toEqual(
    range(24).map((n) => [n, "bob"]),
  );
});

test("where koffi is not installed, calls go in one at a time", async ({ onTestFinished }) => {
  vi.mocked(findMapper).mockReturnValue([]);
  onTestFinished(() => vi.mocked(findMapper).mockReset());
  const { burst } = await eager();
  for (const _ of range(100)) expect(numbers(await Promise.all(burst(24)))).toEqual(range(24));
  expect(series).toEqual([]);
});
