import { GloveboxError } from "../../src/errors.ts";
import type { JsonObject } from "../../src/values/json.ts";
import type { Content } from "./content.ts";
import type { Database } from "./database.ts";
import { randomId } from "./part.ts";
import type { Revision } from "./revision.ts";
import type { ContentRef } from "./staging.ts";

const SCHEMA = `
  CREATE TABLE IF NOT EXISTS installs (
    id TEXT PRIMARY KEY, enabled INTEGER NOT NULL DEFAULT 0, serving TEXT, pending TEXT, history TEXT
  ) STRICT;
  CREATE TABLE IF NOT EXISTS install_versions (
    id TEXT NOT NULL REFERENCES installs (id) ON DELETE CASCADE, version TEXT NOT NULL, record TEXT NOT NULL,
    PRIMARY KEY (id, version)
  ) STRICT;`;

export interface InstalledVersion {
  id: string;
  version: string;
  digest: string;
  package: ContentRef;
  manifest: JsonObject;
  installedAt: number;
  /** Names the lasting stores that go with it. It is random, so that a package cannot get another's by its id. */
  ownKey: string;
  /** The stores that it uses: its own, or those that `keepAuthority` passed on. */
  storeKey: string;
  /** All the stores that it has served with, and so may have written to. */
  usedKeys: string[];
  /** Why the last try to enable it failed. */
  failure?: string;
}

/** An installed plugin, and which of its versions has which part. */
export interface Install {
  id: string;
  enabled: boolean;
  /** While the plugin is disabled, the version that served last. */
  serving: string | null;
  /** Installed, and waiting to be enabled. */
  pending: string | null;
  /** The versions that served before. A rollback goes to the last. */
  history: string[];
}

type Row = Omit<Install, "enabled" | "history"> & { enabled: number; history: string };

export function newVersion(
  manifest: { id: string; version: string },
  digest: string,
  { sha256, size }: ContentRef,
): InstalledVersion {
  const { id, version } = manifest;
  const ownKey = randomId();
  const keys = { ownKey, storeKey: ownKey, usedKeys: [] };
  return { id, version, digest, package: { sha256, size }, manifest, installedAt: Date.now(), ...keys };
}

/** It only stores. Which changes are allowed is for `registry/lifecycle.ts` to say. */
export class Installs {
  readonly #db: Database;
  readonly #content: Content;
  readonly #revision: Revision;

  constructor(db: Database, content: Content, revision: Revision) {
    db.exec(SCHEMA);
    this.#db = db;
    this.#content = content;
    this.#revision = revision;
  }

  /** Stores the plugin with the version that has changed, if any has, and logs an event of that type. */
  save(install: Install, changed: InstalledVersion | undefined, type: string, data: JsonObject): void {
    const { id, enabled, serving, pending, history } = install;
    const sql = `INSERT INTO installs VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
      enabled = excluded.enabled, serving = excluded.serving, pending = excluded.pending, history = excluded.history`;
    this.#db.transaction(() => {
      this.#db.run(sql, id, +enabled, serving, pending, JSON.stringify(history));
      if (changed) this.#write(changed);
      this.#revision.changed({ type, pluginId: id, data });
    });
  }

  keepPackage(id: string, content: ContentRef): void {
    this.#content.keep(content, `installs/${id}`);
  }

  drop({ id, version, package: { sha256 } }: InstalledVersion): void {
    this.#db.run("DELETE FROM install_versions WHERE id = ? AND version = ?", id, version);
    this.#content.release(`installs/${id}`, sha256);
  }

  noteFailure(id: string, version: string, failure: string): void {
    this.#db.transaction(() => {
      const record = this.findVersion(id, version);
      if (record) this.#write({ ...record, failure });
    });
  }

  /** Removes every version. */
  remove(id: string): void {
    this.#db.transaction(() => {
      this.#db.run("DELETE FROM installs WHERE id = ?", id);
      this.#content.release(`installs/${id}`);
      this.#revision.changed({ type: "plugin.removed", pluginId: id, data: {} });
    });
  }

  find(id: string): Install | undefined {
    return this.#db.all<Row>("SELECT * FROM installs WHERE id = ?", id).map(toInstall)[0];
  }

  get(id: string): Install {
    return this.find(id) ?? notInstalled(id);
  }

  /** In order of id. It reads no manifest. */
  list(): Install[] {
    return this.#db.all<Row>("SELECT * FROM installs ORDER BY id").map(toInstall);
  }

  version(id: string, version: string): InstalledVersion {
    return this.findVersion(id, version) ?? notInstalled(`${id} ${version}`);
  }

  /** In order of installation. */
  versions(id: string): InstalledVersion[] {
    return this.#versions("WHERE id = ? ORDER BY record ->> 'installedAt', rowid", id);
  }

  /** The serving version of every enabled plugin. */
  serving(): InstalledVersion[] {
    return this.#versions("JOIN installs USING (id) WHERE enabled AND version = serving ORDER BY id");
  }

  /** When each plugin, or one, was first installed: id → time. Removing it starts this afresh. */
  installedAt(id?: string): Map<string, number> {
    const sql = `SELECT id, min(record ->> 'installedAt') AS time FROM install_versions
      WHERE coalesce(id = ?, TRUE) GROUP BY id`;
    return new Map(this.#db.all<{ id: string; time: number }>(sql, id ?? null).map((row) => [row.id, row.time]));
  }

  /** Grows whenever `serving()` may have changed, and costs far less. */
  lastSwitch(): number {
    const types = "'plugin.enabled', 'plugin.disabled', 'plugin.removed'";
    return (
      this.#db.get<{ seq: number | null }>(`SELECT max(seq) AS seq FROM events WHERE type IN (${types})`)?.seq ?? 0
    );
  }

  #write(record: InstalledVersion): void {
    this.#db.run("REPLACE INTO install_versions VALUES (?, ?, ?)", record.id, record.version, JSON.stringify(record));
  }

  findVersion(id: string, version: string): InstalledVersion | undefined {
    return this.#versions("WHERE id = ? AND version = ?", id, version)[0];
  }

  #versions(clauses: string, ...values: string[]): InstalledVersion[] {
    const rows = this.#db.all<{ record: string }>(`SELECT record FROM install_versions ${clauses}`, ...values);
    return rows.map((row) => JSON.parse(row.record));
  }
}

function toInstall(row: Row): Install {
  return { ...row, enabled: row.enabled === 1, history: JSON.parse(row.history) };
}

export function notInstalled(what: string): never {
  throw new GloveboxError("NOT_FOUND", `${what} is not installed. See what is with: glovebox plugins list`);
}
