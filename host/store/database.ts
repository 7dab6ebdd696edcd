import { setImmediate } from "node:timers/promises";
import { GloveboxError } from "../../src/errors.ts";
import { Connection, type Value } from "./connection.ts";
import { io, mayBeFull, storeFailed, unlessBusy } from "./failure.ts";
import { Reserve } from "./reserve.ts";
import { Syncs } from "./syncs.ts";
import { type Steps, takeTurn } from "./turns.ts";
import { type Checkpoint, LOG_BYTES, WriteAheadLog } from "./write-ahead-log.ts";
import { type Patience, WriteQueue } from "./write-queue.ts";

export type { Value };

export interface WriteOptions extends Patience {
  /** Does not wait for the disk. A power cut may lose the write whole. */
  unsynced?: boolean;
}

// With NORMAL a commit does not sync the log, so `write` does, off this thread. SQLite still syncs where the order of
// writes keeps the file sound: in a checkpoint, and as the log begins again. See `WriteAheadLog`.
// The read at the end takes the shared lock that a connection keeps, so that no later read finds the file busy.
const SETTINGS = `PRAGMA fullfsync = ON; PRAGMA store.journal_mode = WAL;
  PRAGMA store.synchronous = NORMAL; PRAGMA store.secure_delete = ON; PRAGMA wal_autocheckpoint = 0;
  PRAGMA store.journal_size_limit = ${LOG_BYTES}; PRAGMA store.user_version`;

interface Transaction {
  afterwards: Set<() => unknown>;
  /** What those hooks gave. */
  ending?: unknown[];
  toSync: Set<ReturnType<Syncs["open"]>>;
}

/** The SQLite file. It never blocks on a lock or a sync. Every failure leaves it as a `GloveboxError`. */
export class Database {
  readonly file: string;
  readonly log: WriteAheadLog;
  readonly reserve: Reserve;
  readonly #main = new Connection();
  readonly #queue = new WriteQueue();
  readonly #syncs = new Syncs();
  /** Set while a write's own code runs. */
  #writing: Transaction | undefined;
  /** Set while a write lasts over several turns. Others read through it, and so see none of that write yet. */
  #aside: Connection | undefined;

  /** `reserveOwner` is the database whose reserve it uses. */
  static open(file: string, reserveOwner = file): Promise<Database> {
    return new WriteQueue().add(() => Database.tryOpen(file, reserveOwner));
  }

  /** Gives `undefined` while another process holds the file. */
  static tryOpen(file: string, reserveOwner: string): { value: Database } | undefined {
    try {
      return Database.#connect(file, reserveOwner);
    } catch (error) {
      if (!mayBeFull(error)) throw error;
      new Reserve(file, reserveOwner).release();
      return Database.#connect(file, reserveOwner);
    }
  }

