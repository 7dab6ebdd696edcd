// From what the operator wrote to plugins that can be registered.

import { randomUUID } from "node:crypto";
import { readFileSync, realpathSync } from "node:fs";
import { join, resolve } from "node:path";
import * as z from "zod";
import { GloveboxError } from "../../src/errors.ts";
import type { Manifest } from "../../src/formats/manifest.ts";
import { optionalText, optionsOf, readOption, readOptions } from "../../src/formats/options.ts";
import { list, shorthand } from "../../src/formats/shape.ts";
import { printable } from "../../src/values/text.ts";
import {
  AUTHORITY_FIELDS,
  type AuthorityOptions,
  givesAnything,
  mergeDecisions,
  readDecisions,
} from "../authority/authority.ts";
import { refuseClosedTargets } from "../authority/closed.ts";
import { type Decisions, unrevoked } from "../authority/revocation.ts";
import { pythonChoice } from "../jail/index.ts";
import {
  discover,
  emptyBundle,
  missingPackages,
  openPackage,
  type PackageSource,
  type PluginPackage,
} from "../packages/index.ts";
import { packageOptions } from "../runtimes/index.ts";
import type { Decided, InstalledVersion } from "../store/index.ts";
import { PACKAGE_ROOT } from "../store/layout.ts";
import { hashOf } from "../store/part.ts";
import { refuseReservedId, refuseSnapshot } from "./admission.ts";
import { LoadedPlugin, type Origin, type PluginSpec, type Surroundings } from "./plugin.ts";
import { type PluginConfig, type Settings, settingsFor } from "./settings.ts";

export interface PluginOptions extends AuthorityOptions {
  config?: PluginConfig;
  /** For a Python plugin: an interpreter, or the folder of a virtualenv or conda environment. */
  python?: string;
}

/** A plugin's folder, a ZIP, or a folder of plugins. With `id`, decisions about a plugin that is there already. */
export type PluginEntry = string | (PluginOptions & ({ path: string } | { id: string }));

export interface LoadOptions extends PluginOptions {
  /** Loads with the same key share their stores. Without one, the stores end at `unload()` or with the kernel. */
  storeKey?: string;
}

/** The folders under `plugins/` that every kernel loads. Of these, only the evaluators come trusted. */
const BUILT_IN = ["eval", "search", "coder", "local", "slurm"];

const FIELDS = { ...AUTHORITY_FIELDS, config: z.unknown().optional(), python: optionalText };
const LOAD_OPTIONS = optionsOf({
  ...FIELDS,
  storeKey: z.string().min(1, "must be some text. Omit it for stores that end at unload().").optional(),
});
const ENTRY = optionsOf({ ...FIELDS, path: optionalText, id: optionalText }).refine(
  ({ path, id }) => (path === undefined) !== (id === undefined),
  "needs a path, or else the id of a plugin.",
);
const ENTRIES = list(shorthand("path", ENTRY));

export interface SortedEntries {
  byPath: [path: string, options: PluginOptions][];
  byId: [id: string, options: PluginOptions][];
}

export function sortEntries(entries: PluginEntry[]): SortedEntries {
  const sorted: SortedEntries = { byPath: [], byId: [] };
  for (const { path, id, ...options } of readOption(ENTRIES, entries, "plugins")) {
    if (path !== undefined) sorted.byPath.push([path, options as PluginOptions]);
    if (id !== undefined) sorted.byId.push([id, options as PluginOptions]);
  }
  return sorted;
}

/** Makes plugins. None of it runs their code. */
export class Opener {
  readonly #around: Surroundings;
  readonly #safeMode: boolean;
  /** Settings given by id. Unlike authority they outlast an update, which would else shed the operator's limits. */
  readonly #configs = new Map<string, PluginConfig>();
  /** So does being confidential. */
  readonly #confidential = new Map<string, string[] | undefined>();
  #builtIns: Record<string, Manifest> | undefined;

  constructor(around: Surroundings, safeMode: boolean) {
    this.#around = around;
    this.#safeMode = safeMode;
  }

