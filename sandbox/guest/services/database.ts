import { GloveboxError } from "../../../src/errors.ts";
import { limitExceeded } from "../../../src/limits.ts";
import { readSqlValue, SqlWriter, type WireValue } from "../../../src/protocol/sql.ts";
import type { Database, SqlChanges, SqlParams, Vector, VectorMatch, Vectors } from "../../../src/sdk/storage.ts";
import { findJsonFault } from "../../../src/values/json.ts";
import { utf8Length } from "../../../src/values/text.ts";
import type { GuestCall } from "../call.ts";
import { type Download, readAll } from "../streams.ts";

/** A list comes as its JSON text, and then the blobs that it points into. */
async function askForList<Item>(call: GuestCall, name: string, args: unknown, blobs?: Uint8Array) {
  const { value, bytes } = await call.request<{ textBytes: number; download?: Download }>(name, args, blobs);
  const packed = value.download ? await readAll(call, value.download) : (bytes as Uint8Array);
  const items: Item[] = JSON.parse(new TextDecoder().decode(packed.subarray(0, value.textBytes)));
  // A plain view, since a Buffer's `slice` would not copy.
  const rest = new Uint8Array(packed.buffer, packed.byteOffset + value.textBytes, packed.length - value.textBytes);
  return { items, blobs: rest };
}

/** They count against `valueBytes` together with the arguments that point into them. */
function blobsFor({ limits }: GuestCall, args: unknown, writer: SqlWriter, problem: string): Uint8Array {
  // The request itself refuses arguments that JSON cannot hold.
  const hasBlobs = writer.blobBytes > 0 && !findJsonFault(args, limits.valueDepth);
  if (hasBlobs && writer.blobBytes + utf8Length(JSON.stringify(args)) > limits.valueBytes) {
    throw limitExceeded(problem, limits, "valueBytes");
  }
  return writer.bytes();
}

function wireValue(writer: SqlWriter, value: unknown, name: string): WireValue {
  if (typeof value === "boolean") return Number(value);
  if (value instanceof Date) return value.toISOString();
  const isBindable = ["string", "number", "bigint"].includes(typeof value) || value instanceof Uint8Array;
  if (isBindable || value === null) return writer.write(value as Parameters<SqlWriter["write"]>[0]);
  const kinds = "a string, number, bigint, boolean, Date, Uint8Array or null";
  throw new GloveboxError("INVALID_INPUT", `params[${name}] must be ${kinds}. Store an object as JSON text.`);
}

export function databaseFor(call: GuestCall): Database {
  async function send<Row>(name: string, sql: string, given: SqlParams = []): Promise<Row[]> {
    if (typeof given !== "object" || given === null || given instanceof Uint8Array || given instanceof Date) {
      throw new GloveboxError("INVALID_INPUT", "params is a list, or an object for named parameters.");
    }
    const writer = new SqlWriter();
    const params = Array.isArray(given)
      ? Array.from(given, (value, index) => wireValue(writer, value, `${index}`))
      : Object.fromEntries(Object.entries(given).map(([key, value]) => [key, wireValue(writer, value, key)]));
    const args = { sql, params };
    const sent = blobsFor(call, args, writer, "The statement's parameters are too large");
    const { items, blobs } = await askForList<Record<string, unknown>>(call, name, args, sent);
    for (const row of items) {
      for (const key of Object.keys(row)) row[key] = readSqlValue(row[key] as WireValue, blobs);
    }
    return items as Row[];
  }

  const db: Database = {
    query: (sql, params) => send("db.query", sql, params),
    run: async (sql, params) => (await send<SqlChanges>("db.run", sql, params))[0] as SqlChanges,
    exec: async (sql) => void (await send("db.exec", sql)),
    async transaction(work) {
      await db.exec("BEGIN IMMEDIATE");
      try {
        const result = await work(db);
        await db.exec("COMMIT");
        return result;
      } catch (error) {
        // If this fails too, the call's end rolls it back.
        await db.exec("ROLLBACK").catch(() => {});
        throw error;
      }
    },
  };
  return db;
}

/** Cosines ignore length, so a vector is scaled first: 32-bit floats would lose very large or small numbers. */
function wireVector(writer: SqlWriter, vector: Vector): [start: number, end: number] | null {
  if (!Array.isArray(vector) && !ArrayBuffer.isView(vector)) return null;
  const floats = new Float32Array(vector.length);
  let largest = 0;
  for (let at = 0; at < floats.length; at++) {
    const number = vector[at];
    largest = Math.max(largest, typeof number === "number" ? Math.abs(number) : Number.NaN);
  }
  if (!Number.isFinite(largest)) floats.fill(Number.NaN);
  else if (largest > 0) for (let at = 0; at < floats.length; at++) floats[at] = (vector[at] as number) / largest;
  return (writer.write(new Uint8Array(floats.buffer)) as Extract<WireValue, { blob: unknown }>).blob;
}

export function vectorsFor(call: GuestCall): Vectors {
  async function send(name: string, argsOf: (wire: (vector: Vector) => unknown) => object): Promise<VectorMatch[]> {
    const writer = new SqlWriter();
    const args = argsOf((vector) => wireVector(writer, vector));
    const sent = blobsFor(call, args, writer, `The arguments of ${name} are too large`);
    return (await askForList<VectorMatch>(call, name, args, sent)).items;
  }
  return {
    async upsert(given) {
      await send("vectors.upsert", (wire) => ({
        items: Array.isArray(given) ? given.map((item) => ({ ...item, vector: wire(item?.vector) })) : given,
      }));
    },
    query: (vector, k, options) => send("vectors.query", (wire) => ({ ...options, vector: wire(vector), k })),
    remove: async (ids) => void (await call.ask("vectors.remove", { ids })),
  };
}