  static #connect(file: string, reserveOwner: string): { value: Database } | undefined {
    const db = new Database(file, reserveOwner);
    let opened: { value: Database } | undefined;
    try {
      opened = unlessBusy(() => {
        db.#main.attach(file);
        db.exec(SETTINGS);
        return db;
      });
      return opened;
    } finally {
      if (!opened) void db.close();
    }
  }

  private constructor(file: string, reserveOwner: string) {
    this.file = file;
    this.log = new WriteAheadLog(
      file,
      (mode) => this.get(`PRAGMA store.wal_checkpoint(${mode})`) as ReturnType<Checkpoint>,
    );
    this.reserve = new Reserve(file, reserveOwner);
  }

  /** What it creates goes into the file. A pragma must name `store` itself. */
  exec(sql: string): void {
    this.#connection.exec(sql);
  }

  /** Returns how many rows changed. */
  run(sql: string, ...values: Value[]): number {
    this.#requireWriting();
    return io(() => this.#main.statement(sql, values).run(...values).changes);
  }

  all<Row>(sql: string, ...values: Value[]): Row[] {
    return io(() => this.#connection.statement(sql, values).all(...values));
  }

  // Through `all`, which runs the statement to its end: one left half-way would keep its snapshot open.
  get<Row>(sql: string, ...values: Value[]): Row | undefined {
    return this.all<Row>(sql, ...values)[0];
  }

  /** All of `work` is stored durably, or none. It holds the write lock throughout, so `work` cannot be async. */
  write<T>(work: () => T, options?: WriteOptions): Promise<T> {
    return this.writeInSteps(oneStep(work), options);
  }

  /** As `write`, for work that may be long. The event loop goes on at its `yield`s, and other writes wait. */
  writeInSteps<T>(steps: Steps<T>, options: WriteOptions = {}): Promise<T> {
    if (this.#writing) throw new GloveboxError("INTERNAL", "Inside store.write(), nest with store.transaction().");
    const write = async (transaction: Transaction): Promise<T> => {
      try {
        for (; ; await setImmediate()) {
          const { done, value } = this.#turn(transaction, steps);
          if (!done) continue;
          if (!options.unsynced) await this.#sync(transaction);
          return value;
        }
      } finally {
        await Promise.all(transaction.ending ?? []);
      }
    };
    const attempt = () => {
      const transaction = this.#begin();
      return transaction && { value: write(transaction) };
    };
    return this.#queue.add(attempt, options);
  }

  /** As `write`, if the lock is free, but it does not wait for the disk. Otherwise it gives `undefined`. */
  tryWrite<T>(work: () => T, unsynced = false): { value: T } | undefined {
    const transaction = this.#queue.isEmpty && !this.#writing && this.#begin();
    if (!transaction) return undefined;
    const { value } = this.#turn(transaction, oneStep(work));
    // If it fails, so does the next write.
    if (!unsynced) this.#sync(transaction).catch(() => {});
    return { value: value as T };
  }

  /** A part of a `write` that rolls back alone. */
  transaction<T>(work: () => T): T {
    this.#requireWriting();
    return this.#between("SAVEPOINT nested", work, "RELEASE nested", "ROLLBACK TO nested; RELEASE nested");
  }

  /** Reads that all see one moment, and block no writer. */
  snapshot<T>(read: () => T): T {
    return this.#writing ? read() : this.#between("BEGIN", read, "COMMIT", "ROLLBACK");
  }

  /** Runs a hook once the outermost transaction has ended either way. The write waits for it, so it must not fail. */
  afterwards(hook: () => unknown): void {
    this.#requireWriting().afterwards.add(hook);
  }

  /** This write is acknowledged only once the names in that folder are on the disk too. */
  syncWith(folder: string): void {
    // Windows cannot sync a folder; its file system journals names itself.
    if (process.platform !== "win32") this.#requireWriting().toSync.add(this.#syncs.open(folder, "r"));
  }

  /** Settles once every commit so far, of any process, is on the disk. */
  async syncLog(): Promise<void> {
    this.checkUsable();
    await this.#syncs.sync(this.#syncs.open(this.log.file, "r+"));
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
    return this.#main.sqlite.isOpen;
  }

  /** A write that is between two steps fails. */
  async close(): Promise<void> {
    if (!this.isOpen) return;
    this.#end();
    this.log.close();
    this.#main.close();
    await this.#syncs.close();
  }

  checkUsable(): void {
    if (!this.isOpen) throw new GloveboxError("UNAVAILABLE", "The store is closed. Open it again.");
    // SQLite rolls back by itself on a full disk. Later statements would each commit alone.
    if (this.#writing && !this.#main.sqlite.isTransaction) throw storeFailed(new Error("an earlier write failed"));
  }

  get #connection(): Connection {
    this.checkUsable();
    return (!this.#writing && this.#aside) || this.#main;
  }

  #between<T>(begin: string, work: () => T, commit: string, rollback: string): T {
    const { sqlite } = this.#connection;
    this.exec(begin);
    try {
      const result = refuseAsync(work());
      this.exec(commit);
      return result;
    } catch (error) {
      if (this.isOpen && sqlite.isTransaction) this.exec(rollback);
      throw error;
    }
  }

  #begin(): Transaction | undefined {
    this.checkUsable();
    if (this.#syncs.failure) throw this.#syncs.failure;
    const log = this.#syncs.open(this.log.file, "r+");
    if (this.#aside || !unlessBusy(() => this.exec("BEGIN IMMEDIATE"))) return undefined;
    return { afterwards: new Set([this.#tidy]), toSync: new Set([log]) };
  }

  /** Takes steps for a while. After the last it commits. */
  #turn<T>(transaction: Transaction, steps: Steps<T>): IteratorResult<void, T> {
    let isOver = true;
    this.#writing = transaction;
    try {
      this.checkUsable();
      const turn = takeTurn(steps);
      if (turn.done) this.exec("COMMIT");
      else if (!this.#aside) {
        this.#aside = new Connection();
        this.#aside.attach(this.file);
      }
      isOver = turn.done === true;
      return turn;
    } finally {
      this.#writing = undefined;
      if (isOver) this.#end();
      if (isOver) transaction.ending = [...transaction.afterwards].map((hook) => hook());
    }
  }

  #end(): void {
    const aside = this.#aside;
    this.#aside = undefined;
    this.#main.rollBack();
    aside?.close();
  }

  #sync({ toSync }: Transaction): Promise<unknown> {
    return Promise.all([...toSync].map((each) => this.#syncs.sync(each)));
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

  #requireWriting(): Transaction {
    this.checkUsable();
    if (this.#writing) return this.#writing;
    throw new GloveboxError("INTERNAL", "This change must be made inside store.write().");
  }
}

function* oneStep<T>(work: () => T): Steps<T> {
  yield* [];
  return refuseAsync(work());
}

function refuseAsync<T>(result: T): T {
  if (result instanceof Promise) throw new GloveboxError("INTERNAL", "A store transaction cannot be async.");
  return result;
}
