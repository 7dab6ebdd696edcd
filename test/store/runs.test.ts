import { expect, test } from "vitest";
import { code, open, PLUGIN, putStep, thrown, write } from "./support.ts";

test("a run keeps its contract and its steps in order, and cannot change once it has ended", async () => {
  const store = await open();
  const { id } = write(store, () => store.runs.create({ name: "penguins", contract: { steps: 2 }, plugins: [PLUGIN] }));
  putStep(store, id, { id: "score", position: 1, result: { success: false } });
  putStep(store, id, { id: "predict", position: 0, result: {} });
  putStep(store, id, { id: "score", position: 1, result: { success: true } });
  const ended = write(store, () => store.runs.update(id, { status: "succeeded", metrics: { accuracy: 0.9 } }));
  await store.close();

  const again = await open(store.dataDir);
  const { runs } = again;
  expect(runs.get(id)).toEqual(ended);
  expect(runs.contract(id)).toEqual({ steps: 2 });
  expect(Array.from(runs.stepTexts(id), (text) => JSON.parse(text).result)).toEqual([{}, { success: true }]);
  expect(thrown(() => write(again, () => runs.update(id, { metrics: { accuracy: 1 } })))).toMatchObject(
    code("CONFLICT"),
  );
  expect(thrown(() => runs.get("other"))).toMatchObject(code("NOT_FOUND"));
  expect((await (await open(store.dataDir)).verify()).problems).toEqual([]);
});

test("runs are listed newest first, a page at a time", async () => {
  const store = await open();
  const { runs } = store;
  for (const id of "abc") write(store, () => runs.create({ id, name: id, contract: {}, plugins: [] }));
  const first = runs.list({ limit: 2 });
  expect(first.items).toMatchObject([{ id: "c" }, { id: "b" }]);
  expect(runs.list({ limit: 2, cursor: first.next })).toEqual({ items: [runs.get("a")] });
});
