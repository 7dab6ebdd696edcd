import fc from "fast-check";
import { expect, test } from "vitest";
import { permissionMatrix } from "../support/permissions.ts";
import { ADA, BO, granted, once } from "./storage-support.ts";

const VECTORS = ["vector_store"];

permissionMatrix("vector_store", () => ({
  body: `await ctx.vectors.upsert([{ id: "a", vector: new Float32Array([2, 0]), metadata: { n: 1 } }]);
    return ctx.vectors.query([1, 0], 1);`,
  python: `await ctx.vectors.upsert([{"id": "a", "vector": (2, 0), "metadata": {"n": 1}}])
    return await ctx.vectors.query([1, 0], 1)`,
  gives: [{ id: "a", score: 1, metadata: { n: 1 } }],
}));

test("matches are ranked by their cosines, at any scale", async () => {
  const vector = fc.array(fc.integer({ min: -1000, max: 1000 }), { minLength: 12, maxLength: 12 });
  const [query, ...all] = fc.sample(
    vector.filter((numbers) => numbers.some(Boolean)),
    { seed: 6, numRuns: 101 },
  );
  const dot = (one, other) => one.reduce((sum, number, at) => sum + number * other[at], 0);
  const cosines = all.map((each) => dot(each, query) / Math.hypot(...each) / Math.hypot(...query));
  const items = all.map((each, at) => ({ id: `${at}`, vector: each.map((number) => number * 10 ** (4 * at - 200)) }));
  const body = `await ctx.vectors.upsert(${JSON.stringify(items)}); return ctx.vectors.query([${query}], 20);`;
  const matches = await once(VECTORS, body);
  expect(matches).toHaveLength(20);
  const best = cosines.toSorted((one, other) => other - one);
  for (const [rank, { id, score }] of matches.entries()) {
    expect(score).toBeCloseTo(cosines[id], 5);
    expect(score).toBeCloseTo(best[rank], 5);
  }
});

test("vectors are replaced, filtered and removed by id, and a bad batch stores nothing", async () => {
  const body = `const { vectors } = ctx; const ids = async (...args) => (await vectors.query(...args)).map(({ id }) => id).join("");
    const seen = [await ids([1, 0])];
    await vectors.upsert([{ id: "a", vector: [1, 0], metadata: { tag: 1 } }, { id: "b", vector: [1, 1], metadata: { tag: true } }, { id: "c", vector: [1, 0] }]);
    await vectors.upsert([{ id: "c", vector: [-1, 0], metadata: { tag: "1", gone: null } }]);
    seen.push(await ids([1, 0]));
    for (const where of [{ tag: 1 }, { tag: true }, { tag: "1" }, { gone: null }]) seen.push(await ids([1, 0], 1, { where }));
    for (const vector of [[1], [0, 0], ["1", 0], [NaN, 0]]) seen.push(await codeOf(vectors.upsert([{ id: "d", vector: [1, 0] }, { id: "e", vector }])));
    await vectors.remove(["a", "unknown"]);
    return [...seen, await ids([1, 0])];`;
  expect(await once(VECTORS, body)).toEqual(["", "abc", "a", "b", "c", "c", ...Array(4).fill("INVALID_INPUT"), "bc"]);
});

test("a user's vectors outlast the session, and no other user finds them", async () => {
  const { run } = await granted(VECTORS, {
    put: `await ctx.vectors.upsert([{ id: "a", vector: [1] }])`,
    find: "return ctx.vectors.query([1])",
  });
  await run("put");
  expect(await run("find", { ...ADA, sessionId: "s2" })).toHaveLength(1);
  expect(await run("find", BO)).toEqual([]);
});

test("an index cannot grow past its limit", async () => {
  const body = `return failure(ctx.vectors.upsert(Array.from({ length: 100 }, (_, n) => ({ id: "" + n, vector: Array(500).fill(1) }))))`;
  const { message } = await once(VECTORS, body, { kernel: { limits: { databaseBytes: 100_000 } } });
  expect(message).toContain("limits.databaseBytes");
});
