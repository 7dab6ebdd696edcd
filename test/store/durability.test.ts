import fs, { readdirSync, renameSync, statSync, writeFileSync } from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { LOG_BYTES } from "../../host/store/write-ahead-log.ts";
import { WrittenPages } from "../../host/store/written-pages.ts";
import { ann, bob, code, filesIn, listed, open, put } from "./support.ts";

const SOUND = { ok: true, problems: [] };

/** A disk that answers each sync only when the test does. */
function slowDisk() {
  const waiting = [];
  const spy = vi.spyOn(fs, "fsync").mockImplementation((descriptor, answer) => {
    waiting.push({ inode: fs.fstatSync(descriptor).ino, answer });
  });
  const restore = () => {
    spy.mockRestore();
    syncBuiltinESMExports();
    for (const { answer } of waiting.splice(0)) answer(null);
  };
  syncBuiltinESMExports();
  onTestFinished(restore);
  return { waiting, restore };
}

test("a write is acknowledged only once the log and its files' names are on the disk, and others go on meanwhile", async () => {
  const store = await open();
  const { waiting, restore } = slowDisk();
  const acknowledged = vi.fn();
  const writing = put(store, "a").then(acknowledged);
  await expect.poll(() => waiting, { timeout: 30_000 }).toHaveLength(2);
  const inodes = ["store.db-wal", "content"].map((name) => statSync(join(store.dataDir, name)).ino);
  expect(waiting.map(({ inode }) => inode)).toEqual(inodes);
  waiting.pop().answer(null);
  const other = await open(store.dataDir);
  await other.write(() => other.passingStores.add("key"), { unsynced: true });
  expect(acknowledged).not.toHaveBeenCalled();
  restore();
  await writing;
});

test("after a sync has failed, no write is acknowledged or made", async () => {
  const store = await open();
  const { waiting, restore } = slowDisk();
  const append = () => store.write(() => store.events.append({ type: "note", data: {} }));
  const first = append();
  await expect.poll(() => waiting, { timeout: 30_000 }).toHaveLength(1);
  waiting.pop().answer(new Error("EIO"));
  restore();
  await expect(first).rejects.toMatchObject(code("STORE_FAILED", /did not confirm/));
  await expect(append()).rejects.toMatchObject(code("STORE_FAILED", /did not confirm/));
  expect(store.events.head().seq).toBe(1);
});

test("a file goes only once the removal of its row is on the disk", async () => {
  const store = await open();
  const { id, sha256 } = await put(store, "a");
  const { waiting, restore } = slowDisk();
  const releasing = store.write(() => store.content.release(`artifacts/${id}`));
  await expect.poll(() => waiting, { timeout: 30_000 }).toHaveLength(1);
  expect(filesIn(store, "content")).toEqual([sha256]);
  restore();
  await releasing;
  expect(filesIn(store, "content")).toEqual([]);
});

test("a file that a power cut left under its temporary name is put in its place", async () => {
  const first = await open();
  const record = await put(first, "kept");
  await first.close();
  const temporary = (digit) => join(first.dataDir, "tmp", `${"0".repeat(32)}.${digit.repeat(32)}`);
  renameSync(join(first.dataDir, "content", record.sha256), temporary("1"));
  writeFileSync(temporary("2"), "never stored");
  const store = await open(first.dataDir);
  expect(String(await store.content.read(record))).toBe("kept");
  expect([filesIn(store, "content"), filesIn(store, "tmp")]).toEqual([[record.sha256], []]);
});

test.each([
  ["all", false],
  ["none", true],
])("while a write takes turns nobody sees it and other writes wait, and then %s of it is stored", async (_, fails) => {
  const store = await open();
  const [own, others] = [await store.content.stage("own"), await store.content.stage("other's")];
  let isOver = false;
  const writing = store.writeInSteps(function* () {
    store.artifacts.add([{ name: "a", content: own }], ann);
    while (!isOver) yield;
    if (fails) throw new Error("undone");
  });
  const next = store.write(() => store.artifacts.add([{ name: "b", content: others }], bob));
  expect([listed(store, ann), listed(store, bob), store.tryWrite(() => 1)]).toEqual([[], [], undefined]);
  isOver = true;
  expect((await Promise.allSettled([writing, next]))[0].status).toBe(fails ? "rejected" : "fulfilled");
  await store.content.settle();
  expect([listed(store, ann).length, listed(store, bob).length]).toEqual([fails ? 0 : 1, 1]);
  expect(readdirSync(join(store.dataDir, "content"))).toHaveLength(fails ? 1 : 2);
  expect(await store.verify()).toEqual(SOUND);
});

test("another process copies a long log into the database, as often as it grows", async () => {
  const store = await open();
  const sizeOf = (name) => statSync(join(store.dataDir, name)).size;
  const tracked = vi.spyOn(WrittenPages.prototype, "track");
  onTestFinished(() => tracked.mockRestore());
  for (const round of [1, 2]) {
    await store.write(() => store.events.append({ type: "note", data: { text: "x".repeat(2 * LOG_BYTES) } }));
    await expect.poll(() => sizeOf("store.db-wal"), { timeout: 30_000 }).toBeLessThanOrEqual(LOG_BYTES);
    expect(sizeOf("store.db")).toBeGreaterThan(round * 2 * LOG_BYTES);
  }
  expect(tracked).not.toHaveBeenCalled();
});
