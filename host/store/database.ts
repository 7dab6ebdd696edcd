import { DatabaseSync, type DatabaseSyncInstance, type StatementSyncInstance } from "@photostructure/sqlite";
import { GloveboxError } from "../../src/errors.ts";
import { causeOf, io, storeFailed } from "./failure.ts";

export type Value = string | number | null | Uint8Array;

const LOCK_WAIT_MS = 30_000;

interface Hooks {
  beforeCommit: Set<() => void>;
  afterwards: Set<() => void>;
}

/** One connection to the SQLite file. Every failure leaves it as a `GloveboxError`. */
export class Database {
  readonly #sqlite: DatabaseSyncInstance;
  readonly #statements = new Map<string, StatementSyncInstance>();
  #hooks: Hooks | undefined;

  constructor(file: string) {
    this.#sqlite = io(() => new DatabaseSync(file, { timeout: LOCK_WAIT_MS }));
    try {
      this.#whenFree(() => this.#sqlite.prepare("PRAGMA journal_mode = WAL").all()[0].journal_mode === "wal");
      this.exec("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON");
    } catch (error) {
      this.close();
      throw error;
    }
  }

  exec(sql: string): void {
    this.checkUsable();
    io(() => this.#sqlite.exec(sql));
  }

  /** Returns how many rows changed. */
  run(sql: string, ...values: Value[]): number {
    return io(() => this.#statement(sql, values).run(...values).changes);
  }

  all<Row>(sql: string, ...values: Value[]): Row[] {
    return io(() => this.#statement(sql, values).all(...values));
  }

  // Through `all`, which runs the statement to its end: one left half-way would keep its snapshot open.
  get<Row>(sql: string, ...values: Value[]): Row | undefined {
    return this.all<Row>(sql, ...values)[0];
  }

  /** All of `work` is stored durably, or none. It holds the write lock throughout, so it cannot be async. */
  transaction<T>(work: () => T): T {
    if (this.#hooks)
      return this.#between("SAVEPOINT nested", work, "RELEASE nested", "ROLLBACK TO nested; RELEASE nested");
    const hooks: Hooks = { beforeCommit: new Set(), afterwards: new Set() };
    const hooked = () => {
      this.#hooks = hooks;
      const result = work();
      for (const hook of hooks.beforeCommit) hook();
      return result;
    };
    try {
      return this.#between("BEGIN IMMEDIATE", hooked, "COMMIT", "ROLLBACK");
    } finally {
      this.#hooks = undefined;
      for (const hook of hooks.afterwards) hook();
    }
  }

  /** A transaction that waits neither for the lock nor for the disk. A power cut may lose it whole. */
  hastyTransaction(work: () => void): void {
    this.exec("PRAGMA synchronous = NORMAL; PRAGMA busy_timeout = 0");
    try {
      this.transaction(work);
    } finally {
      this.exec(`PRAGMA synchronous = FULL; PRAGMA busy_timeout = ${LOCK_WAIT_MS}`);
    }
  }

  /** Reads that all see one moment, and block no writer. */
  snapshot<T>(read: () => T): T {
    return this.#hooks ? read() : this.#between("BEGIN", read, "COMMIT", "ROLLBACK");
  }

  /** Runs a hook once for the outermost transaction. `afterwards` follows a rollback too, and must not throw. */
  on(moment: keyof Hooks, hook: () => void): void {
    if (!this.#hooks) throw new GloveboxError("INTERNAL", "This change must be made inside store.transaction().");
    this.#hooks[moment].add(hook);
  }

  /** Leaves no trace of deleted rows. `secure_delete` alone misses the copies that moving rows between pages leaves. */
  scrub(): void {
    this.exec("VACUUM");
    this.#whenFree(() => this.get<{ busy: number }>("PRAGMA wal_checkpoint(TRUNCATE)")?.busy === 0);
  }

  problems(): string[] {
    const found = this.all<{ integrity_check: string }>("PRAGMA integrity_check").map((row) => row.integrity_check);
    return found.filter((text) => text !== "ok").map((text) => `The database is damaged: ${text}`);
  }

  get isOpen(): boolean {
    return this.#sqlite.isOpen;
  }

  /** The binding keeps the files open until every statement is collected, and only then would empty the log. */
  close(): void {
    if (!this.isOpen) return;
    try {
      this.#sqlite.exec("PRAGMA busy_timeout = 0; PRAGMA wal_checkpoint(TRUNCATE)");
    } catch {
      // Nothing is lost: the log stays, and the next to open the file reads it.
    }
    this.#statements.clear();
    io(() => this.#sqlite.close());
  }

  #between<T>(begin: string, work: () => T, commit: string, rollback: string): T {
    this.exec(begin);
    try {
      const result = work();
      if (result instanceof Promise) throw new GloveboxError("INTERNAL", "A store transaction cannot be async.");
      this.exec(commit);
      return result;
    } catch (error) {
      if (this.isOpen && this.#sqlite.isTransaction) this.exec(rollback);
      throw error;
    }
  }

  checkUsable(): void {
    if (!this.isOpen) throw new GloveboxError("UNAVAILABLE", "The store is closed. Open it again.");
    // SQLite rolls back by itself on a full disk. Later statements would each commit alone.
    if (this.#hooks && !this.#sqlite.isTransaction) throw storeFailed(new Error("an earlier write failed"));
  }

  #statement(sql: string, values: Value[]): StatementSyncInstance {
    this.checkUsable();
    // The binding cuts text at a NUL, which would turn one name into another.
    if (values.some((value) => typeof value === "string" && value.includes("\0"))) {
      throw new GloveboxError("INVALID_INPUT", "An id or a name cannot hold a NUL character. Remove it.");
    }
    let statement = this.#statements.get(sql);
    if (!statement) {
      statement = this.#sqlite.prepare(sql);
      this.#statements.set(sql, statement);
    }
    return statement;
  }

  /** For the two operations that SQLite may refuse at once, without waiting for the lock. */
  #whenFree(attempt: () => boolean): void {
    const deadline = Date.now() + LOCK_WAIT_MS;
    while (Date.now() < deadline) {
      try {
        if (attempt()) return;
      } catch (error) {
        if (causeOf(error) !== "SQLITE_BUSY") throw storeFailed(error);
      }
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1 + Math.random() * 10);
    }
    throw storeFailed({ code: "SQLITE_BUSY" });
  }
}
