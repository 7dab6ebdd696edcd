// The maintenance process. It does one job, or one checkpoint after another, and ends with the process that started it.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { errorInfo } from "../../src/errors.ts";
import { Database } from "./database.ts";
import { storeFailed } from "./failure.ts";
import type { Order, Report } from "./maintenance.ts";
import { Store } from "./store.ts";

async function checkpoint({ dataDir, rootDir }: Order): Promise<void> {
  // Between two statements, so that the list of written pages stays true.
  if (process.listenerCount("SIGTERM") === 0) process.once("SIGTERM", () => process.exit(0));
  const file = join(dataDir, "store.db");
  // A tenant may have been removed since it asked.
  if (!existsSync(file)) return;
  const db = await Database.open(file, join(rootDir, "store.db"));
  await db.log.shorten().finally(() => db.close());
}

process.once("disconnect", () => process.exit(1));
process.on("message", async (order: Order) => {
  const report: Report = await (order.job.kind === "checkpoint" ? checkpoint(order) : Store.maintain(order)).then(
    (value) => ({ value }),
    (error) => ({ error: errorInfo(storeFailed(error)) }),
  );
  process.send?.(report, () => {});
});
