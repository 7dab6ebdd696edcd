import { expect, onTestFinished, vi } from "vitest";
import { IdleWatch } from "../../host/supervisor/idle.ts";
import { failure, instanceOf, PATIENTLY, processesOf, subject, timed } from "../containment/support.ts";
import { jailTest } from "../support/jail.ts";

jailTest("process.exit() costs only its own calls", async () => {
  const { kernel, call, begin } = await subject("worker", { exit: "process.exit(0);" });
  const ann = { userId: "ann" };
  const before = await Promise.all([instanceOf(call("ping", ann)), instanceOf(kernel.call("bystander.ping"))]);
  const waiting = await begin("wait", ann);

  expect(await call("exit", { userId: "eve" })).toMatchObject(failure("CRASHED", /process\.exit\(\)/));
  await instanceOf(call("ping", { userId: "eve" }));
  expect(await Promise.all([instanceOf(call("ping", ann)), instanceOf(kernel.call("bystander.ping"))])).toEqual(before);
  waiting.cancel();
  expect(await waiting.result).toMatchObject(failure("CANCELLED"));
});

jailTest("calls that wait behind process.exit() go on in another thread, once each", async () => {
  const { call, logs } = await subject("worker", { exit: "process.exit(0);", note: "console.log(ctx.query);" });
  await instanceOf(call("ping"));
  const queries = Array.from({ length: 30 }, (_, n) => `${n}`);
  const [exit, ...rest] = await Promise.all([call("exit"), ...queries.map((query) => call("note", { query }))]);
  expect(exit).toMatchObject(failure("CRASHED"));
  expect(rest.flatMap(({ error }) => error ?? [])).toEqual([]);
  expect(logs.sort()).toEqual(queries.sort());
});

jailTest("each scope has a process of its own, and no process ever serves a second", async () => {
  const who = "globalThis.seen ??= new Set(); seen.add(ctx.sessionId); return { observations: { seen: [...seen] } };";
  const { call } = await subject("worker", { who }, { kernel: { limits: { processesPerPlugin: 3 } } });
  const ask = async (sessionId) =>
    expect((await call("who", { sessionId })).observations).toEqual({ seen: [sessionId] });
  for (const sessionId of ["a", "b", "c", "a"]) await ask(sessionId);
  const pids = await Promise.all(processesOf("p").map(({ confined }) => confined.pid));
  expect(new Set(pids).size).toBe(3);

  await Promise.all(["d", "e", "f", "g", "a"].map(ask));
  expect(processesOf("p").length).toBeLessThanOrEqual(3);
  const used = processesOf("p").filter(({ inFlight }) => inFlight.lastSent > 0);
  expect(new Set(used.map(({ inFlight }) => inFlight.instances))).toEqual(new Set([1]));
});

jailTest("one scope's calls run in several threads of one process at once", async () => {
  const where = 'return { observations: { thread: (await import("node:worker_threads")).threadId } };';
  const { call, begin } = await subject("worker", { where });
  const first = (await call("where")).observations.thread;
  const spinning = await begin("spin");
  await expect.poll(async () => (await call("where")).observations.thread, PATIENTLY).toBeGreaterThan(first);
  expect(processesOf("p")).toHaveLength(1);
  spinning.cancel();
  expect(await spinning.result).toMatchObject(failure("CANCELLED"));
});

jailTest("a thread that a call left spinning is ended between calls", async () => {
  const leave = 'new (await import("node:worker_threads")).Worker("for (;;);", { eval: true });';
  // The watch looks at a process each time that it has used 100 ms of CPU, and takes 250 ms to have passed. So it sees
  // the same share of a core, however many others want this machine's.
  const { check } = IdleWatch.prototype;
  const looks = new Map();
  const spy = vi.spyOn(IdleWatch.prototype, "check").mockImplementation(function (process, now) {
    const last = looks.get(process) ?? { cpuMs: 0, at: now };
    const next = { cpuMs: process.confined.cpuMs() ?? 0, at: last.at + 250 };
    if (next.cpuMs - last.cpuMs < 100) return;
    looks.set(process, next);
    check.call(this, process, next.at);
  });
  onTestFinished(() => spy.mockRestore());
  const { call } = await subject("worker", { leave });
  expect((await call("leave")).error).toBeUndefined();
  await expect.poll(() => processesOf("p"), PATIENTLY).toEqual([]);
  await instanceOf(call("ping"));
});

jailTest("a call that blocks outside JavaScript gets TIMEOUT on time", async () => {
  const { call } = await subject("worker", {
    atomics: "Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);",
    native: '(await import("node:crypto")).pbkdf2Sync("a", "b", 2e9, 64, "sha512");',
  });
  for (const name of ["atomics", "native"]) {
    await instanceOf(call("ping"));
    const { result, loopMs } = await timed(() => call(name, { timeoutMs: 400 }));
    expect(result).toMatchObject(failure("TIMEOUT"));
    expect(loopMs).toBeLessThan(900);
  }
  await instanceOf(call("ping"));
});

jailTest("an uncaught error in a timer is logged, and the call goes on", async () => {
  const body = 'setTimeout(() => { throw new Error("late"); }); Promise.reject(new Error("lost")); await sleep(30);';
  const { call, logs } = await subject("worker", { careless: body });
  expect((await call("careless")).error).toBeUndefined();
  // In a thread, Node itself reports a timer's error twice.
  expect(new Set(logs.map((line) => line.split("\n")[0]))).toEqual(
    new Set(["Uncaught Error: late", "Uncaught Error: lost"]),
  );
});
