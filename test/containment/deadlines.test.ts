import { EventEmitter, getEventListeners } from "node:events";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { Core } from "../../host/kernel/core.ts";
import { scopeOf } from "../../src/values/scope.ts";
import { folder } from "../support/files.ts";
import {
  expireCalls,
  failure,
  inBothRuntimes,
  instanceOf,
  PATIENTLY,
  processesOf,
  subject,
  subjectFolder,
  timed,
} from "./support.ts";

const SLACK_MS = 500;

async function expectTimeout(call, name: string, timeoutMs: number) {
  const { result, loopMs } = await timed(() => call(name, { timeoutMs }));
  expect(result).toMatchObject(failure("TIMEOUT", new RegExp(`${timeoutMs} ms`)));
  expect(result.durationMs).toBeGreaterThanOrEqual(timeoutMs);
  expect(loopMs).toBeLessThan(timeoutMs + SLACK_MS);
}

const HANGS = {
  "an endless loop": "for (;;);",
  "a promise that never settles": "await never();",
  "a regular expression that backtracks": '/(a+)+$/.test("a".repeat(40) + "b");',
  "an endless chain of microtasks": "const again = () => queueMicrotask(again); again(); await never();",
  "a loop left behind in a microtask": "(async () => { for (;;) await null; })();",
};

for (const [name, hang] of Object.entries(HANGS)) {
  inBothRuntimes(`${name} gets TIMEOUT on time, and the next call works`, async (runtime) => {
    const { call } = await subject(runtime, { hang });
    await instanceOf(call("ping"));
    await expectTimeout(call, "hang", 400);
    await instanceOf(call("ping"));
  });
}

inBothRuntimes("a cancelled call gets its signal first, and keeps its instance if it obeys", async (runtime) => {
  const body = `ctx.progress(1);
    await new Promise((resolve) => ctx.signal.addEventListener("abort", resolve));
    console.log(ctx.signal.reason.name);`;
  const { call, begin, logs } = await subject(runtime, { obey: body });
  const instance = await instanceOf(call("ping"));
  const { result, cancel } = await begin("obey");
  cancel();
  expect(await result).toMatchObject(failure("CANCELLED"));
  const late = await begin("obey");
  expireCalls("p");
  expect(await late.result).toMatchObject(failure("TIMEOUT"));
  expect(logs).toEqual(["AbortError", "TimeoutError"]);
  expect(await instanceOf(call("ping"))).toBe(instance);
});

inBothRuntimes("a call whose signal is already aborted runs no code", async (runtime) => {
  const { call } = await subject(runtime);
  expect(await call("ping", { signal: AbortSignal.abort() })).toMatchObject(failure("CANCELLED"));
  expect(processesOf("p")).toEqual([]);
});

/** Plugins that log "stuck" and then hang in that step, given the code that hangs. */
const STEPS = {
  loading: (hang) => ({ top: `console.log("stuck"); await sleep(1); ${hang}` }),
  "start()": (hang) => ({ methods: `async start() { console.log("stuck"); await sleep(1); ${hang} }` }),
  "execute()": (hang) => ({ ping: `console.log("stuck"); await sleep(1); ${hang}` }),
};

for (const [step, stuckIn] of Object.entries(STEPS)) {
  inBothRuntimes(`${step} ends on the caller's signal and at the deadline, spinning or waiting`, async (runtime) => {
    for (const hang of ["for (;;);", "await never();"]) {
      const { ping, ...more } = stuckIn(hang);
      const { kernel, call, logs } = await subject(runtime, ping ? { ping } : {}, more);
      const controller = new AbortController();
      const result = call("ping", { signal: controller.signal });
      await expect.poll(() => logs, PATIENTLY).toContain("stuck");
      controller.abort();
      const cancelled = await timed(() => result);
      expect(cancelled.result).toMatchObject(failure("CANCELLED"));
      expect(cancelled.loopMs).toBeLessThan(SLACK_MS);
      await expectTimeout(call, "ping", 700);
      await kernel.close();
    }
  });
}

