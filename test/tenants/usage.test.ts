import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { runnerFiles, virtualenv } from "../python-host/support.ts";
import { wrapped } from "../servers/support.ts";
import { code, filesHolding } from "../store/support.ts";
import { ROOT } from "../support/files.ts";
import { jailTest } from "../support/jail.ts";
import { cli, codeFor, open, pluginFiles } from "../support/kernel.ts";
import { modelServer } from "../support/model-server.ts";
import { serve } from "../support/server.ts";
import { customer, ID, install, notebook, said } from "./support.ts";

afterEach(() => vi.useRealTimers());

const SPIN =
  "const used = () => process.cpuUsage().user + process.cpuUsage().system; for (const end = used() + 3e5; used() < end; );";
const SLEEP = "await new Promise((resolve) => setTimeout(resolve, 300));";

/** So that no period ends during a test. */
const NOON = Date.UTC(2030, 0, 15, 12);
const atNoon = () => vi.useFakeTimers({ toFake: ["Date"], now: NOON });

/** The samples of a process arrive a moment after its work. */
async function expectBilled(tenant, spin, sleep) {
  const cpuMs = async () => (await tenant.usage()).cpuMs;
  const before = await cpuMs();
  await spin();
  await expect.poll(async () => (await cpuMs()) - before).toBeGreaterThanOrEqual(270);
  await sleep();
  const afterSpin = await cpuMs();
  expect(afterSpin - before).toBeLessThan(500);
  await sleep();
  expect((await cpuMs()) - afterSpin).toBeLessThan(100);
}

test.each(["worker", "python"])(
  "a spin is billed for its CPU time and a sleep is not, in the %s runtime",
  async (runtime) => {
    const code = codeFor(runtime);
    const handlers = {
      spin: code(SPIN, "\nend = time.process_time() + 0.3\nwhile time.process_time() < end: pass"),
      sleep: code(SLEEP, "time.sleep(0.3)"),
    };
    const red = (await open()).tenant("red");
    await install(red, { files: pluginFiles(ID, handlers, { runtime }) });
    await red.call("sleep");
    const run = (name) => async () => expect(await said(red, name)).toEqual({});
    await expectBilled(red, run("spin"), run("sleep"));
  },
);

test("an isolate is billed until its quota of CPU stops it, also for a call that is killed, and its sleep is free", async () => {
  atNoon();
  const kernel = await open();
  const red = kernel.tenant("red");
  const handlers = { loop: "for (;;);", sleep: SLEEP };
  await install(red, { files: pluginFiles(ID, handlers) });
  await red.call("sleep");
  const { cpuMs: before } = await red.usage();
  await red.call("sleep");
  expect((await red.usage()).cpuMs - before).toBeLessThan(100);

  await kernel.tenants.set("red", { quota: { cpuMs: before + 400, per: "day" } });
  const stop = new AbortController();
  const looping = said(red, "loop", {}, { signal: stop.signal });
  await expect.poll(async () => (await red.usage()).cpuMs).toBeGreaterThan(before + 400);
  stop.abort();
  expect(await looping).toBe("CANCELLED");
  expect((await red.call("sleep")).error).toMatchObject(code("BUDGET_EXCEEDED", /ms of CPU a day.*2030-01-16T00:00/));
});

test("checking inputs against a slow schema is billed, and stops at the quota of CPU", async () => {
  atNoon();
  const kernel = await open({ limits: { schemaTimeoutMs: 300 } });
  const red = kernel.tenant("red");
  const json_schema = { type: "object", properties: { a: { pattern: "^(a+)+$" } } };
  await install(red, { files: pluginFiles(ID, { match: { body: "", json_schema } }) });
  const check = () => said(red, "match", { a: `${"a".repeat(60)}!` });
  const { cpuMs: before } = await red.usage();
  await kernel.tenants.set("red", { quota: { cpuMs: before + 200, per: "day" } });
  const answers = [];
  while (answers.length < 20 && answers.at(-1) !== "BUDGET_EXCEEDED") answers.push(await check());
  expect([answers[0], answers.at(-1)]).toEqual(["LIMIT_EXCEEDED", "BUDGET_EXCEEDED"]);
  expect((await red.usage()).plugins[ID].cpuMs).toBeGreaterThanOrEqual(before + 200);
});

test("bundling is billed, and past the quota of CPU nothing is installed or tried out", async () => {
  atNoon();
  const kernel = await open();
  const red = kernel.tenant("red");
  const top = Array.from({ length: 50_000 }, (_, n) => `export function f${n}(a) { return a + ${n}; }`).join("\n");
  await red.plugins.install({ files: pluginFiles(ID, { go: "" }, { top }) });
  const { cpuMs, plugins } = await red.usage();
  expect([cpuMs > 0, plugins[ID].cpuMs]).toEqual([true, cpuMs]);
  await kernel.tenants.set("red", { quota: { cpuMs, per: "day" } });
  const spent = code("BUDGET_EXCEEDED", /ms of CPU a day/);
  await expect(red.plugins.install(notebook("red", { version: "2.0.0" }))).rejects.toMatchObject(spent);
  await expect(red.plugins.enable(ID)).rejects.toMatchObject(spent);
});

