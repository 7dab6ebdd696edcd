import { statSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { DatabaseSync, type DatabaseSyncInstance } from "@photostructure/sqlite";
import { MiB } from "../../src/limits.ts";
import { io, storeFailed, unlessBusy } from "./failure.ts";
import { LOCK_WAIT_MS, RETRY_MS, type Try } from "./write-queue.ts";
import { WrittenPages } from "./written-pages.ts";

/** A longer log is copied into the database, and cut back to this when it next begins again. */
export const LOG_BYTES = 4 * MiB;
/** Copying more than this would hold up the event loop. */
const LONG_LOG_BYTES = 2 * LOG_BYTES;

export type Checkpoint = (mode: "PASSIVE" | "TRUNCATE") => { busy: number; log: number; checkpointed: number };

/** Makes the checkpoints that SQLite would make by itself, so that the pages which they write can be listed. */
export class WriteAheadLog {
  readonly written: WrittenPages;
  /** Takes over a checkpoint that is too long for this thread. */
  onLong: (() => void) | undefined;
  readonly #database: string;
  readonly #checkpoint: Checkpoint;
  /** A connection cannot make a checkpoint inside a transaction, so a second one holds the write lock meanwhile. */
  #holder: DatabaseSyncInstance | undefined;
  #triedAtBytes = 0;

  constructor(database: string, checkpoint: Checkpoint) {
    this.written = new WrittenPages(database);
    this.#database = database;
    this.#checkpoint = checkpoint;
  }

  get bytes(): number {
    return statSync(`${this.#database}-wal`, { throwIfNoEntry: false })?.size ?? 0;
  }

  /** Call it after a commit, with the log's size. */
  keepShort(bytes: number): void {
    if (bytes <= LOG_BYTES) this.#triedAtBytes = 0;
    // While a reader keeps the log from being copied, it is tried again only for each further MiB.
    if (bytes <= LOG_BYTES || Math.abs(bytes - this.#triedAtBytes) < MiB) return;
    this.#triedAtBytes = bytes;
    if (bytes > LONG_LOG_BYTES && this.onLong) this.onLong();
    else this.#whileCopied(() => {});
  }

  /** Runs `work` while the database file has every change and nobody can make another. It may write to the file. */
  editFile<T>(work: () => T): Promise<T> {
    return retry(() =>
      this.#whileCopied((holder) => {
        const value = work();
        // A commit makes every other connection drop its cached pages, which it might otherwise write back.
        const format = holder.prepare("PRAGMA user_version").all()[0].user_version;
        holder.exec(`PRAGMA user_version = ${format}; COMMIT`);
        return value;
      }),
    );
  }

  /** Leaves the log with no bytes. */
  async empty(): Promise<void> {
    await retry(() => (this.#whileCopied(() => {}) && !this.#checkpoint("TRUNCATE").busy ? { value: 0 } : undefined));
  }

  close(): void {
    try {
      // The last connection to close would copy the log unlisted.
      if (this.bytes > 0 && this.bytes <= LONG_LOG_BYTES) this.#whileCopied(() => {});
    } catch {
      // Nothing is lost: the log stays, and the next to open the file reads it.
    }
    this.#holder?.close();
  }

  #whileCopied<T>(work: (holder: DatabaseSyncInstance) => T): { value: T } | undefined {
    this.#holder ??= io(() => new DatabaseSync(this.#database, { timeout: 0 }));
    const holder = this.#holder;
    if (!unlessBusy(() => holder.exec("PRAGMA wal_autocheckpoint = 0; BEGIN IMMEDIATE"))) return undefined;
    try {
      const { busy, log, checkpointed } = io(() => this.written.track(() => this.#checkpoint("PASSIVE")));
      return !busy && log === checkpointed ? { value: io(() => work(holder)) } : undefined;
    } finally {
      if (holder.isTransaction) holder.exec("ROLLBACK");
    }
  }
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
