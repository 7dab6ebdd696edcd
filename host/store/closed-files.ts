import { existsSync } from "node:fs";
import { join } from "node:path";
import { Database } from "./database.ts";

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

/** Those of any data folder. It is not migrated, since an older Glovebox may still be using it. */
export async function readClosedFiles(dataDir: string): Promise<string[]> {
  const file = join(dataDir, "store.db");
  if (!existsSync(file)) return [];
  const db = await Database.open(file);
  try {
    return db.get("SELECT 1 FROM store.sqlite_schema WHERE name = 'closed_files'") ? new ClosedFiles(db).list() : [];
  } finally {
    db.close();
  }
}
