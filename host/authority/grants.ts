import { realpathSync, statSync } from "node:fs";
import * as z from "zod";
import { GloveboxError } from "../../src/errors.ts";
import type { Manifest } from "../../src/formats/manifest.ts";
import { host as hostPattern } from "../../src/formats/manifest-shape.ts";
import { readOption, readOptions } from "../../src/formats/options.ts";
import { anything, exactly } from "../../src/formats/shape.ts";
import { listOf, quote } from "../../src/formats/wording.ts";
import { PERMISSIONS, type PermissionType } from "../../src/metadata/enums.ts";
import { isObject } from "../../src/values/json.ts";
import { namedScope, type Scope } from "../../src/values/scope.ts";
import { coversHost, parseHostPattern } from "./hosts.ts";

/** The operator's decision that a plugin may use one permission. With no `targets` it covers all that the manifest declares. */
export interface Grant {
  permission: PermissionType;
  targets?: string[];
  userId?: string;
  sessionId?: string;
}

export type GrantOption = PermissionType | Grant;

function refuse(problem: string): never {
  throw new GloveboxError("INVALID_INPUT", problem);
}

function among(declared: string[], field: string, target: string, { id }: Manifest): string {
  if (declared.includes(target)) return target;
  return refuse(`${id} does not declare ${quote(target)} under ${field}. It declares: ${listOf(declared) || "none"}.`);
}

function folder(target: string): string {
  if (statSync(target, { throwIfNoEntry: false })?.isDirectory()) return realpathSync(target);
  return refuse(`${quote(target)} is not a folder. A file permission's targets are folders that exist.`);
}

/** For each permission that takes targets: gives a target in its lasting form, or refuses it. */
const TARGETS: Partial<Record<PermissionType, (target: string, manifest: Manifest) => string>> = {
  file_read: folder,
  file_write: folder,
  system_call: (target, manifest) =>
    target !== "" && manifest.programs.includes("*") ? target : among(manifest.programs, "programs", target, manifest),
  user_data_access: (target, manifest) => among(manifest.api, "api", target, manifest),
  plugin_call: (target, manifest) => among(manifest.calls ?? [], "calls", target, manifest),
  network_access(target, manifest) {
    if (manifest.server) return readOption(hostPattern, target, "The host");
    const isCovered = manifest.network.some((host) => coversHost(parseHostPattern(host), parseHostPattern(target)));
    return isCovered ? target.toLowerCase() : among(manifest.network, "network", target, manifest);
  },
};

const GRANT = exactly({
  permission: z.enum(PERMISSIONS),
  targets: z.array(z.string()).min(1, "is empty. Omit it to grant all that the manifest declares.").optional(),
  userId: anything.optional(),
  sessionId: anything.optional(),
});

/** Reads a grant as the operator wrote it. It can never exceed what the manifest declares. */
export function readGrant(given: GrantOption, manifest: Manifest, allow?: (grant: Grant) => void): Grant {
  const grant = readOptions(GRANT, isObject(given) ? given : { permission: given }, "a grant");
  const { permission, targets, userId, sessionId } = grant as Grant;
  if (!manifest.permissions.includes(permission)) {
    refuse(`${manifest.id} does not declare ${permission}, so it cannot be granted. Its author must add it first.`);
  }
  namedScope(grant as Grant);
  // Before any folder is looked at, so that a refusal tells nothing of the machine.
  allow?.(grant as Grant);
  const read: Grant = { permission, ...(userId && { userId }), ...(sessionId && { sessionId }) };
  if (targets === undefined && manifest.server)
    refuse(`${manifest.id} is a wrapped server. Name the hosts or folders to grant.`);
  if (targets === undefined) return read;

  const readTarget = TARGETS[permission] ?? refuse(`${permission} takes no targets. Grant it without any.`);
  return { ...read, targets: [...new Set(targets.map((target) => readTarget(target, manifest)))] };
}

export function appliesTo({ userId, sessionId }: Grant, scope: Scope): boolean {
  return (
    (userId === undefined || userId === scope.userId) && (sessionId === undefined || sessionId === scope.sessionId)
  );
}

export function grantsIn(grants: Grant[], scope: Scope, permission: PermissionType): Grant[] {
  return grants.filter((grant) => grant.permission === permission && appliesTo(grant, scope));
}
