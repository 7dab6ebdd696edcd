// Reads a plugin's state from the store, and stores a step of `registry/lifecycle.ts`.
import { isDeepStrictEqual } from "node:util";
import { GloveboxError } from "../../src/errors.ts";
import type { PermissionType } from "../../src/metadata/enums.ts";
import { effectsOf } from "../registry/effects.ts";
import { manifestOf } from "../registry/entries.ts";
import { absent, type Command, type PluginState, type Step, step, type Version } from "../registry/lifecycle.ts";
import type { InstalledVersion, Store } from "../store/index.ts";
import type { Core } from "./core.ts";
import { type DigestOption, requireShown } from "./subject.ts";

/** A command of `kernel.plugins`, with the options that change what it does. */
export type PluginCommand =
  | { command: "enable"; version?: string; keepAuthority?: boolean }
  | { command: "grant"; version?: string; permission: PermissionType; targets?: string[] }
  | { command: "rollback" | "disable" | "discard" | "remove" };

/** The kernel's account of one command. */
export interface PluginChange {
  id: string;
  /** The version that the command is about. */
  version: string;
  digest: string;
  /** What it does to the plugin's versions, decisions and data, a sentence each. */
  effects: string[];
}

export interface EffectsOption {
  /** The sentences of `inspect.plan()` that the operator agreed to. If it would now do anything else, nothing changes. */
  effects?: string[];
}

const EVENTS = {
  ...{ install: "plugin.installed", enable: "plugin.enabled", rollback: "plugin.enabled" },
  ...{ disable: "plugin.disabled", discard: "plugin.discarded", remove: "plugin.removed" },
};

/** @internal */
export function stateOf(store: Store, id: string): PluginState {
  const install = store.installs.find(id);
  if (!install) return absent(id);
  return { ...install, versions: store.installs.versions(id).map((each) => withDecisions(store, each)) };
}

/** @internal */
export function withDecisions({ decisions }: Store, stored: InstalledVersion): Version {
  return { ...stored, own: decisions.get(stored, "own"), inherited: decisions.get(stored, "inherited") };
}

/** What a command would do now. It changes nothing. @internal */
export function plan({ store, registry }: Core, id: string, command: Command): Step {
  if (typeof id !== "string") throw new GloveboxError("INVALID_INPUT", "A plugin's id must be text.");
  const origin = registry.names.plugin(id)?.spec.origin;
  if (origin === undefined || store.installs.find(id)) return step(stateOf(store, id), command);
  const how = origin === "builtin" ? "is built in" : "was loaded by its path";
  throw new GloveboxError("INVALID_INPUT", `${id} ${how}. This works only for an installed plugin.`);
}

/** @internal */
export function describeStep(taken: Step): PluginChange {
  const { id, version, digest } = taken.subject;
  return { id, version, digest, effects: effectsOf(taken) };
}

/** The same code can get more than was shown, if someone has granted, trusted or rolled back since. @internal */
export function requireAgreed(planned: Step, shown: DigestOption & EffectsOption): void {
  requireEffects(requireShown(planned.subject, shown).id, shown, () => effectsOf(planned));
}

/** @internal */
export function requireEffects(id: string, shown: EffectsOption, now: () => string[]): void {
  if (shown.effects === undefined || isDeepStrictEqual(shown.effects, now())) return;
  const fix = "Start again, and read what it would do now";
  throw new GloveboxError("CONFLICT", `${id} has changed since this was shown, so nothing was done. ${fix}.`);
}

/** Call it in the transaction that read `before`. Gives the keys of the stores that are now to be erased. @internal */
export function commit(store: Store, { command, before, after, subject, inheritance }: Step): string[] {
  const { installs, decisions, passingStores, events } = store;
  const { versions, ...install } = after;
  const { own, inherited, ...record } = subject;
  const { id, version, digest } = record;
  const erased = before.versions.filter((old) => !versions.some((each) => each.version === old.version));
  for (const each of erased) {
    installs.drop(each);
    decisions.clear(id, each.digest);
    passingStores.add(each.ownKey);
  }
  if (command === "enable") decisions.setInherited(record, inherited);
  if (inheritance) {
    events.append({ type: "plugin.stores_passed", pluginId: id, data: { from: inheritance.from, to: version } });
  }
  // Other code of this id, given by its path, may have decisions too. A discard leaves those alone.
  if (command === "remove") decisions.clear(id);
  if (versions.length === 0) installs.remove(id);
  else installs.save(install, versions.includes(subject) ? record : undefined, EVENTS[command], { version, digest });
  return erased.map(({ ownKey }) => ownKey);
}

/** Erases the copies of a wrapped server's files that none of its versions uses. @internal */
export async function sweepServerFiles(store: Store, id: string): Promise<void> {
  const { sweepServers } = await import("../packages/server-files.ts");
  await sweepServers(
    store.dataDir,
    id,
    store.installs.versions(id).map((each) => manifestOf(each).server?.files),
  );
}

/** The commands that start no code. @internal */
export async function change(
  core: Core,
  id: string,
  command: "disable" | "discard" | "remove",
  shown: DigestOption & EffectsOption,
): Promise<Step> {
  const { store, registry, services } = core;
  const plugin = registry.names.plugin(id);
  registry.requireOwn(id);
  const [taken, keys] = await store.write(() => {
    const taken = plan(core, id, { command });
    requireAgreed(taken, shown);
    return [taken, commit(store, taken)] as const;
  });
  await registry.announce();
  for (const storeKey of keys) await services.eraseStores({ storeKey });
  if (taken.before.versions.some(({ manifest }) => manifest.server)) await sweepServerFiles(store, id);
  // Calls in flight may write again, and a run may hold the plugin for hours, so this is not waited for.
  const closed = plugin?.isClosing ? plugin.close() : Promise.resolve();
  // What fails stays listed, for `close()`.
  closed.then(() => services.erasePassing(keys)).catch(() => {});
  return taken;
}
