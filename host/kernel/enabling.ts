// The commands that start code: `enable` and `rollback`.
import { errorInfo, GloveboxError } from "../../src/errors.ts";
import type { Manifest } from "../../src/formats/manifest.ts";
import { scopeOf } from "../../src/values/scope.ts";
import { unmetDependency } from "../registry/admission.ts";
import { manifestOf } from "../registry/entries.ts";
import { type Command, hasServed, type Step, step, type Version, versionOf } from "../registry/lifecycle.ts";
import { namesOf } from "../registry/names.ts";
import {
  commit,
  describeStep,
  type EffectsOption,
  type PluginChange,
  plan,
  requireAgreed,
  stateOf,
} from "./changing.ts";
import type { Core } from "./core.ts";
import { changedSinceShown, type DigestOption } from "./subject.ts";
import { requireCompatible } from "./update.ts";

export interface EnableOptions extends DigestOption, EffectsOption {
  /** Passes on the decisions and the stored data of the version that it replaces. */
  keepAuthority?: boolean;
  /** Any installed version. Default: the one that waits, or else the one that served last. */
  version?: string;
}

export interface EnabledPlugin extends PluginChange {
  /** The version that it took over from. */
  replaced: string | null;
  /** Whether it got that version's decisions and stored data. */
  keptAuthority: boolean;
  /** What it did not get even so, a sentence each. */
  withheld: string[];
}

/** `check` throws to refuse the step: before the trial, and again in the transaction that takes it. @internal */
export async function enable(
  core: Core,
  id: string,
  options: EnableOptions,
  check?: (step: Step) => void,
): Promise<EnabledPlugin> {
  core.store.tenantUsage?.requireCpu();
  const { version, keepAuthority } = options;
  const planned = plan(core, id, { command: "enable", version, keepAuthority });
  const { before, subject } = planned;
  requireAgreed(planned, options);
  check?.(planned);
  // Like a rollback, naming a version that has served may take back what later ones offered.
  const isReturn = version !== undefined && hasServed(versionOf(before, version));
  // Checked again, since a rollback may have changed what it replaces.
  if (!isReturn) requireCompatible(before, subject);
  return switchTo(core, planned, { command: "enable", version: subject.version, keepAuthority }, options, check);
}

/** @internal */
export async function rollback(core: Core, id: string, shown: DigestOption & EffectsOption): Promise<EnabledPlugin> {
  // An earlier version was shown, so someone else has gone back to it meanwhile.
  if (shown.digest !== undefined && core.store.installs.find(id)?.history.length === 0) throw changedSinceShown(id);
  const planned = plan(core, id, { command: "rollback" });
  requireAgreed(planned, shown);
  return switchTo(core, planned, { command: "rollback" }, shown);
}

/** Nothing changes until the new code has started. Then all of it changes, in one transaction. */
async function switchTo(
  core: Core,
  { before, subject }: Step,
  command: Command,
  shown: EffectsOption,
  check?: (step: Step) => void,
): Promise<EnabledPlugin> {
  const { store, registry } = core;
  const { id, version, digest } = subject;
  const meanwhile = () =>
    new GloveboxError("CONFLICT", `${id} was changed meanwhile. See how with: glovebox plugins show ${id}`);

  requireRoom(core, manifestOf(subject));
  await tryOut(core, subject);
  const taken = await store.write(() => {
    // Read again, so that what was revoked during the trial does not pass.
    const now = stateOf(store, id);
    if (now.serving !== before.serving || !now.versions.some((each) => each.digest === digest)) throw meanwhile();
    const taken = step(now, command);
    if (taken.subject.digest !== digest) throw meanwhile();
    requireAgreed(taken, shown);
    check?.(taken);
    requireRoom(core, manifestOf(subject));
    commit(store, taken);
    return taken;
  });
  await registry.announce();
  return {
    ...describeStep(taken),
    replaced: before.serving === version ? null : before.serving,
    keptAuthority: taken.inheritance !== undefined,
    withheld: taken.inheritance?.withheld ?? [],
  };
}

/** Its names are free, and what it depends on is there. @internal */
export function requireRoom({ store, registry }: Core, manifest: Manifest): void {
  const { names } = registry;
  const twin = names.plugin(manifest.id);
  names.checkFree(manifest, twin?.spec.origin === "installed" ? twin : undefined);
  // A plugin that is kept out of this kernel still owns its names in every other.
  for (const id of registry.blocked.keys()) {
    const { serving } = store.installs.get(id);
    const owned = id === manifest.id || !serving ? [] : namesOf(manifestOf(store.installs.version(id, serving)));
    const name = namesOf(manifest).find((each) => owned.includes(each));
    if (name) throw new GloveboxError("CONFLICT", `The capability ${name} is taken by ${id}. Disable that first.`);
  }
  const problem = unmetDependency(manifest, (other) => names.plugin(other)?.manifest);
  if (problem) throw new GloveboxError("UNAVAILABLE", `${manifest.id} cannot be enabled: ${problem}.`);
}

async function tryOut({ store, registry, calls }: Core, next: Version): Promise<void> {
  const { id, version } = next;
  // With its own stores, so that a trial that fails has not touched another version's data.
  const candidate = registry.opener.installed({ ...next, storeKey: next.ownKey }, next.inherited);
  registry.onTrial.set(id, candidate);
  try {
    await calls.invoker.start(candidate, scopeOf());
  } catch (cause) {
    const { code, message } = errorInfo(cause);
    if (code !== "LOAD_FAILED") throw cause;
    await store.write(() => store.installs.noteFailure(id, version, message));
    const install = store.installs.find(id);
    const old = install?.serving === version ? null : install?.serving;
    const outcome = old && install?.enabled ? `, so ${old} goes on serving` : "";
    const fix =
      old && !install?.enabled ? `\nEnable ${old} with: glovebox plugins enable ${id} --for-version ${old}` : "";
    throw new GloveboxError(code, `${id} ${version} failed to load${outcome}.\n${message}${fix}`, { cause });
  } finally {
    await candidate.close();
    if (registry.onTrial.get(id) === candidate) registry.onTrial.delete(id);
  }
}
