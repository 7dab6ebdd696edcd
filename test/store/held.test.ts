// The lock is held on this very thread, so whatever blocked on it could never get it.
import { readdirSync, readlinkSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { Store } from "../../host/store/index.ts";
import { LOCK_WAIT_MS, WriteQueue } from "../../host/store/write-queue.ts";
import { DEFAULT_LIMITS } from "../../src/limits.ts";
import { create, errors } from "../evaluations/support.ts";
import { folder } from "../support/files.ts";
import { open, plugin } from "../support/kernel.ts";
import { unpack } from "./format-1/support.ts";
import { code, hold, open as openStore, thrown } from "./support.ts";

const HANDLERS = { read: "", store: 'return { artifacts: [{ name: "a", content: "a" }] };' };
const stateOf = (promise) => Promise.race([promise.then(() => "settled"), setTimeout(200, "waiting")]);

test("while the store is held, only calls that write wait, within their deadline and their signal", async () => {
  const kernel = await open({ plugins: [plugin("acme.a", HANDLERS)] });
  await kernel.call("store");
  const release = hold(kernel);
  const who = { userId: "ann" };
  const controller = new AbortController();
  const patient = kernel.call("store", {}, who);
  const cancelled = kernel.call("store", {}, { ...who, signal: controller.signal });
  expect((await kernel.call("store", {}, { ...who, timeoutMs: 1500 })).error).toMatchObject(code("TIMEOUT", /locked/));
  controller.abort();
  expect((await cancelled).error).toMatchObject(code("CANCELLED", /waited to write/));
  expect((await kernel.call("read", {}, who)).success).toBe(true);
  expect(await kernel.plugins.list()).not.toEqual([]);
  expect((await (await open({ dataDir: kernel.dataDir, engine: false })).verify()).ok).toBe(true);
  expect(await stateOf(patient)).toBe("waiting");
  release();
  const { artifacts } = await patient;
  expect(await kernel.artifacts.list(who)).toEqual([artifacts[0]]);
});

test("writes that waited are made in order, and one outside store.write() is refused", async () => {
  const store = await openStore();
  const append = () => store.events.append({ type: "note", data: {} });
  const release = hold(store);
  const early = [store.write(append), store.write(append)];
  release();
  expect(await Promise.all([...early, store.write(append)])).toEqual([1, 2, 3]);
  for (const stray of [append, () => store.passingStores.add("key")]) {
    expect(thrown(stray)).toMatchObject(code("INTERNAL", /store.write/));
  }
});

test("an attempt that cannot be recorded is neither scored nor spent, and one that waits is both", async () => {
  const kernel = await open();
  await create(kernel);
  const { id } = await kernel.artifacts.put({ name: "p.csv", content: errors(1, 1) }, { userId: "ann" });
  const attempt = (more) =>
    kernel.call(
      "eval.regression",
      { evaluation_id: "prices" },
      { userId: "ann", artifacts: { predictions: id }, ...more },
    );
  const release = hold(kernel);
  const patient = attempt();
  const late = await attempt({ timeoutMs: 2500 });
  expect([late.error, late.metrics]).toMatchObject([code("TIMEOUT", /locked/), {}]);
  expect(await kernel.evaluations.results("prices")).toEqual([]);
  release();
  expect((await patient).metrics.rmse).toBe(1);
  expect(await kernel.evaluations.results("prices")).toMatchObject([{ status: "succeeded" }]);
});

test("a run waits out a store that is held in mid-step", async () => {
  const held = [];
  const api = { hold: () => void held.push(hold(kernel)) };
  const handlers = { store: `await ctx.api("hold"); ${HANDLERS.store}` };
  const path = plugin("acme.a", handlers, { permissions: ["user_data_access"], api: ["hold"] });
  const kernel = await open({ api, plugins: [{ path, grants: ["user_data_access"] }] });
  const running = kernel.run(join(folder({ "c.yaml": "name: c\nsteps: [{ id: a, capability: store }]" }), "c.yaml"));
  await expect.poll(() => held, { timeout: 30_000 }).toHaveLength(1);
  // Past the driver's next save of the run's standing.
  await setTimeout(1100);
  expect(await stateOf(running)).toBe("waiting");
  held[0]();
  expect(await running).toMatchObject({ status: "succeeded", steps: [{ artifacts: [{ name: "a" }] }] });
});

/** Until it is restored, each write seems to have waited for the usual time as soon as it is queued. */
function hurryWrites() {
  const { add } = WriteQueue.prototype;
  const spy = vi.spyOn(WriteQueue.prototype, "add").mockImplementation(function (...args) {
    const clock = vi.spyOn(performance, "now").mockReturnValue(performance.now() - LOCK_WAIT_MS);
    const written = add.apply(this, args);
    clock.mockRestore();
    return written;
  });
  onTestFinished(() => spy.mockRestore());
  return spy;
}

test("a run that gives up on a held store is interrupted, and the same kernel can resume it", async () => {
  const kernel = await open({ plugins: [plugin("acme.a", HANDLERS)] });
  const file = join(folder({ "c.yaml": "name: c\nsteps: [{ id: a, capability: read }]" }), "c.yaml");
  const held = [];
  const onStart = (id) => void held.push(id, hold(kernel), hurryWrites());
  await expect(kernel.run(file, { onStart })).rejects.toMatchObject(code("STORE_FAILED", /locked/));
  const [id, release, hurried] = held;
  hurried.mockRestore();
  release();
  expect((await openStore(kernel.dataDir)).runs.get(id).status).toBe("interrupted");
  expect(await kernel.runs.resume(id)).toMatchObject({ status: "succeeded" });
});

test("a migration waits for the lock with no deadline", async () => {
  const dataDir = unpack();
  const release = hold({ dataDir });
  hurryWrites();
  const migrated = Store.maintain({ dataDir, rootDir: dataDir, limits: DEFAULT_LIMITS, job: { kind: "migrate" } });
  expect(await stateOf(migrated)).toBe("waiting");
  release();
  await migrated;
});

test.runIf(process.platform === "linux")("close() leaves no file of the data folder open", async () => {
  const kernel = await open({ engine: false });
  const openFiles = () =>
    readdirSync("/proc/self/fd", { withFileTypes: true }).flatMap(({ name }) => {
      try {
        return [readlinkSync(`/proc/self/fd/${name}`)].filter((path) => path.startsWith(kernel.dataDir));
      } catch {
        // The listing's own descriptor.
        return [];
      }
    });
  await kernel.artifacts.put({ name: "a", content: "a" }, { userId: "ann" });
  await kernel.forget({ userId: "bob" });
  await kernel.artifacts.put({ name: "b", content: "b" });
  expect(openFiles()).toContain(join(kernel.dataDir, "store.db"));
  await kernel.close();
  expect(openFiles()).toEqual([]);
  expect(readdirSync(kernel.dataDir)).not.toContain("store.db-wal");
});
