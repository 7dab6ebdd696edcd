import type { Database } from "./database.ts";
import type { Presence } from "./presence.ts";

const SCHEMA = "CREATE TABLE IF NOT EXISTS passing_stores (store_key TEXT PRIMARY KEY, owner TEXT NOT NULL) STRICT";

/** The keys of plugins' stores that must not outlast a process. Nothing else names them, so a crash would strand them. */
export class PassingStores {
  readonly #db: Database;
  readonly #presence: Presence;

  constructor(db: Database, presence: Presence) {
    db.exec(SCHEMA);
    this.#db = db;
    this.#presence = presence;
  }

  add(storeKey: string): void {
    this.#db.run("REPLACE INTO passing_stores VALUES (?, ?)", storeKey, this.#presence.id);
  }

  /** Call it once the stores are erased. */
  remove(storeKey: string): void {
    this.#db.run("DELETE FROM passing_stores WHERE store_key = ?", storeKey);
  }

  own(): string[] {
    return this.#keys((owner) => this.#presence.isOwn(owner));
  }

  /** Those of processes that are gone. */
  stranded(): string[] {
    return this.#keys((owner) => !this.#presence.isAlive(owner));
  }

  #keys(matches: (owner: string) => boolean): string[] {
    const sql = "SELECT owner, json_group_array(store_key) AS keys FROM passing_stores GROUP BY owner";
    const rows = this.#db.all<{ owner: string; keys: string }>(sql);
    return rows.filter(({ owner }) => matches(owner)).flatMap(({ keys }) => JSON.parse(keys));
  }
}
