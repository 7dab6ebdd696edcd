import { join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import { expect, test } from "vitest";
import { MiB } from "../../src/limits.ts";
import { LOCAL, sh } from "../executors/support.ts";
import { ADA, BO, filesHolding, granted } from "../permissions/storage-support.ts";
import { unpack } from "../store/format-1/support.ts";
import { jailTest } from "../support/jail.ts";
import { EVALUATOR, open, plugin } from "../support/kernel.ts";
import { exceeds } from "./support.ts";

const limits = { userBytes: MiB };
const FULL = exceeds("userBytes");
const LATER = { ...ADA, sessionId: "later" };
const put = (kernel, who, bytes, more = {}) =>
  kernel.artifacts.put({ name: "a", content: new Uint8Array(bytes), ...more }, who);

function query(dataDir, sql) {
  const db = new DatabaseSync(join(dataDir, "store.db"));
  const rows = db.prepare(sql).all();
  db.close();
  return rows;
}

test("metadata counts for the scope's quota", async () => {
  const kernel = await open({ engine: false, limits: { scopeBytes: 100_000 } });
  const metadata = { text: "x".repeat(60_000) };
  await put(kernel, ADA, 0, { metadata });
  await expect(put(kernel, ADA, 0, { metadata })).rejects.toMatchObject(exceeds("scopeBytes"));
  expect(await kernel.artifacts.list(ADA)).toHaveLength(1);
});

test("a user's artifacts count across sessions, kernels and restarts, until they are pruned", async () => {
  const first = await open({ engine: false, limits });
  const second = await open({ engine: false, limits, dataDir: first.dataDir });
  await put(first, ADA, 600_000);
  await expect(put(second, LATER, 600_000)).rejects.toMatchObject(FULL);
  await put(second, BO, 600_000);
  for (const who of [{}, {}]) await put(second, who, 600_000);
  await Promise.all([first.close(), second.close()]);

  const third = await open({ engine: false, limits, dataDir: first.dataDir });
  await expect(put(third, LATER, 600_000)).rejects.toMatchObject(FULL);
  await third.prune({ olderThan: 0 });
  expect(query(third.dataDir, "SELECT * FROM usage_items UNION ALL SELECT *, 0, 0 FROM usage_totals")).toEqual([]);
  await put(third, LATER, 600_000);
});

test("empty artifacts count by their rows and metadata, and private ones not at all", async () => {
  const kernel = await open({ engine: false, limits: { userBytes: 10_000 } });
  const fill = async (who) => {
    for (let stored = 0; ; stored++) {
      const refusal = await put(kernel, { ...who, sessionId: `s${stored}` }, 0).then(
        () => undefined,
        (error) => error,
      );
      if (refusal) return [stored, refusal.code];
    }
  };
  await put(kernel, BO, 50_000, { visibility: "evaluator_private" });
  expect([await fill(ADA), await fill(BO)]).toEqual([
    [7, "LIMIT_EXCEEDED"],
    [7, "LIMIT_EXCEEDED"],
  ]);
  await put(kernel, BO, 50_000, { visibility: "evaluator_private" });
  const metadata = { text: "x".repeat(10_000) };
  await expect(put(kernel, { userId: "cy" }, 0, { metadata })).rejects.toMatchObject(FULL);
});

const STORES = {
  file_write: 'await ctx.files.write("f", new Uint8Array(600_000))',
  database_access: 'await ctx.db.exec("CREATE TABLE t (a); INSERT INTO t VALUES (zeroblob(600000))")',
  vector_store:
    "await ctx.vectors.upsert(Array.from({ length: 36 }, (_, n) => ({ id: String(n), vector: new Array(4000).fill(1) })))",
};

test.each(Object.keys(STORES))(
  "what %s stores counts for the user in every kernel, until it is erased",
  async (name) => {
    const { kernel, run } = await granted(
      [name],
      { store: `return failure((async () => { ${STORES[name]} })());` },
      { kernel: { limits } },
    );
    const other = await open({ engine: false, limits, dataDir: kernel.dataDir });
    expect(await run("store")).toBe("allowed");
    await expect(put(other, LATER, 600_000)).rejects.toMatchObject(FULL);
    await put(other, BO, 600_000);
    expect(await run("store", BO)).toMatchObject(FULL);

    const user = { userId: "forgettable" };
    await run("store", user);
    await other.forget(user);
    expect(filesHolding(kernel.dataDir, user.userId)).toEqual([]);
    await put(other, user, 600_000);
  },
);

test("a workspace gives its room back when files are replaced, removed or pruned, or its plugin is unloaded", async () => {
  const handlers = {
    write: 'for (let n = 0; n < 3; n++) await ctx.files.write("f", new Uint8Array(400_000));',
    remove: 'await ctx.files.remove("f");',
  };
  const { kernel, path, run } = await granted(["file_write"], handlers, { kernel: { limits } });
  const files = () =>
    query(kernel.dataDir, "SELECT bytes FROM usage_items WHERE kind = 'files'").map(({ bytes }) => bytes);
  await run("write");
  expect(files()).toEqual([401_024]);
  expect((await kernel.call("write", {}, LATER)).error).toMatchObject(FULL);
  await run("remove");
  await run("write", LATER);
  expect(files()).toEqual([401_024]);
  await kernel.prune({ olderThan: 0 });
  expect(files()).toEqual([]);

  const handle = await kernel.plugins.load(path, { grants: ["file_write"] });
  await handle.call("write", {}, ADA);
  expect(files()).toEqual([401_024]);
  await handle.unload();
  expect(files()).toEqual([]);
});

jailTest("what a program writes counts for the user", async () => {
  const body = 'return failure(ctx.exec("sh", ["-c", "head -c 600000 /dev/zero > f"]));';
  const { run } = await granted(["system_call"], { write: body }, { programs: ["sh"], kernel: { limits } });
  expect(await run("write")).toBe("allowed");
  expect(await run("write", LATER)).toMatchObject(FULL);
});

test("what a script commits before it fails counts too", async () => {
  const body = 'return codeOf(ctx.db.exec("CREATE TABLE t (a); INSERT INTO t VALUES (zeroblob(600000)); nonsense"));';
  const { kernel, run } = await granted(["database_access"], { store: body }, { kernel: { limits } });
  expect(await run("store")).toBe("INVALID_INPUT");
  await expect(put(kernel, LATER, 600_000)).rejects.toMatchObject(FULL);
});

test("refusals count for the user, stop being logged at their limit with a notice, and are pruned", async () => {
  const handlers = {
    knock: 'for (let n = 0; n < 100; n++) await codeOf(ctx.api(n + "x".repeat(500))); return ctx.api("read");',
  };
  const options = { api: { read: () => 1 }, limits: { refusalLogBytes: 150_000, userBytes: MiB } };
  const { kernel, run } = await granted(["user_data_access"], handlers, { api: ["read"], kernel: options });
  const count = async (type, { userId } = ADA) =>
    (await kernel.inspect.events({ type, userId, limit: 1000 })).items.length;
  for (let n = 0; n < 6; n++) await run("knock", { ...ADA, sessionId: `s${n}` });
  // The limit is passed during the second call.
  expect(await count("permission.refused")).toBeLessThanOrEqual(200);
  expect([await count("permission.refused.unlogged"), await count("permission.used")]).toEqual([1, 6]);
  await expect(put(kernel, ADA, 900_000)).rejects.toMatchObject(FULL);
  await run("knock", BO);
  expect(await count("permission.refused", BO)).toBe(100);

  await kernel.prune({ olderThan: "1h" });
  expect(await count("permission.used")).toBe(6);
  await kernel.prune({ olderThan: 0 });
  expect([await count("permission.refused"), await count("permission.used")]).toEqual([0, 0]);
  await put(kernel, ADA, 900_000);
  await run("knock");
  expect(await count("permission.refused")).toBe(100);
  expect(await kernel.verify()).toEqual({ ok: true, problems: [] });
});

test("an evaluator's artifacts are dropped past a quota of their own, and its caller sees no difference", async () => {
  const body = `await ctx.files.read("x").catch(() => {});
    return { metrics: { score: 1 }, artifacts: [{ name: "detail", content: new Uint8Array(600_000) }] };`;
  const path = plugin("acme.judge", { judge: { body, metrics: ["score"] } }, EVALUATOR);
  const kernel = await open({ limits, plugins: [{ path, trust: true }] });
  await kernel.evaluations.create({ id: "e", evaluator: "judge", targets: { labels: { name: "y", content: "1" } } });
  for (let n = 0; n < 2; n++) {
    expect(await kernel.call("judge", { evaluation_id: "e" }, ADA)).toMatchObject({
      success: true,
      metrics: { score: 1 },
    });
  }
  const { items } = await kernel.inspect.artifacts({ userId: "ada", includePrivate: true });
  expect(items.filter(({ name }) => name === "detail")).toHaveLength(1);
  expect((await kernel.inspect.attempts()).map(({ detail }) => detail)).toEqual([
    null,
    expect.stringContaining("dropped"),
  ]);
  const kinds = query(kernel.dataDir, "SELECT kind FROM usage_items WHERE owner = 'user:ada'").map(({ kind }) => kind);
  expect(kinds).toEqual(["evaluator_private", "research"]);
  await put(kernel, ADA, 1_000_000);
});

test("a folder of 0.1.0 has its usage counted, under the keys that erasing uses", async () => {
  const kernel = await open({ dataDir: unpack(), engine: false });
  const items = () => query(kernel.dataDir, "SELECT * FROM usage_items WHERE owner = 'user:ada'");
  const files = () =>
    items()
      .filter(({ kind }) => kind === "files")
      .map(({ key }) => key.split(".")[1] ?? "workspace");
  expect(files().sort()).toEqual(["sql", "vectors", "workspace"]);
  expect(items().map(({ kind }) => kind)).toEqual(expect.arrayContaining(["research", "permission.used"]));
  const total = items().reduce((sum, { kind, bytes }) => sum + (kind === "evaluator_private" ? 0 : bytes), 0);
  const tight = await open({ dataDir: kernel.dataDir, engine: false, limits: { userBytes: total + 5_000 } });
  await expect(put(tight, LATER, 5_000)).rejects.toMatchObject(FULL);
  await put(tight, LATER, 1_000);

  await kernel.prune({ olderThan: 0 });
  expect(files().sort()).toEqual(["sql", "vectors"]);
  expect(
    query(
      kernel.dataDir,
      "SELECT * FROM usage_items WHERE bytes <= 0 OR kind GLOB 'permission.*' AND owner NOT GLOB 'run:*'",
    ),
  ).toEqual([]);
});

test("databases that are written side by side cannot each take the same room", async () => {
  const body = `await ctx.db.query("SELECT 1"); await ctx.api("meet"); ${STORES.database_access};`;
  const grants = ["database_access", "user_data_access"];
  const names = ["a", "b", "c"];
  const waiting = [];
  const meet = () => new Promise((resolve) => waiting.push(resolve) === 3 && waiting.map((each) => each(null)));
  const pathOf = (name) => plugin(`acme.${name}`, { [name]: body }, { permissions: grants, api: ["meet"] });
  const kernel = await open({ limits, api: { meet }, plugins: names.map((name) => ({ path: pathOf(name), grants })) });
  const results = await Promise.all(names.map((name) => kernel.call(name, {}, ADA)));
  const refusal = expect.stringContaining("limits.userBytes");
  expect(results.flatMap(({ error }) => error?.message ?? [])).toEqual([refusal, refusal]);
});

test("what a transaction wrote stops counting once it is rolled back", async () => {
  const body = `await ctx.db.exec("BEGIN"); ${STORES.database_access}; await ctx.db.exec("ROLLBACK");`;
  const { kernel, run } = await granted(["database_access"], { undo: body }, { kernel: { limits } });
  await run("undo");
  expect(await put(kernel, ADA, 900_000)).toMatchObject({ size: 900_000 });
});

jailTest("a job's folder counts for the user while it lasts", async () => {
  const kernel = await open({ limits, plugins: [LOCAL] });
  const { id } = await put(kernel, ADA, 600_000);
  const staged = await kernel.call("executor.local", sh("true"), { ...ADA, artifacts: { data: id } });
  expect(staged.error).toMatchObject(FULL);
  const write = (bytes) => kernel.call("executor.local", sh(`head -c ${bytes} /dev/zero > f`), ADA);
  expect((await write(600_000)).error).toMatchObject(FULL);
  expect((await write(300_000)).error).toBeUndefined();
  expect(query(kernel.dataDir, "SELECT * FROM usage_items WHERE kind = 'files'")).toEqual([]);
});
