import { isBuiltin } from "node:module";
import { dirname, isAbsolute, join, resolve } from "node:path";
import { isObject } from "../../src/values/json.ts";
import { holds } from "../store/files.ts";
import { type Conditions, mappedTarget, OUT_OF_REACH } from "./conditions.ts";
import { BARE_NAME, type Home, NpmPackages } from "./npm-packages.ts";
import { findWithin, type Tree } from "./tree.ts";

export interface SourceFile {
  path: string;
  home: Home;
}

export type ImportKind = "import" | "require";

/** `empty` is a module that a `browser` field turns off. */
export type Resolved = SourceFile | { builtin: string } | "empty" | undefined;

const EXTENSIONS = [".js", ".json", ".ts", ".tsx", ".jsx", ".mjs", ".cjs", ".mts", ".cts"];
const RELATIVE = /^\.\.?(\/|$)/;

/**
 * Node's resolution, under the reading rule. Every file that it gives has passed `#file`, so it lies in the
 * plugin's folder or in the package at hand. What lies elsewhere looks the same as what is missing.
 */
export class Resolver {
  readonly packages: NpmPackages;
  readonly #tree: Tree;
  readonly #conditionsOf: (home: Home) => Conditions;

  constructor(tree: Tree, conditionsOf: (home: Home) => Conditions) {
    this.packages = new NpmPackages(tree);
    this.#tree = tree;
    this.#conditionsOf = conditionsOf;
  }

  entry(name: string): SourceFile | undefined {
    return this.#fileOrFolder(resolve(this.#tree.root, name), this.packages.own);
  }

  resolve(specifier: string, kind: ImportKind, from: SourceFile): Resolved {
    if (isAbsolute(specifier)) return undefined;
    if (RELATIVE.test(specifier)) {
      const path = resolve(dirname(from.path), specifier);
      const namesFolder = /(^|\/)\.{0,2}$/.test(specifier);
      return this.#forBrowser(namesFolder ? this.#folder(path, from.home) : this.#fileOrFolder(path, from.home));
    }
    const { folder, json } = this.packages.scopeOf(from.path, from.home);
    const target = specifier.startsWith("#")
      ? mappedTarget(json.imports, specifier, [kind, ...this.#conditionsOf(from.home).exports])
      : this.#replacements(json.browser, from.home).find(([name]) => name === specifier)?.[1];
    // An isolate's `process` looks like Node's, so a package goes on to use the modules that it turned off for browsers.
    const isKept = isBuiltin(specifier) && !OUT_OF_REACH.test(specifier.replace(/^node:/, ""));
    if (target === false && !isKept) return "empty";
    if (typeof target !== "string") return this.#bare(specifier, kind, from);
    if (RELATIVE.test(target)) return this.#fileOrFolder(resolve(folder, target), from.home);
    return this.#bare(target, kind, from) ?? this.#bare(specifier, kind, from);
  }

  #bare(specifier: string, kind: ImportKind, from: SourceFile): Resolved {
    // By its prefix too: the engine may be newer than this Node, and have more modules.
    if (specifier.startsWith("node:") || isBuiltin(specifier)) return { builtin: specifier.replace(/^node:/, "") };
    const [, name, subpath = ""] = BARE_NAME.exec(specifier) ?? [];
    if (name === undefined) return undefined;

    const scope = this.packages.scopeOf(from.path, from.home);
    const isSelf = scope.json.name === name && scope.json.exports != null;
    const home = isSelf ? from.home : this.packages.find(name, dirname(from.path));
    return home && this.inPackage(home, subpath, kind, isSelf ? scope.folder : home.folder);
  }

  /** `subpath` is empty, or `/sub`. */
  inPackage(home: Home, subpath: string, kind: ImportKind, folder = home.folder): Resolved {
    const exports = this.packages.json(folder)?.exports;
    if (exports == null) {
      const path = resolve(folder, `.${subpath}`);
      return this.#forBrowser(path === folder ? this.#folder(path, home) : this.#fileOrFolder(path, home));
    }
    const target = mappedTarget(exports, `.${subpath}`, [kind, ...this.#conditionsOf(home).exports]);
    return target?.startsWith("./") ? this.#file(resolve(folder, target), home) : undefined;
  }

  #replacements(browser: unknown, home: Home): [string, unknown][] {
    return isObject(browser) && this.#conditionsOf(home).mainFields.includes("browser") ? Object.entries(browser) : [];
  }

  #forBrowser(file: SourceFile | undefined): Resolved {
    if (!file) return undefined;
    const { folder, json } = this.packages.scopeOf(file.path, file.home);
    const target = this.#replacements(json.browser, file.home).find(([name]) => {
      const path = resolve(folder, name);
      return file.path === path || (RELATIVE.test(name) && [`${path}.js`, join(path, "index.js")].includes(file.path));
    })?.[1];
    if (target === false) return "empty";
    return typeof target === "string" ? this.#fileOrFolder(resolve(folder, target), file.home) : file;
  }

  #fileOrFolder(path: string, home: Home): SourceFile | undefined {
    return this.#withExtension(path, home) ?? this.#folder(path, home);
  }

  #folder(path: string, home: Home): SourceFile | undefined {
    const found = findWithin(this.#tree, this.#bounds(path, home), path);
    if (!found?.isFolder) return undefined;
    const json = this.packages.json(found.path);
    for (const main of this.#conditionsOf(home).mainFields.map((field) => json?.[field])) {
      if (typeof main !== "string") continue;
      const target = resolve(found.path, main);
      const file = this.#withExtension(target, home) ?? this.#withExtension(join(target, "index"), home);
      if (file) return file;
    }
    return this.#withExtension(join(found.path, "index"), home);
  }

  #withExtension(path: string, home: Home): SourceFile | undefined {
    // TypeScript has authors write "./a.js" for a.ts.
    const typed = [path.replace(/\.([cm]?)js(x?)$/, ".$1ts$2"), path.replace(/\.js$/, ".tsx")];
    for (const candidate of new Set([path, ...typed, ...EXTENSIONS.map((extension) => path + extension)])) {
      const file = this.#file(candidate, home);
      if (file) return file;
    }
    return undefined;
  }

  #file(path: string, home: Home): SourceFile | undefined {
    const found = findWithin(this.#tree, this.#bounds(path, home), path);
    return found && !found.isFolder ? { path: found.path, home: this.packages.homeOf(found.path, home) } : undefined;
  }

  #bounds(path: string, home: Home): string {
    return holds(this.#tree.root, path) ? this.#tree.root : home.folder;
  }
}
