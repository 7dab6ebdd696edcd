import { findBreaks } from "./breaking.ts";
import type { Manifest } from "./manifest.ts";
import { canonical } from "./schema.ts";

export interface ListChange {
  added: string[];
  removed: string[];
}

export interface NamedChange extends ListChange {
  changed: string[];
}

/** What an update changes, for the operator to read before deciding. */
export interface ManifestChange {
  permissions: ListChange;
  hosts: ListChange;
  programs: ListChange;
  api: ListChange;
  calls: ListChange;
  /** A secret has `changed` when it would go to other hosts, or in another header. */
  secrets: NamedChange;
  capabilities: NamedChange;
  /** Whether each version asks for trust. */
  trust: { before: boolean; after: boolean };
  runtime: { before: Manifest["runtime"]; after: Manifest["runtime"] };
  /** One sentence for each change that would break a caller. */
  breaking: string[];
  /** Whether the major version went up, which alone allows breaking changes. */
  isMajor: boolean;
}

export function compareManifests(old: Manifest, next: Manifest): ManifestChange {
  const capabilities = (manifest: Manifest) => new Map(manifest.capabilities.map((each) => [each.id, each]));
  const secrets = (manifest: Manifest) => new Map(Object.entries(manifest.secrets));
  return {
    permissions: compareLists(old.permissions, next.permissions),
    hosts: compareLists(old.network, next.network),
    programs: compareLists(old.programs, next.programs),
    api: compareLists(old.api, next.api),
    calls: compareLists(old.calls ?? [], next.calls ?? []),
    secrets: compareNamed(secrets(old), secrets(next)),
    capabilities: compareNamed(capabilities(old), capabilities(next)),
    trust: { before: asksForTrust(old), after: asksForTrust(next) },
    runtime: { before: old.runtime, after: next.runtime },
    breaking: findBreaks(old, next),
    isMajor: Number.parseInt(next.version, 10) > Number.parseInt(old.version, 10),
  };
}

export function asksForTrust({ accessRole, trustedMetrics, capabilities }: Manifest): boolean {
  return accessRole === "trusted_evaluator" || trustedMetrics || capabilities.some((each) => each.generatesTargets);
}

function compareLists(old: Iterable<string>, next: Iterable<string>): ListChange {
  const [before, after] = [new Set(old), new Set(next)];
  return {
    added: [...after].filter((item) => !before.has(item)),
    removed: [...before].filter((item) => !after.has(item)),
  };
}

function compareNamed<T>(old: Map<string, T>, next: Map<string, T>): NamedChange {
  const differs = (name: string): boolean => next.has(name) && canonical(old.get(name)) !== canonical(next.get(name));
  return { ...compareLists(old.keys(), next.keys()), changed: [...old.keys()].filter(differs) };
}
