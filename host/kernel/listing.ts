import type { Manifest, PluginType } from "../../src/formats/manifest.ts";
import type { PluginStatus } from "../../src/metadata/enums.ts";
import { manifestOf } from "../registry/entries.ts";
import { currentVersion } from "../registry/lifecycle.ts";
import type { CallStats, Install } from "../store/index.ts";
import type { Core } from "./core.ts";

export interface PluginFilter {
  tag?: string;
  type?: PluginType;
}

/** The counts are over the calls that the call log still holds, from every process and version, since it was installed. */
export interface PluginSummary extends Pick<Manifest, "id" | "name" | "version" | "type" | "description" | "tags"> {
  origin: "builtin" | "installed" | "path";
  status: PluginStatus;
  /** Why the status is `error`. */
  problem: string | null;
  capabilities: string[];
  /** An update that waits for `enable`. */
  pendingVersion: string | null;
  calls: number;
  failures: number;
  /** The failures, by their code. */
  errors: { code: string; count: number }[];
  latencyMs: { median: number; p99: number; max: number } | null;
  /** The manifest's `cost_per_call_usd`, times the calls that were not turned away. */
  costUsd: number;
  lastCallAt: number | null;
}

/** Failures for which, as a rule, no plugin code ran. */
const TURNED_AWAY = [
  "INVALID_INPUT",
  "UNAVAILABLE",
  "ARTIFACT_NOT_FOUND",
  "NOT_TRUSTED",
  "JAIL_MISSING",
  "LOAD_FAILED",
];

/** @internal */
export async function list(core: Core, { tag, type }: PluginFilter): Promise<PluginSummary[]> {
  const { store, registry } = core;
  const stats = new Map(
    (await store.callLog.stats(undefined, store.installs.installedAt())).map((each) => [each.pluginId, each]),
  );
  const installs = new Map(store.installs.list().map((each) => [each.id, each]));
  const ids = new Set([...registry.names.plugins.map(({ manifest }) => manifest.id), ...installs.keys()]);
  return [...ids]
    .sort()
    .map((id) => summarise(core, id, installs.get(id), stats.get(id)))
    .filter((each) => (tag === undefined || each.tags.includes(tag)) && (type === undefined || each.type === type));
}

/** @internal */
export function summarise(core: Core, id: string, install?: Install, stats?: CallStats): PluginSummary {
  const { manifest, origin, status, problem } = standingOf(core, id, install);
  const { name, version, type, description, tags, capabilities, costPerCallUsd } = manifest;
  const { calls = 0, failures = 0, errors = {}, lastCallAt = null } = stats ?? {};
  const charged = TURNED_AWAY.reduce((left, code) => left - (errors[code] ?? 0), calls);
  return {
    ...{ id, name, version, type, description, tags: [...tags], origin, status, problem },
    capabilities: capabilities.map((each) => each.id),
    pendingVersion: install?.serving ? install.pending : null,
    ...{ calls, failures, errors: Object.entries(errors).map(([code, count]) => ({ code, count })) },
    latencyMs: stats ? { median: stats.medianMs, p99: stats.p99Ms, max: stats.maxMs } : null,
    costUsd: Number((charged * costPerCallUsd).toPrecision(12)),
    lastCallAt,
  };
}

type Standing = { manifest: Manifest } & Pick<PluginSummary, "origin" | "status" | "problem">;

function standingOf({ store, registry }: Core, id: string, install: Install | undefined): Standing {
  const plugin = registry.plugin(id);
  const candidate = registry.onTrial.get(id);
  if (plugin) {
    const { manifest, phase } = plugin;
    const status = candidate && candidate.manifest.version !== manifest.version ? "updating" : plugin.status;
    const why = phase === "failed" ? "Its code failed to load." : "It has failed most calls of every recent user.";
    const origin = plugin.spec.origin as Standing["origin"];
    const stop = manifest.server && store.installs.findVersion(id, manifest.version)?.failure;
    if (stop) return { manifest, origin, status: "error", problem: stop };
    return { manifest, origin, status, problem: status === "error" ? why : null };
  }
  const stored = store.installs.version(id, currentVersion(install ?? store.installs.get(id)));
  const known = { manifest: manifestOf(stored), origin: "installed" as const };
  if (candidate) return { ...known, status: candidate.ready ? "initializing" : "loading", problem: null };
  const problem = registry.blocked.get(id) ?? stored.failure ?? null;
  return { ...known, status: problem === null ? "disabled" : "error", problem };
}
