import { existsSync, readdirSync, readFileSync, readlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { isOneStatement } from "../../host/services/database/helper/rules.ts";
import { MiB } from "../../src/limits.ts";
import { testClock } from "../support/clock.ts";
import { folder } from "../support/files.ts";
import { EVERY_RUNTIME, jailTest } from "../support/jail.ts";
import { codeFor, open, pluginFiles } from "../support/kernel.ts";
import { permissionMatrix, resolvers, testIn } from "../support/permissions.ts";
import { ADA, BO, ENDLESS, granted, once } from "./storage-support.ts";

const DB = ["database_access"];
const TABLE = `const { db } = ctx; await db.exec("CREATE TABLE IF NOT EXISTS t (v UNIQUE)");`;
const ROWS = `${TABLE} return (await db.query("SELECT v FROM t ORDER BY v")).map(({ v }) => v);`;

permissionMatrix("database_access", () => ({
  body: `return ctx.db.query("SELECT ? + 1 AS n", [1]);`,
  python: 'return await ctx.db.query("SELECT ? + 1 AS n", [1])',
  gives: [{ n: 2 }],
}));

describe.each(EVERY_RUNTIME)("SQL in the %s runtime", (runtime) => {
  const code = codeFor(runtime);
  testIn(runtime)("binds each kind of value, and gives it back unchanged", async () => {
    const body = `${TABLE}
      const values = ["'); DROP TABLE t; -- é😀", 2 ** 40, 1.5, 2n ** 63n - 1n, null, new Uint8Array([9, 0, 255]).subarray(1), new Uint8Array(0), true];
      for (const value of values) await db.query("INSERT INTO t VALUES (?)", [value]);
      const [{ id }] = await db.query("SELECT last_insert_rowid() AS id");
      const rows = await db.query("SELECT typeof(v) AS kind, v FROM t ORDER BY rowid");
      const [large] = await db.query("SELECT :blob AS blob, -9e999 AS low", { blob: new Uint8Array(${3 * MiB}).fill(1) });
      return [id, rows.map(({ kind, v }) => \`\${kind} \${v instanceof Uint8Array ? [...v] : typeof v + " " + v}\`),
        large.blob.reduce((sum, byte) => sum + byte), String(large.low), await db.run("DELETE FROM t WHERE rowid < ?", [3])];`;
    const python = `db = ctx.db
      await db.exec("CREATE TABLE t (v)")
      for value in ["'); DROP TABLE t; -- é😀", 2 ** 40, 1.5, 2 ** 63 - 1, None, bytes([0, 255]), b"", True]:
          await db.query("INSERT INTO t VALUES (?)", [value])
      async def undone(db): await db.exec("DELETE FROM t"); await db.exec("nonsense")
      await code_of(db.transaction(undone))
      [last] = await db.query("SELECT last_insert_rowid() AS id")
      rows = await db.query("SELECT typeof(v) AS kind, v FROM t ORDER BY rowid")
      [large] = await db.query("SELECT :blob AS blob, -9e999 AS low", {"blob": b"\\1" * ${3 * MiB}})
      return [last["id"], [f"{row['kind']} {row['v']!r}" for row in rows],
        sum(large["blob"]), str(large["low"]), await db.run("DELETE FROM t WHERE rowid < ?", [3])]`;
    expect(await once(DB, code(body, python), { runtime })).toEqual([
      8,
      code(
        [
          ...["text string '); DROP TABLE t; -- é😀", "integer number 1099511627776", "real number 1.5"],
          ...["integer bigint 9223372036854775807", "null object null", "blob 0,255", "blob ", "integer number 1"],
        ],
        [
          ...[`text "'); DROP TABLE t; -- é😀"`, "integer 1099511627776", "real 1.5", "integer 9223372036854775807"],
          ...["null None", "blob b'\\x00\\xff'", "blob b''", "integer 1"],
        ],
      ),
      3 * MiB,
      code("-Infinity", "-inf"),
      { changes: 2, [code("lastInsertRowid", "last_insert_rowid")]: 8 },
    ]);
  });
});

test("a user's rows outlast the session, and no other user sees them", async () => {
  const { run } = await granted(DB, { put: `${TABLE} await db.run("INSERT INTO t VALUES (?)", [ctx.userId])`, ROWS });
  await Promise.all([run("put"), run("put", BO)]);
  expect(await run("ROWS", { ...ADA, sessionId: "s2" })).toEqual(["ada"]);
  expect(await run("ROWS", BO)).toEqual(["bo"]);
  expect(await run("ROWS", {})).toEqual([]);
});

test("a package gets no database by claiming another's id", async () => {
  const kernel = await open();
  const body = `${TABLE} return { observations: await db.run("INSERT INTO t VALUES (random())") };`;
  const files = pluginFiles("same.id", { add: body }, { permissions: DB });
  const add = async (storeKey) => {
    const handle = await kernel.plugins.load({ files }, { grants: DB, storeKey });
    const { observations } = await handle.call("add", {}, ADA);
    await handle.unload();
    return observations.lastInsertRowid;
  };
  expect([await add("a"), await add("b"), await add("a")]).toEqual([1, 1, 2]);
});

test("a transaction is all or nothing, and a call that leaves one open fails, saying so", async () => {
  const put = (value) => `await db.run("INSERT INTO t VALUES (${value})");`;
  const { kernel, run } = await granted(DB, {
    work: `${TABLE} await db.transaction(async () => { ${put(1)} });
      return codeOf(db.transaction(async () => { ${put(2)} ${put(1)} }));`,
    open: `${TABLE} await db.query("BEGIN"); ${put(3)}`,
    undone: `${TABLE} await db.query("BEGIN"); ${put(4)} await codeOf(db.run("INSERT OR ROLLBACK INTO t VALUES (1)"));`,
    ROWS,
  });
  expect(await run("work")).toBe("CONFLICT");
  for (const name of ["open", "undone"]) {
    const { error } = await kernel.call(name, {}, ADA);
    expect(error).toMatchObject({ code: "INVALID_RESULT", message: expect.stringContaining("a transaction open") });
  }
  expect(await run("ROWS")).toEqual([1]);
});

test("calls side by side lose no update", async () => {
  const { run } = await granted(DB, {
    add: `${TABLE} await db.transaction(async () => {
      const [{ n }] = await db.query("SELECT count(*) AS n FROM t");
      await db.run("INSERT INTO t VALUES (?)", [n]); });`,
    ROWS,
  });
  await Promise.all([1, 2, 3, 4].map(() => run("add")));
  expect(await run("ROWS")).toEqual([0, 1, 2, 3]);
});

test("SQL reaches no file, extension or setting, while full-text search and temporary tables work", async () => {
  const dir = folder();
  const refused = [
    ...[`ATTACH '${dir}/a' AS a`, `VACUUM INTO '${dir}/b'`, "SELECT load_extension('x')"],
    ...["SELECT fts3_tokenizer('simple')", "CREATE VIRTUAL TABLE old USING fts3(a)", "PRAGMA max_page_count = 9999999"],
    ...["PRAGMA writable_schema = ON", "PRAGMA database_list", "SELECT * FROM pragma_database_list"],
    ...[`PRAGMA temp_store_directory = '${dir}'`, "PRAGMA main.JOURNAL_MODE = OFF", "PRAGMA page_size = 65536"],
  ];
  const body = `const { db } = ctx; const codes = [];
    for (const sql of ${JSON.stringify(refused)}) codes.push(await codeOf(db.query(sql)), await codeOf(db.exec(sql)));
    await db.exec("CREATE TEMP TABLE kept (a)");
    await db.query("SELECT * FROM kept");
    await db.exec("CREATE VIRTUAL TABLE f USING fts5(a); INSERT INTO f VALUES ('red fox'); PRAGMA user_version = 2");
    return [codes, await db.query("SELECT a FROM f WHERE f MATCH ?", ["fox"])];`;
  expect(await once(DB, body)).toEqual([
    refused.flatMap(() => ["PERMISSION_DENIED", "PERMISSION_DENIED"]),
    [{ a: "red fox" }],
  ]);
  expect(readdirSync(dir)).toEqual([]);
});

function descendantsOf(pid) {
  const children = readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").split(" ").filter(Boolean);
  return children.flatMap((child) => [child, ...descendantsOf(child)]);
}

jailTest("a database process sees its plugin's databases, and no other's, no store and no network", async () => {
  const { kernel, run } = await granted(DB, { ROWS });
  await run("ROWS");
  const [pid] = descendantsOf(process.pid).filter((each) =>
    /^[^\0]*node\0.*database\.m?js/.test(readFileSync(`/proc/${each}/cmdline`, "utf8")),
  );
  const files = pluginFiles("other.plugin", { make: TABLE }, { permissions: DB });
  await (await kernel.plugins.load({ files }, { grants: DB })).call("make", {}, BO);
  const databases = (dir) => readdirSync(dir, { recursive: true }).filter((name) => name.endsWith(".sql")).length;
  const root = `/proc/${pid}/root`;
  expect([databases(kernel.dataDir), databases(join(root, "databases"))]).toEqual([2, 1]);
  expect(["/", root].map((top) => existsSync(join(top, kernel.dataDir, "store.db")))).toEqual([true, false]);
  expect(readlinkSync(`/proc/${pid}/ns/net`)).not.toBe(readlinkSync("/proc/self/ns/net"));
});

test("random() differs between database processes that start together", async () => {
  const body = `await ctx.db.exec("BEGIN");
    const rows = await ctx.db.query("SELECT hex(randomblob(16)) AS value");
    await ctx.db.exec("COMMIT");
    return rows;`;
  const { run } = await granted(DB, { draw: body });
  const [one, two] = await Promise.all([run("draw"), run("draw", BO)]);
  expect(one).not.toEqual(two);
});

test("a connection that is kept for reads serves no other user, and no erased rows", async () => {
  const read = `return ctx.db.query("SELECT name FROM sqlite_schema WHERE type = 'table'");`;
  const { kernel, run } = await granted(DB, { make: TABLE, read });
  await run("make");
  expect([await run("read"), await run("read", BO), await run("read")]).toEqual([[{ name: "t" }], [], [{ name: "t" }]]);
  await kernel.forget({ userId: "ada" });
  expect(await run("read")).toEqual([]);
});

test("a wrong statement or parameter is refused with its cause", async () => {
  const body = `const { db } = ctx; return Promise.all([db.query("SELECT * FROM none"), db.query("SELECT 1; SELECT 2"),
    db.query("SELECT ?", [{}]), db.query("SELECT ?", ["a\\0b"]), db.query("SELECT 1", [1]), db.query("SELECT :a", { b: 1 }),
    db.query("SELECT ?", [2n ** 63n])].map(failure));`;
  const failures = await once(DB, body);
  expect(failures.map(({ code }) => code)).toEqual(Array(7).fill("INVALID_INPUT"));
  expect(failures.map(({ message }) => message).join("\n")).toMatch(
    /no such table.*\n.*db\.exec.*\nparams\[0\].*\n.*NUL/,
  );
});

test.each([
  ["SELECT ';' AS \"a;\"; -- b; c\n /* ; d */ ;", true],
  ["CREATE TRIGGER a AFTER INSERT ON t BEGIN SELECT CASE 1 WHEN 1 THEN 2 END; SELECT 1; END;", true],
  ["CREATE TRIGGER a AFTER INSERT ON t BEGIN SELECT 1; END; SELECT 2", false],
  ["SELECT 'it''s'; SELECT 2", false],
  ["-- nothing", false],
])("%j is one statement: %s", (sql, expected) => expect(isOneStatement(sql)).toBe(expected));

test("an endless query is stopped, and the rest of its transaction does not run without it", async () => {
  const body = `${TABLE} await db.exec("BEGIN; INSERT INTO t VALUES (1)");
    ctx.progress(0);
    const codes = [await codeOf(db.query("${ENDLESS}")), await codeOf(db.run("INSERT INTO t VALUES (2)"))];
    await db.exec("ROLLBACK");
    return [codes, await db.query("SELECT * FROM t")];`;
  const [clock, begun, queryTimeoutMs] = [testClock(), resolvers(), 55_000];
  const more = { kernel: { limits: { queryTimeoutMs } }, limits: { timeout_ms: 600_000 } };
  const { kernel } = await granted(DB, { it: body }, more);
  const calling = kernel.call("it", {}, { ...ADA, onProgress: begun.resolve });
  await begun.promise;
  await expect.poll(() => clock.hasTimer(queryTimeoutMs)).toBe(true);
  clock.skip(queryTimeoutMs);
  expect((await calling).observations.value).toEqual([["TIMEOUT", "CONFLICT"], []]);
});

test("an endless query holds up no other call of the same user, and ends with its own", async () => {
  const handlers = {
    spin: `${TABLE} const spinning = db.query("${ENDLESS}, sqlite_schema"); ctx.progress(0); await spinning;`,
    put: `${TABLE} await db.run("INSERT INTO t VALUES (random())")`,
  };
  const { kernel, run } = await granted(DB, handlers, { kernel: { limits: { queryTimeoutMs: 600_000 } } });
  const [begun, stop] = [resolvers(), new AbortController()];
  const spinning = kernel.call("spin", {}, { ...ADA, signal: stop.signal, onProgress: begun.resolve });
  await begun.promise;
  for (let n = 0; n < 3; n++) await run("put");
  stop.abort();
  expect((await spinning).error.code).toBe("CANCELLED");
});

test("a result, a value, the database and a query's memory each have a limit", async () => {
  const rows = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)";
  const body = `${TABLE} const messages = [];
    for (const sql of ["${rows} SELECT zeroblob(9999) FROM n", "SELECT zeroblob(1e8)", "${rows} INSERT INTO t SELECT randomblob(9999) FROM n",
      "${rows} SELECT i, zeroblob(500000) FROM n ORDER BY -i"]) messages.push((await failure(db.query(sql))).message);
    return [messages.map((message) => /limits\\.(\\w+)/.exec(message)?.[1] ?? message), await db.query("SELECT * FROM t")];`;
  const limits = { valueBytes: MiB, databaseBytes: MiB, queryTimeoutMs: 25_000 };
  expect(await once(DB, body, { kernel: { limits } })).toEqual([
    ["valueBytes", "valueBytes", "databaseBytes", "memory_mb"],
    [],
  ]);
});
