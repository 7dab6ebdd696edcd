import { statSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { DatabaseSync, type DatabaseSyncInstance } from "@photostructure/sqlite";
import { MiB } from "../../src/limits.ts";
import { io, storeFailed, unlessBusy } from "./failure.ts";
import { LOCK_WAIT_MS, RETRY_MS, type Try } from "./write-queue.ts";
import { WrittenPages } from "./written-pages.ts";

/** A longer log is copied into the database, and cut back to this when it next begins again. */
export const LOG_BYTES = 4 * MiB;
/** Copying more than this would hold up `close()`. */
const LONG_LOG_BYTES = 2 * LOG_BYTES;

const HOLDER_SETTINGS = `PRAGMA wal_autocheckpoint = 0; PRAGMA fullfsync = ON; PRAGMA journal_size_limit = ${LOG_BYTES}`;

export type Checkpoint = (mode: "PASSIVE" | "TRUNCATE") => { busy: number; log: number; checkpointed: number };

/** Makes the checkpoints that SQLite would make by itself, so that the pages which they write can be listed. */
export class WriteAheadLog {
  readonly written: WrittenPages;
  readonly file: string;
  /** Has another process call `shorten`, which waits for the disk. */
  onLong: (() => Promise<unknown>) | undefined;
  readonly #database: string;
  readonly #checkpoint: Checkpoint;
  /** A connection cannot make a checkpoint inside a transaction, so a second one holds the write lock meanwhile. */
  #holder: DatabaseSyncInstance | undefined;
  #isShortening = false;
  #isClosed = false;

  constructor(database: string, checkpoint: Checkpoint) {
    this.written = new WrittenPages(database);
    this.file = `${database}-wal`;
    this.#database = database;
    this.#checkpoint = checkpoint;
  }

  get bytes(): number {
    return statSync(this.file, { throwIfNoEntry: false })?.size ?? 0;
  }

  /** Call it after a commit, with the log's size. */
  keepShort(bytes: number): void {
    if (bytes <= LOG_BYTES || this.#isShortening) return;
    if (!this.onLong) return void this.#tryToCopy();
    this.#isShortening = true;
    this.onLong()
      .then(() => this.bytes)
      .catch(() => {
        // Where no process can be started, a stall is better than a log that grows for ever.
        this.#tryToCopy();
        return 0;
      })
      .then((now) => {
        this.#isShortening = false;
        if (!this.#isClosed) this.keepShort(now);
      });
  }

  /** Copies the log, and begins it again. */
  async shorten(): Promise<void> {
    await retry(() => {
      if (this.bytes > LOG_BYTES && this.#whileCopied(() => {})) this.#beginAgain();
      return this.bytes > LOG_BYTES ? undefined : { value: 0 };
    });
  }

  /** Runs `work` while the database file has every change and nobody can make another. It may write to the file. */
  editFile<T>(work: () => T): Promise<T> {
    return retry(() =>
      this.#whileCopied((holder) => {
        const value = work();
        // A commit makes every other connection drop its cached pages, which it might otherwise write back.
        commitNothing(holder);
        return value;
      }),
    );
  }

  /** Leaves nothing in the log of what it held. */
  async empty(): Promise<void> {
    await retry(() => (this.#whileCopied(() => {}) && !this.#checkpoint("TRUNCATE").busy ? { value: 0 } : undefined));
    this.#beginAgain();
  }

  close(): void {
    // The last connection to close would copy the log unlisted.
    if (this.bytes > 0 && this.bytes <= LONG_LOG_BYTES) this.#tryToCopy();
    this.#holder?.close();
    this.#isClosed = true;
  }

  #tryToCopy(): void {
    try {
      if (!this.#isClosed) this.#whileCopied(() => {});
    } catch {
      // Nothing is lost: the log stays, and the next to open the file reads it.
    }
  }

  /** The first commit after a checkpoint syncs the log's new header. This one spares the application that wait. */
  #beginAgain(): void {
    const holder = this.#holder as DatabaseSyncInstance;
    try {
      holder.exec("BEGIN IMMEDIATE");
      commitNothing(holder);
    } catch {
      // Another process was quicker, or the disk is full.
      if (holder.isTransaction) holder.exec("ROLLBACK");
    }
  }

  #whileCopied<T>(work: (holder: DatabaseSyncInstance) => T): { value: T } | undefined {
    this.#holder ??= io(() => new DatabaseSync(this.#database, { timeout: 0 }));
    const holder = this.#holder;
    if (!unlessBusy(() => holder.exec(`${HOLDER_SETTINGS}; BEGIN IMMEDIATE`))) return undefined;
    try {
      const { busy, log, checkpointed } = io(() => this.written.track(() => this.#checkpoint("PASSIVE")));
      return !busy && log === checkpointed ? { value: io(() => work(holder)) } : undefined;
    } finally {
      if (holder.isTransaction) holder.exec("ROLLBACK");
    }
  }
}

/** Writes page 1 as it is. */
function commitNothing(holder: DatabaseSyncInstance): void {
  const format = holder.prepare("PRAGMA user_version").all()[0].user_version;
  holder.exec(`PRAGMA user_version = ${format}; COMMIT`);
}

/** A try may hold the write lock for a while, so other writers get most of the time between tries. */
async function retry<T>(attempt: Try<T>): Promise<T> {
  for (const deadline = performance.now() + LOCK_WAIT_MS; performance.now() < deadline; ) {
    const startedAt = performance.now();
    const done = attempt();
    if (done) return done.value;
    await sleep(RETRY_MS + 3 * (performance.now() - startedAt));
  }
  throw storeFailed({ code: "SQLITE_BUSY" });
}
