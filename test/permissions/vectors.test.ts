import fc from "fast-check";
import { expect, test } from "vitest";
import { EVERY_RUNTIME } from "../support/jail.ts";
import { codeFor } from "../support/kernel.ts";
import { permissionMatrix, testIn } from "../support/permissions.ts";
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

for (const runtime of EVERY_RUNTIME) {
  testIn(runtime)(`a vector of any scale is stored from ${runtime}, and a faulty one is refused by name`, async () => {
    const [good, bad] = ["[[3e200, 4e200], [0, 1e-200]]", '[[1], [0, 0], ["1", 0], 7]'];
    const body = `await ctx.vectors.upsert(${good}.map((vector, n) => ({ id: "" + n, vector })));
      const seen = (await ctx.vectors.query([0, 2])).map(({ score }) => score);
      for (const vector of ${bad}) seen.push((await failure(ctx.vectors.upsert([{ id: "x", vector }]))).message);
      return seen;`;
    const python = `await ctx.vectors.upsert([{"id": str(n), "vector": vector} for n, vector in enumerate(${good})])
      seen = [match.score for match in await ctx.vectors.query([0, 2])]
      for vector in ${bad}:
          try: await ctx.vectors.upsert([{"id": "x", "vector": vector}])
          except GloveboxError as error: seen.append(str(error))
      return seen`;
    const faults = [
      "but the index's have 2",
      "has no direction",
      "must hold only numbers",
      "must be a list of numbers",
    ];
    expect(await once(VECTORS, codeFor(runtime)(body, python), { runtime })).toEqual([
      ...[1, 0.8].map((score) => expect.closeTo(score, 5)),
      ...faults.map((fault) => expect.stringMatching(`items\\[0].vector.*${fault}`)),
    ]);
  });
}

test("one request takes 10,000 vectors of 384 numbers, and a larger one is refused by its limit", async () => {
  const body = `const batch = (length) => Array.from({ length: 10_000 }, (_, n) => ({ id: "" + n, vector: new Float32Array(length).fill(0.1).fill(n, 0, 1) }));
    await ctx.vectors.upsert(batch(384));
    return [(await ctx.vectors.query(batch(384)[1].vector, 1))[0].id, (await failure(ctx.vectors.upsert(batch(512)))).message];`;
  expect(await once(VECTORS, body)).toEqual(["1", expect.stringContaining("limits.valueBytes")]);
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
