import { chmodSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { SEARCHED_AT_ONCE } from "../../host/store/paging.ts";
import { folder } from "../support/files.ts";
import { ann, code, filesIn, listed, open, put, tamper, thrown, write } from "./support.ts";

test("the data folder is closed to others, and what was in it is left alone", async () => {
  const dir = folder({ "tmp/notes.txt": "mine", "content/page.md": "mine" });
  chmodSync(dir, 0o755);
  await (await open(dir)).prune(0);
  expect(statSync(dir).mode & 0o777).toBe(0o700);
  for (const name of ["tmp/notes.txt", "content/page.md"]) expect(readFileSync(join(dir, name), "utf8")).toBe("mine");
});

test("a folder that all users share is refused, and stays open to them", async () => {
  const dir = folder();
  chmodSync(dir, 0o1777);
  await expect(open(dir)).rejects.toMatchObject(code("STORE_FAILED", /All users share it/));
  expect(statSync(dir).mode & 0o777).toBe(0o777);
});

test("a newer format, a damaged database and a file for a folder are each refused with their cause", async () => {
  const store = await open();
  tamper(store, "PRAGMA user_version = 99");
  await expect(open(store.dataDir)).rejects.toMatchObject(code("STORE_FAILED", /format 99.*Upgrade/));
  const dir = folder({ "store.db": "not a database".repeat(100) });
  await expect(open(dir)).rejects.toMatchObject(code("STORE_FAILED", /damaged/));
  await expect(open(join(dir, "store.db"))).rejects.toMatchObject(code("STORE_FAILED", /Cannot open the data folder/));
});

test("a nested transaction rolls back alone, and leaves no file behind", async () => {
  const store = await open();
  const [kept, dropped] = await Promise.all([store.content.stage("kept"), store.content.stage("dropped")]);
  await store.write(() => {
    store.artifacts.add([{ name: "kept", content: kept }], ann);
    thrown(() =>
      store.transaction(() => {
        store.artifacts.add([{ name: "dropped", content: dropped }], ann);
        throw new Error("no");
      }),
    );
  });
  expect(listed(store, ann).map(({ name }) => name)).toEqual(["kept"]);
  expect(filesIn(store, "content")).toEqual([kept.sha256]);
  expect((await store.verify()).problems).toEqual([]);
});

test("an async transaction is refused, and so is a closed store", async () => {
  const store = await open();
  const event = { type: "x", data: {} };
  expect(thrown(() => write(store, async () => store.events.append(event)))).toMatchObject(code("INTERNAL"));
  expect(store.events.list().items).toEqual([]);
  await store.close();
  await expect(put(store, "late")).rejects.toMatchObject(code("UNAVAILABLE", /closed/));
  expect(filesIn(store, "tmp")).toEqual([]);
});

test("a search in ranges gives the very pages of one query", async () => {
  const store = await open();
  const last = 2 * SEARCHED_AT_ONCE + 10;
  const rare = [1, SEARCHED_AT_ONCE, SEARCHED_AT_ONCE + 1, SEARCHED_AT_ONCE + 11, last];
  write(store, () => {
    for (let seq = 1; seq <= last; seq++) store.events.append({ type: rare.includes(seq) ? "rare" : "x", data: {} });
  });
  const query = fc.record({
    type: fc.constantFrom("rare", "x", "none"),
    cursor: fc.constantFrom(undefined, 0, ...rare, Number.MAX_SAFE_INTEGER),
    limit: fc.integer({ min: 1, max: 6 }),
    newestFirst: fc.boolean(),
  });
  for (const each of fc.sample(query, { numRuns: 300, seed: 1 })) {
    expect(await store.events.search(each)).toEqual(store.events.list(each));
  }
});
