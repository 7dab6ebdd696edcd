// Counts what a folder in format 1 holds. That format kept no sums for users, and left metadata out of a scope's.
import { lstatSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { DEFAULT_LIMITS } from "../../src/limits.ts";
import type { Database } from "./database.ts";
import { hashOf, sha256 } from "./part.ts";
import { COUNTED, ENTRY_BYTES, Usage } from "./usage.ts";

export function countUsage(db: Database, dataDir: string): void {
  db.exec("DROP TRIGGER charge_scope; DROP TRIGGER refund_scope; DROP TABLE scope_usage");
  new Usage(db, DEFAULT_LIMITS);
  const { owner, forScope, artifact, event, isEvent } = COUNTED;
  db.exec(`
    INSERT INTO scope_usage SELECT scope, sum(${forScope("a")}), count(*), sum(octet_length(record))
      FROM artifacts a WHERE visibility = 'research' GROUP BY scope;
    INSERT INTO usage_items SELECT ${owner("a")}, visibility, '', sum(${artifact("a")}) FROM artifacts a GROUP BY 1, 2;
    INSERT INTO usage_items SELECT ${owner("e")}, type, coalesce(plugin_id, ''), sum(${event("e")})
      FROM events e WHERE ${isEvent("e")} GROUP BY 1, 2, 3;`);

  // Files are named by a hash of their user's id. Whoever has any has used a permission, and so has an event.
  const users = db.all<{ who: string }>("SELECT owner AS who FROM usage_totals WHERE owner GLOB 'user:*'");
  const add = (who: string, key: string, bytes: number) =>
    db.run("INSERT INTO usage_items VALUES (?, 'files', ?, ?)", who, key, bytes);
  for (const { who } of users) {
    const home = join(dataDir, "stores", sha256(who).slice(0, 32));
    for (const store of namesIn(home)) {
      for (const scope of namesIn(join(home, store, "workspaces"))) {
        const bytes = sizeWithin(join(home, store, "workspaces", scope, "files"));
        if (bytes > 0) add(who, `${store}/${scope}`, bytes);
      }
    }
  }
  const byName = new Map(users.map(({ who }) => [hashOf(who).slice(0, 32), who]));
  for (const store of namesIn(join(dataDir, "databases"))) {
    for (const file of namesIn(join(dataDir, "databases", store))) {
      const who = byName.get(file.replace(/\.(sql|vectors)$/, ""));
      const path = join(dataDir, "databases", store, file);
      if (who) add(who, `${store}/${file}`, sizeOf(path) + sizeOf(`${path}-wal`));
    }
  }
}

// A program may have left a folder that cannot be read. Its workspace is measured again when it is next written to.
function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder);
  } catch {
    return [];
  }
}

const sizeOf = (file: string): number => lstatSync(file, { throwIfNoEntry: false })?.size ?? 0;

function sizeWithin(folder: string): number {
  let bytes = 0;
  for (const name of namesIn(folder)) {
    const path = join(folder, name);
    try {
      const stats = lstatSync(path);
      bytes += ENTRY_BYTES + (stats.isDirectory() ? sizeWithin(path) : stats.size);
    } catch {
      bytes += ENTRY_BYTES;
    }
  }
  return bytes;
}
