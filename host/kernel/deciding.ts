// The operator's stored decisions. Each is checked against the manifest, and pinned to the digest.
import { GloveboxError } from "../../src/errors.ts";
import { asksForTrust } from "../../src/formats/compatibility.ts";
import { quote, suggest } from "../../src/formats/wording.ts";
import { PERMISSIONS, type PermissionType } from "../../src/metadata/enums.ts";
import { describeReach, type Reach, reachKey } from "../../src/values/grant.ts";
import { namedScope } from "../../src/values/scope.ts";
import { refuseClosedTargets } from "../authority/closed.ts";
import { appliesTo, type Grant, readGrant } from "../authority/grants.ts";
import { isResource } from "../authority/inherit.ts";
import { type Grantee, revokeGrant, revokeGrants, revokeSwitch } from "../authority/revocation.ts";
import { requireGrantable, requireOperator } from "../authority/tenancy.ts";
import { findPython, pythonChoice } from "../jail/index.ts";
import { runtimeOf } from "../runtimes/index.ts";
import { reviewTransfers } from "../services/context.ts";
import { endedBy } from "../store/decisions.ts";
import { readUserFile } from "../store/files.ts";
import { type EffectsOption, type PluginChange, requireEffects } from "./changing.ts";
import type { Core } from "./core.ts";
import { effectsOfGrant } from "./grant-effects.ts";
import {
  type DigestOption,
  describeAuthority,
  holderOf,
  type PluginAuthority,
  requireShown,
  shownVersion,
  subjectOf,
  type VersionOption,
} from "./subject.ts";

export interface SwitchOptions extends VersionOption, DigestOption {
  /** Takes it back, from every version. */
  off?: boolean;
}

export interface RevokeOptions extends Grantee {
  /** Ends only the one grant that has just this user, session and `targets`, or lacks them as they do here. */
  exactly?: boolean;
  targets?: string[];
}

/** A file's path, or its bytes. */
export type ResourceSource = string | Uint8Array | AsyncIterable<Uint8Array>;

async function readGrantFor(core: Core, id: string, given: Grant, code: VersionOption & DigestOption) {
  const subject = requireShown(await subjectOf(core, id, code.version), code);
  const read = readGrant(given, subject.manifest, (grant) => requireGrantable(core.store, grant));
  refuseClosedTargets([read], core.store.dataDir);
  return [subject, read] as const;
}

/** What `grant` would do now. @internal */
export async function planGrant(core: Core, id: string, given: Grant, code: VersionOption): Promise<PluginChange> {
  const [subject, read] = await readGrantFor(core, id, given, code);
  return { id, version: subject.manifest.version, digest: subject.digest, effects: effectsOfGrant(subject, read) };
}

/** @internal */
export async function grant(
  core: Core,
  id: string,
  given: Grant,
  shown: VersionOption & DigestOption & EffectsOption,
): Promise<PluginAuthority> {
  const [subject, read] = await readGrantFor(core, id, given, shown);
  await core.store.write(() => {
    requireEffects(id, shown, () => effectsOfGrant(subject, read));
    core.store.decisions.grant(subject, read);
  });
  return describeAuthority(subject);
}

/** @internal */
export async function revoke(
  core: Core,
  id: string,
  permission: PermissionType,
  { exactly, targets, ...only }: RevokeOptions,
): Promise<PluginAuthority> {
  const scope = namedScope(only);
  core.registry.requireOwn(id);
  if (!PERMISSIONS.includes(permission)) {
    const fix = suggest(permission, PERMISSIONS);
    throw new GloveboxError("INVALID_INPUT", `There is no permission ${quote(permission)}. ${fix}`);
  }
  if (exactly) return revokeExactly(core, id, permission, { targets, ...only });
  if (targets) {
    const fix = "Add --exactly (in code, exactly: true) to end the one grant that has these targets";
    throw new GloveboxError("INVALID_INPUT", `A revocation cannot take targets out of a grant. ${fix}.`);
  }
  const isNarrow = only.userId !== undefined || only.sessionId !== undefined;
  const grants = isNarrow ? (await holderOf(core, id)).authority.grants : [];
  const isKept = grants.some((each) => each.permission === permission && appliesTo(each, scope));
  if (isKept && !grants.some(endedBy(permission, only))) {
    throw new GloveboxError(
      "CONFLICT",
      `Nothing was revoked: ${id} has ${permission} by a wider grant, which cannot leave anyone out.\n` +
        `End that with: glovebox plugins revoke ${id} ${permission}\nThen grant it with --user to those who may keep it.`,
    );
  }
  await core.store.write(() => revokeGrants(core.store, id, permission, only));
  reviewTransfers(core.services.environment);
  return describeAuthority(await holderOf(core, id));
}

