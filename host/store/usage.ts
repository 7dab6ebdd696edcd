// What each scope and each user has stored. Triggers keep the sums, so they hold for every process and need no scan.
import { GloveboxError, messageOf } from "../../src/errors.ts";
import { formatBytes, KiB, type Limits, userIsFull } from "../../src/limits.ts";
import type { Scope } from "../../src/values/scope.ts";
import type { Database } from "./database.ts";
import { Growth } from "./growth.ts";
import type { Part } from "./part.ts";
import type { Tenancy } from "./tenancy.ts";

/** Beside its content and its record, an artifact has rows, index entries and an event. A file has an inode. */
export const ENTRY_BYTES = KiB;
const LINK_BYTES = 160;
const EVENT_BYTES = 400;
const WRITE_AFTER_MS = 250;
/** "0" is the character after "/". */
const IN_GROUP = "kind = 'files' AND key >= ?1 AND key < ?1 || '0'";

/**
 * An owner is a user, a run or the operator. An item's kind is a visibility of artifacts, a type of event with the
 * plugin's id as its key, or `files`. Private artifacts are left out of the total, since callers can see its effect.
 */
const SCHEMA = `
  CREATE TABLE IF NOT EXISTS scope_usage (
    scope TEXT PRIMARY KEY, bytes INTEGER NOT NULL, artifacts INTEGER NOT NULL, record_bytes INTEGER NOT NULL
  ) STRICT, WITHOUT ROWID;
  CREATE TABLE IF NOT EXISTS usage_items (
    owner TEXT NOT NULL, kind TEXT NOT NULL, key TEXT NOT NULL, bytes INTEGER NOT NULL, PRIMARY KEY (owner, kind, key)
  ) STRICT, WITHOUT ROWID;
  CREATE INDEX IF NOT EXISTS usage_of_files ON usage_items (key) WHERE kind = 'files';
  CREATE TABLE IF NOT EXISTS usage_totals (owner TEXT PRIMARY KEY, bytes INTEGER NOT NULL) STRICT, WITHOUT ROWID;

  CREATE TRIGGER IF NOT EXISTS total_new_item AFTER INSERT ON usage_items WHEN new.kind != 'evaluator_private' BEGIN
    INSERT INTO usage_totals VALUES (new.owner, new.bytes) ON CONFLICT DO UPDATE SET bytes = bytes + new.bytes;
  END;
  CREATE TRIGGER IF NOT EXISTS total_changed_item AFTER UPDATE ON usage_items BEGIN
    UPDATE usage_totals SET bytes = bytes + new.bytes - old.bytes
      WHERE owner = new.owner AND new.kind != 'evaluator_private';
    DELETE FROM usage_items WHERE owner = new.owner AND kind = new.kind AND key = new.key AND bytes = 0;
  END;
  CREATE TRIGGER IF NOT EXISTS total_removed_item AFTER DELETE ON usage_items WHEN old.kind != 'evaluator_private' BEGIN
    UPDATE usage_totals SET bytes = bytes - old.bytes WHERE owner = old.owner;
    DELETE FROM usage_totals WHERE owner = old.owner AND bytes = 0;
  END;`;

/** SQL for what a row of `artifacts` or of `events` counts, and for whom. */
export const COUNTED = {
  owner: (row: string) =>
    `CASE WHEN ${row}.user_id != '' THEN 'user:' || ${row}.user_id
      WHEN ${row}.run_id != '' THEN 'run:' || ${row}.run_id ELSE '' END`,
  forScope: (row: string) => `${row}.size + octet_length(${row}.record -> 'metadata') - length('{}')`,
  artifact: (row: string) =>
    `${row}.size + octet_length(${row}.record) + ${ENTRY_BYTES}
      + ${LINK_BYTES} * json_array_length(${row}.record, '$.parents')`,
  event: (row: string) => `octet_length(${row}.data) + ${EVENT_BYTES}`,
  // An evaluator could choose what it asks for by the answers.
  isEvent: (row: string) => `${row}.type GLOB 'permission.*' AND ${row}.data ->> 'evaluation' IS NULL
    AND ${row}.data IS NOT NULL`,
};

const { owner, forScope, artifact, event, isEvent } = COUNTED;

const charge = (kind: string, key: string, bytes: string) =>
  `INSERT INTO usage_items VALUES (${owner("new")}, ${kind}, ${key}, ${bytes})
    ON CONFLICT DO UPDATE SET bytes = bytes + excluded.bytes;`;
