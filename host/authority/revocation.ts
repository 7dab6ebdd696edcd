// Taking authority back. Stored decisions are deleted. What was given by flag or in code is out of reach, in another
// kernel, a paused run or an evaluation, so it carries the moment it was given and is checked against later revocations.
import type { PermissionType } from "../../src/metadata/enums.ts";
import { reachKey } from "../../src/values/grant.ts";
import type { ContentRef, Pin, Store } from "../store/index.ts";
import { hashOf } from "../store/part.ts";
import type { Grant } from "./grants.ts";

export interface Decisions {
  grants: Grant[];
  trusted: boolean;
  unjailed: boolean;
  secrets: Map<string, string>;
  resources?: Map<string, ContentRef>;
  /** Set if it is confidential: whom it shares with. It restricts, so no revocation ends it. */
  confidential?: string[] | undefined;
}

/** Decisions that were made by flag or in code. */
export interface Given extends Decisions {
  /** The number of the latest revocation when they were given. Only later ones apply to them. */
  asOf: number;
  /** Set for a version on trial. What it is about to inherit is given here, in place of what it inherited before. */
  isOnTrial?: boolean;
  /** Set for one of the operator's plugins as it runs for a tenant. */
  isLent?: boolean;
}

export type Grantee = Pick<Grant, "userId" | "sessionId">;

/** Ends the permission's grants for every version, or only those that name this user or session. */
export function revokeGrants(store: Store, id: string, permission: PermissionType, only: Grantee): void {
  store.transaction(() => {
    for (const pin of store.decisions.pins(id)) store.decisions.revoke(pin, permission, only);
    record(store, id, permission, only);
  });
}

/**
 * Ends one grant. Another version may hold it in a wider or narrower form, which a rollback would bring back. So of
 * that permission's grants to the same grantee, every version keeps only those that are among `kept`.
 */
export function revokeGrant(store: Store, id: string, grant: Grant, kept: Grant[]): void {
  const { permission, userId, sessionId } = grant;
  const keptKeys = new Set(kept.map(reachKey));
  store.transaction(() => {
    for (const pin of store.decisions.pins(id)) {
      for (const each of store.decisions.get(pin).grants as Grant[]) {
        const isAlike = each.permission === permission && each.userId === userId && each.sessionId === sessionId;
        if (isAlike && !keptKeys.has(reachKey(each))) store.decisions.revokeOne(pin, each);
      }
    }
    store.revocations.add(id, { what: nameOf(grant), userId, sessionId });
  });
}

/** It says only whether the grant names a user or a session. Which one goes in the columns that `forget()` clears. */
function nameOf({ permission, targets, userId, sessionId }: Grant): string {
  return `grant:${hashOf([permission, reachKey({ targets }), Boolean(userId), Boolean(sessionId)])}`;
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
    grants: given.grants.filter((grant) => stands(grant.permission, grant) && stands(nameOf(grant), grant)),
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
