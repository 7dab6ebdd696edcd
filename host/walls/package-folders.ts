import { existsSync, realpathSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";

/** The real folders of a package, in the order in which the package in `importer` would find them, then `others`. */
export function packageFolders(name: string, importer: string, others: string[] = []): string[] {
  const beside = createRequire(join(importer, "package.json")).resolve.paths(name) ?? [];
  return [...beside, ...others]
    .map((dir) => join(dir, name))
    .filter((dir) => existsSync(join(dir, "package.json")))
    .map((dir) => realpathSync(dir));
}
