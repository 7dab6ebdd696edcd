import { isObject } from "../../src/values/json.ts";
import { type Conditions, NODE_BUILD, OUT_OF_REACH, WEB_BUILD } from "./conditions.ts";
import type { Home } from "./npm-packages.ts";
import { type ImportKind, type Resolved, Resolver, type SourceFile } from "./resolve.ts";
import type { Tree } from "./tree.ts";

// These patterns also match in comments and strings. A false match only means that the web build is taken.
const IMPORT = /\b(from|import|require)[\s(]{0,8}["'`]([^"'`\s]{1,200})["'`]/g;
const OWN_PLACE = /\b__dirname\b|\bimport\.meta\.(?:url|dirname|resolve)\b|\brequire\.resolve\b/;
const READING = /\b(?:readFile|readdir|createReadStream)/;
const ADDON = /\.node["'`]/;

const CONDITION = /"(?:node|browser|worker)":/;
const KINDS: ImportKind[] = ["import", "require"];
/** The search runs on the kernel's thread, so it gives up on a package this large. */
const MAX_FILES = 1000;
const MAX_BYTES = 16 * 1024 * 1024;

const isFile = (resolved: Resolved): resolved is SourceFile => typeof resolved === "object" && "path" in resolved;

/**
 * Chooses which build of each package an isolate gets. Web builds often want a DOM, or quietly do less. So it is the
 * Node build, unless that needs sockets, programs, an addon or files of its own.
 */
export class IsolateBuilds {
  readonly #tree: Tree;
  readonly #node: Resolver;
  readonly #chosen = new Map<string, Conditions>();
  readonly #read = new Map<string, { bytes: number; imports: SourceFile[] | undefined }>();

  constructor(tree: Tree) {
    this.#tree = tree;
    this.#node = new Resolver(tree, () => NODE_BUILD);
  }

  conditionsOf(home: Home): Conditions {
    const chosen = this.#chosen.get(home.folder) ?? (this.#fits(this.#entries(home)) ? NODE_BUILD : WEB_BUILD);
    this.#chosen.set(home.folder, chosen);
    return chosen;
  }

  /** Where its Node build starts. None for a package with one build, or for the plugin itself. */
  #entries(home: Home): SourceFile[] {
    const { browser, exports, imports } = (home.prefix && this.#node.packages.json(home.folder)) || {};
    if (!browser && !varies([exports, imports])) return [];
    const subpaths = Object.entries(isObject(exports) ? exports : {})
      .filter(([key, target]) => key.startsWith("./") && varies(target))
      .map(([key]) => key.slice(1));
    return ["", ...subpaths.slice(0, MAX_FILES)]
      .flatMap((subpath) => KINDS.map((kind) => this.#node.inPackage(home, subpath, kind)))
      .filter(isFile);
  }

  #fits(entries: SourceFile[]): boolean {
    const reached = new Map(entries.map((file) => [file.path, file]));
    let total = 0;
    // The map grows while it is walked.
    for (const file of reached.values()) {
      const { bytes, imports } = this.#read.get(file.path) ?? this.#scan(file);
      this.#read.set(file.path, { bytes, imports });
      total += bytes;
      if (!imports || total > MAX_BYTES || reached.size > MAX_FILES) return false;
      for (const next of imports) reached.set(next.path, next);
    }
    // With no code for Node, there is nothing to prefer.
    return total > 0;
  }

  /** The files that it imports, or `undefined` if it needs what an isolate lacks. */
  #scan(file: SourceFile): { bytes: number; imports: SourceFile[] | undefined } {
    if (!/\.[cm]?[jt]s$/.test(file.path)) return { bytes: 0, imports: file.path.endsWith(".node") ? undefined : [] };
    const text = new TextDecoder().decode(this.#tree.read(file.path));
    const unfit = { bytes: text.length, imports: undefined };
    if (ADDON.test(text) || (OWN_PLACE.test(text) && READING.test(text))) return unfit;
    const imports: SourceFile[] = [];
    let count = 0;
    for (const [, word, specifier = ""] of text.matchAll(IMPORT)) {
      if (++count > MAX_FILES) return unfit;
      const resolved = this.#node.resolve(specifier, word === "require" ? "require" : "import", file);
      if (isFile(resolved)) imports.push(resolved);
      else if (typeof resolved === "object" && OUT_OF_REACH.test(resolved.builtin)) return unfit;
    }
    return { bytes: text.length, imports };
  }
}

function varies(map: unknown): boolean {
  try {
    return CONDITION.test(JSON.stringify(map) ?? "");
  } catch {
    // Nested too deeply to be a real map.
    return false;
  }
}
