import type { DatabaseSyncInstance } from "@photostructure/sqlite";
import { getLoadablePath } from "sqlite-vec";
import { GloveboxError } from "../../../../src/errors.ts";
import { type Limits, limitExceeded } from "../../../../src/limits.ts";
import type { Packed, WireVector, Work } from "../messages.ts";
import { connect, disconnect, limitSize, sizeReader } from "./connect.ts";
import { packList, rowsOf } from "./rows.ts";

type VectorWork = Exclude<Work, { sql: string }>;
type Match = { id: string; score: number; metadata: string };

/** sqlite-vec's own limit. */
const MAX_DIMENSIONS = 8192;
const FLOAT_BYTES = 4;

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
  readonly #size: () => number;

  constructor(file: string, limits: Limits) {
    this.#limits = limits;
    this.#db = connect(file, limits, true);
    this.#size = sizeReader(this.#db);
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
    return this.#size();
  }

  /** Does one piece of work, whole or not at all. */
  perform(work: VectorWork, blobs: Uint8Array | null, maxBytes: number): Packed {
    const db = this.#db;
    limitSize(db, maxBytes);
    db.exec(work.kind === "nearest" ? "BEGIN" : "BEGIN IMMEDIATE");
    try {
      const packed = packList(perform(db, this.#limits, work, blobs), this.#limits, ({ id, score, metadata }) => {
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

function perform(
  db: DatabaseSyncInstance,
  limits: Limits,
  work: VectorWork,
  blobs: Uint8Array | null,
): Iterable<Match> {
  let held: number | undefined = db.prepare("SELECT vec_length(vector) AS n FROM vectors LIMIT 1").get()?.n;
  if (work.kind === "nearest") {
    const vector = direction(blobs, work.vector, "The query's vector", held);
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
    const vector = direction(blobs, item.vector, `items[${index}].vector`, held);
    held = vector.length / FLOAT_BYTES;
    put.run(JSON.stringify(item.id), metadata, vector);
  }
  return [];
}

/** A vector's bytes, once they are known to be a direction that fits the index. */
function direction(blobs: Uint8Array | null, range: WireVector, name: string, dimensions?: number): Uint8Array {
  const refuse = (problem: string) => new GloveboxError("INVALID_INPUT", `${name} ${problem}.`);
  const given = blobs?.subarray(...range) ?? new Uint8Array();
  const length = Math.floor(given.length / FLOAT_BYTES);
  if (length > MAX_DIMENSIONS) throw refuse(`has ${length} numbers; the most is ${MAX_DIMENSIONS}`);
  if (length !== (dimensions ?? length)) throw refuse(`has ${length} numbers, but the index's have ${dimensions}`);
  const bytes = new Uint8Array(given.subarray(0, length * FLOAT_BYTES));
  let largest = 0;
  for (const number of new Float32Array(bytes.buffer)) largest = Math.max(largest, Math.abs(number));
  if (largest === 0) throw refuse("has no direction: it needs a number other than 0");
  // The SDKs scale a vector so that its largest number is 1, and send NaN for what is no finite number.
  if (largest !== 1) throw refuse("must hold only numbers");
  return bytes;
}

function loadVectorFunctions(db: DatabaseSyncInstance): void {
  try {
    db.loadExtension(getLoadablePath());
  } catch {
    const needs = "It needs macOS, or Linux with glibc and not musl, and npm's optional dependencies";
    throw new GloveboxError("UNAVAILABLE", `sqlite-vec does not load on this machine. ${needs}.`);
  }
}
