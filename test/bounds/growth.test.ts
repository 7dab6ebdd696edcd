import { setImmediate } from "node:timers/promises";
import { expect, test } from "vitest";
import { Growth } from "../../host/store/growth.ts";
import { MiB } from "../../src/limits.ts";
import { scopeOf } from "../../src/values/scope.ts";
import { ADA, granted } from "../permissions/storage-support.ts";

/** A user with 100 bytes of room, whose writes last until they are ended by name. */
function writes() {
  const growth = new Growth(() => 100);
  const running = new Map();
  return {
    growth,
    start: (name, claim, userId = "ada") =>
      growth.during(scopeOf({ userId }), claim, () => new Promise((resolve) => running.set(name, resolve))),
    async runningAfter(name?: string) {
      running.get(name)?.();
      running.delete(name);
      await setImmediate();
      return [...running.keys()];
    },
  };
}

test("writes run side by side while they fit together, and otherwise in order", async () => {
  const { start, runningAfter } = writes();
  for (const [name, bytes] of Object.entries({ a: 60, b: 40, c: 500, d: 1 })) start(name, { bytes });
  start("other", { bytes: 500 }, "bo");
  expect(await runningAfter()).toEqual(["a", "b", "other"]);
  expect(await runningAfter("a")).toEqual(["b", "other"]);
  expect(await runningAfter("b")).toEqual(["other", "c"]);
  expect(await runningAfter("c")).toEqual(["other", "d"]);
});

test("a transaction can commit while a statement waits for its lock, whatever waits behind that", async () => {
  const { start, runningAfter } = writes();
  start("blocked", { bytes: 500, file: "f" });
  start("elsewhere", { bytes: 500, file: "g" });
  start("commit", { bytes: 500, file: "f", isUrgent: true });
  expect(await runningAfter()).toEqual(["blocked", "commit"]);
});

test("a transaction's other writes do not wait behind a statement that the transaction blocks", async () => {
  const { growth, start, runningAfter } = writes();
  const [holder, other] = [{}, {}];
  growth.noteTransaction("f", holder, true);
  start("blocked", { bytes: 500, file: "f", by: other });
  start("file", { bytes: 1 });
  expect(await runningAfter()).toEqual(["blocked", "file"]);
  await runningAfter("file");
  start("own", { bytes: 500, file: "f", by: holder, isUrgent: true });
  start("second file", { bytes: 1 });
  expect(await runningAfter()).toEqual(["blocked", "own"]);
  growth.noteTransaction("f", holder, false);
  expect(await runningAfter("own")).toEqual(["blocked"]);
  expect(await runningAfter("blocked")).toEqual(["second file"]);
});

test("a write that waits leaves at its signal or its deadline, and holds up no other", async () => {
  const { start, runningAfter } = writes();
  const stop = new AbortController();
  start("a", { bytes: 60 });
  const late = start("late", { bytes: 60, deadline: performance.now() });
  const cancelled = start("cancelled", { bytes: 60, signal: stop.signal });
  start("small", { bytes: 1 });
  await expect(late).rejects.toMatchObject({ code: "TIMEOUT" });
  stop.abort();
  await expect(cancelled).rejects.toMatchObject({ code: "CANCELLED" });
  expect(await runningAfter()).toEqual(["a", "small"]);
});

const SLOW_INSERT = `CREATE TABLE t AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 500000)
  SELECT zeroblob(600000) AS a FROM (SELECT max(i) FROM n)`;
const BESIDE = {
  "a file": 'await ctx.files.write("f", new Uint8Array(600_000));',
  "an artifact": 'await ctx.api("put");',
};

test.each(Object.keys(BESIDE))("a statement and %s cannot both take the same room", async (name) => {
  const both = `await ctx.db.query("SELECT 1");
    const tries = [ctx.db.exec(${JSON.stringify(SLOW_INSERT)}), (async () => { ${BESIDE[name]} })()];
    return (await Promise.allSettled(tries)).map(({ status }) => status).sort();`;
  const put = async () => (await kernel.artifacts.put({ name: "a", content: new Uint8Array(600_000) }, ADA)).id;
  const { kernel, run } = await granted(
    ["database_access", "file_write", "user_data_access"],
    { both },
    { api: ["put"], kernel: { limits: { userBytes: MiB }, api: { put } } },
  );
  expect(await run("both")).toEqual(["fulfilled", "rejected"]);
});

test("measuring a database does not make a transaction fail for what another call commits after its BEGIN", async () => {
  const first = `await ctx.db.exec("CREATE TABLE t (a); INSERT INTO t VALUES (0)");
    await ctx.db.exec("BEGIN");
    await ctx.api("other");
    await ctx.db.exec("INSERT INTO t VALUES (2); COMMIT");
    return (await ctx.db.query("SELECT a FROM t")).map(({ a }) => a);`;
  const { run } = await granted(
    ["database_access", "user_data_access"],
    { first, second: 'await ctx.db.exec("INSERT INTO t VALUES (1)");' },
    { api: ["other"], kernel: { api: { other: () => run("second") } } },
  );
  expect(await run("first")).toEqual([0, 1, 2]);
});
