// The operator's list of tenants. All else of a tenant's is in a store of its own. See docs/tenants.md.
import { join } from "node:path";
import type { Database } from "./database.ts";
import { type Page, type PageQuery, readPage } from "./paging.ts";
import { hashOf } from "./part.ts";
import type { Revision } from "./revision.ts";
import type { Tenancy, TenantSettings } from "./tenancy.ts";

const SCHEMA = `
  CREATE TABLE IF NOT EXISTS tenants (
    seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, time INTEGER NOT NULL, settings TEXT NOT NULL
  ) STRICT;`;

export interface StoredTenant extends TenantSettings {
  id: string;
  createdAt: number;
}

interface Row {
  seq: number;
  id: string;
  time: number;
  settings: string;
}

const NOTHING: TenantSettings = { quota: {}, mayGrant: [], plugins: [] };

export const tenantsFolder = (dataDir: string): string => join(dataDir, "tenants");

export const tenantFolder = (dataDir: string, id: string): string =>
  join(tenantsFolder(dataDir), hashOf(id).slice(0, 32));

export class Tenants {
  readonly #db: Database;
  readonly #revision: Revision;

  constructor(db: Database, revision: Revision) {
    db.exec(SCHEMA);
    this.#db = db;
    this.#revision = revision;
  }

  find(id: string): StoredTenant | undefined {
    const row = this.#db.get<Row>("SELECT * FROM tenants WHERE id = ?", id);
    return row && toTenant(row);
  }

  list(query: PageQuery): Page<StoredTenant> {
    return readPage(this.#db, "tenants", {}, query, toTenant);
  }

  add(id: string): void {
    this.#db.run("INSERT OR IGNORE INTO tenants VALUES (NULL, ?, ?, ?)", id, Date.now(), JSON.stringify(NOTHING));
  }

  /** It keeps the settings that are left out. */
  set(id: string, changes: Partial<TenantSettings>): void {
    const { quota, mayGrant, plugins } = this.find(id) ?? NOTHING;
    const settings = JSON.stringify({ quota, mayGrant, plugins, ...changes });
    this.#db.run("UPDATE tenants SET settings = ? WHERE id = ?", settings, id);
    this.#revision.changed();
  }

  remove(id: string): void {
    // The event names nobody, or it would be a trace.
    if (this.#db.run("DELETE FROM tenants WHERE id = ?", id) > 0)
      this.#revision.changed({ type: "tenant.removed", data: {} });
  }

  follow(id: string): Tenancy["settings"] {
    let [settings, seen] = [NOTHING, -1];
    return (read = "current") => {
      const revision = this.#revision[read]();
      if (revision !== seen) [settings, seen] = [this.find(id) ?? NOTHING, revision];
      return settings;
    };
  }
}

function toTenant({ id, time, settings }: Row): StoredTenant {
  return { id, createdAt: time, ...JSON.parse(settings) };
}
