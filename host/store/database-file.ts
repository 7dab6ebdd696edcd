// Which bytes of an SQLite file hold nothing. Whatever is not as https://www.sqlite.org/fileformat.html says stops the
// work, since zeroing by a damaged page would destroy rows that could still be read.
import { fsyncSync, readSync, writeSync } from "node:fs";
import { storeFailed } from "./failure.ts";
import { PageSet } from "./written-pages.ts";

/** Below this many pages, an overflow page begins with a 0 or a 1, and so cannot pass for a b-tree's. */
export const MAX_PAGES = 2 ** 25;
/** SQLite keeps nothing in the page that begins here, and locks its bytes. */
const LOCKED_AT = 2 ** 30;
/** A b-tree page's first byte. */
const [INDEX_INTERIOR, TABLE_INTERIOR, INDEX_LEAF, TABLE_LEAF] = [2, 5, 10, 13];
const HEADER_BYTES = { [INDEX_INTERIOR]: 12, [TABLE_INTERIOR]: 12, [INDEX_LEAF]: 8, [TABLE_LEAF]: 8 };

type Range = [from: number, to: number];

/** Use it only while the file has every change, and nobody can make another. */
export class DatabaseFile {
  readonly pages: number;
  pagesRead = 0;
  readonly #descriptor: number;
  readonly #size: number;
  /** A page's size, without what an extension keeps at its end. */
  readonly #usable: number;
  readonly #zeros: Buffer;
  readonly #free = new PageSet();
  /** The free pages that list others, each with how many of its bytes that takes. */
  readonly #trunks = new Map<number, number>();

  constructor(descriptor: number) {
    const header = Buffer.alloc(100);
    readSync(descriptor, header, 0, header.length, 0);
    this.#descriptor = descriptor;
    this.#size = header.readUInt16BE(16) === 1 ? 65_536 : header.readUInt16BE(16);
    this.#usable = this.#size - header.readUInt8(20);
    this.#zeros = Buffer.alloc(this.#size);
    this.pages = header.readUInt32BE(28);
    requireSound(this.pages < MAX_PAGES);
    requireSound(this.#listFree(header.readUInt32BE(32)) === header.readUInt32BE(36));
    this.pagesRead = 0;
  }

  zeroUnused(number: number): void {
    if ((number - 1) * this.#size === LOCKED_AT) return;
    const page = this.#read(number);
    // A savepoint that rolls back can leave rows in a free page.
    if (this.#free.has(number)) this.#zero(number, page, [[this.#trunks.get(number) ?? 0, this.#usable]]);
    else {
      const header = HEADER_BYTES[page.readUInt8(0)];
      // An overflow page is reached through its cell, which was written with it.
      if (header === undefined) return;
      const cells = cellsOf(page, header);
      this.#zero(number, page, gapsIn(page, header, cells));
      if (page.readUInt8(0) !== TABLE_INTERIOR) for (const cell of cells) this.#zeroAfterPayload(page, cell);
    }
  }

  sync(): void {
    fsyncSync(this.#descriptor);
  }

  /** SQLite does not clear a page that it frees and takes again in one transaction, so a row's last may end in another. */
  #zeroAfterPayload(page: Buffer, cell: number): void {
    const kind = page.readUInt8(0);
    const [payload, afterSize] = varintAt(page, kind === INDEX_INTERIOR ? cell + 4 : cell);
    const most = kind === TABLE_LEAF ? this.#usable - 35 : Math.floor(((this.#usable - 12) * 64) / 255) - 23;
    if (payload <= most) return;
    const perPage = this.#usable - 4;
    const least = Math.floor(((this.#usable - 12) * 32) / 255) - 23;
    const fitting = least + ((payload - least) % perPage);
    const local = fitting <= most ? fitting : least;
    const link = (kind === TABLE_LEAF ? varintAt(page, afterSize)[1] : afterSize) + local;
    requireSound(link + 4 <= page.length && payload < this.pages * perPage);
    for (let number = page.readUInt32BE(link), left = payload - local; left > 0; left -= perPage) {
      const overflow = this.#read(number);
      const next = overflow.readUInt32BE(0);
      requireSound(!this.#free.has(number) && (next === 0) === left <= perPage);
      if (next === 0) this.#zero(number, overflow, [[4 + left, this.#usable]]);
      number = next;
    }
  }

  /** Gives their number. */
  #listFree(firstTrunk: number): number {
    let count = 0;
    const add = (number: number) => {
      requireSound(number > 1 && number <= this.pages && !this.#free.has(number));
      this.#free.add(number);
      count++;
    };
    for (let number = firstTrunk; number !== 0; ) {
      add(number);
      const trunk = this.#read(number);
      const end = 8 + 4 * trunk.readUInt32BE(4);
      requireSound(end <= trunk.length);
      this.#trunks.set(number, end);
      for (let at = 8; at < end; at += 4) add(trunk.readUInt32BE(at));
      number = trunk.readUInt32BE(0);
    }
    return count;
  }

  #read(number: number): Buffer {
    requireSound(number > 1 && number <= this.pages);
    const page = Buffer.allocUnsafe(this.#usable);
    requireSound(readSync(this.#descriptor, page, 0, page.length, (number - 1) * this.#size) === page.length);
    this.pagesRead++;
    return page;
  }

  #zero(number: number, page: Buffer, ranges: Range[]): void {
    for (const [from, to] of ranges) {
      if (page.compare(this.#zeros, from, to, from, to) === 0) continue;
      const written = writeSync(this.#descriptor, this.#zeros, 0, to - from, (number - 1) * this.#size + from);
      if (written < to - from) throw storeFailed({ code: "ENOSPC" });
    }
  }
}

function cellsOf(page: Buffer, header: number): number[] {
  const length = page.readUInt16BE(3);
  requireSound(header + 2 * length <= page.length);
  return Array.from({ length }, (_, index) => page.readUInt16BE(header + 2 * index));
}

/** The gap between a b-tree page's cell pointers and its cells, and its free blocks. */
function gapsIn(page: Buffer, header: number, cells: number[]): Range[] {
  const pointersEnd = header + 2 * cells.length;
  const cellsStart = page.readUInt16BE(5) || 65_536;
  requireSound(pointersEnd <= cellsStart && cellsStart <= page.length);
  requireSound(cells.every((cell) => cell >= cellsStart && cell + 4 <= page.length));
  const ranges: Range[] = [[pointersEnd, cellsStart]];
  for (let block = page.readUInt16BE(1), end = cellsStart; block !== 0; block = page.readUInt16BE(block)) {
    requireSound(block >= end && block + 4 <= page.length);
    end = block + page.readUInt16BE(block + 2);
    requireSound(end >= block + 4 && end <= page.length && cells.every((cell) => cell < block || cell >= end));
    ranges.push([block + 4, end]);
  }
  return ranges;
}

/** Its value, and where it ends. */
function varintAt(page: Buffer, start: number): [value: number, end: number] {
  for (let at = start, value = 0; ; at++) {
    const byte = page[at] ?? 0;
    if (at === start + 8) return [value * 256 + byte, at + 1];
    value = value * 128 + (byte & 127);
    if (byte < 128) return [value, at + 1];
  }
}

function requireSound(isSound: boolean): void {
  if (!isSound) throw storeFailed({ code: "SQLITE_CORRUPT" });
}
