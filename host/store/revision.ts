import type { Database } from "./database.ts";
import type { Events, NewEvent } from "./events.ts";

const SCHEMA = `
  CREATE TABLE IF NOT EXISTS revision (one INTEGER PRIMARY KEY CHECK (one = 1), count INTEGER NOT NULL) STRICT;`;

/** Counts changes to installs and decisions, so that a running kernel can tell when to read them again. */
export class Revision {
  readonly #db: Database;
  readonly #events: Events;

  constructor(db: Database, events: Events) {
    db.exec(SCHEMA);
    this.#db = db;
    this.#events = events;
  }

  current(): number {
    return this.#db.get<{ count: number }>("SELECT count FROM revision")?.count ?? 0;
  }

  /** Call it in the transaction that makes the change. */
  changed(event: NewEvent): void {
    this.#db.run("INSERT INTO revision VALUES (1, 1) ON CONFLICT DO UPDATE SET count = count + 1");
    this.#events.append(event);
  }
}
