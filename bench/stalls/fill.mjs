// Fills a store in bulk, with the very rows that storing artifacts one by one would write. The `verify` case checks that.
import { hash as digest, randomUUID } from "node:crypto";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { isMainThread, parentPort, Worker, workerData } from "node:worker_threads";
import { DatabaseSync } from "@photostructure/sqlite";

const PER_USER = 100;
/** So many artifacts share a content file. */
const PER_FILE = 20;
const YEAR_MS = 365 * 86_400_000;

/**
 * Users' rows are interleaved. The first hundredth is a year old, and the user `large` has another. It runs on a
 * thread of its own, so that collecting its garbage is charged to no case.
 */
export async function fill(dataDir, count) {
  const worker = new Worker(new URL(import.meta.url), { workerData: { dataDir, count } });
  const [[filled]] = await Promise.all([once(worker, "message"), once(worker, "exit")]);
  return filled;
}

if (!isMainThread) parentPort.postMessage(write(workerData));

function write({ dataDir, count }) {
  const sha256Of = (text) => digest("sha256", text);
  const hashOf = (value) => sha256Of(JSON.stringify(value));
  const randomId = () => randomUUID().replaceAll("-", "");
  const db = new DatabaseSync(join(dataDir, "store.db"));
  db.exec("PRAGMA journal_mode = OFF; PRAGMA cache_size = -1000000; PRAGMA temp_store = MEMORY; BEGIN");
  // An index is far quicker to sort once than to keep in order row by row.
  const sql = "SELECT name, sql FROM sqlite_schema WHERE type = 'index' AND sql IS NOT NULL";
  const indexes = db.prepare(sql).all();
  for (const { name } of indexes) db.exec(`DROP INDEX ${name}`);
  const insert = (table, columns) => db.prepare(`INSERT INTO ${table} VALUES (${Array(columns).fill("?")})`);
  const [artifacts, events] = [insert("artifacts", 11), insert("events", 12)];
  const old = Math.floor(count / 100);
  let [hash, sha256, size] = ["", "", 0];
  for (let seq = 1; seq <= count; seq++) {
    if (seq % PER_FILE === 1) {
      const text = `The content of artifact ${seq}`;
      [sha256, size] = [sha256Of(text), text.length];
      writeFileSync(join(dataDir, "content", sha256), text);
    }
    const [id, name, visibility, type] = [randomId(), `${seq}.txt`, "research", "artifact.added"];
    const time = Date.now() - (seq <= old ? YEAR_MS : 0);
    const user =
      seq <= old ? `old-${seq % 100}` : seq % 100 === 0 ? "large" : `user-${seq % Math.ceil(count / PER_USER)}`;
    const record = JSON.stringify({
      id,
      name,
      type: "other",
      kind: null,
      mediaType: "text/plain",
      visibility,
      sha256,
      size,
      metadata: {},
      parents: [],
      producer: null,
    });
    const row = {
      seq,
      id,
      time,
      scope: `${user.length}:${user}:s`,
      user_id: user,
      session_id: "s",
      run_id: "",
      visibility,
      size,
      record,
      all_parents: "[]",
    };
    artifacts.run(...Object.values(row));
    const data = JSON.stringify({ id, name, kind: null, visibility, sha256, size });
    const body = [randomId(), user, null, null, data, `artifacts/${id}`, hashOf(row)];
    const bodyHash = hashOf(body);
    hash = hashOf([hash, seq, time, type, bodyHash]);
    events.run(seq, time, type, bodyHash, hash, ...body);
  }
  insert("chain_head", 3).run(1, count, hash);
  db.exec("INSERT INTO content_refs SELECT 'artifacts/' || id, record ->> 'sha256', size FROM artifacts ORDER BY 1");
  for (const { sql } of indexes) db.exec(sql);
  db.exec("COMMIT; PRAGMA journal_mode = WAL");
  db.close();
  return { old };
}
