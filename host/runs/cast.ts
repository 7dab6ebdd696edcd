import { realpathSync } from "node:fs";
import { GloveboxError } from "../../src/errors.ts";
import type { Contract } from "../../src/formats/contract.ts";
import { discover } from "../packages/index.ts";
import { type PluginEntry, sortEntries } from "../registry/entries.ts";
import { Names, noSuchCapability } from "../registry/names.ts";
import type { LoadedPlugin, Route } from "../registry/plugin.ts";
import { type Catalogue, noSuchPlugin, type Registry } from "../registry/registry.ts";
import type { ContractPaths } from "./paths.ts";

/** The plugins of one run: the kernel's as they were when it began, the operator's entries, and the contract's. */
export class Cast implements Catalogue {
  /** Loaded for this run alone. */
  readonly own: LoadedPlugin[] = [];
  readonly #registry: Registry;
  readonly #names: Names;
  readonly #held: LoadedPlugin[];

  constructor(registry: Registry) {
    this.#registry = registry;
    this.#held = registry.names.plugins;
    this.#names = new Names(this.#held);
    for (const plugin of this.#held) plugin.hold();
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
    for (const [id, options] of byId) {
      const plugin = this.#names.plugin(id) ?? noSuchPlugin(id);
      this.#add(opener.amended(plugin, options), plugin);
    }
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
