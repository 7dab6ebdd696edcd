import { errorInfo, GloveboxError } from "../../src/errors.ts";
import { scopeOf } from "../../src/values/scope.ts";
import { type Inheritance, inherit } from "../authority/inherit.ts";
import type { Decisions } from "../authority/revocation.ts";
import { unmetDependency } from "../registry/dependencies.ts";
import { manifestOf } from "../registry/entries.ts";
import { namesOf } from "../registry/names.ts";
import type { InstalledVersion, Store } from "../store/index.ts";
import type { Core } from "./core.ts";
import { describeVersion, requireCompatible, requireInstalled } from "./installing.ts";
import { type DigestOption, requireShown } from "./subject.ts";

export interface EnabledPlugin {
  id: string;
  version: string;
  digest: string;
  /** The version that it took over from. */
  replaced: string | null;
  /** Whether it got that version's decisions and stored data. */
  keptAuthority: boolean;
  /** What it did not get even so, a sentence each. */
  withheld: string[];
}

/** @internal */
export async function enable(
  core: Core,
  id: string,
  keepAuthority: boolean,
  shown: DigestOption,
): Promise<EnabledPlugin> {
  const { store } = core;
  requireInstalled(core, id);
  const { pending, serving } = store.installs.get(id);
  const next = requireShown(store.installs.version(id, (pending ?? serving) as string), shown);
  if (keepAuthority && pending === null) refuseLateKeep(store, next);
  // Again, since a rollback may have changed what it replaces.
  requireCompatible(describeVersion(store, next));
  return switchTo(core, next, serving, keepAuthority);
}

/** With no update waiting there is nothing to pass on. Success would suggest that the other version's data had come. */
function refuseLateKeep(store: Store, { id, version, storeKey }: InstalledVersion): void {
  const { previous, enabled } = store.installs.get(id);
  if (!enabled || previous === null || store.installs.version(id, previous).storeKey === storeKey) return;
  throw new GloveboxError(
    "CONFLICT",
    `${id} ${version} serves already and no update is waiting, so nothing was passed on.\n` +
      `Let the version that has the authority serve (glovebox plugins rollback ${id} gives ${previous}), ` +
      "install the other again, and then enable it with --keep-authority.",
  );
}

/** @internal */
export async function rollback(core: Core, id: string, shown: DigestOption): Promise<EnabledPlugin> {
  requireInstalled(core, id);
  const { previous, serving } = core.store.installs.get(id);
  if (previous === null) throw new GloveboxError("NOT_FOUND", `${id} has no earlier version to go back to.`);
  return switchTo(core, requireShown(core.store.installs.version(id, previous), shown), serving, false);
}

/** Nothing changes until the new code has started. Then all of it changes, in one transaction. */
async function switchTo(
  core: Core,
  next: InstalledVersion,
  serving: string | null,
  keep: boolean,
): Promise<EnabledPlugin> {
  const { store, registry } = core;
  const { id, version, digest } = next;
  const replaced = serving === version ? null : serving;
  const giver = keep && replaced !== null ? store.installs.version(id, replaced) : undefined;
  const inheritance = (): Inheritance | undefined =>
    giver && inherit(store.decisions.get(giver), manifestOf(giver), manifestOf(next));

  requireRoom(core, next);
  await tryOut(core, next, inheritance()?.passed);
  const withheld = await store.write(() => {
    if (store.installs.get(id).serving !== serving || store.installs.version(id, version).digest !== digest) {
      throw new GloveboxError("CONFLICT", `${id} was changed meanwhile. See how with: glovebox plugins show ${id}`);
    }
    requireRoom(core, next);
    // Read again, so that what was revoked during the trial does not pass.
    const inherited = inheritance();
    if (giver && inherited) {
      record(store, next, inherited.passed);
      store.installs.passStores(id, giver.version, version);
    }
    store.installs.serve(id, version);
    return inherited?.withheld ?? [];
  });
  await registry.announce();
  return { id, version, digest, replaced, keptAuthority: giver !== undefined, withheld };
}

/** Its names are free, and what it depends on is there. */
function requireRoom({ store, registry }: Core, next: InstalledVersion): void {
  const manifest = manifestOf(next);
  const { names } = registry;
  const twin = names.plugin(next.id);
  names.checkFree(manifest, twin?.spec.origin === "installed" ? twin : undefined);
  // A plugin that is kept out of this kernel still owns its names in every other.
  for (const id of registry.blocked.keys()) {
    const { serving } = store.installs.get(id);
    const owned = id === next.id || !serving ? [] : namesOf(manifestOf(store.installs.version(id, serving)));
    const name = namesOf(manifest).find((each) => owned.includes(each));
    if (name) throw new GloveboxError("CONFLICT", `The capability ${name} is taken by ${id}. Disable that first.`);
  }
  const problem = unmetDependency(manifest, (other) => names.plugin(other)?.manifest);
  if (problem) throw new GloveboxError("UNAVAILABLE", `${next.id} cannot be enabled: ${problem}.`);
}

async function tryOut({ store, registry, calls }: Core, next: InstalledVersion, lent?: Decisions): Promise<void> {
  const { id, version } = next;
  const candidate = registry.opener.installed(next, lent);
  registry.onTrial.set(id, candidate);
  try {
    await calls.invoker.start(candidate, scopeOf());
  } catch (cause) {
    const { code, message } = errorInfo(cause);
    if (code !== "LOAD_FAILED") throw cause;
    await store.write(() => store.installs.noteFailure(id, version, message));
    const old = registry.plugin(id)?.manifest.version;
    const outcome = old && old !== version ? `, so ${old} goes on serving` : "";
    throw new GloveboxError(code, `${id} ${version} failed to load${outcome}.\n${message}`, { cause });
  } finally {
    await candidate.close();
    if (registry.onTrial.get(id) === candidate) registry.onTrial.delete(id);
  }
}

/** Adds to what the operator has already decided for the new code, and overwrites none of that. */
function record({ decisions }: Store, pin: InstalledVersion, passed: Decisions): void {
  const own = decisions.get(pin);
  for (const grant of passed.grants) decisions.grant(pin, grant);
  for (const [name, value] of passed.secrets) if (!own.secrets.has(name)) decisions.setSecret(pin, name, value);
  for (const [name, content] of passed.resources ?? []) decisions.setResource(pin, name, content);
  if (passed.trusted) decisions.setTrusted(pin, true);
  if (passed.unjailed) decisions.setUnjailed(pin, true);
}