test("the operator's wrapped server is billed to the tenant that calls it, and so are bytes and tokens", async () => {
  const [server, model] = [await serve((_, response) => response.end("x".repeat(5000))), await modelServer()];
  const grants = [{ permission: "network_access", targets: [server.host] }, "llm_call"];
  const body = `await (await fetch("${server.url}")).text(); await ctx.llm.complete({ messages: [{ role: "user", content: "Hi" }] });`;
  const manifest = { permissions: ["network_access", "llm_call"], network: [server.host] };
  const { kernel: first, dataDir } = await wrapped();
  await install(first, { files: pluginFiles(ID, { go: body }, manifest) });
  await first.close();
  const kernel = await open({ dataDir, llm: model.llm(), plugins: [{ id: ID, grants }] });
  await kernel.tenants.set("red", { plugins: [ID, "s"] });
  const red = kernel.tenant("red");
  const { resourceUsage, error } = await red.call("go");
  expect(error).toBeUndefined();
  expect((await red.usage()).plugins[ID]).toMatchObject({
    calls: 1,
    fetchBytes: expect.closeTo(5050, -2),
    llmTokens: resourceUsage.llm_tokens,
  });
  const run = (code) => async () => expect((await red.call("s.run", { code })).error).toBeUndefined();
  await run(SLEEP)();
  await expectBilled(red, run(SPIN), run(SLEEP));
  expect(await kernel.tenant("blue").usage()).toMatchObject({ calls: 0, cpuMs: 0, plugins: {} });
});

test("a quota of one call is worded in the singular", async () => {
  atNoon();
  const kernel = await open();
  const red = await customer(kernel, "red");
  await kernel.tenants.set("red", { quota: { calls: 1, per: "day" } });
  await red.call("notes.who");
  expect((await red.call("notes.who")).error.message).toContain("its quota of 1 call a day");
});

test("kernels that share a folder let exactly the quota of calls through, until its period ends", async () => {
  atNoon();
  const kernel = await open();
  const red = await customer(kernel, "red");
  const twin = (await open({ dataDir: kernel.dataDir })).tenant("red");
  await kernel.tenants.set("red", { quota: { calls: 70, per: "minute" } });
  let served = 0;
  const burst = async () => {
    const answers = await Promise.all(Array.from({ length: 60 }, (_, n) => said(n % 2 ? red : twin, "notes.who")));
    served += answers.filter((each) => each !== "BUDGET_EXCEEDED").length;
    return served;
  };
  await expect.poll(burst).toBeGreaterThanOrEqual(70);
  await twin.usage();
  expect([(await red.usage()).calls, await burst()]).toEqual([70, 70]);
  vi.setSystemTime(NOON + 60_000);
  expect(await said(red, "notes.who")).toMatchObject({ mark: "red" });
  expect((await red.usage({ since: new Date(NOON + 60_000) })).calls).toBe(1);

  // Old counts are merged, and none is lost.
  vi.setSystemTime(NOON + 200 * 86_400_000);
  await red.call("notes.who");
  const calls = async (since) => (await red.usage({ since })).calls;
  expect([await calls("2030-01-15"), await calls("2030-01-16")]).toEqual([72, 1]);
  await expect(red.usage({ since: "1/2/2030" })).rejects.toMatchObject(code("INVALID_INPUT", /2027-01-31/));
});

test.each([
  ["minute", 3_600_000, "2030-01-15T12:00:00.000Z or 2030-01-15T12:01:00.000Z"],
  ["hour", 2 * 86_400_000, "2030-01-15T12:00:00.000Z or 2030-01-15T13:00:00.000Z"],
  ["day", 200 * 86_400_000, "2030-01-15T00:00:00.000Z or 2030-01-16T00:00:00.000Z"],
])("a since inside a merged %s is refused, with the times that are exact", async (span, age, times) => {
  atNoon();
  const red = await customer(await open(), "red");
  const calls = async (since) => (await red.usage({ since })).calls;
  await calls(NOON);
  vi.setSystemTime(NOON + 30_000);
  await red.call("notes.who");
  expect(await calls(NOON + 10_000)).toBe(1);
  vi.setSystemTime(NOON + age);
  await red.call("notes.who");
  await expect(calls(NOON + 10_000)).rejects.toMatchObject(code("INVALID_INPUT", RegExp(`by the ${span}.*${times}`)));
  // With nothing used in its span, any time is exact.
  expect([await calls(times.split(" ")[0]), await calls(NOON - 86_400_000 + 10_000)]).toEqual([2, 2]);
});

