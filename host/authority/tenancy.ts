// A tenant decides only within what the operator allows it.
import { GloveboxError } from "../../src/errors.ts";
import { quote, shellWord } from "../../src/formats/wording.ts";
import type { Store } from "../store/index.ts";
import { fixedAddresses, isPublic } from "./addresses.ts";
import type { Grant } from "./grants.ts";
import { parseHostPattern } from "./hosts.ts";

/** Why the store's tenant may not make this grant, if it may not. It is asked at each use too, so a change holds at once. */
export function tenantObstacle({ tenant }: Store, grant: Grant): string | undefined {
  if (!tenant) return undefined;
  const { permission } = grant;
  if (!tenant.settings().mayGrant.includes(permission)) return `${permission}: the operator has not put it in mayGrant`;
  return localReach(grant);
}

/** What the grant would open of the machine itself or of its network, if anything. */
export function localReach({ permission, targets = [] }: Grant): string | undefined {
  if (permission === "file_read" || permission === "file_write") {
    return targets.length > 0 ? `a folder. With no target, ${permission} covers the plugin's own workspace` : undefined;
  }
  // Only a target that spells a private address opens one. See `mayReach`.
  const isPrivate = (target: string) => fixedAddresses(parseHostPattern(target).host)?.some((each) => !isPublic(each));
  const address = permission === "network_access" && targets.find(isPrivate);
  return address ? `the private address ${quote(address)}` : undefined;
}

export function requireGrantable(store: Store, grant: Grant): void {
  const obstacle = tenantObstacle(store, grant);
  if (obstacle) throw new GloveboxError("PERMISSION_DENIED", `A tenant cannot grant ${obstacle}.`);
}

/** Ends a suggested command, which would otherwise act on the operator's plugin of the same id. */
export function tenantFlag(store: Store | undefined): string {
  return store?.tenant ? ` --tenant ${shellWord(store.tenant.id)}` : "";
}

/** `act` completes "A tenant cannot". */
export function requireOperator({ tenant }: Store, act: string): void {
  if (tenant) throw new GloveboxError("PERMISSION_DENIED", `A tenant cannot ${act}. Only the operator can.`);
}
