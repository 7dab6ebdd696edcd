import { isObject } from "../../src/values/json.ts";
import { type Conditions, NODE_BUILD, OUT_OF_REACH, WEB_BUILD } from "./conditions.ts";
import { BARE_NAME, type Home } from "./npm-packages.ts";
import { type ImportKind, type Resolved, Resolver, type SourceFile } from "./resolve.ts";
import type { Tree } from "./tree.ts";

// These patterns also match in comments and strings. A false match only means that the web build is taken.
const IMPORT = /\b(from|import|require)[\s(]{0,8}["'`]([^"'`\s]{1,200})["'`]/g;
const OWN_PLACE = /\b__dirname\b|\bimport\.meta\.(?:url|dirname|resolve)\b|\brequire\.resolve\b/;
const READING = /\b(?:readFile|readdir|createReadStream)/;
/** How WebAssembly begins, in base64. Emscripten keeps its code for reading the file even where it has inlined it. */
const INLINE_WASM = "AGFzbQ";
const ADDON = /\.node["'`]/;

const CONDITION = /"(?:node|browser|worker)":/;
const KINDS: ImportKind[] = ["import", "require"];
/** The search runs on the kernel's thread, so it gives up on a package this large. */
const MAX_FILES = 1000;
const MAX_PACKAGES = 300;
const MAX_BYTES = 16 * 1024 * 1024;

const isFile = (resolved: Resolved): resolved is SourceFile => typeof resolved === "object" && "path" in resolved;

/** What one file of a Node build shows. */
interface Scan {
  bytes: number;
  imports: SourceFile[];
  /** An addon, files of its own, or sockets that it speaks HTTP on. */
  isUnfit: boolean;
  builtins: string[];
}

/**
 * Chooses which build of each package an isolate gets. Web builds often want a DOM, or quietly do less. So it is the
 * Node build, unless that needs sockets, programs, an addon or files of its own. A package's choice holds for all that
 * it imports, since builds that belong together hand each other Node's streams, or the web's.
 */
export class IsolateBuilds {
  readonly #tree: Tree;
  readonly #node: Resolver;
  readonly #chosen = new Map<string, Conditions | undefined>();
  readonly #below = new Map<string, Set<Conditions | undefined>>();
  readonly #read = new Map<string, Scan>();

  constructor(tree: Tree) {
    this.#tree = tree;
    this.#node = new Resolver(tree, () => NODE_BUILD);
  }

  /** A package's own choice. One with a single build has none. */
  choiceOf(home: Home): Conditions | undefined {
    if (!this.#chosen.has(home.folder)) {
      const entries = this.#entries(home);
      this.#chosen.set(home.folder, entries && (this.#fits(entries) ? NODE_BUILD : WEB_BUILD));
    }
    return this.#chosen.get(home.folder);
  }

  /**
   * The build that a package and its dependencies are held to, where its importer is held to `outer`. There is none
   * if each would choose that one anyway, so a package is bundled twice only where two importers really disagree.
   */
  heldTo(home: Home, outer: Conditions | undefined): Conditions | undefined {
    const build = home.prefix ? (outer ?? this.choiceOf(home)) : undefined;
    return build && this.#choicesBelow(home).has(build === NODE_BUILD ? WEB_BUILD : NODE_BUILD) ? build : undefined;
  }

  #choicesBelow(home: Home): Set<Conditions | undefined> {
    const known = this.#below.get(home.folder);
    if (known) return known;
    const { packages } = this.#node;
    const reached = new Map([[home.folder, home]]);
    for (const folder of reached.keys()) {
      const { dependencies, peerDependencies, optionalDependencies } = packages.json(folder) ?? {};
      const names = [dependencies, peerDependencies, optionalDependencies].filter(isObject).flatMap(Object.keys);
      for (const name of names.slice(0, MAX_PACKAGES)) {
        const found = reached.size < MAX_PACKAGES && BARE_NAME.exec(name)?.[1] === name && packages.find(name, folder);
        if (found) reached.set(found.folder, found);
      }
    }
    const choices = new Set([...reached.values()].map((each) => this.choiceOf(each)));
    this.#below.set(home.folder, choices);
    return choices;
  }

  /** Where its Node build starts. None for a package with one build, or for the plugin itself. */
  #entries(home: Home): SourceFile[] | undefined {
    const { browser, exports, imports } = (home.prefix && this.#node.packages.json(home.folder)) || {};
    if (!browser && !varies([exports, imports])) return undefined;
    const subpaths = Object.entries(isObject(exports) ? exports : {})
      .filter(([key, target]) => key.startsWith("./") && varies(target))
      .map(([key]) => key.slice(1));
    return ["", ...subpaths.slice(0, MAX_FILES)]
      .flatMap((subpath) => KINDS.map((kind) => this.#node.inPackage(home, subpath, kind)))
      .filter(isFile);
  }

  #fits(entries: SourceFile[]): boolean {
    const reached = new Map(entries.map((file) => [file.path, file]));
    const builtins = new Set<string>();
    let total = 0;
    // The map grows while it is walked.
    for (const file of reached.values()) {
      const scan = this.#read.get(file.path) ?? this.#scan(file);
      this.#read.set(file.path, scan);
      total += scan.bytes;
      if (scan.isUnfit || total > MAX_BYTES || reached.size > MAX_FILES) return false;
      for (const next of scan.imports) reached.set(next.path, next);
      for (const name of scan.builtins) builtins.add(name);
    }
    // An HTTP client also imports sockets and programs, for proxies and credentials, and works without them.
    if (builtins.has("http") || builtins.has("https")) return true;
    // With no code for Node, there is nothing to prefer.
    return total > 0 && ![...builtins].some((name) => OUT_OF_REACH.test(name));
  }

  #scan(file: SourceFile): Scan {
    const scan: Scan = { bytes: 0, imports: [], isUnfit: file.path.endsWith(".node"), builtins: [] };
    if (!/\.[cm]?[jt]s$/.test(file.path)) return scan;
    const text = new TextDecoder().decode(this.#tree.read(file.path));
    const unfit = { ...scan, isUnfit: true };
    const readsOwnFiles = OWN_PLACE.test(text) && READING.test(text) && !text.includes(INLINE_WASM);
    if (ADDON.test(text) || readsOwnFiles) return unfit;
    let count = 0;
    for (const [, word, specifier = ""] of text.matchAll(IMPORT)) {
      if (++count > MAX_FILES || specifier === "undici") return unfit;
      const resolved = this.#node.resolve(specifier, word === "require" ? "require" : "import", file);
      if (isFile(resolved)) scan.imports.push(resolved);
      else if (typeof resolved === "object") scan.builtins.push(resolved.builtin);
    }
    return { ...scan, bytes: text.length };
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
