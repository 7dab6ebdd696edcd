import * as z from "zod";
import { withoutNul } from "../../../src/formats/shape.ts";
import { MiB } from "../../../src/limits.ts";
import type { WireValue } from "../../../src/protocol/sql.ts";
import { isObject, type JsonObject } from "../../../src/values/json.ts";
import type { ServiceEnvironment } from "../context.ts";
import { listOf, type Request, type ServiceGroup, service, tableOf } from "../service.ts";
import { Connection, type DatabasePermit } from "./connection.ts";
import type { WireVector, Work } from "./messages.ts";
import { Pool } from "./pool.ts";

/** SQLite's own limit. */
const MAX_PARAMETERS = 32_766;

const isCount = (given: unknown): boolean => Number.isSafeInteger(given) && (given as number) >= 0;
const isRange = (given: unknown): boolean => Array.isArray(given) && given.length === 2 && given.every(isCount);

// By hand, since zod would hold the application's thread too long for a statement's thousands of values.
const value = z.custom<WireValue>((given) => {
  if (!isObject(given)) return given === null || typeof given === "string" || typeof given === "number";
  const { blob, integer } = given;
  if (Object.keys(given).length !== 1) return false;
  if (Array.isArray(blob)) return isRange(blob);
  return typeof integer === "string" && /^-?\d{1,19}$/.test(integer);
}, "is no value that SQLite holds");
const scalar = z.custom<string | number | boolean | null>(
  (given) => given === null || typeof given !== "object",
  "must be a string, a number, true, false or null",
);

const STATEMENT = z.object({
  sql: withoutNul.max(MiB),
  params: z.union([listOf(value, MAX_PARAMETERS), tableOf(value, MAX_PARAMETERS)], {
    error: `a statement takes at most ${MAX_PARAMETERS} parameters, each a value that SQLite holds`,
  }),
});

/** Items of one request, and matches of one query. */
const MAX_ITEMS = 10_000;

const id = z.string().min(1).max(512);
// Its numbers are checked in the database's process, off the kernel's thread.
const vector = z.custom<WireVector>(isRange, "must be a list of numbers");
const metadata = z.custom<JsonObject>(isObject, "must be an object").default({});

const UPSERT = z.object({ items: listOf(z.strictObject({ id, vector, metadata }), MAX_ITEMS) });
const REMOVE = z.object({ ids: listOf(id, MAX_ITEMS) });
const QUERY = z.strictObject({
  vector,
  k: z.int().min(0).max(MAX_ITEMS).default(10),
  where: tableOf(scalar, MAX_ITEMS).default({}),
});

/** `ctx.db` and `ctx.vectors`, which share their processes. */
export function create(environment: ServiceEnvironment): ServiceGroup {
  const pool = new Pool(environment);
  const perform = ({ call, permit, bytes }: Request<unknown, DatabasePermit>, work: Work) =>
    call.state(Connection).serve(pool, permit, work, bytes);
  return {
    services: [
      service("db.query", STATEMENT, (request) => perform(request, { kind: "query", ...request.args })),
      service("db.run", STATEMENT, (request) => perform(request, { kind: "run", ...request.args })),
      service("db.exec", STATEMENT, (request) => perform(request, { kind: "exec", ...request.args })),
      service("vectors.upsert", UPSERT, (request) => perform(request, { kind: "upsert", ...request.args })),
      service("vectors.query", QUERY, (request) => perform(request, { kind: "nearest", ...request.args })),
      service("vectors.remove", REMOVE, (request) => perform(request, { kind: "remove", ...request.args })),
    ],
    close: () => pool.close(),
  };
}
