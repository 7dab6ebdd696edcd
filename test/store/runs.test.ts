import { expect, test } from "vitest";
import { code, open, PLUGIN, thrown } from "./support.ts";

test("a run keeps its contract and its steps in order, and cannot change once it has ended", async () => {
  const store = open();
  const { id } = store.runs.create({ name: "penguins", contract: { steps: 2 }, plugins: [PLUGIN] });
  store.runs.putStep(id, { id: "score", position: 1, result: { success: false } });
  store.runs.putStep(id, { id: "predict", position: 0, result: {} });
  store.runs.putStep(id, { id: "score", position: 1, result: { success: true } });
  const ended = store.runs.update(id, { status: "succeeded", metrics: { accuracy: 0.9 } });
  store.close();

  const { runs } = open(store.dataDir);
  expect(runs.get(id)).toEqual(ended);
  expect(runs.contract(id)).toEqual({ steps: 2 });
  expect(runs.steps(id).map(({ result }) => result)).toEqual([{}, { success: true }]);
  expect(thrown(() => runs.update(id, { metrics: { accuracy: 1 } }))).toMatchObject(code("CONFLICT"));
  expect(thrown(() => runs.get("other"))).toMatchObject(code("NOT_FOUND"));
  expect((await open(store.dataDir).verify()).problems).toEqual([]);
});

test("runs are listed newest first, a page at a time", () => {
  const { runs } = open();
  for (const id of "abc") runs.create({ id, name: id, contract: {}, plugins: [] });
  const first = runs.list({ limit: 2 });
  expect(first.items).toMatchObject([{ id: "c" }, { id: "b" }]);
  expect(runs.list({ limit: 2, cursor: first.next })).toEqual({ items: [runs.get("a")] });
});
