// Who may use the HTTP service. Only the operator's store has any, and it keeps only their hashes. See docs/http.md.
import { hash as digest, randomBytes } from "node:crypto";
import type { Database } from "./database.ts";
import type { Events } from "./events.ts";
import type { Revision } from "./revision.ts";

const SCHEMA = `
  CREATE TABLE IF NOT EXISTS tokens (
    seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, hash TEXT NOT NULL UNIQUE, role TEXT NOT NULL,
    tenantId TEXT NOT NULL, userId TEXT NOT NULL, createdAt INTEGER NOT NULL, expiresAt INTEGER
  ) STRICT;
  CREATE INDEX IF NOT EXISTS tokens_by_owner ON tokens (tenantId, userId);`;
const FIELDS = "id, role, tenantId, userId, createdAt, expiresAt";

export const ROLES = ["caller", "admin", "scorer"] as const;
export type Role = (typeof ROLES)[number];

/** An id that does not apply is empty. */
export interface StoredToken {
  id: string;
  role: Role;
  tenantId: string;
  userId: string;
  createdAt: number;
  expiresAt: number | null;
}

/** A token has 256 random bits, so a fast hash with no salt is enough. */
const hashOfToken = (token: string): string => digest("sha256", token);

export class Tokens {
  readonly #db: Database;
  readonly #events: Events;
  readonly #revision: Revision;
  /** By hash, as of the revision `#seen`. Wrong tokens are not kept, so they cannot fill it. */
  readonly #found = new Map<string, StoredToken>();
  #seen = -1;

  constructor(db: Database, events: Events, revision: Revision) {
    this.#db = db;
    this.#events = events;
    this.#revision = revision;
    db.exec(SCHEMA);
  }

  /** Gives the token itself, which nothing can give again. */
  add({ role, tenantId, userId, expiresAt }: Omit<StoredToken, "id" | "createdAt">): StoredToken & { token: string } {
    const [id, token] = [randomBytes(8).toString("hex"), `gbx_${randomBytes(32).toString("base64url")}`];
    const createdAt = Date.now();
    const values = [id, hashOfToken(token), role, tenantId, userId, createdAt, expiresAt];
    this.#db.run("INSERT INTO tokens VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", ...values);
    // It names no tenant or user, since it would outlast them.
    this.#events.append({ type: "token.created", data: { id, role } });
    return { id, token, role, tenantId, userId, createdAt, expiresAt };
  }

  /** One that holds now, or with `recent` as `Revision.recent` sees it. */
  find(token: string, read: "current" | "recent"): StoredToken | undefined {
    const revision = this.#revision[read]();
    if (revision !== this.#seen) this.#found.clear();
    this.#seen = revision;
    const hash = hashOfToken(token);
    let found = this.#found.get(hash);
    if (!found) {
      found = this.#db.get<StoredToken>(`SELECT ${FIELDS} FROM tokens WHERE hash = ?`, hash);
      if (found) this.#found.set(hash, found);
    }
    return found && (found.expiresAt === null || Date.now() < found.expiresAt) ? found : undefined;
  }

  /** Oldest first: all of them, or one tenant's. */
  list(tenantId?: string): StoredToken[] {
    const sql = `SELECT ${FIELDS} FROM tokens WHERE coalesce(tenantId = ?, TRUE) ORDER BY seq`;
    return this.#db.all<StoredToken>(sql, tenantId ?? null);
  }

  /** With `tenantId`, only if it is that tenant's. Says whether there was one. */
  revoke(id: string, tenantId?: string): boolean {
    const sql = "DELETE FROM tokens WHERE id = ? AND coalesce(tenantId = ?, TRUE)";
    const isFound = this.#db.run(sql, id, tenantId ?? null) > 0;
    if (isFound) this.#revision.changed({ type: "token.revoked", data: { id } });
    return isFound;
  }

  hasUser(tenantId: string, userId: string): boolean {
    return this.#db.get("SELECT 1 FROM tokens WHERE tenantId = ? AND userId = ?", tenantId, userId) !== undefined;
  }

  /** Erases a tenant's, or those of one user in it. */
  erase(tenantId: string, userId?: string): void {
    const sql = "DELETE FROM tokens WHERE tenantId = ? AND coalesce(userId = ?, TRUE)";
    if (this.#db.run(sql, tenantId, userId ?? null) > 0) this.#revision.changed();
  }
}
