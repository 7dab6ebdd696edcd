// The places that no grant opens.
import type { Stats } from "node:fs";
import { realpathSync } from "node:fs";
import { realpath, stat } from "node:fs/promises";
import { resolve } from "node:path";
import { GloveboxError } from "../../src/errors.ts";
import { quote } from "../../src/formats/wording.ts";
import { holds } from "../store/files.ts";
import type { Store } from "../store/index.ts";
import { cacheDir, defaultDataDir, jobsFolder } from "../store/layout.ts";
import type { Grant } from "./grants.ts";

/** Path → what it is. /proc would give the kernel's environment, and another way to every file. */
function closedFolders(dataDir: string): Map<string, string> {
  return new Map([
    [dataDir, "Glovebox's data folder"],
    [jobsFolder(dataDir), "Glovebox's folder of jobs"],
    [defaultDataDir(), "Glovebox's data folder"],
    [cacheDir(), "Glovebox's cache folder"],
    ["/proc", "the system's view of its processes"],
    ["/sys", "the system's view of its devices"],
  ]);
}

/** It blocks on the disk, so it is for the operator's decisions and not for a plugin's requests. */
export function realClosedFolders(dataDir: string): Map<string, string> {
  return new Map([...closedFolders(dataDir)].map(([path, what]) => [realOrAbsolute(path), what]));
}

function realOrAbsolute(path: string): string {
  try {
    return realpathSync.native(path);
  } catch {
    return resolve(path);
  }
}

/** Such a grant would give nothing, and the plugin would only be told that its files are missing. */
export function refuseClosedTargets(grants: Grant[], dataDir: string): void {
  const onFiles = grants.filter(({ permission }) => permission === "file_read" || permission === "file_write");
  for (const target of onFiles.flatMap(({ targets = [] }) => targets)) {
    const [folder, what] = [...realClosedFolders(dataDir)].find(([path]) => holds(path, target)) ?? [];
    if (folder === undefined) continue;
    const problem = `${quote(target)} cannot be granted: ${folder} is ${what}, which is closed to every plugin`;
    throw new GloveboxError("INVALID_INPUT", `${problem}. Put the files in another folder, and grant that.`);
  }
}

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
