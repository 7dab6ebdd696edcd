import { join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import { expect, test } from "vitest";
import { granted } from "./storage-support.ts";

test("a call that uses a permission does not wait for another writer's lock, and its use is logged later", async () => {
  const more = { api: ["read"], kernel: { api: { read: () => 7 } } };
  const { kernel, run } = await granted(["user_data_access"], { read: 'return ctx.api("read");' }, more);
  const uses = async () => (await kernel.inspect.events({ type: "permission.used" })).items.length;
  await run("read");
  const writer = new DatabaseSync(join(kernel.dataDir, "store.db"));
  writer.exec("BEGIN IMMEDIATE");
  expect([await run("read"), await uses()]).toEqual([7, 1]);
  writer.close();
  await expect.poll(uses, { timeout: 20_000 }).toBe(2);
  expect(await kernel.verify()).toEqual({ ok: true, problems: [] });
});
