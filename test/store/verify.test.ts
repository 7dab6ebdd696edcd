import fc from "fast-check";
import { expect, test } from "vitest";
import { ann, bob, evaluation, open, PLUGIN, put, putStep, tamper, write } from "./support.ts";

const BLANK = "salt = NULL, user_id = NULL, run_id = NULL, plugin_id = NULL, data = NULL, subject = NULL, seal = NULL";

async function usedStore() {
  const store = await open();
  for (const step of [1, 2, 3])
    write(store, () => store.events.append({ type: "note", userId: "ann", data: { step } }));
  await put(store, "his", bob);
  await store.forget("bob");
  const attempt = await evaluation(store).then((made) =>
    write(store, () => store.attempts.reserve(made, ann, { scored: PLUGIN })),
  );
  write(store, () => store.attempts.finish(attempt, { metrics: { accuracy: 0.5 } }));
  const { id } = write(store, () => store.runs.create({ name: "r", contract: {}, plugins: [] }));
  putStep(store, id, { id: "score", position: 0, result: { accuracy: 0.5 } });
  write(store, () => store.runs.update(id, { status: "rejected" }));
  write(store, () => store.events.append({ type: "last", data: {} }));
  return store;
}

test.each([
  ["an edited event", `UPDATE events SET data = '{"step":9}' WHERE seq = 2`, /Event 2 was edited/],
  ["a changed time", "UPDATE events SET time = 1 WHERE seq = 2", /Event 2 was edited/],
  ["a changed user", "UPDATE events SET user_id = 'bob' WHERE seq = 2", /Event 2 was edited/],
  ["a removed event", "DELETE FROM events WHERE seq = 2", /between 1 and 3/],
  ["a removed first event", "DELETE FROM events WHERE seq = 1", /between 0 and 2/],
  [
    "two swapped events",
    "UPDATE events SET seq = -seq WHERE seq IN (2, 3); UPDATE events SET seq = 5 + seq WHERE seq < 0",
    /moved/,
  ],
  ["a blanked event", `UPDATE events SET ${BLANK} WHERE seq = 2`, /Event 2 was blanked/],
  [
    "an erasure made to cover more",
    `UPDATE events SET ${BLANK} WHERE seq = 2; UPDATE events SET data = '{"events":[2,4]}' WHERE seq = 5`,
    /Event 2 was blanked/,
  ],
  ["text put into an erased event", "UPDATE events SET data = '{}' WHERE seq = 4", /Event 4 was edited/],
  ["a cut tail", "DELETE FROM events WHERE type = 'last'", /recorded end/],
  ["labels made visible", "UPDATE artifacts SET visibility = 'research'", /artifacts\/.* does not agree/],
  ["a removed artifact", "DELETE FROM artifacts", /artifacts\/.* row was removed/],
  ["a removed reference to content", "DELETE FROM content_refs", /lost the reference/],
  [
    "a raised budget",
    `UPDATE evaluations SET record = json_set(record, '$.maxCalls', 99)`,
    /evaluations\/.* does not agree/,
  ],
  ["a raised score", "UPDATE attempts SET record = replace(record, '0.5', '1')", /attempts\/.* does not agree/],
  ["a refunded attempt", "DELETE FROM attempts", /attempts\/.* row was removed/],
  ["a changed verdict", "UPDATE runs SET record = replace(record, 'rejected', 'succeeded')", /runs\/.* does not agree/],
  ["a changed step", "UPDATE steps SET record = replace(record, '0.5', '1')", /steps\/.* does not agree/],
])("verify finds %s, even after later events", async (_, sql, problem) => {
  const store = await usedStore();
  expect((await store.verify()).problems).toEqual([]);
  tamper(store, sql);
  expect(await store.verify()).toEqual({
    ok: false,
    problems: expect.arrayContaining([expect.stringMatching(problem)]),
  });
  write(store, () => store.events.append({ type: "later", data: {} }));
  expect((await store.verify()).ok).toBe(false);
});

test("any text survives in a chain of many pages, and erasing leaves it sound", async () => {
  const store = await open();
  const text = fc.string({ unit: fc.constantFrom("a", "é", "😀", "\ud800", '"', "\\", "\0", "'") });
  const user = fc.constantFrom("ann", "bob", "b\ud800", undefined);
  const events = fc.sample(fc.record({ userId: user, data: fc.record({ text }) }), { numRuns: 1200, seed: 1 });
  write(store, () => events.map((event) => store.events.append({ type: "note", ...event })));
  await store.forget("bob");
  expect((await store.verify()).problems).toEqual([]);
  const dataOf = (userId) => store.events.list({ type: "note", userId, limit: 2000 }).items.map(({ data }) => data);
  expect(dataOf("ann")).toEqual(events.filter(({ userId }) => userId === "ann").map(({ data }) => data));
  expect(dataOf("bob")).toEqual([]);
});
