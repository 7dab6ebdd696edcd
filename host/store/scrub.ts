// `secure_delete` zeroes a deleted row, but not the copies of it that SQLite left behind when it moved rows between
// pages. Those lie in bytes that the format leaves unused, so they can be zeroed in place, and a crash half-way harms
// nothing.
import { openSync } from "node:fs";
import type { Database } from "./database.ts";
import { DatabaseFile, MAX_PAGES } from "./database-file.ts";
import { io } from "./failure.ts";
import { letOthersWrite } from "./write-queue.ts";
import { PageSet } from "./written-pages.ts";

/** Other writers get a turn after this many. */
const PAGES_AT_ONCE = 16_384;
const GROWTH_PAGES = 2 ** 20;

/** Leaves no trace of deleted rows, in the database or its log. Only for the maintenance process. */
export async function scrub(db: Database): Promise<void> {
  // Others may add pages meanwhile. A file with `auto_vacuum` has pointer maps, which could pass for b-tree pages.
  if (db.pragma("page_count") >= MAX_PAGES - GROWTH_PAGES || db.pragma("auto_vacuum") !== 0) await db.vacuum();
  else {
    // It is never closed: that would drop every lock that SQLite holds on the file in this process.
    const descriptor = io(() => openSync(db.file, "r+"));
    for (let isFirst = true; ; isFirst = false) {
      const isDone = await db.log.editFile(() => scrubSome(db, new DatabaseFile(descriptor), isFirst));
      if (isDone) break;
      await letOthersWrite();
    }
  }
  await db.log.empty();
  // SQLite does not sync a log that it cuts, and a power cut could bring the old one back.
  await db.syncLog();
}

/** Says whether none is left. A page that others write between two turns is listed again. */
function scrubSome({ log: { written } }: Database, file: DatabaseFile, isFirst: boolean): boolean {
  const listed = written.read();
  const pages = listed ?? new PageSet(Buffer.alloc((file.pages >>> 3) + 1, 0xff));
  // Where the list cannot be kept, a later turn would begin again.
  const room = listed || isFirst ? PAGES_AT_ONCE : Number.POSITIVE_INFINITY;
  // Page 1 holds only the schema.
  let number = 2;
  for (; number <= file.pages && file.pagesRead < room; number++) {
    if (!pages.has(number)) continue;
    file.zeroUnused(number);
    pages.delete(number);
  }
  file.sync();
  written.replace(pages);
  return number > file.pages;
}
