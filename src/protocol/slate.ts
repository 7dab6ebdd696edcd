// Entering an isolate and saving the journal each cost more than a quick call. So an instance may run a series of its
// calls in one entry, and write their answers on a slate: a part of the journal's file that is mapped into it alone.
//
//   0  first   u32  by the process: the series' first call
//   4  open    u32  by the process: 0 once the instance may add nothing more
//   8  length  u32  by the instance: how many UTF-16 units of the text count
//  12  text         a line for each answer. The call after the last one has begun.
//
// All is little-endian. The kernel reads it when it reads the journal, and it is as hostile.
import { KiB } from "../limits.ts";
import { PAGE_BYTES } from "./journal.ts";

export const MAX_SERIES_CALLS = 32;
export const SLATES = 32;
export const SLATE_BYTES = 16 * KiB;
export const CELL = { first: 0, open: 1, length: 2 };
export const TEXT_AT = 12;

export function slateAt(number: number): number {
  return PAGE_BYTES + number * SLATE_BYTES;
}

/** The little of Node's `Buffer` that reading needs. */
interface Bytes {
  readUInt32LE(at: number): number;
  toString(encoding: "utf16le", from: number, to: number): string;
}

/** The answers so far, in order. The last call of a series never answers here. */
export function readSlate(slate: Bytes, first: number, count: number): string[] {
  if (slate.readUInt32LE(CELL.first * 4) !== first) return [];
  const end = Math.min(TEXT_AT + slate.readUInt32LE(CELL.length * 4) * 2, SLATE_BYTES);
  return answersIn(slate.toString("utf16le", TEXT_AT, end), count);
}

/** Whatever the text, these are whole lines, and fewer than the series has calls. */
export function answersIn(text: string, count: number): string[] {
  const lines = text.split("\n", count);
  lines.pop();
  return lines;
}
