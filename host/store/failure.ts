import { GloveboxError, messageOf } from "../../src/errors.ts";

const FULL = "the disk is full. Free some space on it, then try again";
const DENIED = "the data folder cannot be written. Check its owner and mode, or choose another with --data-dir";
const DAMAGED = "its database is damaged. Restore the data folder from a backup";

const CAUSES: Record<string, string> = {
  ENOSPC: FULL,
  EDQUOT: FULL,
  SQLITE_FULL: FULL,
  EFBIG: "a file would pass the system's limit on file size. Raise that limit",
  EACCES: DENIED,
  EROFS: DENIED,
  SQLITE_READONLY: DENIED,
  SQLITE_CORRUPT: DAMAGED,
  SQLITE_NOTADB: DAMAGED,
  SQLITE_BUSY: "another process has kept its database locked for too long. Try again, or end that process",
};

/** Where the binding gives no code, as for a statement that returns rows, SQLite's own fixed text tells it. */
const CODES = new Map([
  ["database is locked", "SQLITE_BUSY"],
  ["database or disk is full", "SQLITE_FULL"],
  ["database disk image is malformed", "SQLITE_CORRUPT"],
  ["file is not a database", "SQLITE_NOTADB"],
  ["disk I/O error", "SQLITE_IOERR"],
]);

/** The system's name for a failure, such as `ENOSPC` or `SQLITE_BUSY`. */
export function causeOf(error: unknown): string | undefined {
  const { sqliteCodeName, code } = error as { sqliteCodeName?: string; code?: string };
  // Extended names, such as SQLITE_BUSY_RECOVERY, only refine their first two words.
  return sqliteCodeName?.split("_", 2).join("_") ?? CODES.get(messageOf(error)) ?? code;
}

/** A failure of the disk or the database. It may reach a plugin, so paths stay in its `cause`. */
export function storeFailed(error: unknown): GloveboxError {
  if (error instanceof GloveboxError) return error;
  const detail = messageOf(error).replace(/, \w+ '.*/s, "");
  const cause = CAUSES[causeOf(error) ?? ""] ?? `${detail}. Check the data folder, and the free space on its disk`;
  return new GloveboxError("STORE_FAILED", `The store failed: ${cause}.`, { cause: error });
}

/** Runs file or database work, so that whatever goes wrong is a `STORE_FAILED`. */
export function io<T>(work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw storeFailed(error);
  }
}

/** Gives `undefined` if SQLite refused `work` because another connection holds a lock. */
export function unlessBusy<T>(work: () => T): { value: T } | undefined {
  try {
    return { value: work() };
  } catch (error) {
    const failure = storeFailed(error);
    if (causeOf(failure.cause ?? failure) === "SQLITE_BUSY") return undefined;
    throw failure;
  }
}

/** SQLite reports no room for its shared memory as a plain I/O error. */
export function mayBeFull(error: unknown): boolean {
  const cause = causeOf(storeFailed(error).cause ?? error) ?? "";
  return CAUSES[cause] === FULL || cause === "SQLITE_IOERR";
}
