import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { DatabaseSync } from "@photostructure/sqlite";
import { expect, test } from "vitest";
import { open } from "./support.ts";

test("counts, latency and recent calls come back for each plugin", async () => {
  const store = await open();
  const { callLog } = store;
  for (let ms = 1; ms <= 100; ms++) callLog.record("a", "a.run", "ann", ms, ms % 10 ? undefined : "TIMEOUT");
  callLog.record("b", "b.run", "", 0.5);
  expect(await callLog.stats("a")).toMatchObject([{ calls: 100, failures: 10, medianMs: 50, p99Ms: 99, maxMs: 100 }]);
  expect((await callLog.stats()).map(({ pluginId }) => pluginId)).toEqual(["b", "a"]);
  expect(callLog.recent({ failed: true, limit: 1 })).toEqual([
    {
      time: expect.any(Number),
      pluginId: "a",
      capability: "a.run",
      userId: "ann",
      durationMs: 100,
      errorCode: "TIMEOUT",
    },
  ]);
});

test("the log keeps exactly the newest calls", async () => {
  const store = await open(undefined, { callLogEntries: 10_000 });
  const { callLog } = store;
  for (let call = 0; call < 45_000; call++) {
    callLog.record("a", `capability ${call}`, `user ${call}`, call);
    if (call === 500) callLog.flush();
  }
  const calls = callLog.recent({ limit: 50_000 });
  expect(calls).toHaveLength(10_000);
  expect([calls[0], calls.at(-1)]).toMatchObject([{ userId: "user 44999" }, { capability: "capability 35000" }]);
});

test("calls are written unasked, and wait without blocking while the database is locked", async () => {
  const store = await open();
  const reader = await open(store.dataDir);
  const rival = new DatabaseSync(join(store.dataDir, "store.db"));
  rival.exec("BEGIN IMMEDIATE");
  store.callLog.record("a", "a.run", "ann", 1);
  const began = Date.now();
  await setTimeout(400);
  expect(Date.now() - began).toBeLessThan(20_000);
  expect(reader.callLog.recent()).toEqual([]);
  rival.close();
  await expect.poll(() => reader.callLog.recent(), { timeout: 20_000 }).toHaveLength(1);
});
