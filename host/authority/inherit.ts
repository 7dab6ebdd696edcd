// What `enable --keep-authority` passes to an update: never more than the old code had.

import { errorInfo } from "../../src/errors.ts";
import { asksForTrust, compareManifests } from "../../src/formats/compatibility.ts";
import type { Manifest } from "../../src/formats/manifest.ts";
import { runtimeOf } from "../runtimes/index.ts";
import { type Decided, nothingDecided } from "../store/index.ts";
import { type Grant, readGrant } from "./grants.ts";
import { coversHost, parseHostPattern } from "./hosts.ts";

export interface Inheritance {
  passed: Decided;
  /** A sentence for each decision that the new code still asks for, but that must be made again. */
  withheld: string[];
}

export function inherit(had: Decided, old: Manifest, next: Manifest): Inheritance {
  const change = compareManifests(old, next);
  const passed = nothingDecided();
  const withheld: string[] = [];
  const isNewHost = (host: string) =>
    !old.network.some((known) => coversHost(parseHostPattern(known), parseHostPattern(host)));
  const widened: Partial<Record<string, string[]>> = {
    network_access: change.hosts.added.filter(isNewHost),
    system_call: change.programs.added,
    user_data_access: change.api.added,
    plugin_call: change.calls.added,
  };

  for (const grant of had.grants as Grant[]) {
    const { permission, targets } = grant;
    if (!next.permissions.includes(permission)) continue;
    const added = widened[permission] ?? [];
    if (targets) {
      const kept = targets.filter((target) => isGrantable({ permission, targets: [target] }, next, withheld));
      if (kept.length > 0) passed.grants.push({ ...grant, targets: kept });
    } else if (added.length === 0) {
      passed.grants.push(grant);
    } else {
      // Narrowing it to the old hosts is no way out: a grant that names a host also opens its private addresses.
      withheld.push(
        `The whole grant of ${permission} is withheld, even for what it covers today, ` +
          `since it would now also cover ${added.join(", ")}.`,
      );
    }
  }
  for (const [name, value] of had.secrets) {
    if (change.secrets.changed.includes(name))
      withheld.push(`The secret ${name} is withheld, since it would now be sent differently.`);
    else if (Object.hasOwn(next.secrets, name)) passed.secrets.set(name, value);
  }
  passed.trusted = had.trusted && asksForTrust(old) && asksForTrust(next);
  passed.unjailed = had.unjailed && (old.runtime === next.runtime || !runtimeOf(next).needsJail);
  if (had.unjailed && !passed.unjailed)
    withheld.push(
      `The right to run with no jail is withheld, since the runtime was ${old.runtime} and is now ${next.runtime}.`,
    );
  passed.resources = new Map([...had.resources].filter(([name, { sha256 }]) => isResource(next, name, sha256)));
  return { passed, withheld: [...new Set(withheld)] };
}

export function isResource({ resources }: Manifest, name: string, sha256: string): boolean {
  return Object.hasOwn(resources, name) && resources[name]?.sha256.toLowerCase() === sha256;
}

function isGrantable(grant: Grant, manifest: Manifest, withheld: string[]): boolean {
  try {
    readGrant(grant, manifest);
    return true;
  } catch (error) {
    withheld.push(`A target of ${grant.permission} is withheld: ${errorInfo(error).message}`);
    return false;
  }
}
