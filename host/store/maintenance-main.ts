// The maintenance process. It does one job, and ends with the process that started it.
import { errorInfo } from "../../src/errors.ts";
import { storeFailed } from "./failure.ts";
import type { Order, Report } from "./maintenance.ts";
import { Store } from "./store.ts";

process.once("disconnect", () => process.exit(1));
process.once("message", async (order: Order) => {
  const report: Report = await Store.maintain(order).then(
    (value) => ({ value }),
    (error) => ({ error: errorInfo(storeFailed(error)) }),
  );
  process.send?.(report, () => process.exit(0));
});
