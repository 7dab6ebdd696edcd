import * as z from "zod";
import { MiB } from "../../../src/limits.ts";
import { isObject, type JsonObject } from "../../../src/values/json.ts";
import type { ServiceEnvironment } from "../context.ts";
import { type Request, type ServiceGroup, service } from "../service.ts";
import { Connection, type DatabasePermit } from "./connection.ts";
import type { Work } from "./messages.ts";
import { Pool } from "./pool.ts";

/** SQLite's own limit. */
const MAX_PARAMETERS = 32_766;

const value = z.union([
  z.string(),
  z.number(),
  z.null(),
  z.strictObject({ integer: z.string().regex(/^-?\d{1,19}$/) }),
  z.strictObject({ blob: z.tuple([z.int().min(0), z.int().min(0)]) }),
]);

const STATEMENT = z.object({
  sql: z
    .string()
    .max(MiB)
    .refine((sql) => !sql.includes("\0"), "cannot hold a NUL character"),
  params: z
    .unknown()
    // Counted first, since checking millions would hold the kernel's thread.
    .refine((params) => (Array.isArray(params) ? params : Object.keys(params ?? {})).length <= MAX_PARAMETERS, {
      error: `a statement takes at most ${MAX_PARAMETERS} parameters`,
    })
    .pipe(z.union([z.array(value), z.record(z.string(), value)])),
});

/** Items of one request, and matches of one query. */
const MAX_ITEMS = 10_000;

const id = z.string().min(1).max(512);
// Its numbers are checked in the database's process, off the kernel's thread.
const vector = z.custom<unknown[]>(Array.isArray, "must be a list of numbers");
const metadata = z.custom<JsonObject>(isObject, "must be an object").default({});
const some = <Item extends z.ZodType>(item: Item) =>
  z
    .custom((list) => Array.isArray(list) && list.length <= MAX_ITEMS, `must be a list of at most ${MAX_ITEMS}`)
    .pipe(z.array(item));

const UPSERT = z.object({ items: some(z.strictObject({ id, vector, metadata })) });
const REMOVE = z.object({ ids: some(id) });
const QUERY = z.strictObject({
  vector,
  k: z.int().min(0).max(MAX_ITEMS).default(10),
  where: z.record(z.string(), z.union([z.string(), z.number(), z.boolean(), z.null()])).default({}),
});

/** `ctx.db` and `ctx.vectors`, which share their processes. */
export function create({ limits, memory }: ServiceEnvironment): ServiceGroup {
  const pool = new Pool(limits, memory);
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
