// The maintenance process. It does one job, or one checkpoint after another, and ends with the process that started it.
import { join } from "node:path";
import { errorInfo } from "../../src/errors.ts";
import { Database } from "./database.ts";
import { storeFailed } from "./failure.ts";
import type { Order, Report } from "./maintenance.ts";
import { Store } from "./store.ts";

let db: Database | undefined;

async function checkpoint({ dataDir, rootDir }: Order): Promise<void> {
  // Between two statements, so that the list of written pages stays true.
  if (!db) process.once("SIGTERM", () => process.exit(0));
  db ??= await Database.open(join(dataDir, "store.db"), join(rootDir, "store.db"));
  await db.log.shorten();
}

process.once("disconnect", () => process.exit(1));
process.on("message", async (order: Order) => {
  const report: Report = await (order.job.kind === "checkpoint" ? checkpoint(order) : Store.maintain(order)).then(
    (value) => ({ value }),
    (error) => ({ error: errorInfo(storeFailed(error)) }),
  );
  process.send?.(report, () => {});
});
