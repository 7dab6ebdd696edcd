// `secure_delete` zeroes a deleted row, but not the copies of it that SQLite left behind when it moved rows between
// pages. Those lie in bytes that the format leaves unused, so they can be zeroed in place, and a crash half-way harms
// nothing. See https://www.sqlite.org/fileformat.html.
import { fsyncSync, openSync, readSync, writeSync } from "node:fs";
import type { Database } from "./database.ts";
import { io, storeFailed } from "./failure.ts";
import { letOthersWrite } from "./write-queue.ts";
import { PageSet } from "./written-pages.ts";

/** Other writers get a turn after this many. */
const PAGES_AT_ONCE = 16_384;
/** Below this many pages, an overflow page begins with a 0 or a 1, and so cannot pass for a b-tree's. */
const MAX_PAGES = 2 ** 25;
/** By a b-tree page's first byte: two kinds of interior page, and two of leaf. */
const HEADER_BYTES: Record<number, number> = { 2: 12, 5: 12, 10: 8, 13: 8 };

type Range = [from: number, to: number];

/** Leaves no trace of deleted rows, in the database or its log. Only for the maintenance process. */
export async function scrub(db: Database): Promise<void> {
  if (db.pragma("page_count") >= MAX_PAGES || db.pragma("auto_vacuum") !== 0) await db.vacuum();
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
  let room = listed || isFirst ? PAGES_AT_ONCE : Number.POSITIVE_INFINITY;
  const free = file.freePages();
  // Page 1 holds only the schema.
  let number = 2;
  for (; number <= file.pages && room > 0; number++) {
    if (!pages.has(number)) continue;
    const page = file.read(number);
    const used = free.get(number);
    file.zero(number, page, used === undefined ? unusedIn(page) : [[used, page.length]]);
    pages.delete(number);
    room--;
  }
  file.sync();
  written.replace(pages);
  return number > file.pages;
}

/** The gap between a b-tree page's cell pointers and its cells, and its free blocks. An overflow page has neither. */
function unusedIn(page: Buffer): Range[] {
  const header = HEADER_BYTES[page.readUInt8(0)];
  if (header === undefined) return [];
  const pointersEnd = header + 2 * page.readUInt16BE(3);
  const cellsStart = page.readUInt16BE(5) || 65_536;
  requireSound(pointersEnd <= cellsStart && cellsStart <= page.length);
  for (let at = header; at < pointersEnd; at += 2) requireSound(page.readUInt16BE(at) >= cellsStart);
  const ranges: Range[] = [[pointersEnd, cellsStart]];
  for (let block = page.readUInt16BE(1), end = cellsStart; block !== 0; block = page.readUInt16BE(block)) {
    requireSound(block >= end && block + 4 <= page.length);
    end = block + page.readUInt16BE(block + 2);
    requireSound(end >= block + 4 && end <= page.length);
    ranges.push([block + 4, end]);
  }
  return ranges;
}

function requireSound(isSound: boolean): void {
  if (!isSound) throw storeFailed({ code: "SQLITE_CORRUPT" });
}

class DatabaseFile {
  readonly pages: number;
  readonly #descriptor: number;
  readonly #firstTrunk: number;
  readonly #page: Buffer;
  readonly #zeros: Buffer;

  constructor(descriptor: number) {
    const header = Buffer.alloc(100);
    readSync(descriptor, header, 0, header.length, 0);
    const size = header.readUInt16BE(16);
    this.pages = header.readUInt32BE(28);
    this.#descriptor = descriptor;
    this.#firstTrunk = header.readUInt32BE(32);
    this.#page = Buffer.alloc(size === 1 ? 65_536 : size);
    this.#zeros = Buffer.alloc(this.#page.length);
  }

  /** The next read uses the same memory. */
  read(number: number): Buffer {
    const page = this.#page;
    requireSound(readSync(this.#descriptor, page, 0, page.length, (number - 1) * page.length) === page.length);
    return page;
  }

  /** Each with how many of its first bytes are in use. A savepoint that rolls back can leave rows in a free page. */
  freePages(): Map<number, number> {
    const free = new Map<number, number>();
    for (let number = this.#firstTrunk; number !== 0; ) {
      const trunk = this.read(number);
      const end = 8 + 4 * trunk.readUInt32BE(4);
      requireSound(!free.has(number) && end <= trunk.length);
      free.set(number, end);
      for (let at = 8; at < end; at += 4) free.set(trunk.readUInt32BE(at), 0);
      number = trunk.readUInt32BE(0);
    }
    return free;
  }

  zero(number: number, page: Buffer, ranges: Range[]): void {
    for (const [from, to] of ranges) {
      if (page.compare(this.#zeros, from, to, from, to) === 0) continue;
      const written = writeSync(this.#descriptor, this.#zeros, 0, to - from, (number - 1) * page.length + from);
      if (written < to - from) throw storeFailed({ code: "ENOSPC" });
    }
  }

  sync(): void {
    fsyncSync(this.#descriptor);
  }
}
