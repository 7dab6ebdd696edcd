import type { Database } from "./database.ts";
import { hashOf, type Part } from "./part.ts";
import type { Revision } from "./revision.ts";

const SCHEMA = `
  CREATE TABLE IF NOT EXISTS revocations (
    seq INTEGER PRIMARY KEY, time INTEGER NOT NULL, plugin_id TEXT NOT NULL, what TEXT NOT NULL,
    digest TEXT, user_hash TEXT, session_hash TEXT
  ) STRICT;`;

export interface Revocable {
  /** A permission, `trusted`, `unjailed`, `secret:NAME`, or `grant:HASH` for one grant. */
  what: string;
  digest?: string;
  userId?: string;
  sessionId?: string;
}

/** What the operator has taken back, in order. No row is ever deleted, since that would give authority back. */
export class Revocations implements Part {
  readonly #db: Database;
  readonly #revision: Revision;

  constructor(db: Database, revision: Revision) {
    db.exec(SCHEMA);
    this.#db = db;
    this.#revision = revision;
  }

  /** With no `digest`, user or session, it is for all of them. */
  add(id: string, { what, digest, userId, sessionId }: Revocable): void {
    const values = [Date.now(), id, what, digest ?? null, hashed(userId), hashed(sessionId)];
    this.#db.transaction(() => {
      this.#db.run("INSERT INTO revocations VALUES (NULL, ?, ?, ?, ?, ?, ?)", ...values);
      this.#revision.changed();
    });
  }

  /** The number of the latest revocation, or 0. */
  latest(): number {
    return this.#db.get<{ seq: number | null }>("SELECT max(seq) AS seq FROM revocations")?.seq ?? 0;
  }

  /** What `latest()` was just before `time`. Runs and evaluations from format 1 have only a time. */
  latestBefore(time: number): number {
    const first = this.#db.get<{ seq: number }>("SELECT seq FROM revocations WHERE time >= ? ORDER BY seq", time);
    return first ? first.seq - 1 : this.latest();
  }

  /** Whether a revocation after number `seq` covers it. With no `digest`, one for any digest does. */
  covers(id: string, seq: number, { what, digest, userId, sessionId }: Revocable): boolean {
    const sql = `SELECT 1 FROM revocations WHERE seq > ? AND plugin_id = ? AND what = ? AND coalesce(digest = ?, TRUE)
      AND (user_hash IS NULL OR instr(?, user_hash) = 1) AND (session_hash IS NULL OR session_hash = ?)`;
    return this.#db.get(sql, seq, id, what, digest ?? null, hashed(userId), hashed(sessionId)) !== undefined;
  }

  /**
   * The rows must stay, since another kernel or a paused run may still hold the user's grant. With 12 bits left, a hash
   * confirms no guess at the id. The price is that 1 in 4,096 other users loses such a grant until it is given again.
   */
  forget(userId: string): void {
    const sql = "UPDATE revocations SET user_hash = substr(user_hash, 1, 3), session_hash = NULL WHERE user_hash = ?";
    this.#db.run(sql, hashed(userId));
  }
}

// A row outlasts `forget()`, so it must not hold a user's id.
function hashed(id: string | undefined): string | null {
  return id === undefined ? null : hashOf(id);
}
