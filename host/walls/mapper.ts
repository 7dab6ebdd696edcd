// Node cannot map a file into memory, so an isolate's process does that through koffi. It is no wall, and only makes
// many quick calls quicker. A machine that has no build of it does without.
import { existsSync, realpathSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { PACKAGE_ROOT } from "../store/layout.ts";
import type { Mount } from "./bubblewrap.ts";

const BINARY = `@koromix/koffi-${process.platform}-${process.arch}`;

function findPackage(name: string, from: string): Mount | undefined {
  const folders = createRequire(join(from, "package.json")).resolve.paths(name) ?? [];
  const found = folders.map((folder) => join(folder, name)).find((dir) => existsSync(join(dir, "package.json")));
  return found === undefined ? undefined : { from: realpathSync(found), to: `/engine/node_modules/${name}` };
}

/** koffi's folder and then its binary's, each with its place in the jail. Empty if either is not installed. */
export function findMapper(): Mount[] {
  const loader = findPackage("koffi", PACKAGE_ROOT);
  const binary = loader && findPackage(BINARY, loader.from);
  return loader && binary ? [loader, binary] : [];
}
