import { readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { DatabaseSync } from "@photostructure/sqlite";
import fc from "fast-check";
import { expect, test } from "vitest";
import { WrittenPages } from "../../host/store/written-pages.ts";
import { scopeOf } from "../../src/values/scope.ts";
import { childCommand, code, filesHolding, open, put, start, tamper, thrown, write } from "./support.ts";

const SOUND = { ok: true, problems: [] };
const nameOf = (user) => `CANARY${String(user).padStart(3, "0")}x`;
const range = (count) => [...Array(count).keys()];

/** Interleaves the users' rows, of sizes up to several pages. Each text is its user's canary throughout. */
async function fill(store, users, rows, seed) {
  const content = await put(store, "shared", scopeOf());
  const row = fc.record({ user: fc.constantFrom(...users), size: fc.constantFrom(1, 3, 10, 30, 80, 900) });
  write(store, () => {
    for (const [at, { user, size }] of fc.sample(row, { numRuns: rows, seed, unbiased: true }).entries()) {
      const userId = nameOf(user);
      const scope = scopeOf({ userId, sessionId: userId.repeat(1 + (at % 7)) });
      const add = () => store.artifacts.add([{ name: userId, content, metadata: { t: userId.repeat(size) } }], scope);
      const addAndFail = () => {
        add();
        throw new Error("undone");
      };
      if (at % 10 === 0) thrown(() => store.transaction(addAndFail));
      else add();
    }
  });
}

function deleteRows(store, user) {
  write(store, () => {
    store.artifacts.forget(nameOf(user));
    store.events.forget(nameOf(user));
  });
}

test("deleting rows leaves copies in the file, and forget leaves none, among interleaved users and connections", async () => {
  const store = await open();
  const other = await open(store.dataDir);
  let users = range(60);
  await store.forget("nobody");
  for (let round = 0; round < 3; round++) {
    await fill(round % 2 ? other : store, users, 1500, round);
    const gone = users.slice(0, 15);
    users = users.slice(15);
    for (const user of gone.slice(1)) deleteRows(other, user);
    await store.forget(nameOf(gone[0]));
    // The other connection had the old pages in its cache.
    await fill(other, users, 200, round);
    expect(gone.flatMap((user) => filesHolding(store, nameOf(user)))).toEqual([]);
  }
  expect(await store.verify()).toEqual(SOUND);
  expect(store.inspect.artifacts({ userId: nameOf(59) }).items).toHaveLength(100);

  // The same deletions with SQLite's own checkpoint alone, which also writes pages behind the list's back.
  users = range(160).slice(100);
  await fill(store, users, 4000, 9);
  const gone = users.slice(0, 45);
  for (const user of gone) deleteRows(store, user);
  tamper(store, "PRAGMA wal_checkpoint(TRUNCATE)");
  expect(gone.filter((user) => filesHolding(store, nameOf(user)).length > 0)).not.toEqual([]);
  await store.forget("nobody");
  expect(gone.flatMap((user) => filesHolding(store, nameOf(user)))).toEqual([]);
  expect(await store.verify()).toEqual(SOUND);
});

test("an erasure has only the pages written since the last to scrub, unless another program wrote", async () => {
  const first = await open();
  await fill(first, range(20), 3000, 1);
  await first.forget("nobody");
  await put(first, "small");
  await first.close();
  const file = join(first.dataDir, "store.db");
  const pages = range(statSync(file).size / 4096);
  const listed = new WrittenPages(file).read();
  const count = pages.filter((page) => listed.has(page + 1)).length;
  expect(count).toBeGreaterThan(5);
  expect(count).toBeLessThan(pages.length / 20);
  tamper(first, "INSERT INTO closed_files VALUES ('a')");
  expect(new WrittenPages(file).read()).toBeUndefined();
});

test("an erasure that is killed at any moment leaves the store sound, and the next one finishes it", async () => {
  const store = await open();
  await fill(store, range(4), 4000, 1);
  const kept = store.inspect.artifacts({ userId: nameOf(3), limit: 5000 }).items;
  for (const [round, ms] of [0, 30, 70, 120, 200, 300].entries()) {
    const { child, spoke, ended } = start(childCommand("forgetHere", store.dataDir, nameOf(round >> 1)));
    await spoke;
    await setTimeout(ms);
    child.kill("SIGKILL");
    await ended;
  }
  expect(await store.verify()).toEqual(SOUND);
  for (const user of range(3)) await store.forget(nameOf(user));
  expect(range(3).flatMap((user) => filesHolding(store, nameOf(user)))).toEqual([]);
  expect(store.inspect.artifacts({ userId: nameOf(3), limit: 5000 }).items).toEqual(kept);
});

test("other writes go on between the steps of a prune, which then gives the file's space back", async () => {
  const store = await open();
  await fill(store, range(4), 5000, 1);
  await store.forget("nobody");
  const sizeOf = () => statSync(join(store.dataDir, "store.db")).size;
  const countOf = () => store.inspect.artifacts({ limit: 10_000 }).items.length;
  const [had, size] = [countOf(), sizeOf()];
  let pruned: object;
  const pruning = store.prune(0).then((result) => {
    pruned = result;
  });
  const seen = new Set();
  while (!pruned) {
    seen.add(await store.write(countOf));
    await setTimeout(2);
  }
  await pruning;
  expect([...seen].filter((count) => count > 0 && count < had)).not.toEqual([]);
  expect(pruned).toEqual({ runs: 0, artifacts: had, bytes: "shared".length });
  expect(sizeOf()).toBeLessThan(size / 4);
  expect(await store.verify()).toEqual(SOUND);
});

test("a row that was rolled back leaves nothing behind the end of another row's last page", async () => {
  const first = await open();
  await first.close();
  const add = (text, bytes) =>
    `INSERT INTO spare VALUES (replace(hex(zeroblob(${bytes / 2 / text.length})), '0', '${text}'))`;
  // SQLite neither journals a free page that it takes, nor clears one that the same transaction has freed.
  tamper(
    first,
    `PRAGMA secure_delete = ON; CREATE TABLE spare (text); ${add("x", 60_000)}; DELETE FROM spare;
    BEGIN; SAVEPOINT a; ${add("x", 60_000)}; DELETE FROM spare; ${add("CANARY", 60_000)}; ROLLBACK TO a;
    ${add("y", 8200)}; ${add("y", 8200)}; ${add("y", 8200)}; COMMIT`,
  );
  expect(filesHolding(first, "CANARY")).not.toEqual([]);
  const store = await open(first.dataDir);
  await store.forget("nobody");
  expect(filesHolding(store, "CANARY")).toEqual([]);
  expect(await store.verify()).toEqual(SOUND);
  const db = new DatabaseSync(join(store.dataDir, "store.db"));
  expect(db.prepare("SELECT text FROM spare").all()).toEqual(Array(3).fill({ text: "y".repeat(8200) }));
  db.close();
});

test("an erasure zeroes nothing by a damaged list of free pages", async () => {
  const first = await open();
  await first.write(() => first.closedFiles.add(["/KEPT"]));
  await first.close();
  tamper(first, "CREATE TABLE spare AS SELECT zeroblob(400000); DROP TABLE spare");
  const file = join(first.dataDir, "store.db");
  const bytes = readFileSync(file);
  const trunk = (bytes.readUInt32BE(32) - 1) * 4096;
  const leaves = bytes.readUInt32BE(trunk + 4);
  bytes.writeUInt32BE(leaves + 1, trunk + 4);
  bytes.writeUInt32BE(Math.floor(bytes.indexOf("/KEPT") / 4096) + 1, trunk + 8 + 4 * leaves);
  writeFileSync(file, bytes);
  await expect((await open(first.dataDir)).forget("nobody")).rejects.toMatchObject(code("STORE_FAILED", /damaged/));
  expect(filesHolding(first, "/KEPT")).toEqual([file]);
});
