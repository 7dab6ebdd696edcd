import { performance } from "node:perf_hooks";
import { setTimeout as sleep } from "node:timers/promises";
import { errorInfo, GloveboxError } from "../../src/errors.ts";
import { tenantFlag } from "../authority/tenancy.ts";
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

/** Every tenant may call it. */
const BUILT_IN_EVALUATORS = "glovebox.eval";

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
  /** For a tenant: the operator's registry, and those of its plugins that are registered here. */
  #lender: Registry | undefined;
  #lent: LoadedPlugin[] = [];
  readonly #watchers = new Set<() => void>();
  #idleTimer: NodeJS.Timeout | undefined;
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
    for (const plugin of this.opener.builtIns()) this.#names.add(plugin);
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
    this.followWhileIdle();
  }

  /** For a tenant, in place of `open`. */
  openUnder(lender: Registry): void {
    this.#lender = lender;
    this.follow();
  }

  /** Tells when the names have changed. Gives the function that stops it. */
  watch(watcher: () => void): () => void {
    this.#watchers.add(watcher);
    return () => void this.#watchers.delete(watcher);
  }

  isOwn(id: string): boolean {
    const plugin = this.plugin(id);
    return plugin !== undefined && !plugin.spec.decisions.isLent;
  }

  /** A tenant may call the operator's plugins that it is given, and no more. */
  requireOwn(id: string): void {
    if (!this.names.plugin(id)?.spec.decisions.isLent) return;
    throw new GloveboxError("PERMISSION_DENIED", `${id} is the operator's plugin. A tenant can only call it.`);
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
    this.followIfDue(now);
    return this.#names.route(name) ?? this.names.route(name) ?? this.#explainMissing(name);
  }

  /** Enough for a call, since whoever changes something waits in `announce()` until this is due. */
  followIfDue(now = performance.now()): void {
    if (now < this.#followAt) return;
    this.#followAt = now + FOLLOW_EVERY_MS;
    this.follow();
  }

  /** Brings the installed plugins up to date with the store. Calls in flight finish on the code they began with. */
  follow(): void {
    const revision = this.#store.revision.current();
    const hasBorrowed = this.#lender !== undefined && this.#borrow(this.#lender);
    if (hasBorrowed) this.#lastSwitch = -1;
    else if (revision === this.#revision) return;
    // Most changes are grants, which are no reason to read every manifest again.
    const lastSwitch = this.#store.installs.lastSwitch();
    const versions = lastSwitch === this.#lastSwitch ? undefined : this.#store.installs.serving();
    this.#revision = revision;
    this.#lastSwitch = lastSwitch;
    const changes = versions ? this.#serve(new Map(versions.map((version) => [version.id, version]))) : [];
    if (hasBorrowed || changes.length > 0) for (const watcher of this.#watchers) watcher();
    for (const change of changes) this.#listener(...change);
  }

  /** Follows a change that this kernel has stored, and waits until any other kernel's next call would follow it too. */
  async announce(): Promise<void> {
    this.follow();
    // A timer may fire a millisecond early.
    await sleep(FOLLOW_EVERY_MS + 2);
  }

  followWhileIdle(): void {
    this.#idleTimer ??= setInterval(() => {
      try {
        this.follow();
      } catch (error) {
        // The store has been closed. After any other fault, the next tick tries again.
        if (errorInfo(error).code === "UNAVAILABLE") clearInterval(this.#idleTimer);
      }
    }, IDLE_FOLLOW_MS).unref();
  }

  /** Registers the operator's plugins that the tenant may call now. Says whether those have changed. */
  #borrow({ names }: Registry): boolean {
    const ids = new Set([BUILT_IN_EVALUATORS, ...(this.#store.tenant?.settings().plugins ?? [])]);
    const wanted = [...ids].flatMap((id) => names.plugin(id) ?? []);
    if (wanted.length === this.#lent.length && wanted.every((each, at) => each === this.#lent[at])) return false;
    for (const { manifest } of this.#lent.filter((each) => !wanted.includes(each))) this.#drop(manifest.id);
    for (const original of wanted.filter((each) => !this.#lent.includes(each))) {
      // The tenant's own plugin gives way. It shows as blocked, and keeps its data.
      const owners = namesOf(original.manifest).map((name) => this.#names.route(name)?.plugin.manifest.id);
      for (const id of [original.manifest.id, ...owners]) if (id !== undefined) this.#drop(id);
      this.#names.add(this.opener.lent(original));
    }
    this.#lent = wanted;
    return true;
  }

  #drop(id: string): void {
    const plugin = this.#names.plugin(id);
    if (!plugin) return;
    this.#following.delete(id);
    this.#names.remove(plugin);
    void plugin.close();
  }

  #serve(serving: Map<string, InstalledVersion>): Parameters<RegistryListener>[] {
    const changes: Parameters<RegistryListener>[] = [];
    for (const [id, followed] of this.#following) {
      const version = serving.get(id);
      if (version && identify(version) === followed) continue;
      const plugin = this.#names.plugin(id) as LoadedPlugin;
      this.#drop(id);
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
    return changes;
  }

  #explainMissing(name: string): never {
    for (const { id, enabled, serving, pending } of this.#store.installs.list()) {
      for (const version of [pending, enabled ? null : serving]) {
        const manifest = version && manifestOf(this.#store.installs.version(id, version));
        if (!manifest || !namesOf(manifest).includes(name)) continue;
        const which = pending && version !== pending ? ` --for-version ${version}` : "";
        const fix = `Enable it with: glovebox plugins enable ${id}${which}${tenantFlag(this.#store)}`;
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