const refund = (kind: string, key: string, bytes: string) =>
  `UPDATE usage_items SET bytes = bytes - (${bytes}) WHERE owner = ${owner("old")} AND kind = ${kind} AND key = ${key};`;

export const ARTIFACT_TRIGGERS = `
  CREATE TRIGGER IF NOT EXISTS charge_scope AFTER INSERT ON artifacts WHEN new.visibility = 'research' BEGIN
    INSERT INTO scope_usage VALUES (new.scope, ${forScope("new")}, 1, octet_length(new.record)) ON CONFLICT DO UPDATE
      SET bytes = bytes + excluded.bytes, artifacts = artifacts + 1, record_bytes = record_bytes + excluded.record_bytes;
  END;
  CREATE TRIGGER IF NOT EXISTS refund_scope AFTER DELETE ON artifacts WHEN old.visibility = 'research' BEGIN
    UPDATE scope_usage SET bytes = bytes - (${forScope("old")}), artifacts = artifacts - 1,
      record_bytes = record_bytes - octet_length(old.record) WHERE scope = old.scope;
    DELETE FROM scope_usage WHERE scope = old.scope AND artifacts = 0;
  END;
  CREATE TRIGGER IF NOT EXISTS charge_artifact AFTER INSERT ON artifacts BEGIN
    ${charge("new.visibility", "''", artifact("new"))}
  END;
  CREATE TRIGGER IF NOT EXISTS refund_artifact AFTER DELETE ON artifacts BEGIN
    ${refund("old.visibility", "''", artifact("old"))}
  END;`;

const EVENT_TRIGGERS = `
  CREATE TRIGGER IF NOT EXISTS charge_event AFTER INSERT ON events WHEN ${isEvent("new")} BEGIN
    ${charge("new.type", "coalesce(new.plugin_id, '')", event("new"))}
  END;
  CREATE TRIGGER IF NOT EXISTS refund_event AFTER UPDATE OF data ON events
  WHEN new.data IS NULL AND ${isEvent("old")} BEGIN
    ${refund("old.type", "coalesce(old.plugin_id, '')", event("old"))}
  END;`;

const storedBy = (plugin: string, bytes: string) =>
  `INSERT INTO stored VALUES (coalesce(${plugin}, ''), ${bytes}) ON CONFLICT DO UPDATE SET bytes = bytes + excluded.bytes;`;
const installed = (row: string) => `iif(${row}.owner GLOB 'installs/*', substr(${row}.owner, 10), NULL)`;
const isLoose = (row: string) => `${row}.kind = 'files' OR ${row}.kind GLOB 'permission.*'`;

/** Only a tenant's store sums all that it holds: packages and artifacts by plugin, and the rest under no name. */
const TENANT_SCHEMA = `
  CREATE TABLE IF NOT EXISTS stored (plugin_id TEXT PRIMARY KEY, bytes INTEGER NOT NULL) STRICT, WITHOUT ROWID;
  CREATE TRIGGER IF NOT EXISTS stored_changed AFTER UPDATE ON usage_items WHEN ${isLoose("new")} BEGIN
    ${storedBy("NULL", "new.bytes - old.bytes")}
  END;
  ${[
    ["INSERT", "new", "+"],
    ["DELETE", "old", "-"],
  ]
    .map(
      ([change, row = "", sign]) => `
  CREATE TRIGGER IF NOT EXISTS stored_${row}_artifact AFTER ${change} ON artifacts BEGIN
    ${storedBy(`${row}.record ->> '$.producer.plugin'`, `${sign}(${artifact(row)})`)}
  END;
  CREATE TRIGGER IF NOT EXISTS stored_${row}_content AFTER ${change} ON content_refs
  WHEN ${row}.owner NOT GLOB 'artifacts/*' BEGIN ${storedBy(installed(row), `${sign}${row}.size`)} END;
  CREATE TRIGGER IF NOT EXISTS stored_${row}_item AFTER ${change} ON usage_items WHEN ${isLoose(row)} BEGIN
    ${storedBy("NULL", `${sign}${row}.bytes`)}
  END;`,
    )
    .join("")}`;

export interface ScopeUsage {
  /** Of content and metadata. */
  bytes: number;
  artifacts: number;
  recordBytes: number;
}

