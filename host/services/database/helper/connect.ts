import { DatabaseSync, type DatabaseSyncInstance, type StatementSyncInstance } from "@photostructure/sqlite";
import { type ErrorCode, GloveboxError, messageOf } from "../../../../src/errors.ts";
import { type Limits, limitExceeded, userIsFull } from "../../../../src/limits.ts";
import { cut } from "../../../../src/values/text.ts";

const PAGE_BYTES = 4096;
/** SQLite's primary result codes. */
const [ERROR, BUSY, LOCKED, NOMEM, FULL, TOOBIG, CONSTRAINT, MISMATCH, RANGE] = [1, 5, 6, 7, 13, 18, 19, 20, 25];
const IOERR = 10;

/** An error in the middle of the rows comes from the binding with SQLite's words, but without its code. */
const WORDS: [RegExp, number][] = [
  [/^database or disk is full$/, FULL],
  [/^string or blob too big$/, TOOBIG],
  [/^out of memory$/, NOMEM],
  [/^database (table )?is locked/, BUSY],
  [/constraint failed/, CONSTRAINT],
  [/^(disk I\/O error|database disk image is malformed|unable to open)/, IOERR],
];

function codeOf(error: unknown): number | undefined {
  const { errcode, code } = error as { errcode?: number; code?: string };
  if (errcode !== undefined) return errcode & 0xff;
  return code === "ERR_SQLITE_ERROR"
    ? (WORDS.find(([words]) => words.test(messageOf(error)))?.[1] ?? ERROR)
    : undefined;
}

/** The binding really closes a connection only once its statements are collected, so its locks are dropped first. */
export function disconnect(db: DatabaseSyncInstance): void {
  if (db.isTransaction) db.exec("ROLLBACK");
  db.close();
}

export function connect(file: string, limits: Limits, allowExtension = false): DatabaseSyncInstance {
  const db = new DatabaseSync(file, {
    // Shorter than the query's own limit, so that waiting for a lock is not reported as a slow query.
    timeout: Math.floor(limits.queryTimeoutMs * 0.8),
    defensive: true,
    allowExtension,
    limits: { attach: 0, length: limits.valueBytes },
  });
  try {
    useLog(db, limits);
    // Temporary tables and sorts stay in memory, where they are watched, and leave nothing outside the data folder.
    db.exec("PRAGMA temp_store = MEMORY; PRAGMA synchronous = FULL");
    return db;
  } catch (error) {
    db.close();
    throw error;
  }
}

/** A database that is larger already keeps its size, and can use its free pages again. */
export function limitSize(db: DatabaseSyncInstance, maxBytes: number): void {
  db.exec(`PRAGMA max_page_count = ${Math.max(1, Math.ceil(maxBytes / PAGE_BYTES))}`);
}

/** Gives the function that reads the database's size. */
export function sizeReader(db: DatabaseSyncInstance): () => number {
  let pages: StatementSyncInstance | undefined;
  return () => {
    pages ??= db.prepare("PRAGMA page_count");
    return pages.all()[0].page_count * PAGE_BYTES;
  };
}

/** With a write-ahead log, a slow reader holds up no writer. SQLite does not wait for the lock that turns it on. */
function useLog(db: DatabaseSyncInstance, limits: Limits): void {
  for (const until = Date.now() + limits.queryTimeoutMs / 2; ; ) {
    try {
      db.exec("PRAGMA journal_mode = WAL");
      return;
    } catch (error) {
      if (codeOf(error) !== BUSY || Date.now() > until) throw error;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5);
    }
  }
}

export function explain(error: unknown, limits: Limits, maxBytes: number): { code: ErrorCode; message: string } {
  const said = (code: ErrorCode, fix = "") => ({
    code,
    message: `SQLite: ${cut(messageOf(error), limits.errorBytes)}.${fix}`,
  });
  const plain = ({ code, message }: GloveboxError) => ({ code, message });
  if (error instanceof GloveboxError) return plain(error);
  switch (codeOf(error)) {
    case FULL:
      if (maxBytes < limits.databaseBytes) return plain(userIsFull(limits));
      return plain(limitExceeded("The database or the disk is full", limits, "databaseBytes"));
    case TOOBIG:
      return plain(limitExceeded("A value or a row is too large", limits, "valueBytes"));
    case NOMEM:
      return said("MEMORY_LIMIT");
    case BUSY:
    case LOCKED:
      return said("CONFLICT", " Another call for this user is writing. Keep transactions short, and try again.");
    case CONSTRAINT:
      return said("CONFLICT");
    case ERROR:
    case MISMATCH:
    case RANGE:
      return said("INVALID_INPUT");
    default:
      // The binding's own errors are about parameters. The rest may name the host's paths.
      return said(
        /^ERR_(INVALID|OUT_OF)/.test(`${(error as Error & { code?: string }).code}`) ? "INVALID_INPUT" : "STORE_FAILED",
      );
  }
}
