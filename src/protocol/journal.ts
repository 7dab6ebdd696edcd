// The journal is one page of a file that the kernel and a plugin process share.
//
//   0  fence     u32  by the kernel, little-endian: no call up to this id may begin
//   8  offset    f64  by the process: where in its output stream these bytes belong
//  16  length    u32
//  20  checksum  u32  so that the kernel can tell a half-written page
//  24  bytes          frames that it has not sent yet
//
// The kernel reads it when the process is stuck or dead. It is as hostile as the pipe.

export const JOURNAL_FD = 5;
export const PAGE_BYTES = 4096;
export const FENCE_BYTES = 4;
export const OFFSET_AT = 8;
export const LENGTH_AT = 16;
export const CHECKSUM_AT = 20;
export const FRAMES_AT = 24;

/** FNV-1a, which can be carried on as bytes are added. An untouched page of zeros is valid. */
export function checksum(sum: number, bytes: Uint8Array, from: number, to: number): number {
  let next = sum;
  for (let index = from; index < to; index++) next = Math.imul(next ^ (bytes[index] as number), 0x01000193);
  return next >>> 0;
}

export interface Unsent {
  offset: number;
  bytes: Buffer;
}

export function parseJournal(page: Buffer): Unsent | undefined {
  const view = new DataView(page.buffer, page.byteOffset, PAGE_BYTES);
  const offset = view.getFloat64(OFFSET_AT);
  const end = FRAMES_AT + view.getUint32(LENGTH_AT);
  if (!Number.isSafeInteger(offset) || offset < 0 || end > PAGE_BYTES) return undefined;
  if (checksum(offset, page, FRAMES_AT, end) !== view.getUint32(CHECKSUM_AT)) return undefined;
  return { offset, bytes: page.subarray(FRAMES_AT, end) };
}
