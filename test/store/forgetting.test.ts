import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { OVERTAKE_MS } from "../../host/store/active-users.ts";
import { LIBRARY } from "../containment/processes.ts";
import { testClock } from "../support/clock.ts";
import { folder } from "../support/files.ts";
import { cli, open, plugin } from "../support/kernel.ts";
import { ann, code, filesHolding, hold, open as openStore, start, tamper } from "./support.ts";

const GRANTS = ["user_data_access", "file_write"];
const LINGER = `await ctx.files.write("before", ctx.userId);
  await ctx.api("wait").catch(() => {});
  await ctx.files.write("after", ctx.userId).catch(() => {});
  return { artifacts: [{ name: ctx.userId, content: ctx.userId }] };`;

test.each([
  ["the same kernel", (kernel) => kernel.forget({ userId: "CANARY" })],
  [
    "another process",
    async ({ dataDir }) => expect((await cli(["forget", "CANARY", "--data-dir", dataDir])).status).toBe(0),
  ],
])("forget from %s ends the user's calls in flight, and nothing of the user stays", async (_, forget) => {
  const waiting = [];
  const api = { wait: () => new Promise((resolve) => waiting.push(resolve)) };
  const path = plugin("acme.a", { linger: LINGER }, { permissions: GRANTS, api: ["wait"] });
  const kernel = await open({ api, plugins: [{ path, grants: GRANTS }] });
  const whos = [{ userId: "CANARY" }, { userId: "CANARY", signal: new AbortController().signal }, { userId: "bob" }];
  const calls = whos.map((who) => kernel.call("linger", {}, who));
  await expect.poll(() => waiting, { timeout: 30_000 }).toHaveLength(3);
  expect(filesHolding(kernel, "CANARY")).not.toEqual([]);

  await forget(kernel);
  for (const resolve of waiting) resolve(null);
  expect((await Promise.all(calls)).map(({ error }) => error?.code)).toEqual(["CANCELLED", "CANCELLED", undefined]);
  expect(await kernel.artifacts.list({ userId: "bob" })).toHaveLength(1);
  await kernel.close();
  expect(filesHolding(kernel, "CANARY")).toEqual([]);
});

test("forget waits for an upload, and refuses the user's new work in every kernel until it is done", async () => {
  const kernel = await open({ engine: false });
  const store = await openStore(kernel.dataDir);
  const who = { userId: "CANARY" };
  const put = (content) => kernel.artifacts.put({ name: "a", content }, who);
  let forgetting: Promise<void>;
  async function* slowly() {
    yield Buffer.from("CANARY");
    store.eraseFiles = async () => {
      expect(await kernel.artifacts.list(who)).toHaveLength(1);
      await expect(put("late")).rejects.toMatchObject(code("UNAVAILABLE", /being forgotten/));
    };
    forgetting = store.forget(who.userId);
  }
  await put(slowly());
  await forgetting;
  expect(filesHolding(kernel, "CANARY")).toEqual([]);
  expect(await put("anew")).toMatchObject({ size: 4 });
});

test("a size that has been flushed is not written again", async () => {
  const store = await openStore();
  const release = hold(store);
  store.usage.files(ann, "group/a").note(5);
  const flushed = store.usage.flush();
  release();
  await flushed;
  expect(store.usage.ofItem(ann, "files", "group/a")).toBe(5);
  tamper(store, "DELETE FROM usage_items");
  store.usage.write();
  expect(store.usage.ofItem(ann, "files", "group/a")).toBe(0);
});

test("a size that another kernel could not write does not bring a forgotten user back", async () => {
  const store = await openStore();
  const other = await openStore(store.dataDir);
  tamper(store, "CREATE TRIGGER fail BEFORE INSERT ON usage_items BEGIN SELECT raise(ABORT, 'full'); END");
  await other.activeUsers.during("ann", async () => other.usage.files(ann, "group/a").note(5));
  await store.forget("ann");
  tamper(store, "DROP TRIGGER fail");
  await other.usage.flush();
  expect(store.usage.ofItem(ann, "files", "group/a")).toBe(0);
});

test("calls that are refused during forget are logged under no name, and other bad calls under the user's", async () => {
  const kernel = await open({ plugins: [plugin("acme.a", { read: "" })] });
  const store = await openStore(kernel.dataDir);
  await store.activeUsers.without("CANARY", async () => {
    for (const inputs of [{}, { bad: 1n }]) await kernel.call("read", inputs, { userId: "CANARY" });
  });
  await kernel.call("read", { bad: 1n }, { userId: "bob" });
  await kernel.close();
  expect(store.callLog.recent().map(({ userId, errorCode }) => [userId, errorCode])).toEqual([
    ["bob", "INVALID_INPUT"],
    ["", "UNAVAILABLE"],
    ["", "UNAVAILABLE"],
  ]);
});

test("forget erases a user whom a blocked kernel is serving, and that kernel brings nothing back", async () => {
  const clock = testClock();
  const api = { wait: () => null };
  const path = plugin("acme.a", { linger: LINGER }, { permissions: GRANTS, api: ["wait"] });
  const kernel = await open({ api, plugins: [{ path, grants: GRANTS }] });
  const who = { userId: "CANARY" };
  await kernel.artifacts.put({ name: "CANARY", content: "CANARY" }, who);
  // A read of standard input would not block it, since Node may have made that non-blocking.
  const release = join(folder(), "release");
  const application = `const { Kernel } = await import(${JSON.stringify(LIBRARY)});
    const { existsSync, writeSync } = await import("node:fs");
    function wait() {
      writeSync(1, "blocked\\n");
      while (!existsSync(${JSON.stringify(release)})) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 10);
    }
    const kernel = await Kernel.open({ ...JSON.parse(process.argv[1]), api: { wait } });
    console.log((await kernel.call("linger", {}, { userId: "CANARY", timeoutMs: 600_000 })).success);
    await kernel.close();`;
  const options = JSON.stringify({ dataDir: kernel.dataDir, plugins: [{ path, grants: GRANTS }] });
  const { spoke, ended } = start([process.execPath, "--input-type=module", "-e", application, options]);
  await spoke;

  const forgetting = kernel.forget(who);
  clock.skip(OVERTAKE_MS);
  await forgetting;
  expect(filesHolding(kernel, "CANARY")).toEqual([]);
  expect((await kernel.call("linger", {}, who)).error).toMatchObject(code("UNAVAILABLE", /being forgotten/));

  writeFileSync(release, "");
  expect(await ended).toEqual({ status: 0, lines: ["blocked", "false"] });
  expect(filesHolding(kernel, "CANARY")).toEqual([]);
  await expect.poll(async () => (await kernel.call("linger", {}, who)).error, { timeout: 30_000 }).toBeUndefined();
});

test("an upload that outlasts forget's patience stores nothing", async () => {
  const clock = testClock();
  const kernel = await open({ engine: false });
  const store = await openStore(kernel.dataDir);
  const who = { userId: "CANARY" };
  async function* slowly() {
    yield Buffer.from("CANARY");
    const forgetting = store.forget(who.userId);
    clock.skip(OVERTAKE_MS);
    await forgetting;
  }
  const putting = kernel.artifacts.put({ name: "a", content: slowly() }, who);
  await expect(putting).rejects.toMatchObject(code("UNAVAILABLE", /being forgotten/));
  await kernel.close();
  expect(filesHolding(kernel, "CANARY")).toEqual([]);
});
