import type { JsonObject } from "../../src/values/json.ts";
import { beingForgotten } from "./active-users.ts";
import {
  bodyFields,
  type ChainHead,
  chainProblems,
  ERASURE,
  type EventRow,
  linkHash,
  readHead,
  sealProblems,
} from "./chain.ts";
import type { Database, Value } from "./database.ts";
import { type Filters, type Page, type PageQuery, readPage, searchPage } from "./paging.ts";
import { hashInSteps, hashOf, type Part, randomId } from "./part.ts";
import type { Steps } from "./turns.ts";

const SCHEMA = `
  CREATE TABLE IF NOT EXISTS events (
    seq INTEGER PRIMARY KEY, time INTEGER NOT NULL, type TEXT NOT NULL, body_hash TEXT NOT NULL, hash TEXT NOT NULL,
    salt TEXT, user_id TEXT, run_id TEXT, plugin_id TEXT, data TEXT, subject TEXT, seal TEXT
  ) STRICT;
  CREATE INDEX IF NOT EXISTS events_by_type ON events (type);
  CREATE INDEX IF NOT EXISTS events_by_user ON events (user_id) WHERE user_id IS NOT NULL;
  CREATE INDEX IF NOT EXISTS events_by_run ON events (run_id) WHERE run_id IS NOT NULL;
  CREATE INDEX IF NOT EXISTS events_by_plugin ON events (plugin_id) WHERE plugin_id IS NOT NULL;
  CREATE INDEX IF NOT EXISTS events_by_subject ON events (subject) WHERE subject IS NOT NULL;
  CREATE TABLE IF NOT EXISTS chain_head (
    one INTEGER PRIMARY KEY CHECK (one = 1), seq INTEGER NOT NULL, hash TEXT NOT NULL
  ) STRICT;`;

const ERASED_PER_EVENT = 10_000;
const ERASED_PER_STEP = 200;

/** Set `userId` or `runId` whenever `data` tells of that user or run: erasing finds events by them. */
export interface NewEvent {
  type: string;
  userId?: string;
  runId?: string;
  pluginId?: string;
  data: JsonObject;
}

export interface StoredEvent extends NewEvent {
  seq: number;
  time: number;
  hash: string;
  /** Only the type and the time of an erased event are left. */
  erased: boolean;
}

export interface EventQuery extends PageQuery, Partial<Omit<NewEvent, "data">> {
  since?: number;
}

/** A table whose rows `verify` holds against the chain. It has the columns `seq` and a unique `id`. */
export interface SealedTable {
  /** Appends the event that tells of the row as it now stands. Call it in the transaction that wrote the row. */
  seal(id: string, event: NewEvent): void;
  /** As `seal`, for a row that may be large. */
  sealInSteps(id: string, event: NewEvent): Steps;
  /** Whether the row is as its last event left it. */
  isIntact(id: string): boolean;
  /** Erases the events of rows that have been deleted. */
  erase(ids: string[]): void;
}

/** The append-only, hash-chained log. It names private artifacts, so it is for the operator alone. */
export class Events implements Part {
  /** Every row that names a user comes with an event, so refusing that keeps an erased user from coming back. */
  isForgotten = (_userId: string): boolean => false;
  readonly #db: Database;
  readonly #sealedTables: string[] = [];

  constructor(db: Database) {
    db.exec(SCHEMA);
    this.#db = db;
  }

  /** Returns the event's `seq`. */
  append(event: NewEvent): number {
    return this.#append(event, null, null);
  }

