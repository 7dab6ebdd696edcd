import { GloveboxError } from "../../src/errors.ts";
import type { Database, Value } from "./database.ts";

export interface PageQuery {
  /** The `next` of the page before. */
  cursor?: number;
  /** Default: 100. */
  limit?: number;
  newestFirst?: boolean;
}

export interface Page<Item> {
  items: Item[];
  /** Absent on the last page. */
  next?: number;
}

/** SQL conditions with one `?` each, and their values. One whose value is `undefined` does not apply. */
export type Filters = Record<string, Value | undefined>;

/** Pages by `seq` and not by offset, so that a late page costs no more than the first. */
export function readPage<Row extends { seq: number }, Item>(
  db: Database,
  table: string,
  filters: Filters,
  { cursor, limit = 100, newestFirst = false }: PageQuery,
  toItem: (row: Row) => Item,
): Page<Item> {
  if (!Number.isInteger(limit) || limit < 1) {
    throw new GloveboxError("INVALID_INPUT", "A page's limit must be a whole number of 1 or more.");
  }
  const applied = Object.entries({ ...filters, [newestFirst ? "seq < ?" : "seq > ?"]: cursor }).filter(
    (filter): filter is [string, Value] => filter[1] !== undefined,
  );
  const where = applied.map(([condition]) => condition).join(" AND ") || "TRUE";
  const rows = db.all<Row>(
    `SELECT * FROM ${table} WHERE ${where} ORDER BY seq ${newestFirst ? "DESC" : "ASC"} LIMIT ?`,
    ...applied.map(([, value]) => value),
    limit + 1,
  );
  const items = rows.slice(0, limit).map(toItem);
  return rows.length > limit ? { items, next: rows[limit - 1]?.seq } : { items };
}

/** Every item of every page: `everyItem((page) => store.runs.list(page))`. */
export function* everyItem<Item>(read: (page: PageQuery) => Page<Item>): Generator<Item> {
  let cursor: number | undefined;
  do {
    const page = read({ cursor, limit: 500 });
    yield* page.items;
    cursor = page.next;
  } while (cursor !== undefined);
}
