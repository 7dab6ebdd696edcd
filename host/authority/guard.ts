// The checks that stand between a plugin and anything beyond its own call.

import { GloveboxError } from "../../src/errors.ts";
import type { Manifest } from "../../src/formats/manifest.ts";
import { shellWord } from "../../src/formats/wording.ts";
import type { PermissionType } from "../../src/metadata/enums.ts";
import type { Scope } from "../../src/values/scope.ts";
import { runtimeOf } from "../runtimes/index.ts";
import type { Walls } from "../walls/index.ts";
import type { Authority } from "./authority.ts";
import { appliesTo, type Grant } from "./grants.ts";

/** Something that a plugin wants to do with a permission. */
export interface Use {
  permission: PermissionType;
  /** Completes "acme.weather may not …", as in "reach api.example.com". */
  action: string;
  /** What it is aimed at, as the grant command would name it. It goes into the event log. */
  target?: string;
  /** False when the manifest does not list the target, so that no grant could allow it. */
  isDeclared?: boolean;
  /** Whether a grant's targets take this use in. Default: any grant does. */
  covers?(targets: string[] | undefined): boolean;
  /** Why it is refused although a grant allows it, with the mend. */
  obstacle?: string;
}

/** The kinds of call that have no permissions. An `evaluation` is any call that holds private bytes. */
export type Unprivileged = "evaluation" | "candidate";

export function noPermissions(kind: Unprivileged): GloveboxError {
  const subject = kind === "evaluation" ? "An evaluation" : "A candidate";
  return new GloveboxError("PERMISSION_DENIED", `${subject} has no permissions.`);
}

/** The grants that allow this use in this scope. Each is judged whole, so no two add up to more than either. */
export function requireGrant(authority: Authority, scope: Scope, use: Use): Grant[] {
  const { id, permissions } = authority.manifest;
  const { permission, action, target, covers } = use;
  const denied = (why: string) => new GloveboxError("PERMISSION_DENIED", `${id} may not ${action}: ${why}`);
  if (!permissions.includes(permission)) {
    throw denied(`its manifest does not declare ${permission}. Its author must add it under permissions.`);
  }
  if (use.isDeclared === false)
    throw denied(`its manifest does not list that for ${permission}. Its author must add it.`);

  const held = authority.grants.filter((grant) => grant.permission === permission && appliesTo(grant, scope));
  const allowing = covers ? held.filter((grant) => covers(grant.targets)) : held;
  if (allowing.length > 0 && use.obstacle) throw denied(use.obstacle);
  if (allowing.length > 0) return allowing;
  const needsTarget = target !== undefined && covers !== undefined && (held.length > 0 || !covers(undefined));
  const command = `glovebox plugins grant ${id} ${permission}${needsTarget ? ` ${shellWord(target)}` : ""}`;
  const why = held.length > 0 ? "is granted, but not for that" : "is declared but not granted";
  throw denied(`${permission} ${why}.\nGrant it with: ${command}`);
}

export function requireTrust(authority: Authority, purpose: string): void {
  if (authority.trusted) return;
  const { id, accessRole } = authority.manifest;
  const mend =
    accessRole === "trusted_evaluator"
      ? `Review its code, then trust it with: glovebox plugins trust ${id} (or --trust ${id} for one command)`
      : "Its manifest does not ask for trust (access_role: trusted_evaluator).";
  throw new GloveboxError("NOT_TRUSTED", `${id} may not ${purpose}: the operator has not trusted this code.\n${mend}`);
}

/** Some runtimes have only the jail between a plugin and the machine. */
export function requireWalls({ id, runtime }: Manifest, authority: Authority, walls: Walls): void {
  if (!runtimeOf({ id, runtime }).needsJail || walls.jail || authority.unjailed) return;
  throw new GloveboxError(
    "JAIL_MISSING",
    `${id} is a ${runtime} plugin, and this machine has no jail for it. ${walls.jailProblem ?? ""}\n` +
      `To give it your whole account instead: glovebox plugins unjail ${id} (or --unjailed ${id} for one command)`,
  );
}
