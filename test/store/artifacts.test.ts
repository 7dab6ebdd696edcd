import { expect, test } from "vitest";
import { everyItem } from "../../host/store/index.ts";
import { PrivateAccess } from "../../host/store/private.ts";
import { scopeOf } from "../../src/values/scope.ts";
import { ann, bob, code, listed, open, put, thrown, write } from "./support.ts";

const PRIVATE = { visibility: "evaluator_private" };

test("a private id, another scope's and a made-up one cannot be told apart", async () => {
  const store = await open();
  const own = await put(store, "own");
  const hidden = [await put(store, "labels", ann, PRIVATE), await put(store, "his", bob)];
  hidden.push(await put(store, "earlier", scopeOf({ userId: "ann", sessionId: "s0" })));
  const refusals = new Set();
  for (const id of [...hidden.map(({ id }) => id), "0".repeat(32), `${own.id}\0`, "", undefined]) {
    const link = () => write(store, () => store.artifacts.add([{ name: "a", content: own, parents: [id] }], ann));
    for (const error of [thrown(() => store.artifacts.get(id, ann)), thrown(link)])
      refusals.add(`${error.code} ${error.message}`);
  }
  expect([...refusals]).toEqual([expect.stringMatching(/^ARTIFACT_NOT_FOUND/)]);
  expect(listed(store, ann)).toEqual([own]);
  for (const record of hidden)
    expect(store.inspect.artifact(record.id, { includePrivate: true })).toMatchObject(record);
});

test("a scope sees only the parents that it could read, and the operator sees all", async () => {
  const store = await open();
  const [input, labels, foreign] = [
    await put(store, "in"),
    await put(store, "y", ann, PRIVATE),
    await put(store, "z", bob),
  ];
  const content = await store.content.stage("out");
  const [result, plot, seed] = write(store, () =>
    store.artifacts.add(
      [
        {
          name: "r.json",
          content,
          siblingParents: ["plot.png", 2],
          parents: [input.id],
          unscopedParents: [labels.id, foreign.id],
        },
        { name: "plot.png", content },
        { name: "seed", content, ...PRIVATE },
      ],
      ann,
    ),
  );
  expect([result, plot, seed].map(({ mediaType }) => mediaType)).toEqual([
    "application/json",
    "image/png",
    "application/octet-stream",
  ]);
  expect(result.parents).toEqual([plot.id, input.id]);
  expect(store.artifacts.get(result.id, ann)).toEqual(result);
  expect(store.inspect.artifact(result.id).parents).toEqual([plot.id, input.id, foreign.id]);
  expect(store.inspect.artifact(result.id, { includePrivate: true }).parents).toEqual([
    plot.id,
    seed.id,
    input.id,
    labels.id,
    foreign.id,
  ]);
  expect(store.inspect.artifacts({ parent: labels.id }).items.map(({ id }) => id)).toEqual([result.id]);
});

test.each([
  ["a cycle", [["b"], ["a"], []]],
  ["a link to itself", [[0], [], []]],
  ["an unknown name", [["z"], [], []]],
  ["an index past the end", [[3], [], []]],
])("%s among parents is refused, and nothing is stored", async (_, links) => {
  const store = await open();
  const content = await store.content.stage("x");
  const drafts = links.map((siblingParents, index) => ({ name: "abc"[index], content, siblingParents }));
  expect(thrown(() => write(store, () => store.artifacts.add(drafts, ann)))).toMatchObject(code("INVALID_INPUT"));
  expect(listed(store, ann)).toEqual([]);
});

test("quotas hold for each scope, and private artifacts have no effect on them", async () => {
  const store = await open(undefined, { scopeBytes: 10, scopeArtifacts: 2 });
  await put(store, "123456");
  await put(store, "far more than ten bytes", ann, PRIVATE);
  expect(store.artifacts.room(ann)).toEqual({ bytes: 4, artifacts: 1 });
  await expect(put(store, "12345")).rejects.toMatchObject(code("LIMIT_EXCEEDED", /scopeBytes/));
  await put(store, "1234");
  await expect(put(store, "")).rejects.toMatchObject(code("LIMIT_EXCEEDED", /scopeArtifacts/));
  expect(store.artifacts.room(bob)).toEqual({ bytes: 10, artifacts: 2 });
});

test("the operator pages through a run's artifacts, and gets private ones only by asking", async () => {
  const store = await open();
  const run = scopeOf({ runId: "r1" });
  const content = await put(store, "elsewhere");
  const made = write(store, () =>
    store.artifacts.add(
      Array.from({ length: 5 }, (_, index) => ({ name: `${index}`, content })),
      run,
    ),
  );
  const labels = await put(store, "y", run, PRIVATE);
  const all = (query) => [
    ...everyItem((page) => store.inspect.artifacts({ ...page, limit: 2, runId: "r1", ...query })),
  ];
  expect(all({})).toMatchObject(made);
  expect(all({ includePrivate: true, newestFirst: true })).toMatchObject([...made, labels].reverse());
  expect(thrown(() => store.inspect.artifact(labels.id))).toMatchObject(code("ARTIFACT_NOT_FOUND"));
});

test("a private artifact's bytes go to a plugin only with the one PrivateAccess", async () => {
  const store = await open();
  const hidden = await put(store, "labels", ann, { visibility: "evaluator_private" });
  expect(thrown(() => store.artifacts.stream(hidden, undefined, 1))).toMatchObject(code("ARTIFACT_NOT_FOUND"));
  await import("../../host/evaluations/sealed.ts");
  expect(thrown(() => PrivateAccess.claim())).toMatchObject(code("INTERNAL"));
});
