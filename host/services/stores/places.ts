// Where workspaces lie: stores/TENANT/STORE_KEY/workspaces/SCOPE/, and a job's in jobs/TENANT/KEY/. The tenant comes
// first, so that erasing a user's or a run's is removing one folder. For databases, see ../database/places.ts.
import { createHash } from "node:crypto";
import { readdir, realpath, stat } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { type Scope, scopeOf } from "../../../src/values/scope.ts";
import { Folder, ifThere, removeTree } from "./folder.ts";

export type Whose = { userId: string } | { runId: string } | { storeKey: string };

const RUN = "run-";

export function nameOf(id: string): string {
  return createHash("sha256").update(id).digest("hex").slice(0, 32);
}

function tenantName(scope: Scope): string {
  return `${scope.runId ? RUN : ""}${nameOf(scope.fairnessKey)}`;
}

function tenantFolder(dataDir: string, scope: Scope): string {
  return join(dataDir, "stores", tenantName(scope));
}

/** The operator may make it a link, so that a cluster's nodes share this and nothing else of the data folder. */
export function jobsFolder(dataDir: string): string {
  return join(dataDir, "jobs");
}

export function jobFolder(dataDir: string, scope: Scope, key: string): string {
  return join(jobsFolder(dataDir), tenantName(scope), key);
}

/** Holds what one plugin keeps for one user or run. */
function storeFolder(dataDir: string, storeKey: string, scope: Scope): string {
  return join(tenantFolder(dataDir, scope), nameOf(storeKey));
}

export function workspaceFolder(dataDir: string, storeKey: string, scope: Scope): string {
  return join(storeFolder(dataDir, storeKey, scope), "workspaces", nameOf(scope.key));
}

/** Removes a folder of ours, if it is there. Gives the bytes freed. */
export async function erase(path: string): Promise<number> {
  const parent = await ifThere(realpath(dirname(path)).then((real) => Folder.open(real, true)));
  return parent ? parent.use(() => removeTree(parent, basename(path))) : 0;
}

async function inside(folder: string): Promise<string[]> {
  const entries = (await ifThere(readdir(folder, { withFileTypes: true }))) ?? [];
  return entries.filter((entry) => entry.isDirectory()).map(({ name }) => join(folder, name));
}

export async function eraseStores(dataDir: string, whose: Whose): Promise<number> {
  if (!("storeKey" in whose)) {
    const scope = scopeOf(whose);
    return (await erase(tenantFolder(dataDir, scope))) + (await erase(jobFolder(dataDir, scope, "")));
  }
  let bytes = 0;
  for (const tenant of await inside(join(dataDir, "stores")))
    bytes += await erase(join(tenant, nameOf(whose.storeKey)));
  return bytes;
}

/** Erases the workspaces that were last used before that time. A run's own end with the run. */
export async function pruneWorkspaces(dataDir: string, before: number): Promise<number> {
  let bytes = 0;
  for (const tenant of await inside(join(dataDir, "stores"))) {
    if (basename(tenant).startsWith(RUN)) continue;
    for (const store of await inside(tenant)) {
      for (const workspace of await inside(join(store, "workspaces"))) {
        const stats = await ifThere(stat(workspace));
        if (stats && stats.mtimeMs < before) bytes += await erase(workspace);
      }
    }
  }
  // What a plain call's job leaves when its kernel is killed.
  for (const tenant of await inside(jobsFolder(dataDir))) {
    for (const job of basename(tenant).startsWith(RUN) ? [] : await inside(tenant)) {
      const stats = await ifThere(stat(job));
      if (stats && stats.mtimeMs < before) bytes += await erase(job);
    }
  }
  return bytes;
}
