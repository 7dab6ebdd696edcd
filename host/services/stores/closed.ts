import type { Stats } from "node:fs";
import { realpath, stat } from "node:fs/promises";
import { resolve } from "node:path";
import { closedFolders } from "../../authority/closed.ts";
import type { Store } from "../../store/index.ts";

/** Something that no grant opens. */
export interface Closed {
  path: string;
  /** Undefined if nothing is there now. */
  stats: Stats | undefined;
}

export function isSame(one: Stats | undefined, other: Stats): boolean {
  return one?.ino === other.ino && one.dev === other.dev;
}

/** What is closed as of now. */
export async function closedPlaces({ root: store }: Store): Promise<Closed[]> {
  const folders = [...closedFolders(store.dataDir).keys()];
  const real = await Promise.all(folders.map((path) => realpath(path).catch(() => resolve(path))));
  const paths = [...new Set([...real, ...store.closedFiles.list()])];
  return Promise.all(paths.map(async (path) => ({ path, stats: await stat(path).catch(() => undefined) })));
}
