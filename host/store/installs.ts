import { GloveboxError } from "../../src/errors.ts";
import type { JsonObject } from "../../src/values/json.ts";
import type { Content } from "./content.ts";
import type { Database } from "./database.ts";
import type { Decisions } from "./decisions.ts";
import { randomId } from "./part.ts";
import type { Revision } from "./revision.ts";
import type { ContentRef } from "./staging.ts";

const SCHEMA = `
  CREATE TABLE IF NOT EXISTS installs (
    id TEXT PRIMARY KEY, enabled INTEGER NOT NULL DEFAULT 0, serving TEXT, pending TEXT, previous TEXT
  ) STRICT;
  CREATE TABLE IF NOT EXISTS install_versions (
    id TEXT NOT NULL REFERENCES installs (id) ON DELETE CASCADE, version TEXT NOT NULL, record TEXT NOT NULL,
    PRIMARY KEY (id, version)
  ) STRICT;`;

export interface NewVersion {
  id: string;
  version: string;
  digest: string;
  /** The package's bytes: staged, or already stored. */
  package: ContentRef;
  manifest: object;
}

export interface InstalledVersion extends NewVersion {
  manifest: JsonObject;
  /** Names the version's lasting stores. It is random, so that a package cannot get another's by claiming its id. */
  storeKey: string;
  installedAt: number;
  /** Keys that it had before it was given another version's stores. Their stores go when the plugin is removed. */
  formerKeys?: string[];
  /** Why the last try to enable it failed. */
  failure?: string;
}

/** An installed plugin, and which of its versions has which part. */
export interface Install {
  id: string;
  enabled: boolean;
  serving: string | null;
  /** Installed, and waiting to be enabled. */
  pending: string | null;
  /** What served before, for a rollback. */
  previous: string | null;
}

type Row = Omit<Install, "enabled"> & { enabled: number };

export class Installs {
  readonly #db: Database;
  readonly #content: Content;
  readonly #decisions: Decisions;
  readonly #revision: Revision;

  constructor(db: Database, content: Content, decisions: Decisions, revision: Revision) {
    db.exec(SCHEMA);
    this.#db = db;
    this.#content = content;
    this.#decisions = decisions;
    this.#revision = revision;
  }

  /** Stores a version, which is pending unless it already serves. The same version with another digest is `CONFLICT`. */
  add(draft: NewVersion): InstalledVersion {
    const { id, version, digest } = draft;
    return this.#db.transaction(() => {
      const known = this.#findVersion(id, version);
      if (known && known.digest !== digest) {
        throw new GloveboxError(
          "CONFLICT",
          `${id} ${version} is already installed with other content. Give the new package a higher version.`,
        );
      }
      this.#db.run("INSERT OR IGNORE INTO installs (id) VALUES (?)", id);
      // Kept for a known version too, since that mends a damaged copy.
      const stored = this.#content.keep(draft.package, `installs/${id}`);
      const { storeKey = randomId(), installedAt = Date.now(), formerKeys } = known ?? {};
      const manifest = draft.manifest as JsonObject;
      this.#write({ id, version, digest, package: stored, manifest, storeKey, installedAt, formerKeys });
      const install = this.get(id);
      const pending = install.serving === version ? install.pending : version;
      this.#save({ ...install, pending }, "plugin.installed", { version, digest });
      return this.version(id, version);
    });
  }

  /** Enables the plugin with this version serving. Given the `previous` version, that is a rollback. */
  serve(id: string, version: string): Install {
    return this.#db.transaction(() => {
      const record = this.version(id, version);
      const { digest } = record;
      this.#write({ ...record, failure: undefined });
      const before = this.get(id);
      const previous = before.serving === version ? before.previous : before.serving;
      const pending = before.pending === version ? null : before.pending;
      return this.#save({ id, enabled: true, serving: version, pending, previous }, "plugin.enabled", {
        version,
        digest,
      });
    });
  }

  disable(id: string): Install {
    return this.#db.transaction(() => this.#save({ ...this.get(id), enabled: false }, "plugin.disabled", {}));
  }

  /** Gives one version the lasting stores of another. */
  passStores(id: string, from: string, to: string): void {
    this.#db.transaction(() => {
      const record = this.version(id, to);
      const formerKeys = [...new Set([...(record.formerKeys ?? []), record.storeKey])];
      this.#write({ ...record, storeKey: this.version(id, from).storeKey, formerKeys });
      this.#revision.changed({ type: "plugin.stores_passed", pluginId: id, data: { from, to } });
    });
  }

  noteFailure(id: string, version: string, failure: string): void {
    this.#db.transaction(() => {
      const record = this.#findVersion(id, version);
      if (record) this.#write({ ...record, failure });
    });
  }

  /** Removes every version, and every decision about them. Returns the versions that went. */
  remove(id: string): InstalledVersion[] {
    return this.#db.transaction(() => {
      const versions = this.versions(this.get(id).id);
      this.#db.run("DELETE FROM installs WHERE id = ?", id);
      this.#content.release(`installs/${id}`);
      this.#decisions.clear(id);
      this.#revision.changed({ type: "plugin.removed", pluginId: id, data: {} });
      return versions;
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
    return this.#findVersion(id, version) ?? notInstalled(`${id} ${version}`);
  }

  /** In order of installation. */
  versions(id: string): InstalledVersion[] {
    return this.#versions("WHERE id = ? ORDER BY record ->> 'installedAt', rowid", id);
  }

  /** The serving version of every enabled plugin. */
  serving(): InstalledVersion[] {
    return this.#versions("JOIN installs USING (id) WHERE enabled AND version = serving ORDER BY id");
  }

  /** Grows whenever `serving()` may have changed, and costs far less. */
  lastSwitch(): number {
    const types = "'plugin.enabled', 'plugin.disabled', 'plugin.removed', 'plugin.stores_passed'";
    return (
      this.#db.get<{ seq: number | null }>(`SELECT max(seq) AS seq FROM events WHERE type IN (${types})`)?.seq ?? 0
    );
  }

  #write(record: InstalledVersion): void {
    this.#db.run("REPLACE INTO install_versions VALUES (?, ?, ?)", record.id, record.version, JSON.stringify(record));
  }

  #findVersion(id: string, version: string): InstalledVersion | undefined {
    return this.#versions("WHERE id = ? AND version = ?", id, version)[0];
  }

  #versions(clauses: string, ...values: string[]): InstalledVersion[] {
    const rows = this.#db.all<{ record: string }>(`SELECT record FROM install_versions ${clauses}`, ...values);
    return rows.map((row) => JSON.parse(row.record));
  }

  #save(install: Install, type: string, data: JsonObject): Install {
    const { id, enabled, serving, pending, previous } = install;
    const sql = "UPDATE installs SET enabled = ?, serving = ?, pending = ?, previous = ? WHERE id = ?";
    this.#db.run(sql, +enabled, serving, pending, previous, id);
    this.#revision.changed({ type, pluginId: id, data });
    return install;
  }
}

function toInstall(row: Row): Install {
  return { ...row, enabled: row.enabled === 1 };
}

function notInstalled(what: string): never {
  throw new GloveboxError("NOT_FOUND", `${what} is not installed. See what is with: glovebox plugins list`);
}
