import type { OnLoadArgs, OnLoadResult, OnResolveArgs, OnResolveResult, Plugin } from "esbuild";
import { type Limits, limitExceeded } from "../../src/limits.ts";
import { withoutComputedImports } from "./computed-imports.ts";
import { refuseDecorators } from "./decorators.ts";
import { type Graph, type Import, importKey, isModule, type Module, type ModuleSource } from "./modules.ts";
import { quoted } from "./refusal.ts";
import { printScript, type Script, stubOf } from "./scripts.ts";
import type { Esbuild } from "./service.ts";
import { builtinModule, ENTRY, missingModule, WASM } from "./wrapper.ts";

const SOURCE = "plugin";
const GENERATED = "glovebox";
const SDK = "glovebox/sdk";
/** An ES module's own `require` would hide its imports. Under another name, as long, it leaves the bundler's in view. */
const OWN_REQUIRE = /^((?:const|let|var) )require(?= = (?:\w+\.)?createRequire\(import\.meta\.url\))/m;

/**
 * Answers every question that esbuild asks. No module is in its `file` namespace or has a folder, so it has
 * nowhere to look for a package.json, a tsconfig.json or an import.
 */
export class Linker {
  readonly graph: Graph;
  /** Source maps of the modules that were rewritten before bundling. */
  readonly rewritten = new Map<Module, string>();
  /** The modules that esbuild knows only by a stub. */
  readonly scripts = new Map<Module, Script>();
  /** The first error thrown on this side, which esbuild would turn into text. */
  failure: unknown;
  /** esbuild found a file by itself. */
  strayed = false;
  readonly #source: ModuleSource;
  readonly #limits: Limits;
  readonly #labels = new Map<Module, string>();
  readonly #modules = new Map<string, Module>();
  readonly #generated: Map<string, OnLoadResult>;
  #bytes: number;

  constructor(source: ModuleSource, sdk: Uint8Array, assetBytes: number, limits: Limits) {
    this.graph = { entry: source.entry(), links: new Map() };
    this.#source = source;
    this.#limits = limits;
    this.#bytes = assetBytes;
    this.#generated = new Map([["sdk", { contents: sdk }]]);
  }

  plugin(esbuild: Esbuild): Plugin {
    const guarded =
      <A, R>(answer: (args: A) => R | Promise<R>) =>
      async (args: A) => {
        try {
          if (!this.failure) return await answer(args);
        } catch (error) {
          this.failure ??= error;
        }
        return { errors: [{ text: "Stopped." }] };
      };
    return {
      name: GENERATED,
      setup: (build) => {
        build.onResolve(
          { filter: /.*/ },
          guarded((args) => this.#resolve(args)),
        );
        build.onLoad(
          { filter: /.*/ },
          guarded((args) => this.#load(args, esbuild)),
        );
      },
    };
  }

  /** The module behind a file name in one of esbuild's messages or source maps. */
  moduleAt(file: string): Module | undefined {
    return file.startsWith(`${SOURCE}:`)
      ? this.#modules.get(file.slice(SOURCE.length + 1).split(" ")[0] ?? "")
      : undefined;
  }

  #resolve(args: OnResolveArgs): OnResolveResult | undefined {
    const { path: specifier } = args;
    if (args.kind === "entry-point") return this.#generate("entry", { contents: ENTRY });
    const from = args.namespace === SOURCE ? this.#modules.get(args.importer) : undefined;
    if (!from) return this.#admit(this.graph.entry);
    if (from.format === "wasm") {
      return this.#generate(`bytes/${args.importer}`, { contents: from.content, loader: "binary" });
    }
    if (specifier === SDK) return { namespace: GENERATED, path: "sdk" };
    if (/^glovebox(\/|$)/.test(specifier)) {
      return { errors: [{ text: `${quoted(specifier)} is for the application. A plugin imports "${SDK}".` }] };
    }

    const isRequire = args.kind === "require-call" || args.kind === "require-resolve";
    const request: Import = { specifier, kind: isRequire ? "require" : "import", type: args.with.type };
    const target = this.#source.follow(from, request);
    if (!target) return this.#missing(from, args);
    this.graph.links.set(from, (this.graph.links.get(from) ?? new Map()).set(importKey(request), target));
    if (isModule(target)) return this.#admit(target);
    if (target === "empty") return this.#generate("empty", { contents: "module.exports = {};" });
    return this.#generate(`node/${target.builtin}`, { contents: builtinModule(target.builtin) });
  }

  #missing(from: Module, { path, kind }: OnResolveArgs): OnResolveResult | undefined {
    const error = { errors: [{ text: `Could not resolve ${JSON.stringify(path)}` }] };
    if (kind === "import-statement") return error;
    // A package may ask for what it never needs, and fails only then, as in Node.
    if (from.name.startsWith("node_modules/"))
      return this.#generate(`missing/${path}`, { contents: missingModule(path) });
    // Only esbuild knows whether a `try` makes it optional. With no folder it can resolve nothing, URLs aside.
    return /:|^\/\//.test(path) ? error : undefined;
  }

  #generate(path: string, module: OnLoadResult): OnResolveResult {
    this.#generated.set(path, module);
    return { namespace: GENERATED, path };
  }

  #admit(module: Module): OnResolveResult {
    let label = this.#labels.get(module);
    if (label === undefined) {
      this.#bytes += module.content.length;
      if (this.#bytes > this.#limits.packageBytes) {
        throw limitExceeded(`The plugin is too large with ${quoted(module.name)}`, this.#limits, "packageBytes");
      }
      // esbuild goes by the extension to tell an ES module.
      label = module.name.replace(/[^\w./@-]/g, "_") + (module.esm && !/\.m[jt]s$/.test(module.name) ? ".mjs" : "");
      if (this.#modules.has(label)) label = `${this.#modules.size}~${label}`;
      this.#labels.set(module, label);
      this.#modules.set(label, module);
    }
    return { namespace: SOURCE, path: label, sideEffects: !module.pure };
  }

  async #load({ namespace, path }: OnLoadArgs, esbuild: Esbuild): Promise<OnLoadResult> {
    const generated = namespace === GENERATED && this.#generated.get(path);
    if (generated) return generated;
    const module = namespace === SOURCE && this.#modules.get(path);
    if (!module) {
      this.strayed = true;
      return { errors: [{ text: "Refused." }] };
    }
    const { format, content } = module;
    if (format === "wasm") return { contents: WASM };
    if (format === "bytes") return { contents: content, loader: "binary" };
    if (format === "json" || format === "text") return { contents: content, loader: format };
    const text = new TextDecoder().decode(content).replace(OWN_REQUIRE, "$1__gbreq");
    if ((format === "ts" || format === "tsx") && text.includes("@") && this.#source.expectsOldDecorators?.(module)) {
      await refuseDecorators(esbuild, module.name, text, format);
    }
    const printed = format === "js" && !module.esm && (await printScript(esbuild, text));
    if (printed) {
      const script = { ...printed, label: path, name: module.name };
      this.scripts.set(module, script);
      return { contents: stubOf(script) };
    }
    const { map, ...result } = await withoutComputedImports(esbuild, text, format, `${SOURCE}:${path}`);
    if (map) this.rewritten.set(module, map);
    return result;
  }
}