jailTest("a tenant is billed for the imports of its Python plugin's packages", async () => {
  const slow = "import time\nend = time.process_time() + 1\nwhile time.process_time() < end: pass";
  const { dir } = virtualenv({ slow: { files: { "slow.py": slow } } });
  const red = (await open({ python: dir })).tenant("red");
  await install(red, { files: runnerFiles("py", { top: "import slow", dependencies: ["pypi:slow"] }) });
  expect(await said(red, "py.run", { code: "result = 1" })).toEqual({ result: 1 });
  await expect.poll(async () => (await red.usage()).plugins.py.cpuMs).toBeGreaterThanOrEqual(900);
});

test("a tenant stores no more than its quota, over all its users, plugins and kinds of data", async () => {
  const kernel = await open();
  const red = await customer(kernel, "red");
  const { storedBytes: empty, plugins } = await red.usage();
  expect([empty > 0, plugins[ID].storedBytes]).toEqual([true, empty]);
  await kernel.tenants.set("red", { quota: { storedBytes: empty + 30_000 } });
  const put = (userId) => red.artifacts.put({ name: "a", content: userId.repeat(20_000) }, { userId });
  await put("a");
  await expect(put("b")).rejects.toMatchObject(code("BUDGET_EXCEEDED", /quota/));
  const large = {
    files: { ...notebook("red", { version: "1.1.0" }).files, "index.ts": `export default "${"x".repeat(20_000)}"` },
  };
  await expect(red.plugins.install(large)).rejects.toMatchObject(code("BUDGET_EXCEEDED", /quota/));
  const notes = [];
  for (let n = 0; n < 20; n++) notes.push(await said(red, "notes.write", { note: `note ${n}` }));
  expect([notes[0], notes.at(-1)]).toEqual([{}, "BUDGET_EXCEEDED"]);
  expect((await red.usage()).plugins[ID].storedBytes).toBeGreaterThan(empty);
  await red.forget({ userId: "a" });
  expect(await said(red, "notes.write", { note: "more" })).toEqual({});
  await red.plugins.remove(ID);
  expect((await red.usage()).plugins[ID].storedBytes).toBe(0);
});

test("usage survives kill -9", async () => {
  const kernel = await open();
  const red = await customer(kernel, "red");
  const script = `import { Kernel } from ${JSON.stringify(join(ROOT, "dist", "index.js"))};
    const red = (await Kernel.open({ dataDir: ${JSON.stringify(kernel.dataDir)} })).tenant("red");
    for (let n = 0; n < 25; n++) await red.call("notes.who");
    setTimeout(() => process.kill(process.pid, "SIGKILL"), 1000);`;
  const [, signal] = await once(
    spawn(process.execPath, ["--input-type=module", "-e", script], { stdio: "inherit" }),
    "exit",
  );
  expect([signal, (await red.usage()).calls]).toEqual(["SIGKILL", 25]);
  const { json } = await cli(["tenants", "usage", "red", "--json", "--data-dir", kernel.dataDir]);
  expect(json.plugins[ID]).toMatchObject({ calls: 25, fetch_bytes: 0 });
});

test("a tenant's logs and failures are its own, bounded and paged, and forget erases a user's", async () => {
  const kernel = await open();
  const [red, blue] = [kernel.tenant("red"), kernel.tenant("blue")];
  const chat = "for (let n = 0; n < 300; n++) console.log(n);";
  const fail = 'console.warn(ctx.userId + "-line"); throw new Error(ctx.userId + "-error");';
  await install(red, { files: pluginFiles(ID, { chat, fail }) });
  for (let n = 0; n < 8; n++) await red.call("chat");
  await red.call("fail", {}, { userId: "canary", traceId: "t1" });
  const first = await red.logs({ pluginId: ID });
  expect(first.items.slice(0, 3)).toMatchObject([
    { level: "error", code: "PLUGIN_THREW", capability: "fail", userId: "canary", traceId: "t1" },
    { level: "warn", message: "canary-line", userId: "canary", traceId: "t1" },
    { message: "299" },
  ]);
  expect((await red.logs({ cursor: first.next, limit: 5_000 })).items).toHaveLength(1_900);
  expect([await blue.logs(), await red.logs({ pluginId: "other" })]).toEqual([{ items: [] }, { items: [] }]);
  expect(filesHolding(kernel, "canary-error")).not.toEqual([]);
  await red.forget({ userId: "canary" });
  expect([...filesHolding(kernel, "canary-error"), ...filesHolding(kernel, "canary-line")]).toEqual([]);
});
