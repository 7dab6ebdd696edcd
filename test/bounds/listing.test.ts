import { expect, test } from "vitest";
import { leaderboard } from "../../host/evaluations/leaderboard.ts";
import { everyAttempt } from "../../host/kernel/attempt-lists.ts";
import { Store } from "../../host/store/index.ts";
import { scopeOf } from "../../src/values/scope.ts";
import { ADA, BO, granted } from "../permissions/storage-support.ts";
import { ann, evaluation, open as openStore } from "../store/support.ts";
import { open } from "../support/kernel.ts";
import { exceeds } from "./support.ts";

const GRAPH = {
  graph:
    "return ctx.artifactGraph().then((all) => all.map(({ name }) => name), (error) => ({ ...error, message: error.message }));",
};

async function stock(kernel, who, metadata) {
  const store = await Store.open(kernel.dataDir);
  const content = await store.content.stage("");
  await store.write(() =>
    store.artifacts.add(
      metadata.map((each, n) => ({ name: `é${n}`, content, metadata: each })),
      scopeOf(who),
    ),
  );
  await store.close();
  return metadata.map((_, n) => `é${n}`);
}

test("3,600 artifacts with 63 KB of metadata each are refused as a list, and stay readable by id", async () => {
  const { kernel, run } = await granted([], GRAPH);
  await stock(kernel, ADA, new Array(3600).fill({ text: "x".repeat(63_000) }));
  expect(await run("graph")).toMatchObject(exceeds("listBytes"));
  await expect(kernel.artifacts.list(ADA)).rejects.toMatchObject(exceeds("listBytes"));
  const { items } = await kernel.inspect.artifacts({ limit: 1 });
  expect((await kernel.artifacts.get(items[0].id, ADA)).metadata.text).toHaveLength(63_000);
  expect(await run("graph", BO)).toEqual([]);
}, 120_000);

test("a list of many pages comes whole and in order, also with a record that is longer than a chunk", async () => {
  const { kernel, run } = await granted([], GRAPH, { kernel: { limits: { listBytes: 4 << 20 } } });
  const sizes = Array.from({ length: 1200 }, (_, n) => (n === 700 ? 600_000 : n % 50 === 0 ? 20_000 : 0));
  const names = await stock(
    kernel,
    ADA,
    sizes.map((size) => ({ text: "€".repeat(size) })),
  );
  expect(await run("graph")).toEqual(names);
  expect((await kernel.artifacts.list(ADA)).map(({ name }) => name)).toEqual(names);

  await stock(kernel, BO, new Array(20).fill({ dense: new Array(20_000).fill({}) }));
  await expect(kernel.artifacts.list(BO)).rejects.toMatchObject(exceeds("listBytes"));
});

test("inspect refuses an undefined user, and lists everyone's only when the key is left out", async () => {
  const kernel = await open({ engine: false });
  await kernel.artifacts.put({ name: "a", content: "a" }, { userId: "ann" });
  for (const list of ["artifacts", "events"]) {
    await expect(kernel.inspect[list]({ userId: undefined })).rejects.toThrow("userId is undefined");
    expect((await kernel.inspect[list]({})).items).toMatchObject([{ userId: "ann" }]);
  }
});

test("attempts can be read a page at a time", async () => {
  const kernel = await open({ engine: false });
  const store = await openStore(kernel.dataDir);
  const holdout = await evaluation(store, { maxCalls: 250 });
  const made = await store.write(() =>
    Array.from({ length: 250 }, () => store.attempts.reserve(holdout, ann, { scored: null }).id),
  );
  const idsOf = async (attempts) => (await attempts).map(({ id }) => id);
  expect(await idsOf(kernel.evaluations.results("holdout"))).toEqual(made);
  const range = { after: made[9], limit: 150 };
  expect(await idsOf(kernel.evaluations.results("holdout", range))).toEqual(made.slice(10, 160));
  expect(await idsOf(kernel.inspect.attempts({ evaluationId: "holdout", ...range }))).toEqual(made.slice(10, 160));
  await expect(kernel.evaluations.results("holdout", { after: "nobody" })).rejects.toMatchObject({ code: "NOT_FOUND" });
});

test("too long a list of attempts is refused, and can still be read in pages", async () => {
  const kernel = await open({ engine: false, limits: { listBytes: 50_000 } });
  const store = await openStore(kernel.dataDir);
  const holdout = await evaluation(store, { maxCalls: 600 });
  const made = await store.write(() =>
    Array.from({ length: 600 }, () => store.attempts.reserve(holdout, ann, { scored: null }).id),
  );
  await expect(kernel.evaluations.results("holdout")).rejects.toMatchObject(exceeds("listBytes"));
  await expect(kernel.inspect.attempts()).rejects.toMatchObject(exceeds("listBytes"));
  const read = [];
  for await (const { id } of everyAttempt((range) => kernel.evaluations.results("holdout", range))) read.push(id);
  expect(read).toEqual(made);
});

test("too long a list of runs is refused, and can still be read in pages", async () => {
  const kernel = await open({ engine: false, limits: { listBytes: 5_000 } });
  const store = await openStore(kernel.dataDir);
  const add = (length) =>
    store.write(() => Array.from({ length }, () => store.runs.create({ name: "a", contract: {}, plugins: [] })));
  await add(2);
  expect(await kernel.runs.list()).toHaveLength(2);
  await add(98);
  await expect(kernel.runs.list()).rejects.toMatchObject(exceeds("listBytes"));
  expect((await kernel.runs.page({ limit: 100 })).items).toHaveLength(100);
});

test("a leaderboard is ranked in steps, and refused when it is too long", async () => {
  const entrants = Array.from({ length: 5000 }, (_, time) => ({
    made: 1,
    attempt: { userId: `${time}`, time, metrics: { score: time % 2 }, diagnostics: {} },
  }));
  const store = { attempts: { counted: async () => entrants } };
  const board = (listBytes) => leaderboard(store, {}, [{ metric: "score", goal: "max" }], false, { listBytes });
  const entries = await board(1e6);
  expect([0, 2499, 2500].map((at) => [entries[at].rank, entries[at].userId])).toEqual([
    [1, "1"],
    [1, "4999"],
    [2501, "0"],
  ]);
  await expect(board(1e5)).rejects.toMatchObject(exceeds("listBytes"));
});
