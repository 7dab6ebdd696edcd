import { DatabaseSync, type DatabaseSyncInstance, type StatementSyncInstance } from "@photostructure/sqlite";
import { GloveboxError } from "../../src/errors.ts";
import { io } from "./failure.ts";

export type Value = string | number | null | Uint8Array;

const CREATE = /\bCREATE (?:UNIQUE )?(?:TABLE|INDEX|TRIGGER|VIEW) (?:IF NOT EXISTS )?/g;

/**
 * The binding cannot finalize a statement, and SQLite keeps a connection's files open until every one is collected.
 * Detaching closes a file at once. So the file is attached as `store`, to a main database that can hold nothing.
 */
export class Connection {
  readonly sqlite: DatabaseSyncInstance = new DatabaseSync(":memory:", { timeout: 0 });
  readonly #statements = new Map<string, StatementSyncInstance>();

  attach(file: string): void {
    this.exec("PRAGMA main.max_page_count = 1");
    io(() => this.statement("ATTACH ? AS store").all(file));
  }

  exec(sql: string): void {
    io(() => this.sqlite.exec(sql.replace(CREATE, "$&store.")));
  }

  statement(sql: string, values: Value[] = []): StatementSyncInstance {
    // The binding cuts text at a NUL, which would turn one name into another.
    if (values.some((value) => typeof value === "string" && value.includes("\0"))) {
      throw new GloveboxError("INVALID_INPUT", "An id or a name cannot hold a NUL character. Remove it.");
    }
    let statement = this.#statements.get(sql);
    if (!statement) {
      statement = this.sqlite.prepare(sql);
      this.#statements.set(sql, statement);
    }
    return statement;
  }

  rollBack(): void {
    if (this.sqlite.isOpen && this.sqlite.isTransaction) this.exec("ROLLBACK");
  }

  close(): void {
    try {
      this.rollBack();
      this.exec("DETACH store");
    } catch {
      // It was never attached.
    }
    this.#statements.clear();
    io(() => this.sqlite.close());
  }
}
