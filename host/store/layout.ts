import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import envPaths from "env-paths";

/** Where Glovebox itself is installed. Found by name, so that it is the same from the sources and from `dist/`. */
export const PACKAGE_ROOT: string = dirname(createRequire(import.meta.url).resolve("glovebox/package.json"));

/** The built code that runs on the plugins' side of the wall. */
export const SANDBOX_DIR: string = join(PACKAGE_ROOT, "dist", "sandbox");

export function defaultDataDir(): string {
  return process.env.GLOVEBOX_DATA_DIR || envPaths("glovebox", { suffix: "" }).data;
}

/** Holds the private engine. Nothing in it is the user's data. */
export function cacheDir(): string {
  return process.env.GLOVEBOX_CACHE_DIR || envPaths("glovebox", { suffix: "" }).cache;
}

/** The operator may make it a link, so that a cluster's nodes share this and nothing else of the data folder. */
export function jobsFolder(dataDir: string): string {
  return join(dataDir, "jobs");
}

/** The copy of a wrapped server's files that has this hash. */
export function serverFolder(dataDir: string, id: string, files: string): string {
  return join(dataDir, "servers", id, files);
}
