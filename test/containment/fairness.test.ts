import { availableParallelism } from "node:os";
import { expect, test } from "vitest";
import { open } from "../support/kernel.ts";
import {
  begin,
  failure,
  inBothRuntimes,
  instanceOf,
  PATIENTLY,
  processesOf,
  subject,
  subjectFolder,
} from "./support.ts";

inBothRuntimes("a call does not wait for the end of another user's spinning one", async (runtime) => {
  const { call, begin } = await subject(runtime);
  await instanceOf(call("ping", { userId: "ann" }));
  const spinning = await begin("spin", { userId: "eve" });
  for (const userId of ["ann", "bob"]) await instanceOf(call("ping", { userId, timeoutMs: 10_000 }));
  spinning.cancel();
  expect(await spinning.result).toMatchObject(failure("CANCELLED"));
});

inBothRuntimes("one user who spins in many sessions cannot take all of a plugin's processes", async (runtime) => {
  const processesPerPlugin = Math.max(2, availableParallelism()) + 2;
  const { call } = await subject(runtime, {}, { kernel: { limits: { processesPerPlugin } } });
  let begun = 0;
  const sessions = Array.from({ length: 2 * processesPerPlugin }, (_, n) => `s${n}`);
  for (const sessionId of sessions) void call("spin", { userId: "eve", sessionId, onProgress: () => begun++ });
  await expect.poll(() => begun, PATIENTLY).toBeGreaterThanOrEqual(2);
  await instanceOf(call("ping", { userId: "ann", timeoutMs: 15_000 }));
  expect(processesOf("p").length).toBeLessThanOrEqual(processesPerPlugin);
});

test("scopes take turns, so that none waits behind another's pile", async () => {
  const { call } = await subject("isolate", { work: "spin(5);" });
  await instanceOf(call("ping", { userId: "ann" }));
  let done = 0;
  for (let n = 0; n < 2_000; n++) void call("work", { userId: "eve" }).then(() => done++);
  await instanceOf(call("ping", { userId: "ann" }));
  expect(done).toBeLessThan(200);
});

test("a busy plugin gets another process", async () => {
  const { call } = await subject("isolate", { work: "spin(5);" });
  for (let n = 0; n < 2_000; n++) void call("work");
  await expect
    .poll(() => processesOf("p").filter(({ inFlight }) => inFlight.lastBegun > 5).length, PATIENTLY)
    .toBeGreaterThan(1);
});

inBothRuntimes("queues are bounded, for each user and in all", async (runtime) => {
  const limits = { queuedCalls: 8, queuedCallsPerUser: 5, processes: 1 };
  const { kernel, call } = await subject(runtime, {}, { kernel: { limits } });
  await call("ping", { signal: AbortSignal.abort() });
  // It holds the only process, so all the calls below have to wait.
  const holder = await begin(kernel, "bystander.wait");
  const burst = (userId) => Promise.all(Array.from({ length: 7 }, () => call("ping", { userId })));
  const bursts = Promise.all([burst("eve"), burst("ann")]);
  holder.cancel();
  const [eve, ann] = await bursts;
  const refused = (limit) => failure("LIMIT_EXCEEDED", new RegExp(`limits.${limit}\\)`));
  expect(eve).toMatchObject([...Array(5).fill({ success: true }), ...Array(2).fill(refused("queuedCallsPerUser"))]);
  expect(ann).toMatchObject([...Array(3).fill({ success: true }), ...Array(4).fill(refused("queuedCalls"))]);
  await instanceOf(kernel.call("bystander.ping"));
});

inBothRuntimes("processes are bounded, and a higher priority gets the next free one", async (runtime) => {
  const priorities = { first: 1, low: 0, high: 3, middle: 2 };
  const plugins = Object.entries(priorities).map(([id, priority]) => ({
    path: subjectFolder(id, {}, { runtime }),
    config: { priority },
  }));
  const kernel = await open({ plugins, limits: { processes: 1 } });
  const waiting = ["low", "high", "middle"];
  for (const id of waiting) await kernel.call(`${id}.ping`, {}, { signal: AbortSignal.abort() });
  const first = await begin(kernel, "first.wait");
  const served = [];
  const calls = waiting.map(async (id) => {
    await instanceOf(kernel.call(`${id}.ping`));
    served.push([id, processesOf().length]);
  });
  expect(await kernel.call("low.ping", {}, { timeoutMs: 300 })).toMatchObject(failure("TIMEOUT"));
  first.cancel();
  await Promise.all(calls);
  expect(served).toEqual(["high", "middle", "low"].map((id) => [id, 1]));
});
