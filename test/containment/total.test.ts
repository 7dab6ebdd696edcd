// limits.totalMemoryMb. The large forms of these cases are in test/system/crowds.test.ts.
import { expect, test } from "vitest";
import { jailTest } from "../support/jail.ts";
import { open } from "../support/kernel.ts";
import { begin, failure, HOLDING, instanceOf, PATIENTLY, processesOf, subject, subjectFolder } from "./support.ts";

const OVERLOAD = /overloaded.*limits\.totalMemoryMb/;
const withTotal = (totalMemoryMb: number, ids: string[], more = {}) =>
  open({ plugins: ids.map((id) => subjectFolder(id, HOLDING, more)), limits: { totalMemoryMb } });

test("the process that has been idle longest makes room, and the others stay warm", async () => {
  // Three fit and four do not, even if the system drops the pages of Node's own code, which lowers what is measured.
  const kernel = await withTotal(910, ["a", "b", "c", "d"]);
  const instances = {};
  for (const id of ["a", "b", "c", "a", "d"]) instances[id] = await instanceOf(kernel.call(`${id}.keep`, { mb: 230 }));
  await expect.poll(() => processesOf("b"), PATIENTLY).toEqual([]);
  for (const id of ["a", "c", "d"]) expect(await instanceOf(kernel.call(`${id}.ping`))).toBe(instances[id]);
});

test("while busy processes fill the memory a call waits, and at its deadline it names overload", async () => {
  const kernel = await withTotal(400, ["a", "b", "c"]);
  const holders = [await begin(kernel, "a.hold", {}, { mb: 140 }), await begin(kernel, "b.hold", {}, { mb: 140 })];
  const waiting = kernel.call("c.ping");
  expect(await kernel.call("c.ping", {}, { timeoutMs: 1_500 })).toMatchObject(failure("TIMEOUT", OVERLOAD));
  expect(processesOf("c")).toEqual([]);
  holders[0].cancel();
  await instanceOf(waiting);
  holders[1].cancel();
  for (const { result } of holders) expect(await result).toMatchObject(failure("CANCELLED"));
});

test("a plugin that has taken nearly all gives way to one that waits", async () => {
  const kernel = await withTotal(400, ["hog", "b"], { limits: { memory_mb: 1024 } });
  const hog = await begin(kernel, "hog.hold", {}, { mb: 310 });
  const [first] = processesOf("hog");
  await instanceOf(kernel.call("b.ping"));
  expect(first.confined.verdict()).toBe("total");
  hog.cancel();
  expect(await hog.result).toMatchObject(failure("CANCELLED"));
});

test("the total holds while the application's event loop is blocked", async () => {
  const grow =
    "ctx.progress(1); await sleep(100); globalThis.kept = new Uint8Array(600 * 2 ** 20).fill(1); await never();";
  const more = { limits: { memory_mb: 1024 }, kernel: { limits: { totalMemoryMb: 200 } } };
  const { result } = await (await subject("isolate", { grow }, more)).begin("grow");
  const [{ confined }] = processesOf("p");
  for (const end = Date.now() + 20_000; confined.verdict() === "none" && Date.now() < end; );
  expect(confined.verdict()).toBe("total");
  expect(await result).toMatchObject(failure("MEMORY_LIMIT", OVERLOAD));
});

jailTest("programs and databases count in the total, and idle ones make room", async () => {
  const handlers = {
    ...HOLDING,
    query: 'return { observations: { rows: await ctx.db.query("SELECT 1 AS one") } };',
    run: `await ctx.exec("sh", ["-c", "head -c " + ctx.query + "m /dev/zero | tail -c " + ctx.query + "m | (sleep 1; wc -c)"]);`,
  };
  const manifest = { permissions: ["database_access", "system_call"], programs: ["sh"], limits: { memory_mb: 1024 } };
  const plugins = [subjectFolder("p", handlers, manifest), subjectFolder("idle", HOLDING)];
  const kernel = await open({ plugins, safeMode: false, limits: { totalMemoryMb: 300 } });
  await instanceOf(kernel.call("idle.keep", { mb: 120 }));
  expect((await kernel.call("p.query")).observations).toEqual({ rows: [{ one: 1 }] });
  expect(processesOf("idle")).toHaveLength(1);
  expect((await kernel.call("p.run", {}, { query: "150" })).error).toBeUndefined();
  expect(processesOf("idle")).toEqual([]);
  expect(await kernel.call("p.run", {}, { query: "400" })).toMatchObject(failure("MEMORY_LIMIT", OVERLOAD));
  expect((await kernel.call("p.query")).observations).toEqual({ rows: [{ one: 1 }] });
});

test("150 users of an isolate plugin all keep their instances", async () => {
  const { call } = await subject("isolate", {}, { kernel: { limits: { totalMemoryMb: 4096, processesPerPlugin: 1 } } });
  const rounds = [[], []];
  for (const round of rounds)
    for (let n = 0; n < 150; n++) round.push(await instanceOf(call("ping", { userId: `u${n}` })));
  expect(rounds[1]).toEqual(rounds[0]);
});
