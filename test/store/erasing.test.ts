import { afterEach, expect, test, vi } from "vitest";
import { scopeOf } from "../../src/values/scope.ts";
import { ann, bob, code, evaluation, filesHolding, listed, open, PLUGIN, put, putStep, write } from "./support.ts";

afterEach(() => vi.useRealTimers());

test("a forgotten user is in no file of the folder, and others' data is whole", async () => {
  const store = await open();
  const other = await open(store.dataDir);
  const user = scopeOf({ userId: "CANARY-user", sessionId: "CANARY-session" });
  const pin = { id: "acme.knn", digest: "d1" };
  const holdout = await evaluation(store);
  const shared = await put(store, "both have this", bob);
  await put(store, "both have this", user);
  const content = await put(store, "CANARY-bytes", user, { metadata: { note: "CANARY".repeat(5000) } });
  write(store, () => {
    for (let count = 0; count < 300; count++) {
      store.artifacts.add([{ name: "CANARY-name", content }], user);
      store.artifacts.add([{ name: "his", content: shared }], bob);
    }
  });
  write(store, () =>
    store.attempts.finish(store.attempts.reserve(holdout, user, { scored: PLUGIN }), { detail: "CANARY-detail" }),
  );
  for (const { userId } of [user, bob]) {
    write(store, () => store.decisions.grant(pin, { permission: "file_read", userId }));
    store.callLog.record("acme.knn", "knn.predict", userId, 1);
  }
  store.callLog.flush();
  other.callLog.record("acme.knn", "knn.predict", user.userId, 1);
  expect(filesHolding(store, "CANARY").length).toBeGreaterThan(1);

  await store.forget(user.userId);
  other.callLog.flush();

  expect(filesHolding(store, "CANARY")).toEqual([]);
  expect(listed(store, bob)).toHaveLength(301);
  expect(String(await store.content.read(shared))).toBe("both have this");
  expect(store.decisions.get(pin).grants).toEqual([{ permission: "file_read", userId: "bob" }]);
  expect(store.callLog.recent().map(({ userId }) => userId)).toEqual(["", "bob", ""]);
  expect((await store.verify()).problems).toEqual([]);
});

test("forgetting nobody does not erase the operator's own data", async () => {
  const store = await open();
  await put(store, "mine", scopeOf());
  for (const id of ["", undefined]) await expect(store.forget(id)).rejects.toMatchObject(code("INVALID_INPUT"));
  expect(listed(store, scopeOf())).toHaveLength(1);
});

test("prune erases old runs and artifacts, and keeps what is still needed", async () => {
  vi.useFakeTimers({ toFake: ["Date"], now: 1_000_000 });
  const store = await open();
  for (const [id, status] of [
    ["CANARY-run", "succeeded"],
    ["paused", "paused"],
  ]) {
    write(store, () => store.runs.create({ id, name: id, contract: { id }, plugins: [PLUGIN] }));
    await evaluation(store, {}, { id: "holdout", runId: id }).then((made) =>
      write(store, () =>
        store.attempts.reserve(made, scopeOf({ runId: id }), {
          scored: PLUGIN,
        }),
      ),
    );
    putStep(store, id, { id: "a", position: 0, result: { id } });
    write(store, () => store.runs.update(id, { status }));
  }
  const holdout = await evaluation(store);
  write(store, () => store.attempts.reserve(holdout, ann, { scored: PLUGIN }));
  await put(store, "CANARY-old", ann, { name: "CANARY-name" });
  const ancestor = await put(store, "old input");
  store.callLog.record("acme.knn", "CANARY-call", "ann", 1);
  store.callLog.flush();
  vi.setSystemTime(2_000_000);
  const fresh = await put(store, "new", ann, { parents: [ancestor.id] });

  expect(await store.prune(500_000)).toEqual({ runs: 1, artifacts: 2, bytes: "labels of CANARY-runCANARY-old".length });

  expect(filesHolding(store, "CANARY")).toEqual([]);
  expect(store.runs.list().items.map(({ id }) => id)).toEqual(["paused"]);
  expect(listed(store, ann)).toEqual([ancestor, fresh]);
  expect(store.inspect.artifact(holdout.targets.labels, { includePrivate: true }).id).toBe(holdout.targets.labels);
  expect(String(await store.content.read(holdout.bundle))).toBe("evaluator code");
  expect(store.attempts.callsLeft(holdout, ann)).toBe(1);
  expect((await store.verify()).problems).toEqual([]);
});
