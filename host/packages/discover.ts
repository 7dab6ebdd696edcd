import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { MANIFEST_FILES } from "../../src/formats/manifest.ts";
import { findOnDisk, listOnDisk } from "./disk.ts";
import { invalidPackage } from "./refusal.ts";
import { isZipName } from "./source.ts";

function isPlugin(path: string): boolean {
  const found = findOnDisk(path);
  if (!found) return false;
  return found.isFolder ? MANIFEST_FILES.some((name) => existsSync(join(path, name))) : isZipName(path);
}

/** The absolute paths of the plugins at `path`: itself, or the folders and ZIPs directly in it, by name. */
export async function discover(path: string): Promise<string[]> {
  const start = resolve(path);
  if (isPlugin(start)) return [start];
  const found = findOnDisk(start);
  if (!found) throw invalidPackage(`There is no folder or ZIP at ${start}. Check the path.`);
  if (!found.isFolder)
    throw invalidPackage(`${start} is not a folder or a .zip file. Give the plugin's folder or its ZIP.`);
  const plugins = listOnDisk(start)
    .filter((name) => !name.startsWith(".") && name !== "node_modules")
    .map((name) => join(start, name))
    .filter(isPlugin);
  if (plugins.length > 0) return plugins;
  throw invalidPackage(
    `${start} holds no plugin. Add one of ${MANIFEST_FILES.join(", ")} to it, or to a folder directly in it.`,
  );
}
