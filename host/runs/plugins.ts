import { existsSync, realpathSync } from "node:fs";
import { resolve } from "node:path";
import { GloveboxError } from "../../src/errors.ts";
import type { Contract } from "../../src/formats/contract.ts";
import { parseDependency } from "../../src/formats/dependency.ts";
import { discover } from "../packages/index.ts";
import { type PluginEntry, type SortedEntries, sortEntries } from "../registry/entries.ts";
import { Names, noSuchCapability } from "../registry/names.ts";
import type { LoadedPlugin, Route } from "../registry/plugin.ts";
import { type Catalogue, noSuchPlugin, type Registry } from "../registry/registry.ts";
import { holds } from "../store/files.ts";
import type { Store } from "../store/index.ts";
import type { ContractPaths } from "./paths.ts";
import { requireSecrets, restorePlugin, type StoredPlugin } from "./stored-plugins.ts";

/** The plugins of one run: the kernel's as they were when it began, the operator's entries, and the contract's. */
export class RunPlugins implements Catalogue {
  /** Loaded for this run alone. */
  readonly own: LoadedPlugin[] = [];
  /** Those that the run starts and stores. */
  used: LoadedPlugin[] = [];
  readonly #registry: Registry;
  #names: Names;
  readonly #held: LoadedPlugin[];

  constructor(registry: Registry) {
    this.#registry = registry;
    this.#held = registry.names.plugins;
    this.#names = new Names(this.#held);
    for (const plugin of this.#held) plugin.hold();
  }

  get opener(): Registry["opener"] {
    return this.#registry.opener;
  }

  /** Only `entries` can carry authority. A plugin that the contract names too is loaded once, with it. */
  async load(contract: Contract, paths: ContractPaths, entries: PluginEntry[]): Promise<void> {
    const { opener } = this.#registry;
    const { byPath, byId } = sortEntries(entries);
    for (const [path, options] of byPath) {
      for (const plugin of await opener.atPath(path, options)) {
        const loaded = this.#at(plugin.spec.path);
        this.#add(loaded ? opener.amended(loaded, options) : plugin, loaded ?? this.#standIn(plugin));
      }
    }
    const known = this.#names.plugins.flatMap(({ spec }) => spec.path ?? []);
    const offered = [...known, ...byPath.map(([path]) => realpathSync(path))];
    for (const [index, written] of contract.plugins.entries()) {
      const path = paths.resolve(written, ["plugins", index], offered);
      for (const found of path ? await discover(path) : []) {
        // Each is checked too, since a folder of plugins may hold links that lead anywhere.
        const real = paths.resolve(found, ["plugins", index], offered);
        if (!real || this.#at(real)) continue;
        for (const plugin of await opener.atPath(real, {})) this.#add(plugin, this.#standIn(plugin));
      }
    }
    contract.source.throwProblems();
    this.#amend(byId);
  }

  /** Marks these as used, beside the run's own plugins and all that they depend on or may call. */
  use(plugins: LoadedPlugin[]): void {
    const used = new Set([...this.own, ...plugins]);
    for (const { manifest } of used) {
      for (const { kind, name } of manifest.dependencies.map(parseDependency)) {
        const needed = kind === "plugin" && this.#names.plugin(name);
        if (needed) used.add(needed);
      }
      for (const name of manifest.calls ?? []) {
        const callee = this.#names.route(name)?.plugin;
        if (callee) used.add(callee);
      }
    }
    this.used = [...used];
  }

  /** Brings back the code that a run was created with, and no other. `entries` add authority for this drive. */
  async restore(stored: StoredPlugin[], since: number, store: Store, entries: PluginEntry[]): Promise<void> {
    const { byPath, byId } = sortEntries(entries);
    this.#names = new Names();
    for (const each of stored) this.#add(await restorePlugin(each, since, store, this.#registry), undefined);
    for (const [path, options] of byPath) {
      const real = existsSync(path) ? realpathSync(path) : resolve(path);
      const found = this.own.filter(({ spec }) => spec.path && holds(real, spec.path));
      if (found.length === 0)
        throw new GloveboxError("NOT_FOUND", `The run has no plugin from ${path}, and cannot gain one.`);
      this.#amend(found.map(({ manifest }) => [manifest.id, options]));
    }
    this.#amend(byId);
    this.use([]);
    for (const each of stored) requireSecrets(each, await (this.plugin(each.id) as LoadedPlugin).prepare());
  }

  resolve(name: string): Route {
    const route = this.#names.route(name);
    if (route) return route;
    // The registry can say that its plugin is installed but not enabled.
    try {
      this.#registry.resolve(name);
    } catch (error) {
      if (error instanceof GloveboxError && error.code === "UNAVAILABLE") throw error;
    }
    throw noSuchCapability(name, this.#names.routeNames);
  }

  plugin(id: string): LoadedPlugin | undefined {
    return this.#names.plugin(id);
  }

  async close(): Promise<void> {
    for (const plugin of this.#held) plugin.release();
    await Promise.all(this.own.map((plugin) => plugin.close()));
  }

  #amend(entries: SortedEntries["byId"]): void {
    for (const [id, options] of entries) {
      const plugin = this.#names.plugin(id) ?? noSuchPlugin(id);
      this.#add(this.#registry.opener.amended(plugin, options), plugin);
    }
  }

  #at(path: string | undefined): LoadedPlugin | undefined {
    return this.#names.plugins.find(({ spec }) => spec.path === path);
  }

  /** Within a run, a folder may stand in for the installed plugin of its id. It gets none of that one's authority. */
  #standIn({ manifest }: LoadedPlugin): LoadedPlugin | undefined {
    const twin = this.#names.plugin(manifest.id);
    return twin?.spec.origin === "installed" ? twin : undefined;
  }

  #add(plugin: LoadedPlugin, replacing: LoadedPlugin | undefined): void {
    this.#names.add(plugin, replacing);
    const index = replacing ? this.own.indexOf(replacing) : -1;
    if (index === -1) this.own.push(plugin);
    else this.own[index] = plugin;
  }
}
