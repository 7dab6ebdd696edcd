import * as z from "zod";
import { isObject, type JsonObject } from "../../../src/values/json.ts";
import type { Use } from "../../authority/guard.ts";
import type { ServiceEnvironment } from "../context.ts";
import { Connection } from "../database/connection.ts";
import { Pool } from "../database/pool.ts";
import { type ServiceGroup, service } from "../service.ts";

const USE: Use = { permission: "vector_store", action: "use its vectors" };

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

/** `ctx.vectors`. */
export function create(environment: ServiceEnvironment): ServiceGroup {
  return {
    requests: {
      upsert: service(UPSERT, (call, args) => call.state(Connection).serve(USE, { kind: "upsert", ...args })),
      query: service(QUERY, (call, args) => call.state(Connection).serve(USE, { kind: "nearest", ...args })),
      remove: service(REMOVE, (call, args) => call.state(Connection).serve(USE, { kind: "remove", ...args })),
    },
    close: () => Pool.of(environment).close(),
  };
}
