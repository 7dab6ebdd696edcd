import { existsSync } from "node:fs";
import { join } from "node:path";
import { Database } from "./database.ts";
import type { Revision } from "./revision.ts";

const SCHEMA = "CREATE TABLE IF NOT EXISTS closed_files (path TEXT PRIMARY KEY) STRICT, WITHOUT ROWID";

/** The files that evaluations' targets were read from. No plugin may reach one, even inside a granted folder. */
export class ClosedFiles {
  readonly #db: Database;
  readonly #revision: Revision | undefined;

  /** With no `revision`, it is only for reading. */
  constructor(db: Database, revision?: Revision) {
    db.exec(SCHEMA);
    this.#db = db;
    this.#revision = revision;
  }

  list(): string[] {
    return this.#db.all<{ path: string }>("SELECT path FROM closed_files").map(({ path }) => path);
  }

  /** Takes real paths. */
  add(paths: string[]): void {
    this.#db.transaction(() => {
      const added = paths.filter((path) => this.#db.run("INSERT OR IGNORE INTO closed_files VALUES (?)", path) > 0);
      if (added.length > 0) this.#revision?.changed();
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