async function revokeExactly(
  core: Core,
  id: string,
  permission: PermissionType,
  reach: Reach,
): Promise<PluginAuthority> {
  const holder = await holderOf(core, id, shownVersion(core, id));
  await core.store.write(() => {
    const grants = holder.authority.grants.filter((each) => each.permission === permission);
    const kept = grants.filter((each) => reachKey(each) !== reachKey(reach));
    if (kept.length === grants.length) {
      const problem = `${id} has no such grant of ${permission}: ${describeReach(reach)}`;
      throw new GloveboxError("NOT_FOUND", `${problem}. See its grants with: glovebox plugins show ${id}`);
    }
    revokeGrant(core.store, id, { permission, ...reach }, kept);
  });
  reviewTransfers(core.services.environment);
  return describeAuthority(holder);
}

/** @internal */
export async function decide(
  core: Core,
  id: string,
  decision: "trusted" | "unjailed",
  options: SwitchOptions,
): Promise<PluginAuthority> {
  const { decisions } = core.store;
  const { off = false, version } = options;
  requireOperator(core.store, decision === "trusted" ? "trust a plugin" : "unjail a plugin");
  const find = off ? holderOf : subjectOf;
  const subject = requireShown(await find(core, id, version), options);
  if (decision === "trusted" && !off && !asksForTrust(subject.manifest)) {
    const problem = "does not ask for trust (access_role: trusted_evaluator), so it cannot be trusted";
    throw new GloveboxError("INVALID_INPUT", `${id} ${problem}.`);
  }
  const spec = core.registry.plugin(id)?.spec;
  if (decision === "trusted" && off && spec?.origin === "builtin" && spec.decisions.trusted) {
    throw new GloveboxError("INVALID_INPUT", `${id} is a built-in evaluator, and those are always trusted.`);
  }
  if (off) {
    await core.store.write(() => revokeSwitch(core.store, id, decision));
    await core.registry.announce();
  } else {
    await core.store.write(() => decisions[decision === "trusted" ? "setTrusted" : "setUnjailed"](subject, true));
  }
  return describeAuthority(await find(core, id, version));
}

/** @internal */
export async function choosePython(core: Core, id: string, path: string | null): Promise<PluginAuthority> {
  requireOperator(core.store, "choose a Python");
  if (path !== null && (typeof path !== "string" || path === "")) {
    throw new GloveboxError("INVALID_INPUT", "A Python is the path of an interpreter or an environment, or null.");
  }
  const subject = await subjectOf(core, id, shownVersion(core, id));
  const choice = path && pythonChoice(path);
  if (choice && runtimeOf(subject.manifest).packaging?.language !== "python") {
    throw new GloveboxError("INVALID_INPUT", `${id} is not a Python plugin, so it needs no Python.`);
  }
  if (choice) await findPython(choice);
  await core.store.write(() => core.store.decisions.setPython(id, choice));
  return describeAuthority(subject);
}

/** For the serving version and a waiting update alike, since the update may need it to start. @internal */
export async function supply(core: Core, id: string, name: string, source: ResourceSource): Promise<PluginAuthority> {
  const { store } = core;
  const current = await subjectOf(core, id, shownVersion(core, id));
  const pending = store.installs.find(id)?.pending;
  const subjects = pending ? [await subjectOf(core, id, pending), current] : [current];
  const wanted = new Set(
    subjects.flatMap(({ manifest }) => new Map(Object.entries(manifest.resources)).get(name)?.sha256 ?? []),
  );
  if (wanted.size === 0) {
    const fix = suggest(
      name,
      subjects.flatMap(({ manifest }) => Object.keys(manifest.resources)),
    );
    throw new GloveboxError("INVALID_INPUT", `${id} declares no resource called ${quote(name)}. ${fix}`);
  }
  return store.content.withStaged(typeof source === "string" ? readUserFile(source) : source, async (staged) => {
    const matching = subjects.filter(({ manifest }) => isResource(manifest, name, staged.sha256));
    if (!matching[0]) {
      const hashes = `its SHA-256 is ${staged.sha256}, and the manifest asks for ${[...wanted].join(" or ")}`;
      throw new GloveboxError("INVALID_INPUT", `That is not the resource ${name} of ${id}: ${hashes}. Check the file.`);
    }
    await store.write(() => {
      for (const subject of matching) store.decisions.setResource(subject, name, staged);
      store.usage.requireTenantRoom();
    });
    return describeAuthority(matching[0]);
  });
}
