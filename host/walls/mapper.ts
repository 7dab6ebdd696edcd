// Node cannot map a file into memory, so an isolate's process does that through koffi. It is no wall, and only makes
// many quick calls quicker. A machine that has no build of it does without.
import { PACKAGE_ROOT } from "../store/layout.ts";
import type { Mount } from "./bubblewrap.ts";
import { packageFolders } from "./package-folders.ts";

const BINARY = `@koromix/koffi-${process.platform}-${process.arch}`;

function findPackage(name: string, importer: string): Mount | undefined {
  const [from] = packageFolders(name, importer);
  return from === undefined ? undefined : { from, to: `/engine/node_modules/${name}` };
}

/** koffi's folder and then its binary's, each with its place in the jail. Empty if either is not installed. */
export function findMapper(): Mount[] {
  const loader = findPackage("koffi", PACKAGE_ROOT);
  const binary = loader && findPackage(BINARY, loader.from);
  return loader && binary ? [loader, binary] : [];
}