  /** A package from outside Glovebox. */
  async package(source: PackageSource): Promise<PluginPackage> {
    refuseSnapshot(source);
    const found = await this.#open(source);
    refuseReservedId(found.manifest);
    return found;
  }

  #open(source: PackageSource): Promise<PluginPackage> {
    return openPackage(source, packageOptions(this.#around.store, this.#around.limits));
  }

  builtIns(): LoadedPlugin[] {
    return BUILT_IN.map((name) => {
      const { manifest, build, folder } = this.#builtIn(name);
      const options = { trust: manifest.type === "evaluator" };
      return this.exactly(this.#spec(manifest, build, "builtin", `builtin-${manifest.id}`, options, folder));
    });
  }

  /** The plugin of code mode. It has no names, so only `runCode` reaches it, and each script names its deadline. */
  async scriptRunner(): Promise<LoadedPlugin> {
    const { manifest, build, folder } = this.#builtIn("code");
    const config = { timeoutMs: this.#around.limits.maxTimeoutMs };
    const spec = this.#spec(manifest, build, "builtin", "builtin-code", { config }, folder);
    return this.exactly({ ...spec, runsScripts: true });
  }

  /** Its manifest was parsed when Glovebox was built, so its folder is read only at its first call. */
  #builtIn(name: string): Pick<PluginSpec, "manifest" | "build"> & { folder: string } {
    this.#builtIns ??= JSON.parse(readFileSync(join(PACKAGE_ROOT, "dist", "built-ins.json"), "utf8"));
    const folder = join(PACKAGE_ROOT, "plugins", name);
    const build = async () => (await this.#open(folder)).build();
    return { manifest: this.#builtIns?.[name] as Manifest, build, folder };
  }

  /** Every plugin at a path. Its stores go with the place that the operator named, and not with the id it claims. */
  async atPath(path: string, options: PluginOptions): Promise<LoadedPlugin[]> {
    const plugins: LoadedPlugin[] = [];
    for (const each of await discover(path)) {
      const real = realpathSync(each);
      const named = (error: unknown) => Promise.reject(each === resolve(path) ? error : naming(each, error));
      const opened = await this.package(each).catch(named);
      const found = { ...opened, build: () => opened.build().catch(named) };
      plugins.push(this.#plugin(found, "path", keyOf("path", real, found.manifest.id), options, real));
    }
    return plugins;
  }

  async loaded(source: PackageSource, options: LoadOptions): Promise<LoadedPlugin> {
    const { storeKey } = readOptions(LOAD_OPTIONS, options, "plugins.load()");
    const found = await this.package(source);
    return this.#plugin(found, "loaded", keyOf("loaded", storeKey ?? randomUUID()), options, found.folder);
  }

  /** `lent` puts it on trial, and is what it may use then beside the decisions that were made for this very code. */
  installed(version: InstalledVersion, lent?: Decided): LoadedPlugin {
    const config = this.#configs.get(version.id);
    const build = async () =>
      manifestOf(version).server
        ? emptyBundle(manifestOf(version), version.digest)
        : (await this.#open(await this.#around.store.content.read(version.package))).build();
    const spec = this.#spec(manifestOf(version), build, "installed", version.storeKey, { config }, undefined);
    spec.decisions.confidential = this.#confidential.get(version.id);
    if (lent) {
      const merged = mergeDecisions(spec.decisions, lent as Decisions);
      spec.decisions = { ...spec.decisions, ...merged, resources: lent.resources, isOnTrial: true };
    }
    return new LoadedPlugin({ ...spec, digest: version.digest }, this.#around);
  }

  /** One of the operator's plugins, for a tenant: the same code, in processes and on stores of the tenant's own. */
  lent(original: LoadedPlugin): LoadedPlugin {
    const { spec } = original;
    const decisions = { ...spec.decisions, trusted: spec.origin === "builtin" && spec.decisions.trusted, isLent: true };
    const build = async () => (await original.prepare()).bundle;
    return new LoadedPlugin({ ...spec, path: undefined, build, decisions }, this.#around);
  }

  /** A plugin with just this spec, whatever the kernel's `safeMode`. */
  exactly(spec: PluginSpec): LoadedPlugin {
    return new LoadedPlugin(spec, this.#around);
  }

  /** The same code with more of the operator's decisions. */
  amended({ spec, ready }: LoadedPlugin, options: PluginOptions): LoadedPlugin {
    const given = unrevoked(
      this.#around.store,
      spec.manifest.id,
      ready?.producer.digest ?? spec.digest,
      spec.decisions,
    );
    const decisions = { ...mergeDecisions(given, this.#decisions(options, spec.manifest)), asOf: given.asOf };
    const settings = options.config ? settingsFor(spec.manifest, options.config, this.#around.limits) : spec.settings;
    return new LoadedPlugin(
      { ...spec, decisions, settings: withPython(settings, options.python ?? spec.settings.python) },
      this.#around,
    );
  }

  /** Gives what restricts the plugin to each of its later installed versions. */
  keepRestrictions({ manifest, spec }: LoadedPlugin, config: PluginConfig | undefined): void {
    this.#confidential.set(manifest.id, spec.decisions.confidential);
    if (config) this.#configs.set(manifest.id, { ...config, custom: spec.settings.custom });
  }

  #decisions(options: PluginOptions, manifest: Manifest): Decisions {
    const decisions = readDecisions(options, manifest);
    refuseClosedTargets(decisions.grants, this.#around.store.dataDir);
    return decisions;
  }

  #plugin(found: PluginPackage, origin: Origin, storeKey: string, options: PluginOptions, path?: string): LoadedPlugin {
    const build = () => buildChecked(found);
    return new LoadedPlugin(this.#spec(found.manifest, build, origin, storeKey, options, path), this.#around);
  }

  #spec(
    manifest: Manifest,
    build: PluginSpec["build"],
    origin: Origin,
    storeKey: string,
    options: PluginOptions,
    path: string | undefined,
  ): PluginSpec {
    const decisions = { ...this.#decisions(options, manifest), asOf: this.#around.store.revocations.latest() };
    if (!this.#safeMode) decisions.grants.push(...manifest.permissions.map((permission) => ({ permission })));
    const settings = withPython(settingsFor(manifest, options.config ?? {}, this.#around.limits), options.python);
    return { manifest, origin, path, build, decisions, settings, storeKey };
  }
}

function withPython(settings: Settings, python: string | undefined): Settings {
  return python ? { ...settings, python: pythonChoice(python) } : settings;
}

export function manifestOf(version: InstalledVersion): Manifest {
  return version.manifest as unknown as Manifest;
}

/** Authority is for the code as it is when the operator gives it, so a folder that has some is bundled at once. */
export async function pinAuthority(plugins: LoadedPlugin[]): Promise<void> {
  const unpinned = plugins.filter(({ spec }) => spec.origin === "path" && givesAnything(spec.decisions));
  // A failure is kept, and is what its calls will report.
  await Promise.allSettled(unpinned.map((plugin) => plugin.prepare()));
}

async function buildChecked(found: PluginPackage): ReturnType<PluginPackage["build"]> {
  const missing = await missingPackages(found);
  if (missing.length === 0) return found.build();
  throw new GloveboxError(
    "LOAD_FAILED",
    `${found.manifest.id} lacks packages that it depends on:\n${missing.join("\n")}`,
  );
}

/** In a folder of plugins, an error about `plugin.yaml` or `index.ts` could be about any of them. */
function naming(path: string, error: unknown): unknown {
  if (!(error instanceof GloveboxError) || error.message.includes(path)) return error;
  return new GloveboxError(error.code, `The plugin ${printable(path)} cannot be loaded:\n${error.message}`, {
    cause: error,
  });
}

function keyOf(...parts: string[]): string {
  return hashOf(parts).slice(0, 32);
}
