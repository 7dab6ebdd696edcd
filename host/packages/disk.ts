import * as fs from "node:fs";
import { basename, join, resolve } from "node:path";
import type { Runtime } from "../../src/formats/manifest.ts";
import { formatBytes, type Limits } from "../../src/limits.ts";
import { holds } from "../store/files.ts";
import { defaultDataDir, PACKAGE_ROOT } from "../store/layout.ts";
import { invalidPackage, oversized, quoted } from "./refusal.ts";
import type { Found, Tree } from "./tree.ts";

/** How code is bundled for one runtime. */
export interface Packaging {
  /** Without Node's whole API, an npm package that needs it gets its web build. */
  hasNodeApi?: boolean;
  /** Default: TypeScript and JavaScript. Python is not bundled, and keeps its files. */
  language?: "python";
}

export interface PackageOptions {
  dataDir: string;
  /** The store of the tenant whose package it is. */
  tenantDir?: string | undefined;
  /** Takes the CPU time that bundling one of that tenant's plugins uses. */
  bill?: ((pluginId: string, cpuMs: number) => void) | undefined;
  limits: Limits;
  runtimes: Record<Runtime, { packaging?: Packaging }>;
}

/** Nothing for a path that is missing, closed to us, or neither a plain file nor a folder (a pipe would block). */
export function findOnDisk(path: string): Found | undefined {
  try {
    const stats = fs.statSync(path, { throwIfNoEntry: false });
    if (!stats?.isFile() && !stats?.isDirectory()) return undefined;
    return { path: fs.realpathSync.native(path), isFolder: stats.isDirectory() };
  } catch {
    return undefined;
  }
}

/** Reads the plain file at a real path. It checks the file that it opened, in case a link was swapped in since. */
export function readOnDisk(path: string, limits: Limits, limit: keyof Limits): Buffer {
  const name = quoted(basename(path));
  const descriptor = attempt(path, () =>
    fs.openSync(path, fs.constants.O_RDONLY | fs.constants.O_NOFOLLOW | fs.constants.O_NONBLOCK),
  );
  try {
    const stats = fs.fstatSync(descriptor);
    const opened = process.platform === "linux" ? fs.readlinkSync(`/proc/self/fd/${descriptor}`) : path;
    if (!stats.isFile() || opened !== path) throw invalidPackage(`${name} changed while it was read. Try again.`);
    if (stats.size > limits[limit]) throw oversized(`${name} is ${formatBytes(stats.size)}`, limits, limit);
    return fs.readFileSync(descriptor);
  } finally {
    fs.closeSync(descriptor);
  }
}

export function listOnDisk(path: string): string[] {
  return attempt(path, () => fs.readdirSync(path).sort());
}

function attempt<T>(path: string, action: () => T): T {
  try {
    return action();
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    throw invalidPackage(`${quoted(basename(path))} cannot be read (${code}). Check that it is there, and its mode.`);
  }
}

/** The disk around a plugin's folder, without the data folder and without Glovebox's own files. */
export function diskTree(root: string, { dataDir, limits }: PackageOptions): Tree {
  // The user's own too, since a test's kernel has a data folder of its own.
  const data = [dataDir, defaultDataDir()].map((folder) => findOnDisk(folder)?.path ?? resolve(folder));
  const isData = (path: string) => data.some((folder) => holds(folder, path));
  if (isData(root)) {
    throw invalidPackage(`${root} lies in the data folder, which no plugin may read. Move one of the two.`);
  }
  const own = fs.realpathSync.native(PACKAGE_ROOT);
  const openParts = [join(own, "node_modules"), ...(holds(own, root) ? [root] : [])];
  const isClosed = (path: string) => isData(path) || (holds(own, path) && !openParts.some((part) => holds(part, path)));
  return {
    root,
    find(path) {
      const found = findOnDisk(path);
      return found && !isClosed(found.path) ? found : undefined;
    },
    read: (path) => readOnDisk(path, limits, "packageBytes"),
    list: listOnDisk,
  };
}
