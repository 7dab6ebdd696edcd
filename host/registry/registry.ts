import { performance } from "node:perf_hooks";
import { setTimeout as sleep } from "node:timers/promises";
import { errorInfo, GloveboxError } from "../../src/errors.ts";
import { FOLLOW_EVERY_MS, type InstalledVersion, type Store } from "../store/index.ts";
import { manifestOf, type Opener, type PluginEntry, pinAuthority, sortEntries } from "./entries.ts";
import { Names, namesOf, noSuchCapability } from "./names.ts";
import type { LoadedPlugin, Route } from "./plugin.ts";

/** With no calls, it still asks this often, so that listeners hear of changes. */
const IDLE_FOLLOW_MS = 1_000;

/** Where a call finds its capability. */
export interface Catalogue {
  /** `now` saves reading the clock again. */
  resolve(name: string, now?: number): Route;
  plugin(id: string): LoadedPlugin | undefined;
  /** Where its plugins' own calls find theirs. Default: here. */
  callees?: Catalogue;
}

export type RegistryListener = (change: "registered" | "unregistered", plugin: LoadedPlugin) => void;

/** The plugins that have names: built-in, given at opening, and installed. It follows other processes' changes. */
export class Registry implements Catalogue {
  readonly opener: Opener;
  /** Enabled in the store but not here, since an entry of this kernel has one of its names: id → why. */
  readonly blocked = new Map<string, string>();
  /** Versions that this kernel is trying out before they serve, by id. */
  readonly onTrial = new Map<string, LoadedPlugin>();
  readonly #store: Store;
  readonly #listener: RegistryListener;
  readonly #names = new Names();
  /** For each installed plugin that is registered, which stored version it is. */
  readonly #following = new Map<string, string>();
  #revision = -1;
  #lastSwitch = -1;
  #followAt = 0;

  constructor(store: Store, opener: Opener, listener: RegistryListener) {
    this.#store = store;
    this.opener = opener;
    this.#listener = listener;
  }

  async open(entries: PluginEntry[]): Promise<void> {
    const { byPath, byId } = sortEntries(entries);
    for (const plugin of await this.opener.builtIns()) this.#names.add(plugin);
    this.follow();
    for (const [path, options] of byPath) {
      for (const plugin of await this.opener.atPath(path, options)) this.#names.add(plugin);
    }
    for (const [id, options] of byId) {
      const plugin = this.#names.plugin(id) ?? noSuchPlugin(id);
      const amended = this.opener.amended(plugin, options);
      this.opener.keepRestrictions(amended, options.config);
      this.#names.add(amended, plugin);
    }
    await pinAuthority(this.#names.plugins);
    this.#followWhileIdle();
  }

  /** The names as they are now. Do not keep it across an `await`. */
  get names(): Names {
    this.follow();
    return this.#names;
  }

  plugin(id: string): LoadedPlugin | undefined {
    return this.#names.plugin(id);
  }

  resolve(name: string, now = performance.now()): Route {
    if (now >= this.#followAt) {
      this.#followAt = now + FOLLOW_EVERY_MS;
      this.follow();
    }
    return this.#names.route(name) ?? this.names.route(name) ?? this.#explainMissing(name);
  }

  /** Brings the installed plugins up to date with the store. Calls in flight finish on the code they began with. */
  follow(): void {
    const revision = this.#store.revision.current();
    if (revision === this.#revision) return;
    // Most changes are grants, which are no reason to read every manifest again.
    const lastSwitch = this.#store.installs.lastSwitch();
    const versions = lastSwitch === this.#lastSwitch ? undefined : this.#store.installs.serving();
    this.#revision = revision;
    this.#lastSwitch = lastSwitch;
    if (versions) this.#serve(new Map(versions.map((version) => [version.id, version])));
  }

  /** Follows a change that this kernel has stored, and waits until any other kernel's next call would follow it too. */
  async announce(): Promise<void> {
    this.follow();
    // A timer may fire a millisecond early.
    await sleep(FOLLOW_EVERY_MS + 2);
  }

  #serve(serving: Map<string, InstalledVersion>): void {
    const changes: Parameters<RegistryListener>[] = [];
    for (const [id, followed] of this.#following) {
      const version = serving.get(id);
      if (version && identify(version) === followed) continue;
      const plugin = this.#names.plugin(id) as LoadedPlugin;
      this.#following.delete(id);
      this.#names.remove(plugin);
      void plugin.close();
      changes.push(["unregistered", plugin]);
    }
    this.blocked.clear();
    for (const [id, version] of serving) {
      if (this.#following.has(id)) continue;
      try {
        const plugin = this.opener.installed(version);
        this.#names.add(plugin);
        this.#following.set(id, identify(version));
        changes.push(["registered", plugin]);
      } catch (error) {
        this.blocked.set(id, errorInfo(error).message);
      }
    }
    for (const change of changes) this.#listener(...change);
  }

  #followWhileIdle(): void {
    const timer = setInterval(() => {
      try {
        this.follow();
      } catch (error) {
        // The store has been closed. After any other fault, the next tick tries again.
        if (errorInfo(error).code === "UNAVAILABLE") clearInterval(timer);
      }
    }, IDLE_FOLLOW_MS).unref();
  }

  #explainMissing(name: string): never {
    for (const { id, enabled, serving, pending } of this.#store.installs.list()) {
      for (const version of [pending, enabled ? null : serving]) {
        const manifest = version && manifestOf(this.#store.installs.version(id, version));
        if (!manifest || !namesOf(manifest).includes(name)) continue;
        const which = pending && version !== pending ? ` --for-version ${version}` : "";
        const fix = `Enable it with: glovebox plugins enable ${id}${which}`;
        throw new GloveboxError("UNAVAILABLE", `${name} belongs to ${id} ${version}, which is not enabled.\n${fix}`);
      }
    }
    throw noSuchCapability(name, this.#names.routeNames);
  }
}

/** The same server may be wrapped again with other flags. */
function identify({ version, digest, storeKey, manifest }: InstalledVersion): string {
  return `${version} ${digest} ${storeKey} ${JSON.stringify([manifest.server, manifest.secrets])}`;
}

export function noSuchPlugin(id: string): never {
  throw new GloveboxError("NOT_FOUND", `There is no enabled plugin ${id}. See them with: glovebox plugins list`);
}
