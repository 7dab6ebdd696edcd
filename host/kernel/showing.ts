import type { Manifest } from "../../src/formats/manifest.ts";
import { shellWord } from "../../src/formats/wording.ts";
import { scopeOf } from "../../src/values/scope.ts";
import { Authority } from "../authority/authority.ts";
import { grantsIn } from "../authority/grants.ts";
import { listsHost, parseHostPattern } from "../authority/hosts.ts";
import type { Decisions } from "../authority/revocation.ts";
import { type PluginState, type Version, versionOf } from "../registry/lifecycle.ts";
import { type PluginRequest, requestsOf } from "../registry/requests.ts";
import type { Store } from "../store/index.ts";
import { stateOf } from "./changing.ts";
import type { Core } from "./core.ts";
import { describeVersion, type InstalledPlugin } from "./installing.ts";
import { type PluginSummary, summarise } from "./listing.ts";
import { describeAuthority, type PluginAuthority, type Subject, shownVersion, subjectOf } from "./subject.ts";

/** How far back uses and refusals are gathered. The event log has the rest. */
const RECENT_EVENTS = 1_000;

export interface PermissionTally {
  permission: string;
  /** The plugin chose this text. */
  target: string | null;
  count: number;
  lastAt: number;
}

/** What one version asks for, and what it has. */
export interface VersionAuthority extends PluginAuthority {
  manifest: Manifest;
  requests: (PluginRequest & { isMet: boolean })[];
}

export interface PluginDetails extends PluginSummary, VersionAuthority {
  /** False from `install` or `disable` until `enable`. An enabled plugin's status can still be `error`. */
  isEnabled: boolean;
  /** What this very code has lately used, and been refused. Newest first. */
  used: PermissionTally[];
  refusals: PermissionTally[];
  /** The hosts among those that a grant would open and none does yet, each with the command that grants it. */
  refusedHosts: { host: string; command: string }[];
  /** An update that waits for `enable`, with the decisions that were made for its own code. */
  pending: (InstalledPlugin & VersionAuthority) | null;
  /** What `rollback` would go back to. */
  previousVersion: string | null;
  versions: { version: string; digest: string; installedAt: number }[];
}

/** @internal */
export async function show(core: Core, id: string): Promise<PluginDetails> {
  const { store } = core;
  const subject = await subjectOf(core, id, shownVersion(core, id));
  const install = store.installs.find(id);
  const state = stateOf(store, id);
  // What an earlier plugin of this id did, before it was removed, is no part of this one's record.
  const since = store.installs.installedAt(id);
  const summary = summarise(core, id, install, (await store.callLog.stats(id, since))[0]);
  const { pendingVersion } = summary;
  const refusals = await tally(store, subject, "permission.refused", since.get(id));
  return {
    ...summary,
    ...describeRequests(subject),
    isEnabled: install?.enabled ?? true,
    used: await tally(store, subject, "permission.used", since.get(id)),
    refusals,
    refusedHosts: refusedHosts(subject, refusals),
    pending: pendingVersion === null ? null : describeWaiting(state, versionOf(state, pendingVersion)),
    previousVersion: state.history.at(-1) ?? null,
    versions: state.versions.map(({ version, digest, installedAt }) => ({ version, digest, installedAt })),
  };
}

function refusedHosts(
  { id, manifest, authority }: Subject,
  refusals: PermissionTally[],
): PluginDetails["refusedHosts"] {
  const granted = grantsIn(authority.grants, scopeOf(), "network_access").flatMap(({ targets = [] }) => targets);
  return refusals.flatMap(({ permission, target: host }) => {
    // The plugin chose the name, and the operator may paste the command. So it is one host, and never a pattern.
    if (permission !== "network_access" || host === null || !/^(\w[\w.-]*|\[[\da-f:.]+\]):\d+$/.test(host)) return [];
    const to = parseHostPattern(host);
    if (listsHost(granted, to) || !(manifest.server || listsHost(manifest.network, to))) return [];
    return [{ host, command: `glovebox plugins grant ${id} network_access ${shellWord(host)}` }];
  });
}

function describeWaiting(state: PluginState, waiting: Version): InstalledPlugin & VersionAuthority {
  const described = describeVersion(state, waiting);
  const { id, digest, manifest } = described;
  // Whatever it inherited at an earlier time ends when it is enabled.
  const authority = new Authority(manifest, digest, { ...(waiting.own as Decisions), asOf: 0 }, undefined);
  return { ...described, ...describeRequests({ id, digest, manifest, authority }) };
}

function describeRequests(subject: Subject): VersionAuthority {
  const authority = describeAuthority(subject);
  const requests = requestsOf(subject.manifest).map((request) => ({ ...request, isMet: isMet(request, authority) }));
  return { ...authority, manifest: structuredClone(subject.manifest), requests };
}

function isMet({ kind, name }: PluginRequest, { grants, secrets, resources, trusted }: PluginAuthority): boolean {
  if (kind === "permission") return grants.some(({ permission }) => permission === name);
  if (kind === "secret") return secrets.some((each) => each.name === name && each.isSet);
  if (kind === "resource") return resources.some((each) => each.name === name && each.isSupplied);
  return kind === "worker" || trusted;
}

async function tally(
  { events }: Store,
  { id, digest }: Subject,
  type: string,
  since?: number,
): Promise<PermissionTally[]> {
  const tallies = new Map<string, PermissionTally>();
  const { items } = await events.search({ type, pluginId: id, since, newestFirst: true, limit: RECENT_EVENTS });
  for (const { time, data } of items) {
    // Code that comes and goes may claim the same id.
    if (data.digest !== digest) continue;
    const { permission, target, count } = data as unknown as PermissionTally;
    const key = `${permission} ${target}`;
    const seen = tallies.get(key) ?? { permission, target, count: 0, lastAt: time };
    tallies.set(key, { ...seen, count: seen.count + count });
  }
  return [...tallies.values()];
}