inBothRuntimes("estimateCost() ends on the caller's signal and at the deadline", async (runtime) => {
  const methods = "estimateCost(_, { hang }) { while (hang); return { cost_usd: 2 }; }";
  const plugins = [{ path: subjectFolder("p", {}, { runtime, methods }), config: { timeoutMs: 3_000 } }];
  const core = await Core.open({ dataDir: join(folder(), "data"), plugins });
  onTestFinished(() => core.close());
  const estimate = (inputs, signal?) =>
    core.calls.invoker.ask(core.registry.plugin("p"), {
      ...{ operation: "estimateCost", capability: "p.ping", scope: scopeOf() },
      ...{ inputs, signal },
    });
  await expect.poll(() => estimate({}), PATIENTLY).toEqual({ cost_usd: 2 });
  const { loopMs } = await timed(() => expect(estimate({ hang: true })).rejects.toMatchObject({ code: "TIMEOUT" }));
  expect(loopMs).toBeLessThan(3_000 + SLACK_MS);
  await expect(estimate({ hang: true }, AbortSignal.timeout(300))).rejects.toMatchObject({ code: "CANCELLED" });
});

for (const hang of ["for (;;);", "await never();"]) {
  inBothRuntimes(`a stop() that runs \`${hang}\` holds up close() only until its deadline`, async (runtime) => {
    const methods = `async stop() { console.log("stopping"); await sleep(1); ${hang} }`;
    const { kernel, call, logs } = await subject(runtime, {}, { methods, kernel: { limits: { stopTimeoutMs: 500 } } });
    await instanceOf(call("ping"));
    expect((await timed(() => kernel.close())).loopMs).toBeLessThan(500 + 2 * SLACK_MS);
    expect(logs).toContain("stopping");
    expect(processesOf("p")).toEqual([]);
  });
}

inBothRuntimes("timers end with the last live call", async (runtime) => {
  const leave = "globalThis.ticks = 0; setInterval(() => ticks++, 1); while (ticks < 3) await sleep(1);";
  const count = "const before = ticks; await sleep(50); return { observations: { before, since: ticks - before } };";
  const { call } = await subject(runtime, { leave, count });
  await call("leave");
  const { observations } = await call("count");
  expect(observations.before).toBeGreaterThanOrEqual(3);
  expect(observations.since).toBe(0);
});

const LEFT_BEHIND = {
  "a timer that would spin": "setTimeout(() => { for (;;); }, 200);",
  "a loop on timers": "(async () => { for (;;) await sleep(0), spin(20); })();",
  "a loop on native work":
    '(async () => { for (;;) await crypto.subtle.digest("SHA-256", new Uint8Array(9)), spin(20); })();',
};

for (const [name, leave] of Object.entries(LEFT_BEHIND)) {
  inBothRuntimes(`${name} burns no CPU between calls`, async (runtime) => {
    const { call } = await subject(runtime, { leave });
    expect((await call("leave")).error).toBeUndefined();
    const cpuMs = () => processesOf("p").reduce((sum, { confined }) => sum + confined.cpuMs(), 0);
    const burnt = async () => {
      const before = cpuMs();
      await sleep(800);
      return cpuMs() - before;
    };
    await expect.poll(burnt, PATIENTLY).toBeLessThanOrEqual(20);
    await instanceOf(call("ping"));
  });
}

test("one signal cancels any number of calls, with one listener that goes when they end", async () => {
  const { call } = await subject("isolate");
  const controller = new AbortController();
  const { signal } = controller;
  await call("ping", { signal });
  expect(getEventListeners(signal, "abort")).toEqual([]);
  const pending = Array.from({ length: 30 }, () => call("wait", { signal }));
  expect(getEventListeners(signal, "abort")).toHaveLength(1);
  controller.abort();
  expect(await Promise.all(pending)).toMatchObject(Array(30).fill(failure("CANCELLED")));
  expect(getEventListeners(signal, "abort")).toEqual([]);
});

test("a library's own kind of signal cancels too", async () => {
  const { call } = await subject("isolate");
  const events = new EventEmitter();
  const signal = {
    aborted: false,
    addEventListener: events.on.bind(events),
    removeEventListener: events.off.bind(events),
  };
  expect(await call("wait", { signal, onProgress: () => events.emit("abort") })).toMatchObject(failure("CANCELLED"));
});
