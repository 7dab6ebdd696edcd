import { afterEach, expect, test, vi } from "vitest";
import { scopeOf } from "../../src/values/scope.ts";
import { ann, bob, code, evaluation, open, PLUGIN, put, thrown, write } from "./support.ts";

afterEach(() => vi.useRealTimers());

test("an evaluation never changes, and each run has its own ids", async () => {
  const store = await open();
  const holdout = await evaluation(store);
  expect(write(store, () => store.evaluations.create({ id: "holdout" }, "f1", expect.unreachable))).toEqual(holdout);
  expect(
    thrown(() => write(store, () => store.evaluations.create({ id: "holdout" }, "f2", expect.unreachable))),
  ).toMatchObject(code("CONFLICT"));
  const inRun = await evaluation(store, { maxCalls: 7 }, { id: "holdout", runId: "r1" });
  expect([store.evaluations.list(), store.evaluations.list("r1")]).toEqual([[holdout], [inRun]]);
});

test("a target that is not private is refused", async () => {
  const store = await open();
  const targets = { labels: (await put(store, "in plain sight")).id };
  await expect(evaluation(store, { targets })).rejects.toMatchObject(code("INVALID_INPUT", /not private/));
  expect(store.evaluations.list()).toEqual([]);
});

test.each([
  ["ever", 0],
  ["day", 2],
])("a budget for %s counts a user over all sessions, and has %i left after midnight UTC", async (per, left) => {
  vi.useFakeTimers({ toFake: ["Date"], now: Date.parse("2030-01-01T23:59:59.999Z") });
  const store = await open();
  const holdout = await evaluation(store, { per });
  write(store, () =>
    store.attempts.finish(store.attempts.reserve(holdout, ann, { scored: null }), { failure: { code: null } }),
  );
  write(store, () => store.attempts.reserve(holdout, ann, { scored: null }));
  const newSession = scopeOf({ userId: "ann", sessionId: "s2" });
  expect(thrown(() => write(store, () => store.attempts.reserve(holdout, newSession, { scored: null })))).toMatchObject(
    code("BUDGET_EXCEEDED"),
  );
  expect(store.attempts.callsLeft(holdout, bob)).toBe(2);
  vi.setSystemTime(Date.parse("2030-01-02T00:00:00Z"));
  expect(store.attempts.callsLeft(holdout, ann)).toBe(left);
});

test("an attempt gets one result, and its private detail is only for the operator", async () => {
  const store = await open();
  const holdout = await evaluation(store);
  const [good, bad] = [ann, bob].map((scope) =>
    write(store, () => store.attempts.reserve(holdout, scope, { scored: PLUGIN })),
  );
  write(store, () => store.attempts.finish(good, { metrics: { accuracy: 0.5 } }));
  const failed = write(store, () => store.attempts.finish(bad, { failure: { code: "ID_MISMATCH" }, detail: "CANARY" }));
  expect(thrown(() => write(store, () => store.attempts.finish(good, { metrics: { accuracy: 1 } })))).toMatchObject(
    code("CONFLICT"),
  );
  const results = store.attempts.list(holdout);
  expect(results).toMatchObject([
    { userId: "ann", status: "succeeded", metrics: { accuracy: 0.5 }, scored: PLUGIN },
    { userId: "bob", status: "failed", failure: { code: "ID_MISMATCH" } },
  ]);
  expect(JSON.stringify([failed, results, store.events.list()])).not.toContain("CANARY");
  expect(store.inspect.attemptDetail(bad.id)).toBe("CANARY");
});
