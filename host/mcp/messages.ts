import { ProtocolError, ProtocolErrorCode } from "@modelcontextprotocol/server";
import { DEFAULT_LIMITS, MiB } from "../../src/limits.ts";

/** The official clients hang up on a stdio message over 10 MiB, so one tool's answer could cut off all the others. */
export const MAX_MESSAGE_BYTES = 9 * MiB;

/** With room for escapes, so that inputs that are too large meet the kernel's own limit, and its message. */
export const MAX_REQUEST_BYTES = 2 * DEFAULT_LIMITS.valueBytes;

export function sizeOf(value: unknown): number {
  return Buffer.byteLength(JSON.stringify(value));
}

/** Some clients read only the first page, so each holds as much as a message can. */
export function pageOf<Item>(items: Item[], cursor = "0"): { page: Item[]; nextCursor?: string } {
  if (!/^\d{1,9}$/.test(cursor)) {
    throw new ProtocolError(
      ProtocolErrorCode.InvalidParams,
      "That cursor is not from this server. List again without it.",
    );
  }
  const start = Number(cursor);
  let end = start;
  for (let room = MAX_MESSAGE_BYTES; end < items.length; end++) {
    room -= sizeOf(items[end]) + 1;
    if (room < 0 && end > start) break;
  }
  return { page: items.slice(start, end), ...(end < items.length && { nextCursor: String(end) }) };
}
