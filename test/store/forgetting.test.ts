import { expect, test } from "vitest";
import { cli, open, plugin } from "../support/kernel.ts";
import { code, filesHolding, open as openStore } from "./support.ts";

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
    forgetting = store.forget(who.userId, async () => {
      expect(await kernel.artifacts.list(who)).toHaveLength(1);
      await expect(put("late")).rejects.toMatchObject(code("UNAVAILABLE", /being forgotten/));
    });
  }
  await put(slowly());
  await forgetting;
  expect(filesHolding(kernel, "CANARY")).toEqual([]);
  expect(await put("anew")).toMatchObject({ size: 4 });
});
