import { join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import { expect, test, vi } from "vitest";
import { Store } from "../../host/store/index.ts";
import { hashOf } from "../../host/store/part.ts";
import { unpack } from "../store/format-1/support.ts";
import { filesHolding } from "../store/support.ts";
import { EVALUATOR, open } from "../support/kernel.ts";
import { answer, ID, release, serve } from "./support.ts";

const api = { read: () => 1 };
const reader = release("1.0.0", { permissions: ["user_data_access"], api: ["read"] }, 'await ctx.api("read", {});');

/** An operator's kernel, and a way to open others on its folder that give the plugin `entry`. */
async function folderWith(source, entry) {
  const operator = await open({ api });
  await serve(operator, source);
  return { operator, another: () => open({ api, dataDir: operator.dataDir, plugins: [{ id: ID, ...entry }] }) };
}

test("a revocation stops a kernel that has the grant from its entry, but not one opened afterwards", async () => {
  const { operator, another } = await folderWith(reader, { grants: ["user_data_access"] });
  const [busy, idle] = [await another(), await another()];
  expect(await answer(busy)).toBe("1.0.0");
  // The order of events decides, whatever the clock says.
  const clock = vi.spyOn(Date, "now").mockReturnValue(1);
  await operator.plugins.revoke(ID, "user_data_access").finally(() => clock.mockRestore());
  expect([await answer(busy), await answer(idle)]).toEqual(["PERMISSION_DENIED", "PERMISSION_DENIED"]);
  expect(await answer(await another())).toBe("1.0.0");
});

test("a revocation for one user takes only that user's grant, and outlasts forgetting them", async () => {
  const grants = ["ada", "bob"].map((userId) => ({ permission: "user_data_access", userId }));
  const { operator, another } = await folderWith(reader, { grants });
  const other = await another();
  expect(await answer(other, { userId: "ada" })).toBe("1.0.0");
  await operator.plugins.revoke(ID, "user_data_access", { userId: "ada" });
  await operator.forget({ userId: "ada" });
  expect(await answer(other, { userId: "ada" })).toBe("PERMISSION_DENIED");
  expect(await answer(other, { userId: "bob" })).toBe("1.0.0");
});

test("trust and unjailed from another kernel's entry are each taken back", async () => {
  const { operator, another } = await folderWith(release("1.0.0", EVALUATOR), { trust: true, unjailed: true });
  const other = await another();
  await operator.plugins.unjail(ID, { off: true });
  expect(await other.inspect.authority(ID)).toMatchObject({ trusted: true, unjailed: false });
  await operator.plugins.trust(ID, { off: true });
  expect(await other.inspect.authority(ID)).toMatchObject({ trusted: false, unjailed: false });
  expect(await (await another()).inspect.authority(ID)).toMatchObject({ trusted: true, unjailed: true });
});

test("a 0.1.0 folder's revocations are migrated with their times", async () => {
  const dataDir = unpack();
  const db = new DatabaseSync(join(dataDir, "store.db"));
  const add = db.prepare(
    "INSERT INTO events (time, type, body_hash, hash, plugin_id, data) VALUES (?, ?, '', '', ?, ?)",
  );
  const time = Date.now() + 1e10;
  add.run(time, "authority.withdrawn", ID, '{"what":"llm_call"}');
  add.run(time + 1, "trust.removed", ID, '{"digest":"a"}');
  add.run(time + 2, "unjailed.removed", ID, '{"digest":"b"}');
  db.exec("UPDATE chain_head SET seq = seq + 3");
  db.close();
  const store = await Store.open(dataDir);
  const revoked = (since, digest) =>
    ["llm_call", "trusted", "unjailed"].filter((what) =>
      store.revocations.covers(ID, store.revocations.latestBefore(since), { what, digest }),
    );
  expect(revoked(time, "a")).toEqual(["llm_call", "trusted"]);
  expect(revoked(time + 1, "b")).toEqual(["unjailed"]);
  expect(revoked(time + 3, "b")).toEqual([]);
  await store.close();
});

test("once a user is forgotten, no revocation holds enough of a hash to confirm their id", async () => {
  const { operator } = await folderWith(reader, {});
  const who = { userId: "ada@example.com" };
  await operator.plugins.grant(ID, "user_data_access", undefined, who);
  await operator.plugins.revoke(ID, "user_data_access", who);
  const holding = () => filesHolding(operator, hashOf(who.userId).slice(0, 12));
  expect(holding()).not.toEqual([]);
  await operator.forget(who);
  expect(holding()).toEqual([]);
});