  list(query: EventQuery = {}): Page<StoredEvent> {
    return readPage(this.#db, "events", filtersOf(query), query, toEvent);
  }

  /** As `list`, for a query that no one index answers. */
  search(query: EventQuery): Promise<Page<StoredEvent>> {
    return searchPage(this.#db, "events", filtersOf(query), query, toEvent);
  }

  /** The end of the chain. Kept elsewhere, it shows later that nobody has rewritten the log up to there. */
  head(): ChainHead {
    return readHead(this.#db);
  }

  sealedTable(table: string): SealedTable {
    this.#sealedTables.push(table);
    const rowOf = (id: string) => this.#db.get(`SELECT * FROM ${table} WHERE id = ?`, id);
    const sealOf = (id: string) => hashOf(rowOf(id));
    const append = (id: string, event: NewEvent, seal: string) => void this.#append(event, `${table}/${id}`, seal);
    const lastSeal = "SELECT seal FROM events WHERE subject = ? ORDER BY seq DESC LIMIT 1";
    return {
      seal: (id, event) => append(id, event, sealOf(id)),
      *sealInSteps(id, event) {
        append(id, event, yield* hashInSteps(rowOf(id)));
      },
      isIntact: (id) => this.#db.get<{ seal: string }>(lastSeal, `${table}/${id}`)?.seal === sealOf(id),
      erase: (ids) =>
        this.#erase(
          "subject = ?",
          ids.map((id) => `${table}/${id}`),
        ),
    };
  }

  forget(userId: string): void {
    this.#erase("user_id = ?", [userId]);
  }

  eraseRun(runId: string): void {
    this.#erase("run_id = ?", [runId]);
  }

  /** Does ahead, in steps, the bulk of `forget` or `eraseRun`. An event that seals a row has to go with that row. */
  *eraseInSteps(column: "user_id" | "run_id", value: string): Generator<object> {
    const some = `seq IN (SELECT seq FROM events WHERE ${column} = ? AND +subject IS NULL LIMIT ${ERASED_PER_STEP})`;
    while (this.#erase(some, [value]) > 0) yield {};
  }

  /** Erases old uses and refusals of permissions, which come with every call. A run's go with the run. */
  *pruneInSteps(before: number): Generator<object> {
    for (const outcome of ["used", "refused", "used.unlogged", "refused.unlogged"]) {
      const type = `permission.${outcome}`;
      const sql = `SELECT seq FROM events WHERE type = ? AND seq > ? AND data IS NOT NULL AND run_id IS NULL AND time < ?
        ORDER BY seq LIMIT ${ERASED_PER_STEP}`;
      for (let after: number | undefined = 0; after !== undefined; ) {
        const old: number[] = this.#db.all<{ seq: number }>(sql, type, after, before).map(({ seq }) => seq);
        if (old.length > 0 && this.#erase("seq = ?", old) > 0) yield {};
        after = old.at(-1);
      }
    }
  }

  async *problems(): AsyncGenerator<string> {
    yield* chainProblems(this.#db);
    for (const table of this.#sealedTables) yield* sealProblems(this.#db, table);
  }

  #append(event: NewEvent, subject: string | null, seal: string | null): number {
    if (event.userId && this.isForgotten(event.userId)) throw beingForgotten();
    const body = bodyFields({
      salt: randomId(),
      user_id: storable(event.userId),
      run_id: storable(event.runId),
      plugin_id: storable(event.pluginId),
      data: JSON.stringify(event.data),
      subject,
      seal,
    });
    const bodyHash = hashOf(body);
    return this.#db.transaction(() => {
      // From the recorded head and not the last row, so that later events do not heal a cut tail.
      const head = this.head();
      const seq = head.seq + 1;
      const time = Date.now();
      const hash = linkHash(head.hash, seq, time, event.type, bodyHash);
      const values = [seq, time, event.type, bodyHash, hash, ...body];
      this.#db.run("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", ...values);
      this.#db.run("REPLACE INTO chain_head VALUES (1, ?, ?)", seq, hash);
      return seq;
    });
  }

  #erase(condition: string, values: Value[]): number {
    const blank = `UPDATE events SET salt = NULL, user_id = NULL, run_id = NULL, plugin_id = NULL, data = NULL,
      subject = NULL, seal = NULL WHERE ${condition} RETURNING seq`;
    const erased = values.flatMap((value) => this.#db.all<{ seq: number }>(blank, value)).map(({ seq }) => seq);
    for (let start = 0; start < erased.length; start += ERASED_PER_EVENT) {
      this.append({ type: ERASURE, data: { events: erased.slice(start, start + ERASED_PER_EVENT) } });
    }
    return erased.length;
  }
}

function filtersOf({ type, userId, runId, pluginId, since }: EventQuery): Filters {
  return {
    "type = ?": type,
    "user_id = ?": userId,
    "run_id = ?": runId,
    "plugin_id = ?": pluginId,
    "time >= ?": since,
  };
}

// As SQLite will give it back, or half a surrogate pair would make the event look edited.
function storable(id: string | undefined): string | null {
  return id ? Buffer.from(id).toString() : null;
}

function toEvent(row: EventRow): StoredEvent {
  return {
    seq: row.seq,
    time: row.time,
    type: row.type,
    ...(row.user_id !== null && { userId: row.user_id }),
    ...(row.run_id !== null && { runId: row.run_id }),
    ...(row.plugin_id !== null && { pluginId: row.plugin_id }),
    data: JSON.parse(row.data ?? "{}"),
    hash: row.hash,
    erased: row.data === null,
  };
}
