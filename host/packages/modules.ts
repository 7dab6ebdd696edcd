import { extname, relative } from "node:path";
import type { Manifest } from "../../src/formats/manifest.ts";
import { sha256 } from "../store/part.ts";
import { IsolateBuilds } from "./builds.ts";
import { type Conditions, NODE_BUILD } from "./conditions.ts";
import { asksForOldDecorators } from "./decorators.ts";
import type { PackageOptions } from "./disk.ts";
import { type Home, slashed } from "./npm-packages.ts";
import { invalidPackage, quoted } from "./refusal.ts";
import { type ImportKind, Resolver, type SourceFile } from "./resolve.ts";
import type { Tree } from "./tree.ts";

export const FORMATS = ["js", "jsx", "ts", "tsx", "json", "wasm", "text", "bytes"] as const;
type Format = (typeof FORMATS)[number];

/** One file of a plugin's code, with all that decides how it is bundled. It holds no path of the host. */
export interface Module {
  /** As stacks show it. Two copies of a package share their names. */
  name: string;
  content: Uint8Array;
  format: Format;
  /** Node takes it for an ES module, which decides what a CommonJS module's default export is. */
  esm: boolean;
  /** Its package says that it can be left out where nothing of it is used. */
  pure: boolean;
}

export interface Import {
  specifier: string;
  kind: ImportKind;
  /** From `with { type }`. */
  type: string | undefined;
}

export type Target = Module | { builtin: string } | "empty";

/** Where the bundler gets its modules: from a tree of files, or from a packed plugin. */
export interface ModuleSource {
  entry(): Module;
  /** Gives the same object for the same module. */
  follow(from: Module, request: Import): Target | undefined;
  /** Whether its author has set `experimentalDecorators`. Packed code was checked when it was packed. */
  expectsOldDecorators?(module: Module): boolean;
}

/** What was bundled: each module, and where each of its imports led. */
export interface Graph {
  entry: Module;
  links: Map<Module, Map<string, Target>>;
}

export const importKey = ({ kind, type, specifier }: Import): string => `${kind}${type ? `:${type}` : ""} ${specifier}`;

export const isModule = (target: Target): target is Module => typeof target === "object" && "content" in target;

/** The graph in an order that depends on the sources alone. The entry is first, and links are indexes. */
export function flatten({ entry, links }: Graph) {
  const indexes = new Map([[entry, 0]]);
  const flat = [];
  // The map grows while it is walked, so this reaches every module.
  for (const module of indexes.keys()) {
    const imports: Record<string, number | Exclude<Target, Module>> = {};
    for (const [key, target] of [...(links.get(module) ?? [])].sort(([a], [b]) => (a < b ? -1 : 1))) {
      if (isModule(target) && !indexes.has(target)) indexes.set(target, indexes.size);
      imports[key] = isModule(target) ? (indexes.get(target) as number) : target;
    }
    const { name, format, esm, pure, content } = module;
    flat.push({ name, format, esm, pure, imports, content });
  }
  return flat;
}

export function fingerprint(graph: Graph): { codeDigest: string; hashes: string[] } {
  const flat = flatten(graph).map((module) => ({ ...module, content: sha256(module.content) }));
  return { codeDigest: sha256(JSON.stringify(flat)), hashes: flat.map(({ content }) => content) };
}

function formatOf(path: string, type: string | undefined): Format | undefined {
  if (type === "text" || type === "bytes") return type;
  const extension = extname(path).replace(/^\.([cm](?=[jt]s$))?/, "") || "js";
  return FORMATS.find((format) => format === extension);
}

export class TreeModules implements ModuleSource {
  readonly #tree: Tree;
  readonly #resolver: Resolver;
  readonly #builds: IsolateBuilds | undefined;
  /** The build that the importer at hand is held to. */
  #heldTo: Conditions | undefined;
  #asksForOldDecorators: boolean | undefined;
  readonly #entrypoint: string;
  readonly #modules = new Map<string, Module>();
  readonly #files = new Map<Module, SourceFile & { heldTo: Conditions | undefined }>();

  constructor(tree: Tree, manifest: Manifest, { runtimes }: PackageOptions) {
    this.#tree = tree;
    this.#builds = runtimes[manifest.runtime].packaging?.hasNodeApi ? undefined : new IsolateBuilds(tree);
    this.#resolver = new Resolver(tree, (home) => this.#heldTo ?? this.#builds?.choiceOf(home) ?? NODE_BUILD);
    this.#entrypoint = manifest.entrypoint;
  }

  entry(): Module {
    this.#heldTo = undefined;
    const file = this.#resolver.entry(this.#entrypoint);
    const module = file && this.#load(file, undefined);
    if (module) return module;
    throw invalidPackage(
      `The entrypoint ${quoted(this.#entrypoint)} is not a TypeScript or JavaScript file in the plugin's folder. ` +
        "Add it, or correct the manifest. A link that leads out of the folder is not followed.",
    );
  }

  follow(from: Module, { specifier, kind, type }: Import): Target | undefined {
    const importer = this.#files.get(from);
    this.#heldTo = importer?.heldTo;
    const resolved = this.#resolver.resolve(specifier, kind, importer as SourceFile);
    return typeof resolved === "object" && "path" in resolved ? this.#load(resolved, type) : resolved;
  }

  expectsOldDecorators(module: Module): boolean {
    this.#asksForOldDecorators ??= asksForOldDecorators(this.#tree);
    return this.#asksForOldDecorators && this.#files.get(module)?.home.prefix === "";
  }

  /** The packages that modules were taken from. */
  homes(): Home[] {
    const homes = [...this.#files.values()].map(({ home }) => home).filter(({ prefix }) => prefix !== "");
    return [...new Map(homes.map((home) => [home.folder, home])).values()];
  }

  #load(file: SourceFile, type: string | undefined): Module | undefined {
    const format = formatOf(file.path, type);
    if (!format) return undefined;
    const heldTo = this.#builds?.heldTo(file.home, this.#heldTo);
    const key = `${format} ${heldTo?.exports} ${file.path}`;
    const known = this.#modules.get(key);
    if (known) return known;
    const { json } = this.#resolver.packages.scopeOf(file.path, file.home);
    const module = {
      name: file.home.prefix + slashed(relative(file.home.folder, file.path)),
      content: this.#tree.read(file.path),
      format,
      esm: /\.m[jt]s$/.test(file.path) || (json.type === "module" && /\.[jt]sx?$/.test(file.path)),
      pure: file.home.prefix !== "" && json.sideEffects === false,
    };
    this.#modules.set(key, module);
    this.#files.set(module, { ...file, heldTo });
    return module;
  }
}
