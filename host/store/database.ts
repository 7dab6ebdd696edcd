import { DatabaseSync, type DatabaseSyncInstance, type StatementSyncInstance } from "@photostructure/sqlite";
import { GloveboxError } from "../../src/errors.ts";
import { io, mayBeFull, storeFailed, unlessBusy } from "./failure.ts";
import { Reserve } from "./reserve.ts";
import { type Checkpoint, LOG_BYTES, WriteAheadLog } from "./write-ahead-log.ts";
import { type Patience, WriteQueue } from "./write-queue.ts";

export type Value = string | number | null | Uint8Array;

export interface WriteOptions extends Patience {
  /** Does not wait for the disk. A power cut may lose the write whole. */
  unsynced?: boolean;
}

// The binding cannot finalize a statement, and SQLite keeps a connection's files open until every one is collected.
// Detaching closes a file at once. So the file is attached as `store`, to a main database that can hold nothing.
// The read at the end takes the shared lock that a connection keeps, so that no later read finds the file busy.
const SETTINGS = `PRAGMA main.max_page_count = 1; PRAGMA fullfsync = ON; PRAGMA store.journal_mode = WAL;
  PRAGMA store.synchronous = FULL; PRAGMA store.secure_delete = ON; PRAGMA wal_autocheckpoint = 0;
  PRAGMA store.journal_size_limit = ${LOG_BYTES}; PRAGMA store.user_version`;
const CREATE = /\bCREATE (?:UNIQUE )?(?:TABLE|INDEX|TRIGGER|VIEW) (?:IF NOT EXISTS )?/g;

interface Hooks {
  beforeCommit: Set<() => void>;
  afterwards: Set<() => void>;
}

/** One connection to the SQLite file. It never blocks on a lock. Every failure leaves it as a `GloveboxError`. */
export class Database {
  readonly file: string;
  readonly log: WriteAheadLog;
  readonly reserve: Reserve;
  readonly #sqlite: DatabaseSyncInstance;
  readonly #statements = new Map<string, StatementSyncInstance>();
  readonly #queue = new WriteQueue();
  #hooks: Hooks | undefined;

