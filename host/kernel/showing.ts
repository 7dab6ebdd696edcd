import type { Manifest } from "../../src/formats/manifest.ts";
import { type PluginRequest, requestsOf } from "../registry/requests.ts";
import type { Store } from "../store/index.ts";
import type { Core } from "./core.ts";
import { describeVersion, type InstalledPlugin } from "./installing.ts";
import { type PluginSummary, summarise } from "./listing.ts";
import { describeAuthority, type PluginAuthority, type Subject, subjectOf } from "./subject.ts";

/** How far back uses and refusals are gathered. The event log has the rest. */
const RECENT_EVENTS = 1_000;

export interface PermissionTally {
  permission: string;
  /** The plugin chose this text. */
  target: string | null;
  count: number;
  lastAt: number;
}

export interface PluginDetails extends PluginSummary, PluginAuthority {
  manifest: Manifest;
  requests: (PluginRequest & { isMet: boolean })[];
  /** What this very code has lately used, and been refused. Newest first. */
  used: PermissionTally[];
  refusals: PermissionTally[];
  /** An update that waits for `enable`. */
  pending: InstalledPlugin | null;
  /** What `rollback` would go back to. */
  previousVersion: string | null;
  versions: { version: string; digest: string; installedAt: number }[];
}

/** @internal */
export async function show(core: Core, id: string): Promise<PluginDetails> {
  const { store } = core;
  const subject = await subjectOf(core, id);
  const install = store.installs.find(id);
  const summary = summarise(core, id, install, store.callLog.stats(id)[0]);
  const authority = describeAuthority(subject);
  const { pendingVersion } = summary;
  return {
    ...summary,
    ...authority,
    manifest: structuredClone(subject.manifest),
    requests: requestsOf(subject.manifest).map((request) => ({ ...request, isMet: isMet(request, authority) })),
    used: await tally(store, subject, "permission.used"),
    refusals: await tally(store, subject, "permission.refused"),
    pending: pendingVersion === null ? null : describeVersion(store, store.installs.version(id, pendingVersion)),
    previousVersion: install?.previous ?? null,
    versions: store.installs.versions(id).map(({ version, digest, installedAt }) => ({ version, digest, installedAt })),
  };
}

function isMet({ kind, name }: PluginRequest, { grants, secrets, resources, trusted }: PluginAuthority): boolean {
  if (kind === "permission") return grants.some(({ permission }) => permission === name);
  if (kind === "secret") return secrets.some((each) => each.name === name && each.isSet);
  if (kind === "resource") return resources.some((each) => each.name === name && each.isSupplied);
  return kind === "worker" || trusted;
}

async function tally({ events }: Store, { id, digest }: Subject, type: string): Promise<PermissionTally[]> {
  const tallies = new Map<string, PermissionTally>();
  const { items } = await events.search({ type, pluginId: id, newestFirst: true, limit: RECENT_EVENTS });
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
