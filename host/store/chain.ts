import { setImmediate } from "node:timers/promises";
import type { Database } from "./database.ts";
import { hashOf } from "./part.ts";

/** The type of the event that lists erased events. Such an event is never erased itself. */
export const ERASURE = "events.erased";

/** What erasing blanks. The salt goes too, so that the hash that stays cannot confirm a guess at an id. */
export interface Body {
  salt: string | null;
  user_id: string | null;
  run_id: string | null;
  plugin_id: string | null;
  data: string | null;
  /** `table/id` of the row that this event wrote, and that row's hash. */
  subject: string | null;
  seal: string | null;
}

export interface EventRow extends Body {
  seq: number;
  time: number;
  type: string;
  body_hash: string;
  hash: string;
}

export interface ChainHead {
  seq: number;
  hash: string;
}

const PAGE = 500;

export function bodyFields(body: Body): (string | null)[] {
  return [body.salt, body.user_id, body.run_id, body.plugin_id, body.data, body.subject, body.seal];
}

export function linkHash(previous: string, seq: number, time: number, type: string, bodyHash: string): string {
  return hashOf([previous, seq, time, type, bodyHash]);
}

export function readHead(db: Database): ChainHead {
  return db.get<ChainHead>("SELECT seq, hash FROM chain_head") ?? { seq: 0, hash: "" };
}

/** Walks the chain a page at a time, so that other work, in this process too, goes on. */
export async function* chainProblems(db: Database): AsyncGenerator<string> {
  let last: ChainHead = { seq: 0, hash: "" };
  const unexplained = new Set<number>();
  for (;;) {
    const { rows, head } = db.snapshot(() => ({
      rows: db.all<EventRow>("SELECT * FROM events WHERE seq > ? ORDER BY seq LIMIT ?", last.seq, PAGE),
      head: readHead(db),
    }));
    for (const row of rows) {
      if (row.seq !== last.seq + 1) yield `The events between ${last.seq} and ${row.seq} were removed.`;
      else if (row.hash !== linkHash(last.hash, row.seq, row.time, row.type, row.body_hash)) {
        yield `Event ${row.seq} was edited or moved: it does not follow from the one before.`;
      }
      const body = bodyFields(row);
      if (body.every((field) => field === null)) unexplained.add(row.seq);
      else if (hashOf(body) !== row.body_hash) yield `Event ${row.seq} was edited: it does not match its hash.`;
      else if (row.type === ERASURE) for (const seq of JSON.parse(row.data ?? "").events) unexplained.delete(seq);
      last = row;
    }
    if (rows.length < PAGE) {
      if (head.seq !== last.seq || head.hash !== last.hash) {
        yield `The event log ends at event ${last.seq}, which is not its recorded end (event ${head.seq}).`;
      }
      break;
    }
    await setImmediate();
  }
  for (const seq of unexplained) yield `Event ${seq} was blanked, and no erasure accounts for it.`;
}

/** Each row of `table` must be as its latest event left it, and each such event must still have its row. */
export async function* sealProblems(db: Database, table: string): AsyncGenerator<string> {
  type Sealed = { seq: number; id: string; seal: string | null };
  const after = (seq: number) =>
    db.all<Sealed>(
      `SELECT *, (SELECT seal FROM events WHERE subject = '${table}/' || t.id ORDER BY seq DESC LIMIT 1) AS seal
       FROM ${table} t WHERE seq > ? ORDER BY seq LIMIT ${PAGE}`,
      seq,
    );
  let last = Number.NEGATIVE_INFINITY;
  for (let rows = after(last); rows.length > 0; rows = after(last)) {
    for (const { seal, ...row } of rows) {
      if (seal !== hashOf(row)) yield `${table}/${row.id} does not agree with its event.`;
      last = row.seq;
    }
    await setImmediate();
  }
  const missing = db.all<{ subject: string }>(
    `SELECT DISTINCT subject FROM events WHERE subject GLOB '${table}/*'
     AND NOT EXISTS (SELECT 1 FROM ${table} WHERE id = substr(subject, ${table.length + 2}))`,
  );
  for (const { subject } of missing) yield `${subject} is in the event log, but its row was removed.`;
}
