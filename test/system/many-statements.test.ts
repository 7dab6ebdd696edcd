import { expect, test } from "vitest";
import { once } from "../permissions/storage-support.ts";

const DB = ["database_access"];

test("a thousand statements in one call leave no connection behind", async () => {
  const body = `let sum = 0; for (let n = 0; n < 1200; n++) sum += (await ctx.db.query("SELECT 1 AS n"))[0].n; return sum;`;
  expect(await once(DB, body, { limits: { timeout_ms: 300_000 } })).toBe(1200);
});
