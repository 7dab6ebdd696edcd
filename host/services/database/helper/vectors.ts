import type { DatabaseSyncInstance } from "@photostructure/sqlite";
import { getLoadablePath } from "sqlite-vec";
import { GloveboxError } from "../../../../src/errors.ts";
import { type Limits, limitExceeded } from "../../../../src/limits.ts";
import type { Packed, Work } from "../messages.ts";
import { connect, disconnect, limitSize, sizeOf } from "./connect.ts";
import { packList, rowsOf } from "./rows.ts";

type VectorWork = Exclude<Work, { sql: string }>;
type Match = { id: string; score: number; metadata: string };

/** sqlite-vec's own limit. */
const MAX_DIMENSIONS = 8192;

// A plain table. sqlite-vec's own kind also searches every row, and would set aside 1,024 rows' room for each user.
// An id is kept as JSON text, so that any string survives.
const SCHEMA = `CREATE TABLE IF NOT EXISTS vectors
  (id TEXT PRIMARY KEY, metadata TEXT NOT NULL, vector BLOB NOT NULL) STRICT`;

const NEAREST = `SELECT id, 1 - vec_distance_cosine(vector, :vector) AS score, metadata FROM vectors
  WHERE :wanted = '{}' OR NOT EXISTS (SELECT 1 FROM json_each(:wanted) AS wanted WHERE NOT EXISTS (
    SELECT 1 FROM json_each(metadata) AS held
    WHERE held.key = wanted.key AND held.type = wanted.type AND held.atom IS wanted.atom))
  ORDER BY score DESC, id LIMIT :k`;

/** A plugin's index. */
export class Vectors {
  readonly hasState = false;
  readonly #db: DatabaseSyncInstance;
  readonly #limits: Limits;

  constructor(file: string, limits: Limits) {
    this.#limits = limits;
    this.#db = connect(file, limits, true);
    try {
      this.#db.enableLoadExtension(true);
      loadVectorFunctions(this.#db);
      this.#db.exec(SCHEMA);
    } catch (error) {
      this.close();
      throw error;
    }
  }

  get fileBytes(): number {
    return sizeOf(this.#db);
  }

  /** Does one piece of work, whole or not at all. */
  perform(work: VectorWork, maxBytes: number): Packed {
    const db = this.#db;
    limitSize(db, maxBytes);
    db.exec(work.kind === "nearest" ? "BEGIN" : "BEGIN IMMEDIATE");
    try {
      const packed = packList(perform(db, this.#limits, work), this.#limits, ({ id, score, metadata }) => {
        return `{"id":${id},"score":${Math.max(-1, Math.min(1, score))},"metadata":${metadata}}`;
      });
      db.exec("COMMIT");
      return packed;
    } finally {
      if (db.isTransaction) db.exec("ROLLBACK");
    }
  }

  close(): void {
    disconnect(this.#db);
  }
}

function perform(db: DatabaseSyncInstance, limits: Limits, work: VectorWork): Iterable<Match> {
  const held: number | undefined = db.prepare("SELECT vec_length(vector) AS n FROM vectors LIMIT 1").get()?.n;
  if (work.kind === "nearest") {
    const vector = direction(work.vector, "The query's vector", held);
    return rowsOf(db.prepare(NEAREST), [{ vector, wanted: JSON.stringify(work.where), k: work.k }]);
  }
  if (work.kind === "remove") {
    const remove = db.prepare("DELETE FROM vectors WHERE id = ?");
    for (const id of work.ids) remove.run(JSON.stringify(id));
    return [];
  }
  const put = db.prepare("INSERT OR REPLACE INTO vectors VALUES (?, ?, ?)");
  for (const [index, item] of work.items.entries()) {
    const metadata = JSON.stringify(item.metadata);
    if (Buffer.byteLength(metadata) > limits.metadataBytes) {
      throw limitExceeded(`items[${index}].metadata is too large`, limits, "metadataBytes");
    }
    const vector = direction(item.vector, `items[${index}].vector`, held ?? work.items[0]?.vector.length);
    put.run(JSON.stringify(item.id), metadata, vector);
  }
  return [];
}

/** Cosines ignore length, so a vector is scaled first: 32-bit floats would lose very large or small numbers. */
function direction(vector: unknown[], name: string, dimensions = vector.length): Uint8Array {
  const refuse = (problem: string) => new GloveboxError("INVALID_INPUT", `${name} ${problem}.`);
  if (vector.length > MAX_DIMENSIONS) throw refuse(`has ${vector.length} numbers; the most is ${MAX_DIMENSIONS}`);
  if (vector.length !== dimensions) throw refuse(`has ${vector.length} numbers, but the index's have ${dimensions}`);
  if (!vector.every((number) => typeof number === "number")) throw refuse("must hold only numbers");
  const largest = vector.reduce((most, number) => Math.max(most, Math.abs(number)), 0);
  if (largest === 0 || !Number.isFinite(largest)) throw refuse("has no direction: it needs a number other than 0");
  return new Uint8Array(Float32Array.from(vector, (number) => number / largest).buffer);
}

function loadVectorFunctions(db: DatabaseSyncInstance): void {
  try {
    db.loadExtension(getLoadablePath());
  } catch {
    const needs = "It needs macOS, or Linux with glibc and not musl, and npm's optional dependencies";
    throw new GloveboxError("UNAVAILABLE", `sqlite-vec does not load on this machine. ${needs}.`);
  }
}
