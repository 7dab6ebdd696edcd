import { GloveboxError } from "../../src/errors.ts";
import type { Database, Value } from "./database.ts";
import { inTurns, type Steps } from "./turns.ts";

/** The most rows that `searchPage` looks at in one step, and the most that it reads. */
export const SEARCHED_AT_ONCE = 5000;
const READ_AT_ONCE = 100;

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
  return pageOf(rows, limit, toItem);
}

/** As `readPage`, for filters that may match few rows of a large table. It goes through the table a range at a time. */
export async function searchPage<Row extends { seq: number }, Item>(
  db: Database,
  table: string,
  filters: Filters,
  query: PageQuery,
  toItem: (row: Row) => Item,
): Promise<Page<Item>> {
  const { limit = 100, newestFirst = false } = query;
  const end = (db.get<{ seq: number | null }>(`SELECT max(seq) AS seq FROM ${table}`)?.seq ?? 0) + 1;
  function* search(): Steps<Page<Item>> {
    const items: Item[] = [];
    let last: number | undefined;
    for (let cursor = Math.min(query.cursor ?? (newestFirst ? end : 0), end); ; yield) {
      const bound = cursor + (newestFirst ? -SEARCHED_AT_ONCE : SEARCHED_AT_ONCE);
      const within = { ...filters, [newestFirst ? "seq >= ?" : "seq <= ?"]: bound };
      const range = { cursor, newestFirst, limit: Math.min(READ_AT_ONCE, limit + 1 - items.length) };
      const page = readPage(db, table, within, range, (row: Row) => row);
      for (const row of page.items) {
        if (items.length === limit) return { items, next: last };
        items.push(toItem(row));
        last = row.seq;
        yield;
      }
      if (page.next === undefined && (bound <= 0 || bound >= end)) return { items };
      cursor = page.next ?? bound;
    }
  }
  return inTurns(search());
}

function pageOf<Row extends { seq: number }, Item>(rows: Row[], limit: number, toItem: (row: Row) => Item): Page<Item> {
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
