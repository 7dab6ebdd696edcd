import type { Database } from "./database.ts";

const SCHEMA = "CREATE TABLE IF NOT EXISTS closed_files (path TEXT PRIMARY KEY) STRICT, WITHOUT ROWID";

/** The files that evaluations' targets were read from. No plugin may reach one, even inside a granted folder. */
export class ClosedFiles {
  readonly #db: Database;

  constructor(db: Database) {
    db.exec(SCHEMA);
    this.#db = db;
  }

  list(): string[] {
    return this.#db.all<{ path: string }>("SELECT path FROM closed_files").map(({ path }) => path);
  }

  /** Takes real paths. */
  add(paths: string[]): void {
    this.#db.transaction(() => {
      for (const path of paths) this.#db.run("INSERT OR IGNORE INTO closed_files VALUES (?)", path);
    });
  }
}