/** One user's workspace or database, whose size only its service knows. */
export interface FilesAccount {
  /** The size that it may grow to. */
  allowed(): number;
  /** The error for passing that. */
  full(): GloveboxError;
  /** Counts at once in this process, and is written soon. */
  note(bytes: number): void;
  /** Runs `take`, which checks and notes, once no other write under way could use the same `bytes`. */
  claim(bytes: number, take: () => void): Promise<void>;
}

const ownerOf = ({ userId, runId }: Scope): string => (userId ? `user:${userId}` : runId ? `run:${runId}` : "");

export class Usage implements Part {
  isForgotten = (_userId: string): boolean => false;
  readonly growth = new Growth((scope) => this.room(scope));
  readonly #db: Database;
  readonly #limits: Limits;
  #tenant: Tenancy | undefined;
  /** The sizes of files, by owner and key, that wait to be written. */
  readonly #unwritten = new Map<string, Map<string, number>>();
  #timer: NodeJS.Timeout | undefined;

  /** The table of events must be there. */
  constructor(db: Database, limits: Limits) {
    db.exec(SCHEMA + EVENT_TRIGGERS);
    this.#db = db;
    this.#limits = limits;
  }

  /** The tables of artifacts and content must be there. */
  countFor(tenant: Tenancy): void {
    this.#db.exec(TENANT_SCHEMA);
    this.#tenant = tenant;
  }

