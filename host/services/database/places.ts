// Where databases lie: databases/STORE_KEY/TENANT.{sql,vectors}. The plugin comes first, so that its database process
// can be given one folder that holds nothing else. That process may write there, so no path in it is ever followed.
import { lstat, readdir, unlink } from "node:fs/promises";
import { join } from "node:path";
import { type Scope, scopeOf } from "../../../src/values/scope.ts";
import { hashOf } from "../../store/part.ts";
import { ifThere } from "../stores/folder.ts";
import { erase, type Whose } from "../stores/places.ts";

const ENDINGS = [".sql", ".vectors"].flatMap((kind) => ["", "-wal", "-shm", "-journal"].map((side) => kind + side));

export function databaseFolder(dataDir: string, storeKey: string): string {
  return join(dataDir, "databases", hashOf(storeKey).slice(0, 32));
}

/** How the names of one user's or run's files begin. */
export function tenantName({ fairnessKey }: Scope): string {
  return hashOf(fairnessKey).slice(0, 32);
}

/** Gives the bytes freed. */
export async function eraseDatabases(dataDir: string, whose: Whose): Promise<number> {
  if ("storeKey" in whose) return erase(databaseFolder(dataDir, whose.storeKey));
  const root = join(dataDir, "databases");
  const name = tenantName(scopeOf(whose));
  let bytes = 0;
  for (const entry of (await ifThere(readdir(root, { withFileTypes: true }))) ?? []) {
    if (!entry.isDirectory()) continue;
    const sizes = await Promise.all(ENDINGS.map((ending) => eraseFile(join(root, entry.name, name + ending))));
    for (const size of sizes) bytes += size;
  }
  return bytes;
}

async function eraseFile(path: string): Promise<number> {
  const stats = await ifThere(lstat(path));
  if (stats) await ifThere(unlink(path));
  return stats?.size ?? 0;
}
