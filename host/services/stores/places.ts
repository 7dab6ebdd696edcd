// Where a plugin's data lies.
// - Workspaces: stores/TENANT/STORE_KEY/workspaces/SCOPE/, and a job's in jobs/TENANT/KEY/. The tenant comes first, so
//   that erasing a user's or a run's is removing one folder.
// - Databases: databases/STORE_KEY/TENANT.{sql,vectors}. The plugin comes first, so that its database process can be
//   given one folder that holds nothing else. That process may write there, so no path in it is ever followed.

import { lstat, readdir, realpath, stat, unlink } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { type Scope, scopeOf } from "../../../src/values/scope.ts";
import { ifThere } from "../../store/files.ts";
import { jobsFolder } from "../../store/layout.ts";
import { hashOf, sha256 } from "../../store/part.ts";
import { Folder, removeTree } from "./folder.ts";

export type Whose = { userId: string } | { runId: string } | { storeKey: string };

const RUN = "run-";
const DATABASE_ENDINGS = [".sql", ".vectors"].flatMap((kind) =>
  ["", "-wal", "-shm", "-journal"].map((side) => kind + side),
);

export function nameOf(id: string): string {
  return sha256(id).slice(0, 32);
}

function tenantName(scope: Scope): string {
  return `${scope.runId ? RUN : ""}${nameOf(scope.fairnessKey)}`;
}

export function workspacesFolder(dataDir: string): string {
  return join(dataDir, "stores");
}

function tenantFolder(dataDir: string, scope: Scope): string {
  return join(workspacesFolder(dataDir), tenantName(scope));
}

export function jobFolder(dataDir: string, scope: Scope, key: string): string {
  return join(jobsFolder(dataDir), tenantName(scope), key);
}

export function workspaceFolder(dataDir: string, storeKey: string, scope: Scope): string {
  return join(tenantFolder(dataDir, scope), nameOf(storeKey), "workspaces", nameOf(scope.key));
}

/** A wrapped server's home belongs to the user, whatever the session, and `prune` leaves it alone. */
export function homeFolder(dataDir: string, storeKey: string, scope: Scope): string {
  return join(dirname(dirname(workspaceFolder(dataDir, storeKey, scope))), "server", "home");
}

/** The key under which `store.usage` knows a workspace. */
export function workspaceKey(folder: string): string {
  return `${basename(dirname(dirname(folder)))}/${basename(folder)}`;
}

/** As `workspaceKey`, for a job's folder. */
export function jobKey(folder: string): string {
  return `jobs/${basename(folder)}`;
}

/** The groups under which `store.usage` knows a plugin's workspaces and databases. */
export function usageGroups(storeKey: string): string[] {
  return [nameOf(storeKey), basename(databaseFolder("", storeKey))];
}

export function databaseFolder(dataDir: string, storeKey: string): string {
  return join(dataDir, "databases", hashOf(storeKey).slice(0, 32));
}

/** How the names of one user's or run's database files begin. */
export function databaseName(scope: Scope): string {
  return hashOf(scope.fairnessKey).slice(0, 32);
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

async function eraseFile(path: string): Promise<number> {
  const stats = await ifThere(lstat(path));
  if (stats) await ifThere(unlink(path));
  return stats?.size ?? 0;
}

/** Erases databases, vectors and workspaces. Gives the bytes freed. */
export async function eraseStores(dataDir: string, whose: Whose): Promise<number> {
  let bytes = 0;
  if ("storeKey" in whose) {
    bytes += await erase(databaseFolder(dataDir, whose.storeKey));
    for (const tenant of await inside(workspacesFolder(dataDir)))
      bytes += await erase(join(tenant, nameOf(whose.storeKey)));
    return bytes;
  }
  const scope = scopeOf(whose);
  for (const folder of await inside(join(dataDir, "databases"))) {
    const files = DATABASE_ENDINGS.map((ending) => join(folder, databaseName(scope) + ending));
    for (const size of await Promise.all(files.map(eraseFile))) bytes += size;
  }
  return bytes + (await erase(tenantFolder(dataDir, scope))) + (await erase(jobFolder(dataDir, scope, "")));
}

/** Erases the workspaces that were last used before that time. A run's own end with the run. */
export async function pruneWorkspaces(dataDir: string, before: number): Promise<{ bytes: number; keys: string[] }> {
  const keys: string[] = [];
  const usersIn = async (folder: string) => (await inside(folder)).filter((each) => !basename(each).startsWith(RUN));
  let bytes = 0;
  const pruneInside = async (parent: string, keyOf: (folder: string) => string) => {
    for (const folder of await inside(parent)) {
      const stats = await ifThere(stat(folder));
      if (!stats || stats.mtimeMs >= before) continue;
      bytes += await erase(folder);
      keys.push(keyOf(folder));
    }
  };
  for (const user of await usersIn(workspacesFolder(dataDir))) {
    for (const plugin of await inside(user)) await pruneInside(join(plugin, "workspaces"), workspaceKey);
  }
  // What a plain call's job leaves when its kernel is killed.
  for (const user of await usersIn(jobsFolder(dataDir))) await pruneInside(user, jobKey);
  return { bytes, keys };
}
