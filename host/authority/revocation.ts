// Taking authority back. Stored decisions are deleted. What was given by flag or in code is out of reach, in another
// kernel, a paused run or an evaluation, so it carries the moment it was given and is checked against later revocations.
import type { PermissionType } from "../../src/metadata/enums.ts";
import type { ContentRef, Pin, Store } from "../store/index.ts";
import type { Grant } from "./grants.ts";

export interface Decisions {
  grants: Grant[];
  trusted: boolean;
  unjailed: boolean;
  secrets: Map<string, string>;
  resources?: Map<string, ContentRef>;
}

/** Decisions that were made by flag or in code. */
export interface Given extends Decisions {
  /** The number of the latest revocation when they were given. Only later ones apply to them. */
  asOf: number;
}

export type Grantee = Pick<Grant, "userId" | "sessionId">;

/** Ends the permission's grants for every version, or only those that name this user or session. */
export function revokeGrants(store: Store, id: string, permission: PermissionType, only: Grantee): void {
  store.transaction(() => {
    for (const pin of store.decisions.pins(id)) store.decisions.revoke(pin, permission, only);
    record(store, id, permission, only);
  });
}

export function revokeSwitch(store: Store, id: string, what: "trusted" | "unjailed"): void {
  const set = what === "trusted" ? "setTrusted" : "setUnjailed";
  store.transaction(() => {
    for (const pin of store.decisions.pins(id)) store.decisions[set](pin, false);
    record(store, id, what, {});
  });
}

export function revokeSecret(store: Store, id: string, name: string): void {
  store.transaction(() => {
    for (const pin of store.decisions.pins(id)) store.decisions.setSecret(pin, name, null);
    store.revocations.add(id, { what: `secret:${name}` });
  });
}

/** Also revokes a value that was given in code, which would otherwise go on being used. */
export function replaceSecret(store: Store, pin: Pin, name: string, value: string): void {
  store.transaction(() => {
    store.decisions.setSecret(pin, name, value);
    store.revocations.add(pin.id, { what: `secret:${name}`, digest: pin.digest });
  });
}

/** What is left of `given` now. `digest` is undefined for code that is not bundled yet. */
export function unrevoked({ revocations }: Store, id: string, digest: string | undefined, given: Given): Given {
  // Read first, so that a revocation that arrives meanwhile is still checked next time.
  const asOf = revocations.latest();
  if (asOf === given.asOf) return given;
  const stands = (what: string, { userId, sessionId }: Grantee = {}) =>
    !revocations.covers(id, given.asOf, { what, digest, userId, sessionId });
  return {
    ...given,
    asOf,
    grants: given.grants.filter((grant) => stands(grant.permission, grant)),
    trusted: given.trusted && stands("trusted"),
    unjailed: given.unjailed && stands("unjailed"),
    secrets: new Map([...given.secrets].filter(([name]) => stands(`secret:${name}`))),
  };
}

function record(store: Store, pluginId: string, what: string, only: Grantee): void {
  store.revocations.add(pluginId, { what, ...only });
  // For the operator's log only. Nothing reads it back.
  store.events.append({ type: "authority.withdrawn", pluginId, userId: only.userId, data: { what, ...only } });
}
