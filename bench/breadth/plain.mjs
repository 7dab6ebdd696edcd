// A `ctx` with no sandbox, checks or quotas: Node's own functions, and SQLite in this process.
import { execFile } from "node:child_process";
import { mkdir, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { DatabaseSync } from "@photostructure/sqlite";
import { getLoadablePath } from "sqlite-vec";

const NEAREST = "SELECT metadata FROM vectors ORDER BY vec_distance_cosine(vector, ?) LIMIT ?";

export const run = (program, args) => promisify(execFile)(program, args, { maxBuffer: 2 ** 28 });

export function plainContext(folder) {
  const db = new DatabaseSync(join(folder, "plain.db"), { allowExtension: true });
  db.enableLoadExtension(true);
  db.loadExtension(getLoadablePath());
  db.exec("PRAGMA journal_mode = WAL; CREATE TABLE vectors (id TEXT PRIMARY KEY, metadata TEXT, vector BLOB)");
  const statements = {};
  const prepared = (sql) => (statements[sql] ??= db.prepare(sql));
  const bytes = (vector) => new Uint8Array(vector.buffer);
  async function transaction(work) {
    db.exec("BEGIN");
    const result = await work();
    db.exec("COMMIT");
    return result;
  }
  const forAll = (sql, rows) => transaction(() => rows.map((row) => prepared(sql).run(...row)));
  return {
    fetch,
    exec: run,
    db: {
      transaction,
      exec: (sql) => db.exec(sql),
      run: (sql, params) => prepared(sql).run(...params),
      query: (sql, params) => prepared(sql).all(...params),
    },
    vectors: {
      upsert: (items) =>
        forAll(
          "REPLACE INTO vectors VALUES (?, ?, ?)",
          items.map(({ id, metadata, vector }) => [id, JSON.stringify(metadata), bytes(vector)]),
        ),
      query: (vector, k) =>
        prepared(NEAREST)
          .all(bytes(vector), k)
          .map((row) => ({ metadata: JSON.parse(row.metadata) })),
      remove: (ids) =>
        forAll(
          "DELETE FROM vectors WHERE id = ?",
          ids.map((id) => [id]),
        ),
    },
    files: {
      async write(path, content) {
        await mkdir(dirname(join(folder, path)), { recursive: true });
        await writeFile(join(folder, path), content);
      },
      read: (path) => readFile(join(folder, path)),
      readText: (path) => readFile(join(folder, path), "utf8"),
      list: (path) => readdir(join(folder, path), { withFileTypes: true }),
      remove: (path, options) => rm(join(folder, path), options),
    },
  };
}
