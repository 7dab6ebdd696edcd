import type { Database } from "./database.ts";
import type { Events, NewEvent } from "./events.ts";

const SCHEMA = `
  CREATE TABLE IF NOT EXISTS revision (one INTEGER PRIMARY KEY CHECK (one = 1), count INTEGER NOT NULL) STRICT;`;

/** Asking the store for changes takes longer than a whole call, so calls ask at most this often. */
export const FOLLOW_EVERY_MS = 25;

/** Counts changes to installs and decisions, so that a running kernel can tell when to read them again. */
export class Revision {
  readonly #db: Database;
  readonly #events: Events;
  #count = 0;
  #staleAt = 0;

  constructor(db: Database, events: Events) {
    db.exec(SCHEMA);
    this.#db = db;
    this.#events = events;
  }

  current(): number {
    this.#staleAt = performance.now() + FOLLOW_EVERY_MS;
    this.#count = this.#db.get<{ count: number }>("SELECT count FROM revision")?.count ?? 0;
    return this.#count;
  }

  /** As `current()`, but it may miss what another process did in the last `FOLLOW_EVERY_MS`. */
  recent(): number {
    return performance.now() < this.#staleAt ? this.#count : this.current();
  }

  /** Call it in the transaction that makes the change. */
  changed(event?: NewEvent): void {
    this.#db.run("INSERT INTO revision VALUES (1, 1) ON CONFLICT DO UPDATE SET count = count + 1");
    this.#staleAt = 0;
    if (event) this.#events.append(event);
  }
}
