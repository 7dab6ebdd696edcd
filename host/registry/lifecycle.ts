// An installed plugin's versions, decisions and data, as a state machine. It does no I/O: the kernel reads a state,
// takes one `step`, and stores the result. `effects.ts` puts the same step into words.
import { GloveboxError } from "../../src/errors.ts";
import { quote, suggest } from "../../src/formats/wording.ts";
import { inherit } from "../authority/inherit.ts";
import { type Decided, type Install, type InstalledVersion, nothingDecided, notInstalled } from "../store/index.ts";
import { manifestOf } from "./entries.ts";

export interface Version extends InstalledVersion {
  /** What the operator decided for this very code. No step changes it. */
  own: Decided;
  /** What `keepAuthority` passed on, the last time that it was enabled in place of another version. */
  inherited: Decided;
}

/** With no versions, the plugin is not installed. */
export interface PluginState extends Install {
  /** In order of installation. */
  versions: Version[];
}

export type Command =
  | { command: "install"; version: Version }
  | { command: "enable"; version?: string; keepAuthority?: boolean }
  | { command: "rollback" }
  | { command: "disable" }
  | { command: "discard" }
  | { command: "remove" };

export interface Step {
  command: Command["command"];
  before: PluginState;
  after: PluginState;
  /** The version that the command is about: as it is afterwards, unless it is erased. */
  subject: Version;
  /** Set if `keepAuthority` passed anything on. */
  inheritance?: { from: string; withheld: string[] };
}

type Outcome = Omit<Step, "command" | "before">;

export function absent(id: string): PluginState {
  return { id, enabled: false, serving: null, pending: null, history: [], versions: [] };
}

/** Throws where the command makes no sense in that state. */
export function step(before: PluginState, command: Command): Step {
  return { command: command.command, before, ...outcomeOf(before, command) };
}

function outcomeOf(state: PluginState, command: Command): Outcome {
  if (command.command === "install") return install(state, command.version);
  if (state.versions.length === 0) notInstalled(state.id);
  const current = versionOf(state, currentVersion(state));
  switch (command.command) {
    case "enable":
      return enable(state, versionOf(state, command.version ?? nextVersion(state)), command.keepAuthority === true);
    case "rollback":
      return rollback(state);
    case "disable":
      return { after: { ...state, enabled: false }, subject: current };
    case "discard":
      return discard(state);
    case "remove":
      return { after: absent(state.id), subject: current };
  }
}

function install(state: PluginState, draft: Version): Outcome {
  const { id, version, digest } = draft;
  const known = state.versions.find((each) => each.version === version);
  if (known && known.digest !== digest) {
    throw new GloveboxError(
      "CONFLICT",
      `${id} ${version} is already installed with other content. Give the new package a higher version.`,
    );
  }
  const subject = known ? { ...known, package: draft.package, manifest: draft.manifest, failure: undefined } : draft;
  const versions = known ? replacing(state, subject) : [...state.versions, subject];
  // What was installed last is what `enable` loads, even if that is the version that served already.
  return { after: { ...state, versions, pending: state.serving === version ? null : version }, subject };
}

/** A version that takes another's place gets what this command gives it, and nothing from an earlier `enable`. */
function enable(state: PluginState, next: Version, keepAuthority: boolean): Outcome {
  if (state.serving === next.version) {
    if (keepAuthority) refuseLateKeep(state, next);
    return serve(state, next, state.history);
  }
  const old = state.serving === null ? undefined : versionOf(state, state.serving);
  const history = [...state.history.filter((each) => each !== next.version), ...(old ? [old.version] : [])];
  if (!old || !keepAuthority) {
    return serve(state, { ...next, inherited: nothingDecided(), storeKey: next.ownKey }, history);
  }
  const { passed, withheld } = inherit(decisionsOf(old), manifestOf(old), manifestOf(next));
  for (const name of next.own.secrets.keys()) passed.secrets.delete(name);
  const heir = { ...next, inherited: passed, storeKey: old.storeKey };
  return { ...serve(state, heir, history), inheritance: { from: old.version, withheld } };
}

/** With no update waiting there is nothing to pass on. Success would suggest that the other version's data had come. */
function refuseLateKeep(state: PluginState, { id, version, storeKey }: Version): void {
  const previous = state.history.at(-1);
  if (!state.enabled || previous === undefined || versionOf(state, previous).storeKey === storeKey) return;
  throw new GloveboxError(
    "CONFLICT",
    `${id} ${version} serves already, so nothing was passed on. To pass on what ${previous} has, run:\n` +
      `glovebox plugins rollback ${id}\nglovebox plugins enable ${id} --for-version ${version} --keep-authority`,
  );
}

/** The version that it leaves does not join the history, so a second rollback goes further back. */
function rollback(state: PluginState): Outcome {
  const { id, enabled, serving, history } = state;
  const previous = history.at(-1);
  if (previous !== undefined) return serve(state, versionOf(state, previous), history.slice(0, -1));
  const fix =
    serving && !enabled ? ` Enable ${serving} with: glovebox plugins enable ${id} --for-version ${serving}` : "";
  throw new GloveboxError("NOT_FOUND", `${id} has no earlier version to go back to.${fix}`);
}

function serve(state: PluginState, next: Version, history: string[]): Outcome {
  const subject = { ...next, failure: undefined, usedKeys: [...new Set([...next.usedKeys, next.storeKey])] };
  const pending = state.pending === next.version ? null : state.pending;
  const versions = replacing(state, subject);
  return { after: { ...state, enabled: true, serving: next.version, pending, history, versions }, subject };
}

/** A version that has served may own data, or be in the history, so it only stops waiting. */
function discard(state: PluginState): Outcome {
  if (state.pending === null) {
    const fix = `See its versions with: glovebox plugins show ${state.id}`;
    throw new GloveboxError("NOT_FOUND", `No version of ${state.id} waits to be enabled. ${fix}`);
  }
  const subject = versionOf(state, state.pending);
  const versions = state.versions.filter((each) => each !== subject || hasServed(each));
  const pending = state.serving === null ? (versions.at(-1)?.version ?? null) : null;
  return { after: { ...state, versions, pending }, subject };
}

function replacing({ versions }: PluginState, changed: Version): Version[] {
  return versions.map((each) => (each.version === changed.version ? changed : each));
}

export function versionOf({ id, versions }: PluginState, version: string): Version {
  const found = versions.find((each) => each.version === version);
  if (found) return found;
  const fix = suggest(
    version,
    versions.map((each) => each.version),
  );
  throw new GloveboxError("NOT_FOUND", `${id} has no installed version ${quote(version)}. ${fix}`);
}

/** The version that serves or served last, or else the first one, which waits. */
export function currentVersion({ serving, pending }: Install): string {
  return (serving ?? pending) as string;
}

/** The version that `enable` would load. */
export function nextVersion({ serving, pending }: Install): string {
  return (pending ?? serving) as string;
}

export function hasServed({ usedKeys }: InstalledVersion): boolean {
  return usedKeys.length > 0;
}

/** All that a version's code has. */
export function decisionsOf({ own, inherited }: Version): Decided {
  return {
    grants: [...inherited.grants, ...own.grants],
    trusted: inherited.trusted || own.trusted,
    unjailed: inherited.unjailed || own.unjailed,
    secrets: new Map([...inherited.secrets, ...own.secrets]),
    resources: new Map([...inherited.resources, ...own.resources]),
  };
}
