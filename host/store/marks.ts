import type { Scope } from "../../src/values/scope.ts";
import type { Database } from "./database.ts";
import type { Part } from "./part.ts";
import type { Revision } from "./revision.ts";
import type { Tenancy } from "./tenancy.ts";

const SCHEMA = `
  CREATE TABLE IF NOT EXISTS confidential_plugins (plugin_id TEXT PRIMARY KEY, share_with TEXT NOT NULL) STRICT;
  CREATE TABLE IF NOT EXISTS marks (
    seq INTEGER PRIMARY KEY AUTOINCREMENT, user_id TEXT NOT NULL, session_id TEXT NOT NULL, run_id TEXT NOT NULL,
    source TEXT NOT NULL, share_with TEXT NOT NULL, plugin_id TEXT NOT NULL, capability TEXT NOT NULL,
    time INTEGER NOT NULL, UNIQUE (user_id, session_id, run_id, source, share_with)
  ) STRICT;`;

const SELECT = `SELECT seq, user_id AS userId, session_id AS sessionId, run_id AS runId, source,
  share_with AS shareWith, plugin_id AS pluginId, capability, time FROM marks`;

const MAX_CACHED = 10_000;
const NONE: readonly Mark[] = [];

/** A call to a confidential plugin. With a user and no session, it is on all of that user's scopes. */
export interface Mark extends Pick<Scope, "userId" | "sessionId" | "runId"> {
  /** Never used twice. */
  seq: number;
  /** The plugin that was called, by a name that no other code can claim. */
  source: string;
  /** The other plugins that may carry its data out, sorted. */
  shareWith: string[];
  pluginId: string;
  capability: string;
  time: number;
  /** The tenant whose store holds it. */
  tenantId?: string | undefined;
}

type Tenant = Pick<Tenancy, "id" | "settings"> & { root: { marks: Marks } };

/** Which plugins are confidential, and which scopes have had their data. No mark is pruned: a model may remember. */
export class Marks implements Part {
  readonly #db: Database;
  readonly #revision: Revision;
  readonly #tenant: Tenant | undefined;
  readonly #byScope = new Map<string, readonly Mark[]>();
  #readAt = -1;
  #isEmpty = true;

  constructor(db: Database, revision: Revision, tenant: Tenant | undefined) {
    db.exec(SCHEMA);
    this.#db = db;
    this.#revision = revision;
    this.#tenant = tenant;
  }

  /** Whom a plugin shares with, or `undefined` if it is not confidential. It is by id, so that no update sheds it. */
  confidential(id: string): string[] | undefined {
    const row = this.#db.get<{ share_with: string }>("SELECT * FROM confidential_plugins WHERE plugin_id = ?", id);
    return row && JSON.parse(row.share_with);
  }

  /** A new list also applies to the plugin's marks. `undefined` leaves them as they are. */
  setConfidential(id: string, shareWith: string[] | undefined): void {
    if (shareWith) {
      const list = JSON.stringify(shareWith);
      this.#db.run("REPLACE INTO confidential_plugins VALUES (?, ?)", id, list);
      this.#db.run("UPDATE OR REPLACE marks SET share_with = ? WHERE source = ?", list, id);
    } else {
      this.#db.run("DELETE FROM confidential_plugins WHERE plugin_id = ?", id);
    }
    const type = `confidential.${shareWith ? "set" : "removed"}`;
    this.#revision.changed({ type, pluginId: id, data: shareWith ? { shareWith } : {} });
  }

  /** Whether the mark lets this plugin carry data out. A list that the operator narrows binds tenants' marks too. */
  excepts({ source, shareWith }: Mark, name: string): boolean {
    if (source === name) return true;
    if (!shareWith.includes(name)) return false;
    const tenant = this.#tenant;
    if (!tenant) return true;
    const isOwn = !tenant.settings().plugins.includes(source) && this.confidential(source) !== undefined;
    return isOwn || (tenant.root.marks.confidential(source)?.includes(name) ?? true);
  }

  /** Oldest first. By default it may miss what another process did in the last `FOLLOW_EVERY_MS`. */
  on({ key, userId, sessionId, runId }: Scope, read: "recent" | "current" = "recent"): readonly Mark[] {
    const revision = this.#revision[read]();
    if (revision !== this.#readAt || this.#byScope.size > MAX_CACHED) {
      this.#byScope.clear();
      this.#isEmpty = !this.#db.get("SELECT 1 FROM marks LIMIT 1");
      this.#readAt = revision;
    }
    if (this.#isEmpty) return NONE;
    const marks =
      this.#byScope.get(key) ??
      this.#where("user_id = ? AND session_id IN (?, '') AND run_id = ?", userId, sessionId, runId);
    this.#byScope.set(key, marks);
    return marks;
  }

  add({ userId, sessionId, runId, source, shareWith, pluginId, capability }: Omit<Mark, "seq" | "time">): void {
    const values = [userId, sessionId, runId, source, JSON.stringify(shareWith), pluginId, capability, Date.now()];
    if (this.#db.run("INSERT OR IGNORE INTO marks VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", ...values) === 0) return;
    this.#revision.changed({ type: "mark.set", userId, runId, pluginId, data: { capability, sessionId } });
  }

  /** Lifts the marks on a user and on all their sessions, and gives them. */
  lift(userId: string): Mark[] {
    const lifted = this.#where("user_id = ?", userId);
    if (this.#db.run("DELETE FROM marks WHERE user_id = ?", userId) === 0) return [];
    this.#revision.changed({ type: "mark.lifted", userId, data: { count: lifted.length } });
    return lifted;
  }

  forget(userId: string): void {
    if (this.#db.run("DELETE FROM marks WHERE user_id = ?", userId) > 0) this.#revision.changed();
  }

  eraseRun(runId: string): void {
    if (this.#db.run("DELETE FROM marks WHERE user_id = '' AND session_id = '' AND run_id = ?", runId) > 0)
      this.#revision.changed();
  }

  #where(condition: string, ...values: string[]): Mark[] {
    const rows = this.#db.all<Omit<Mark, "shareWith"> & { shareWith: string }>(
      `${SELECT} WHERE ${condition} ORDER BY seq`,
      ...values,
    );
    return rows.map((row) => ({ ...row, shareWith: JSON.parse(row.shareWith), tenantId: this.#tenant?.id }));
  }
}