  static open(file: string): Promise<Database> {
    return Database.#connect(file).catch((error) => {
      if (!mayBeFull(error)) throw error;
      new Reserve(file).release();
      return Database.#connect(file);
    });
  }

  static async #connect(file: string): Promise<Database> {
    const db = new Database(file);
    try {
      await db.#queue.add(() => unlessBusy(() => db.all("ATTACH ? AS store", file)));
      await db.#queue.add(() => unlessBusy(() => db.exec(SETTINGS)));
      return db;
    } catch (error) {
      db.close();
      throw error;
    }
  }

  private constructor(file: string) {
    this.file = file;
    this.log = new WriteAheadLog(
      file,
      (mode) => this.get(`PRAGMA store.wal_checkpoint(${mode})`) as ReturnType<Checkpoint>,
    );
    this.reserve = new Reserve(file);
    this.#sqlite = new DatabaseSync(":memory:", { timeout: 0 });
  }

  /** What it creates goes into the file. A pragma must name `store` itself. */
  exec(sql: string): void {
    this.checkUsable();
    io(() => this.#sqlite.exec(sql.replace(CREATE, "$&store.")));
  }

  /** Returns how many rows changed. */
  run(sql: string, ...values: Value[]): number {
    this.#requireWriting();
    return io(() => this.#statement(sql, values).run(...values).changes);
  }

  all<Row>(sql: string, ...values: Value[]): Row[] {
    return io(() => this.#statement(sql, values).all(...values));
  }

  // Through `all`, which runs the statement to its end: one left half-way would keep its snapshot open.
  get<Row>(sql: string, ...values: Value[]): Row | undefined {
    return this.all<Row>(sql, ...values)[0];
  }

  /** All of `work` is stored durably, or none. It holds the write lock throughout, so `work` cannot be async. */
  write<T>(work: () => T, options: WriteOptions = {}): Promise<T> {
    if (this.#hooks) throw new GloveboxError("INTERNAL", "Inside store.write(), nest with store.transaction().");
    return this.#queue.add(() => this.#tryToWrite(work, options.unsynced), options);
  }

  /** As `write`, if that would not have to wait. Otherwise it does nothing, and gives `undefined`. */
  tryWrite<T>(work: () => T, unsynced = false): { value: T } | undefined {
    return this.#queue.isEmpty && !this.#hooks ? this.#tryToWrite(work, unsynced) : undefined;
  }

  /** A part of a `write` that rolls back alone. */
  transaction<T>(work: () => T): T {
    this.#requireWriting();
    return this.#between("SAVEPOINT nested", work, "RELEASE nested", "ROLLBACK TO nested; RELEASE nested");
  }

  /** Reads that all see one moment, and block no writer. */
  snapshot<T>(read: () => T): T {
    return this.#hooks ? read() : this.#between("BEGIN", read, "COMMIT", "ROLLBACK");
  }

  /** Runs a hook once for the outermost transaction. `afterwards` follows a rollback too, and must not throw. */
  on(moment: keyof Hooks, hook: () => void): void {
    this.#requireWriting()[moment].add(hook);
  }

  get isMostlyFree(): boolean {
    return this.pragma("freelist_count") > 0.75 * this.pragma("page_count");
  }

  pragma(name: string): number {
    return this.get<Record<string, number>>(`PRAGMA store.${name}`)?.[name] ?? 0;
  }

  /** Rewrites the file. Only for the maintenance process. */
  async vacuum(): Promise<void> {
    await this.#queue.add(() => unlessBusy(() => this.exec("VACUUM store")));
  }

  problems(): string[] {
    const found = this.all<{ integrity_check: string }>("PRAGMA store.integrity_check").map(
      (row) => row.integrity_check,
    );
    return found.filter((text) => text !== "ok").map((text) => `The database is damaged: ${text}`);
  }

  get isOpen(): boolean {
    return this.#sqlite.isOpen;
  }

  close(): void {
    if (!this.isOpen) return;
    this.log.close();
    try {
      this.#sqlite.exec("DETACH store");
    } catch {
      // It was never attached.
    }
    this.#statements.clear();
    io(() => this.#sqlite.close());
  }

  #between<T>(begin: string, work: () => T, commit: string, rollback: string): T {
    this.exec(begin);
    return this.#finish(work, commit, rollback);
  }

  #finish<T>(work: () => T, commit: string, rollback: string): T {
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

  #tryToWrite<T>(work: () => T, unsynced = false): { value: T } | undefined {
    const hooks: Hooks = { beforeCommit: new Set(), afterwards: new Set() };
    const hooked = () => {
      this.#hooks = hooks;
      const value = work();
      for (const hook of hooks.beforeCommit) hook();
      return value;
    };
    if (unsynced) this.exec("PRAGMA store.synchronous = NORMAL");
    try {
      if (!unlessBusy(() => this.exec("BEGIN IMMEDIATE"))) return undefined;
      hooks.afterwards.add(this.#tidy);
      return { value: this.#finish(hooked, "COMMIT", "ROLLBACK") };
    } finally {
      this.#hooks = undefined;
      if (unsynced) this.exec("PRAGMA store.synchronous = FULL");
      for (const hook of hooks.afterwards) hook();
    }
  }

  readonly #tidy = (): void => {
    try {
      const { bytes } = this.log;
      this.log.keepShort(bytes);
      this.reserve.follow(bytes);
    } catch {
      // The transaction's outcome stands, and a later one tries again.
    }
  };

  #requireWriting(): Hooks {
    this.checkUsable();
    if (this.#hooks) return this.#hooks;
    throw new GloveboxError("INTERNAL", "This change must be made inside store.write().");
  }
}
