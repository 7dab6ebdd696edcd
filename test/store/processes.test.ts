import { copyFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { expect, test } from "vitest";
import { scopeOf } from "../../src/values/scope.ts";
import { folder } from "../support/files.ts";
import {
  canMount,
  childCommand,
  code,
  evaluation,
  filesIn,
  listed,
  onSmallDisk,
  open,
  put,
  start,
  thrown,
  write,
} from "./support.ts";

const SOUND = { ok: true, problems: [] };

async function together(job, dir, names) {
  const children = names.map((name) => start(childCommand(job, dir, name)));
  await Promise.all(children.map(({ spoke }) => spoke));
  for (const { child } of children) child.stdin.end();
  const ends = await Promise.all(children.map(({ ended }) => ended));
  expect(ends.map(({ status }) => status)).toEqual(names.map(() => 0));
  return ends.flatMap(({ lines }) => lines.slice(1));
}

test("every acknowledged artifact survives kill -9 at any moment", async () => {
  const dir = folder();
  const acknowledged = [];
  for (let round = 0; round < 8; round++) {
    const { child, spoke, ended } = start(childCommand("writeForEver", dir));
    await spoke;
    await setTimeout(Math.random() * 60);
    child.kill("SIGKILL");
    acknowledged.push(...(await ended).lines);
  }
  const store = await open(dir);
  expect(acknowledged.length).toBeGreaterThanOrEqual(8);
  expect(listed(store, scopeOf({ userId: "ann" })).map(({ id }) => id)).toEqual(expect.arrayContaining(acknowledged));
  expect(await store.verify()).toEqual(SOUND);
  expect(readdirSync(join(dir, "tmp"))).toEqual([]);
});

test("content whose process died before the commit goes when the folder is next opened", async () => {
  const dir = folder();
  await start(childCommand("dieBeforeCommit", dir)).ended;
  expect(readdirSync(join(dir, "content"))).toHaveLength(2);
  const store = await open(dir);
  expect(filesIn(store, "content")).toHaveLength(1);
  expect(await store.verify()).toEqual(SOUND);
});

test("a closed store leaves all its rows in the database file, and none in the log", async () => {
  const store = await open();
  await put(store, "kept");
  await store.close();
  const copy = folder();
  copyFileSync(join(store.dataDir, "store.db"), join(copy, "store.db"));
  expect((await open(copy)).inspect.artifacts().items).toHaveLength(1);
});

test("processes that create one store at once all write to one chain", async () => {
  const dir = join(folder(), "new", "data");
  await together("write", dir, ["a", "b", "c", "d"]);
  const store = await open(dir);
  expect(store.inspect.artifacts().items).toHaveLength(60);
  expect(await store.verify()).toEqual(SOUND);
});

test("collection never takes bytes that another process has just stored", async () => {
  const dir = folder();
  await together("putReadAndForget", dir, ["a", "b", "c"]);
  const store = await open(dir);
  expect(filesIn(store, "content")).toEqual([]);
  expect(await store.verify()).toEqual(SOUND);
});

test("processes cannot overspend an evaluation's budget together", async () => {
  const store = await open();
  const holdout = await evaluation(store, { maxCalls: 12 });
  const outcomes = await together("reserve", store.dataDir, ["ann", "ann", "ann"]);
  expect(outcomes.filter((line) => line === "none")).toHaveLength(12);
  expect(outcomes.filter((line) => line.startsWith("BUDGET_EXCEEDED"))).toHaveLength(18);
  expect(store.attempts.list(holdout)).toHaveLength(12);
});

test("a process keeps its run and its staged files for exactly as long as it lives", async () => {
  const dir = folder();
  const { child, spoke, ended } = start(childCommand("hold", dir));
  const id = String(await spoke).trim();
  const store = await open(dir);
  expect(store.runs.get(id).status).toBe("running");
  expect(thrown(() => write(store, () => store.runs.update(id, { status: "running" })))).toMatchObject(
    code("CONFLICT"),
  );
  expect(filesIn(store, "tmp")).toHaveLength(1);

  child.kill("SIGKILL");
  await ended;
  expect(store.runs.list().items[0].status).toBe("interrupted");
  expect(filesIn(await open(dir), "tmp")).toEqual([]);
  write(store, () => store.runs.update(id, { status: "running" }));
  expect((await open(dir)).runs.get(id).status).toBe("running");
});

test("another process's decision moves the revision, and its open store lets it exit", async () => {
  const store = await open();
  const before = store.revision.current();
  expect((await start(childCommand("grant", store.dataDir)).ended).status).toBe(0);
  expect(store.revision.current()).toBeGreaterThan(before);
  expect(store.decisions.get({ id: "acme.knn", digest: "d1" }).grants).toEqual([{ permission: "file_read" }]);
});

test("a full disk gives a clear error and loses nothing", async ({ skip }) => {
  skip(!canMount && !process.env.CI, "A small disk needs user namespaces, which this machine forbids.");
  const dir = folder();
  const { lines } = await start(onSmallDisk(dir, childCommand("fillDisk", dir))).ended;
  const full = expect.stringMatching(/^STORE_FAILED .*the disk is full/);
  expect(JSON.parse(lines[0])).toEqual({
    content: full,
    row: full,
    flushed: false,
    text: "first",
    kept: [2, 2],
    calls: 20_000,
    ...SOUND,
  });
});

test.for(["forget", "prune"])("on a full disk, %s frees space, also in a store opened then", async (how, { skip }) => {
  skip(!canMount && !process.env.CI, "A small disk needs user namespaces, which this machine forbids.");
  const dir = folder();
  const { lines } = await start(onSmallDisk(dir, childCommand("eraseOnFullDisk", dir, how), "64m")).ended;
  const round = { before: expect.stringMatching(/^ENOSPC/), left: 0, traces: "", after: "none", ...SOUND };
  expect(lines.map((line) => JSON.parse(line))).toEqual([round, round]);
});
