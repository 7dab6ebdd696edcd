// Brings a data folder of an earlier release up to today's format. See docs/store.md.

import { GloveboxError } from "../../src/errors.ts";
import { countUsage } from "./count-usage.ts";
import type { Database } from "./database.ts";
import { Events } from "./events.ts";

/**
 * In order: the first takes format 1 to format 2. Each has SQL of its own, since the store's parts describe only
 * today's tables. A table that is merely new needs no migration: its part creates it.
 */
const MIGRATIONS: ((db: Database, dataDir: string) => void)[] = [toFormat2];

export const FORMAT = MIGRATIONS.length + 1;

/** 0 for a new folder. */
export function formatOf(db: Database): number {
  const format = db.pragma("user_version");
  // This makes SQLite notice the tables that another process has made meanwhile, so that no part asks to create them.
  db.get("SELECT 1 FROM store.sqlite_schema LIMIT 1");
  if (format <= FORMAT) return format;
  throw new GloveboxError(
    "STORE_FAILED",
    `A newer Glovebox wrote it, in format ${format}; this one reads format ${FORMAT}. Upgrade Glovebox, or choose another data folder.`,
  );
}

/** Call it in a transaction. A kill then leaves the old format whole, and a second process finds nothing left to do. */
export function migrate(db: Database, dataDir: string): void {
  const format = formatOf(db);
  if (format > 0) for (const migration of MIGRATIONS.slice(format - 1)) migration(db, dataDir);
  db.exec(`PRAGMA store.user_version = ${FORMAT}`);
}

function toFormat2(db: Database, dataDir: string): void {
  countUsage(db, dataDir);

  // A pin now has an owner, so that a submission's can be let go. Until now only evaluations made pins.
  db.exec(`
    ALTER TABLE artifact_pins RENAME TO old_pins;
    CREATE TABLE artifact_pins (
      id TEXT NOT NULL REFERENCES artifacts (id) ON DELETE CASCADE, owner TEXT NOT NULL, PRIMARY KEY (id, owner)
    ) STRICT, WITHOUT ROWID;
    INSERT INTO artifact_pins SELECT id, 'evaluations' FROM old_pins;
    DROP TABLE old_pins;`);

  // Format 1 kept revocations only as events.
  db.exec(`
    CREATE TABLE revocations (
      seq INTEGER PRIMARY KEY, time INTEGER NOT NULL, plugin_id TEXT NOT NULL, what TEXT NOT NULL,
      digest TEXT, user_hash TEXT, session_hash TEXT
    ) STRICT;
    INSERT INTO revocations (time, plugin_id, what, digest)
      SELECT time, plugin_id,
        CASE type WHEN 'trust.removed' THEN 'trusted' WHEN 'unjailed.removed' THEN 'unjailed' ELSE data ->> 'what' END,
        data ->> 'digest'
      FROM events WHERE type IN ('authority.withdrawn', 'trust.removed', 'unjailed.removed') AND data IS NOT NULL
      ORDER BY seq;`);

  pluginsToFormat2(db);

  const sealed = new Events(db).sealedTable("evaluations");
  const rows = db.all<{ id: string; record: string }>("SELECT id, record FROM evaluations ORDER BY seq");
  for (const row of rows) {
    const old = JSON.parse(row.record);
    const isRegression = old.plugin.plugin === "glovebox.eval" && old.evaluator === "eval.regression";
    const added = {
      holdout: 0,
      defaultHoldout: 0,
      lowerIsBetter: isRegression ? ["rmse", "mae"] : [],
      unjailed: false,
    };
    // A row that someone had changed gets no new seal, so that `verify` still finds it.
    const wasIntact = sealed.isIntact(row.id);
    db.run("UPDATE evaluations SET record = ? WHERE id = ?", JSON.stringify({ ...old, ...added }), row.id);
    const event = { type: "evaluation.migrated", runId: old.runId, pluginId: old.plugin.plugin, data: { id: old.id } };
    if (wasIntact) sealed.seal(row.id, event);
  }
}

function pluginsToFormat2(db: Database): void {
  // Format 1 did not say which decisions an update had passed on. So all that a version had when it was last given
  // another's stores count as passed on. They hold as before, and end only if it is enabled anew in another's place.
  db.exec(`
    ALTER TABLE decisions RENAME TO old_decisions;
    CREATE TABLE decisions (
      plugin_id TEXT NOT NULL, digest TEXT NOT NULL, kind TEXT NOT NULL, name TEXT NOT NULL, value TEXT NOT NULL,
      inherited INTEGER NOT NULL, PRIMARY KEY (plugin_id, digest, kind, name)
    ) STRICT;
    INSERT INTO decisions
      SELECT *, EXISTS (
        SELECT 1 FROM install_versions
        WHERE id = plugin_id AND record ->> 'digest' = digest AND record -> 'formerKeys' IS NOT NULL
      ) FROM old_decisions ORDER BY rowid;
    DROP TABLE old_decisions;`);
  const madeSince = db.all<{ id: string; type: string; data: string }>(`
    SELECT id, type, data FROM install_versions AS v JOIN events ON plugin_id = id
    WHERE type IN ('grant.set', 'secret.set', 'resource.set', 'trust.set', 'unjailed.set')
      AND data ->> 'digest' = record ->> 'digest' AND seq > (
        SELECT max(seq) FROM events
        WHERE type = 'plugin.stores_passed' AND plugin_id = v.id AND data ->> 'to' = v.version
      )`);
  const markOwn = "UPDATE decisions SET inherited = 0 WHERE plugin_id = ? AND digest = ? AND kind = ? AND name = ?";
  for (const { id, type, data } of madeSince) {
    const { digest, name = "", permission, targets, userId, sessionId } = JSON.parse(data);
    const key = permission ? JSON.stringify({ permission, targets, userId, sessionId }) : name;
    db.run(markOwn, id, digest, type.replace(".set", ""), key);
  }

  // After a rollback, `previous` was the newer version, which is nothing to go back to.
  db.exec(`
    ALTER TABLE installs RENAME COLUMN previous TO history;
    UPDATE installs SET history = iif(
      (SELECT record ->> 'installedAt' FROM install_versions AS v WHERE v.id = installs.id AND version = history) <=
      (SELECT record ->> 'installedAt' FROM install_versions AS v WHERE v.id = installs.id AND version = serving),
      json_array(history), '[]'
    );`);

  const enabling = "SELECT 1 FROM events WHERE type = 'plugin.enabled' AND plugin_id = ? AND data ->> 'digest' = ?";
  for (const row of db.all<{ rowid: number; record: string }>("SELECT rowid, record FROM install_versions")) {
    const { formerKeys = [], ...old } = JSON.parse(row.record);
    // The first of them is the one that it was installed with.
    const keys = [...new Set([...formerKeys, old.storeKey])];
    const record = { ...old, ownKey: keys[0], usedKeys: db.get(enabling, old.id, old.digest) ? keys : [] };
    db.run("UPDATE install_versions SET record = ? WHERE rowid = ?", JSON.stringify(record), row.rowid);
  }
}
