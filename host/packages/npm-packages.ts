import { dirname, join, relative, sep } from "node:path";
import { isObject } from "../../src/values/json.ts";
import { holds } from "../store/files.ts";
import { boundedJson } from "./refusal.ts";
import { findWithin, readWithin, type Tree } from "./tree.ts";

/** A folder whose files may be read: the plugin's own, or that of a package which was imported by name. */
export interface Home {
  folder: string;
  /** What stands before its files' names: nothing, or `node_modules/x/`. */
  prefix: string;
}

export type PackageJson = Record<string, unknown>;

/** Splits `@scope/name/sub` into the package's name and `/sub`. */
export const BARE_NAME = /^((?:@[^/\\]+\/)?[^/\\.@#][^/\\:]*)(\/.*)?$/;

const INSTALLED = /^(?:.*\/)?node_modules\/((?:@[^/]+\/)?[^/.@][^/]*)(?=\/|$)/;

export const slashed = (path: string): string => path.replaceAll(sep, "/");

/** Decides which folders count as packages, and so may be read. */
export class NpmPackages {
  readonly own: Home;
  readonly #tree: Tree;
  readonly #parsed = new Map<string, PackageJson | undefined>();

  constructor(tree: Tree) {
    this.#tree = tree;
    this.own = { folder: tree.root, prefix: "" };
  }

  /** Searches the `node_modules` folders from `from` upward, as Node does. */
  find(name: string, from: string): Home | undefined {
    for (let folder = from; ; folder = dirname(folder)) {
      const found = this.#tree.find(join(folder, "node_modules", name));
      if (found?.isFolder && this.#isPackage(found.path, name, folder)) {
        return this.homeOf(found.path, { folder: found.path, prefix: `node_modules/${name}/` });
      }
      if (folder === dirname(folder)) return undefined;
    }
  }

  #isPackage(path: string, name: string, searched: string): boolean {
    const { root } = this.#tree;
    if (holds(root, path)) return true;
    if (holds(path, root)) return false;
    if (INSTALLED.exec(slashed(path))?.[0] === slashed(path)) return this.json(path) !== undefined;
    // A link to a workspace. One that came with the plugin could name any project on this machine.
    return searched !== root && holds(searched, root) && this.json(path)?.name === name;
  }

  /** The home of a real path that was reached inside `reached`. It is the same by whichever route. */
  homeOf(path: string, reached: Home): Home {
    const base = holds(this.#tree.root, path) ? this.own : reached;
    const [inner, name] = INSTALLED.exec(slashed(relative(base.folder, path))) ?? [];
    if (inner !== undefined) return { folder: join(base.folder, inner), prefix: `node_modules/${name}/` };
    const [whole, installedAs] = INSTALLED.exec(slashed(base.folder)) ?? [];
    const isInstalled = base !== this.own && whole === slashed(base.folder);
    return isInstalled ? { folder: base.folder, prefix: `node_modules/${installedAs}/` } : base;
  }

  /** The package.json of a real folder. A broken one counts as missing, and is never quoted. */
  json(folder: string): PackageJson | undefined {
    if (!this.#parsed.has(folder)) this.#parsed.set(folder, parse(readWithin(this.#tree, folder, "package.json")));
    return this.#parsed.get(folder);
  }

  /** The nearest package.json above a file, never above its home. */
  scopeOf(file: string, home: Home): { folder: string; json: PackageJson } {
    for (let folder = dirname(file); findWithin(this.#tree, home.folder, folder); folder = dirname(folder)) {
      const json = this.json(folder);
      if (json) return { folder, json };
      if (folder === home.folder) break;
    }
    return { folder: home.folder, json: {} };
  }
}

function parse(bytes: Uint8Array | undefined): PackageJson | undefined {
  const text = bytes && boundedJson(bytes, "A package.json");
  try {
    const value: unknown = text && JSON.parse(text);
    return isObject(value) ? value : undefined;
  } catch {
    return undefined;
  }
}