  /** All that a tenant has stored. */
  total(): number {
    let bytes = this.#db.get<{ bytes: number }>("SELECT total(bytes) AS bytes FROM stored")?.bytes ?? 0;
    for (const who of this.#unwritten.keys()) bytes += this.#growth(who);
    return bytes;
  }

  /** A tenant's packages and artifacts. */
  byPlugin(): Map<string, number> {
    const sql = "SELECT plugin_id AS id, bytes FROM stored WHERE plugin_id != '' AND bytes > 0";
    return new Map(this.#db.all<{ id: string; bytes: number }>(sql).map(({ id, bytes }) => [id, bytes]));
  }

  /** The files of every user in these groups. */
  ofGroups(groups: string[]): number {
    const sql = `SELECT total(bytes) AS bytes FROM usage_items WHERE ${IN_GROUP}`;
    return groups.reduce((sum, group) => sum + (this.#db.get<{ bytes: number }>(sql, group)?.bytes ?? 0), 0);
  }

  ofScope({ key }: Scope): ScopeUsage {
    const sql = "SELECT bytes, artifacts, record_bytes AS recordBytes FROM scope_usage WHERE scope = ?";
    return this.#db.get<ScopeUsage>(sql, key) ?? { bytes: 0, artifacts: 0, recordBytes: 0 };
  }

  /** The bytes of one kind of item, for the scope's user or run. */
  ofItem(scope: Scope, kind: string, key = ""): number {
    return this.#stored(ownerOf(scope), kind, key);
  }

  #stored(who: string, kind: string, key: string): number {
    const sql = "SELECT bytes FROM usage_items WHERE owner = ? AND kind = ? AND key = ?";
    return this.#db.get<{ bytes: number }>(sql, who, kind, key)?.bytes ?? 0;
  }

  /** What is left of `userBytes` and of the tenant's quota, which may be less than nothing. */
  room(scope: Scope): number {
    return Math.min(this.#userRoom(scope), this.#tenantRoom());
  }

  requireRoom(scope: Scope, bytes: number): void {
    if (bytes > this.room(scope)) throw this.#full(scope);
  }

  /** For what belongs to no user. Call it last in the write that stores it. */
  requireTenantRoom(): void {
    if (this.#tenantRoom() < 0) throw this.#tenantIsFull();
  }

  /** A run and the operator have no such limit. */
  #userRoom(scope: Scope): number {
    if (!scope.userId) return Number.POSITIVE_INFINITY;
    const who = ownerOf(scope);
    const used = this.#db.get<{ bytes: number }>("SELECT bytes FROM usage_totals WHERE owner = ?", who)?.bytes ?? 0;
    return this.#limits.userBytes - used - this.#growth(who);
  }

  #tenantRoom(): number {
    const most = this.#tenant?.settings("recent").quota.storedBytes;
    return most === undefined ? Number.POSITIVE_INFINITY : most - this.total();
  }

  /** By how much the sizes that wait differ from those that are written. */
  #growth(who: string): number {
    let bytes = 0;
    for (const [key, size] of this.#unwritten.get(who) ?? []) bytes += size - this.#stored(who, "files", key);
    return bytes;
  }

  #full(scope: Scope): GloveboxError {
    return this.#tenantRoom() < this.#userRoom(scope) ? this.#tenantIsFull() : userIsFull(this.#limits);
  }

  #tenantIsFull(): GloveboxError {
    const most = formatBytes(this.#tenant?.settings("recent").quota.storedBytes ?? 0);
    const fix = "Remove a plugin or forget a user, or ask the operator for more";
    return new GloveboxError("BUDGET_EXCEEDED", `That is past the tenant's quota of ${most} stored. ${fix}.`);
  }

  /** `key` is `GROUP/NAME`. Undefined where the scope has no user and no tenant. */
  files(scope: Scope, key: string): FilesAccount | undefined {
    if (!scope.userId && !this.#tenant) return undefined;
    const who = ownerOf(scope);
    const size = () => this.#unwritten.get(who)?.get(key) ?? this.ofItem(scope, "files", key);
    return {
      allowed: () => size() + this.room(scope),
      claim: (bytes, take) => this.growth.during(scope, { bytes }, take),
      full: () => this.#full(scope),
      note: (bytes) => {
        if (bytes === size()) return;
        this.#unwritten.set(who, (this.#unwritten.get(who) ?? new Map()).set(key, bytes));
        this.#writeSoon();
      },
    };
  }

  /** For files that have been erased. Each of `names` is a key, or a whole group. */
  async dropFiles(names: string[]): Promise<void> {
    if (names.length === 0) return;
    const dropped = new Set(names);
    for (const sizes of this.#unwritten.values()) {
      for (const key of sizes.keys()) if (dropped.has(key) || dropped.has(key.split("/")[0] ?? "")) sizes.delete(key);
    }
    const sql = `DELETE FROM usage_items WHERE ${IN_GROUP}`;
    await this.#db.write(() => {
      for (const name of names) this.#db.run(sql, name);
    });
  }

  /** Writes the sizes that wait, if no other process is writing. If one is, it tries again soon. */
  write(): void {
    if (this.#unwritten.size === 0 || !this.#db.isOpen) return;
    try {
      if (this.#db.tryWrite(this.#insert, true)) this.#unwritten.clear();
    } catch {
      // As on a full disk. The sizes still count in this process.
    }
    if (this.#unwritten.size > 0) this.#writeSoon();
  }

  /** Waits for the lock. */
  async flush(): Promise<void> {
    if (this.#unwritten.size === 0) return;
    try {
      const written = await this.#db.write(() => {
        this.#insert();
        return structuredClone(this.#unwritten);
      });
      // A size that was noted since the commit still waits.
      for (const [who, sizes] of this.#unwritten) {
        for (const [key, bytes] of sizes) if (written.get(who)?.get(key) === bytes) sizes.delete(key);
        if (sizes.size === 0) this.#unwritten.delete(who);
      }
    } catch (error) {
      process.emitWarning(`The sizes of users' files could not be stored: ${messageOf(error)}`, "GloveboxWarning");
    }
  }

  hasUnwritten(userId: string): boolean {
    return this.#unwritten.has(`user:${userId}`);
  }

  dropUnwritten(userId: string): void {
    this.#unwritten.delete(`user:${userId}`);
  }

  forget(userId: string): void {
    this.#db.run("DELETE FROM usage_items WHERE owner = ?", `user:${userId}`);
    this.#db.run("DELETE FROM usage_totals WHERE owner = ?", `user:${userId}`);
  }

  #writeSoon(): void {
    this.#timer ??= setTimeout(() => {
      this.#timer = undefined;
      this.write();
    }, WRITE_AFTER_MS).unref();
  }

  readonly #insert = (): void => {
    const sql = "INSERT INTO usage_items VALUES (?, 'files', ?, ?) ON CONFLICT DO UPDATE SET bytes = excluded.bytes";
    for (const [who, sizes] of this.#unwritten) {
      if (this.isForgotten(who.slice("user:".length))) continue;
      for (const [key, bytes] of sizes) {
        if (bytes > 0 || this.#stored(who, "files", key) > 0) this.#db.run(sql, who, key, bytes);
      }
    }
  };
}
