// A database process. SQLite's binding cannot interrupt a query, so the kernel runs them here, where it can kill them.
import { join } from "node:path";
import type { Outcome, Task } from "../messages.ts";
import { explain } from "./connect.ts";
import { Sql } from "./sql.ts";
import { performOnVectors } from "./vectors.ts";

let sql: Sql | undefined;

function attempt({ work, folder, limits }: Exclude<Task, "close">): Pick<Outcome, "packed" | "error"> {
  try {
    if (!("sql" in work)) return { packed: performOnVectors(join(folder, "vectors.db"), limits, work) };
    sql ??= new Sql(join(folder, "sql.db"), limits);
    return { packed: sql.perform(work) };
  } catch (error) {
    return { error: explain(error, limits) };
  }
}

function answer(task: Task): Outcome {
  const done = task === "close" ? {} : attempt(task);
  // No connection outlasts its use, so the process can serve another user next, and an erased file is never read.
  if (task === "close" || !sql?.hasState) {
    sql?.close();
    sql = undefined;
  }
  return { ...done, hasState: sql !== undefined, inTransaction: sql?.inTransaction ?? false };
}

// Only a collection frees a statement, and with the last of them a connection's files.
const COLLECT_AFTER_TASKS = 64;
const collectWhenIdle = setTimeout(() => gc?.(), 100);
let tasks = 0;

process.on("message", (task: Task) => {
  process.send?.(answer(task));
  if (++tasks % COLLECT_AFTER_TASKS === 0) gc?.();
  collectWhenIdle.refresh();
});
process.send?.("ready");
