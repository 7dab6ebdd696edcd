import { join, posix } from "node:path";
import { runInNewContext } from "node:vm";
import picomatch from "picomatch";
import { GloveboxError } from "../../src/errors.ts";
import { type Limits, limitExceeded } from "../../src/limits.ts";
import type { Files } from "./names.ts";
import { PACKED_CODE, PACKED_LICENSES } from "./packed.ts";
import { invalidPackage, quoted } from "./refusal.ts";
import { findWithin, type Tree } from "./tree.ts";

/** For all of a plugin's globs. One can be written to backtrack for ever, and this is the kernel's thread. */
const MATCH_TIMEOUT_MS = 2_000;

/** The files that the manifest's `assets` name, in the order of their names. */
export function readAssets(tree: Tree, globs: string[], limits: Limits): Files {
  const deadline = performance.now() + MATCH_TIMEOUT_MS;
  const names = new Set(globs.flatMap((glob) => matches(tree, glob, deadline)));
  const assets: Files = new Map();
  let bytes = 0;
  for (const name of [...names].sort()) {
    const found = findWithin(tree, tree.root, join(tree.root, name));
    if (!found || found.isFolder) {
      throw invalidPackage(`The asset ${quoted(name)} is not a plain file in the plugin's folder. Put a copy there.`);
    }
    const content = tree.read(found.path);
    bytes += content.length;
    if (bytes > limits.packageBytes) {
      const { message } = limitExceeded(`The plugin is too large with ${quoted(name)}`, limits, "packageBytes");
      throw new GloveboxError("LOAD_FAILED", message);
    }
    assets.set(name.normalize("NFC"), content);
  }
  return assets;
}

function matches(tree: Tree, written: string, deadline: number): string[] {
  const glob = posix.normalize(written).replace(/\/$/, "");
  const named = findWithin(tree, tree.root, join(tree.root, glob));
  if (named && !named.isFolder) return [glob];
  const base = named ? glob : picomatch.scan(glob, { unescape: true }).base;
  const start = findWithin(tree, tree.root, join(tree.root, base));
  const candidates = start?.isFolder ? [...walk(tree, start.path, base)] : [];
  const names = named
    ? candidates.filter((name) => !posix.basename(name).startsWith("."))
    : select(candidates, glob, deadline);
  if (names.length > 0) return names;
  throw invalidPackage(
    `The asset ${quoted(written)} matches no file in the plugin's folder. Add the file, or correct the manifest. ` +
      "A link that leads out of the folder is not followed.",
  );
}

function select(names: string[], glob: string, deadline: number): string[] {
  const timeout = Math.max(1, Math.round(deadline - performance.now()));
  const match = () => {
    const isMatch = picomatch(glob, { nonegate: true });
    return names.filter((name) => isMatch(name));
  };
  try {
    return runInNewContext("match()", { match }, { timeout });
  } catch {
    throw invalidPackage(`The asset pattern ${quoted(glob)} is too hard to match. Use fewer wildcards.`);
  }
}

/** Does not enter linked, hidden or `node_modules` folders. A glob reaches those only by starting with them. */
function* walk(tree: Tree, folder: string, prefix: string): Generator<string> {
  for (const entry of tree.list(folder)) {
    const path = join(folder, entry);
    const name = posix.join(prefix, entry);
    if (entry === "node_modules" || name === PACKED_CODE || name === PACKED_LICENSES) continue;
    const found = findWithin(tree, tree.root, path);
    if (found && !found.isFolder) yield name;
    else if (found?.path === path && !entry.startsWith(".")) yield* walk(tree, path, name);
  }
}
