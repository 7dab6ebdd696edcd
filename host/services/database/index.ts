import * as z from "zod";
import { MiB } from "../../../src/limits.ts";
import type { Use } from "../../authority/guard.ts";
import type { ServiceEnvironment } from "../context.ts";
import { type ServiceGroup, service } from "../service.ts";
import { Connection } from "./connection.ts";
import { Pool } from "./pool.ts";

const USE: Use = { permission: "database_access", action: "use its database" };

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

/** `ctx.db`. */
export function create(environment: ServiceEnvironment): ServiceGroup {
  const statement = (kind: "query" | "run" | "exec") =>
    service(STATEMENT, (call, args, blobs) => call.state(Connection).serve(USE, { kind, ...args }, blobs));
  return {
    requests: { query: statement("query"), run: statement("run"), exec: statement("exec") },
    close: () => Pool.of(environment).close(),
  };
}
