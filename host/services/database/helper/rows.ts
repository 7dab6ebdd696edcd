import type { StatementSyncInstance } from "@photostructure/sqlite";
import { type Limits, limitExceeded } from "../../../../src/limits.ts";
import { SqlWriter } from "../../../../src/protocol/sql.ts";
import type { Packed } from "../messages.ts";

/** A statement's rows. However they end, the statement is reset, or it would keep its locks. */
export function* rowsOf<Row>(statement: StatementSyncInstance, values: unknown[]): Generator<Row> {
  const rows = statement.iterate(...values);
  try {
    yield* rows;
  } finally {
    rows.return?.();
    // The iterator does not keep its statement from being collected. This does.
    statement.setReturnArrays(false);
  }
}

/** Packs a list, and stops as soon as it is too large. `write` gives an item's JSON text. */
export function packList<Item>(
  items: Iterable<Item>,
  limits: Limits,
  write: (item: Item, writer: SqlWriter) => string,
): Packed {
  const writer = new SqlWriter();
  const texts: string[] = [];
  let size = 0;
  for (const item of items) {
    const text = write(item, writer);
    texts.push(text);
    size += Buffer.byteLength(text) + 1;
    if (size + writer.blobBytes > limits.valueBytes) {
      throw limitExceeded("The result is too large, so ask for fewer rows", limits, "valueBytes");
    }
  }
  const head = Buffer.from(`[${texts.join(",")}]`);
  return { bytes: writer.bytes(head), textBytes: head.length };
}
