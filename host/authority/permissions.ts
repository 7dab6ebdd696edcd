// Which permission each of a plugin's requests needs, and the one check that holds a request against the grants
// and against the marks that confidential plugins have left on its scope.
import { dirname, isAbsolute } from "node:path";
import { GloveboxError } from "../../src/errors.ts";
import { quote, shellWord } from "../../src/formats/wording.ts";
import type { PermissionType } from "../../src/metadata/enums.ts";
import type { Scope } from "../../src/values/scope.ts";
import { holds } from "../store/files.ts";
import { fixedAddresses, mayReach } from "./addresses.ts";
import type { Audit } from "./audit.ts";
import type { Authority } from "./authority.ts";
import { type Grant, grantsIn } from "./grants.ts";
import { requireUnmarked, type Unprivileged } from "./guard.ts";
import { hostOf, listsHost } from "./hosts.ts";
import { tenantFlag } from "./tenancy.ts";

/** The call that makes a request. */
export interface Asker {
  plugin: { authority: Authority };
  scope: Scope;
  unprivileged: Unprivileged | undefined;
  /** Set in an executor's calls about one job. */
  job: object | undefined;
  audit: Audit;
}

/** What a request is aimed at. */
interface Target {
  /** Completes "acme.weather may not …", as in "reach api.example.com". */
  action: string;
  /** As the grant command would name it. It goes into the event log. */
  name?: string;
  /** False when the manifest does not list it, so that no grant could allow it. */
  isDeclared?: boolean;
  /** Whether a grant with these targets takes it in. Default: any grant does. */
  covers?(targets: string[] | undefined): boolean;
  /** It needs no grant, and its use is not logged. */
  isExempt?: boolean;
  /** Nothing that it is given can be read outside the scope. Only such a request is allowed in a marked one. */
  staysInScope?: boolean;
}

interface Row {
  permission: PermissionType;
  target(args: never, asker: Asker): Target;
  /** The request waits before it acts, so its handler calls `permit.use()` at that moment. */
  waits?: boolean;
}

/** It reaches only what belongs to the call or its scope. */
const OWN = null;
/** It continues an earlier request. A step that does more of that work asks that request's permit again. */
const LATER_STEP = null;
/** Its caller passed it, so it needs no grant. But it leads out of the scope. */
const HANDLE = "handle";

const SQL = { permission: "database_access", target: () => ({ action: "use its database" }), waits: true } as const;
const VECTORS = { permission: "vector_store", target: () => ({ action: "use its vectors" }), waits: true } as const;

/** Every request that the kernel answers. No service can be registered under another name. */
const REQUESTS = {
  "api.call": { permission: "user_data_access", target: applicationFunction },
  "db.exec": SQL,
  "db.query": SQL,
  "db.run": SQL,
  "exec.run": { permission: "system_call", target: program },
  "exec.workspace": { permission: "system_call", target: () => ({ action: "learn where its workspace is" }) },
  "files.list": { permission: "file_read", target: path("list") },
  "files.open": { permission: "file_read", target: path("read") },
  "files.remove": { permission: "file_write", target: path("remove") },
  "files.write": { permission: "file_write", target: path("write") },
  "llm.complete": { permission: "llm_call", target: () => ({ action: "ask the model" }), waits: true },
  "network.open": { permission: "network_access", target: host, waits: true },
  "plugin.call": { permission: "plugin_call", target: callee },
  "vectors.query": { ...VECTORS, target: () => ({ action: "use its vectors", staysInScope: true }) },
  "vectors.remove": VECTORS,
  "vectors.upsert": VECTORS,

  "handle.call": HANDLE,

  "exec.cancel": LATER_STEP,
  "exec.output": LATER_STEP,
  "files.abandon": LATER_STEP,
  "files.append": LATER_STEP,
  "network.close": LATER_STEP,
  "network.read": LATER_STEP,
  "network.response": LATER_STEP,
  "network.write": LATER_STEP,
  "stream.close": LATER_STEP,
  "stream.read": LATER_STEP,

  "artifact.finish": OWN,
  "artifact.get": OWN,
  "artifact.list": OWN,
  "artifact.open": OWN,
  "artifact.write": OWN,
  "asset.open": OWN,
  "candidate.call": OWN,
  "candidate.close": OWN,
  "candidate.open": OWN,
  "candidate.run": OWN,
  "candidate.test": OWN,
  "network.join": OWN,
} as const satisfies Record<string, Row | typeof HANDLE | null>;

/**
 * The requests that change nothing outside their call. An output artifact is only staged until the call has its
 * result. A call that has made no other request may run again if its process is lost. `db.query` is not among them,
 * since it takes any statement.
 */
export const WITHOUT_EFFECT: ReadonlySet<string> = new Set<RequestName>([
  "artifact.finish",
  "artifact.get",
  "artifact.list",
  "artifact.open",
  "artifact.write",
  "asset.open",
  "exec.workspace",
  "files.list",
  "files.open",
  "stream.close",
  "stream.read",
  "vectors.query",
]);

function applicationFunction({ name }: { name: string }, { plugin }: Asker): Target {
  return {
    action: `call the application's ${quote(name)}`,
    name,
    isDeclared: plugin.authority.manifest.api.includes(name),
    covers: (targets) => targets?.includes(name) ?? true,
  };
}

function callee({ capability: name }: { capability: string }, { plugin, unprivileged }: Asker): Target {
  return {
    action: `call ${quote(name)}`,
    name,
    isDeclared: plugin.authority.manifest.calls?.includes(name) ?? false,
    // A script's calls can find only the tools that its model was offered, and so could call directly.
    isExempt: unprivileged === "script",
    staysInScope: true,
    covers: (targets) => targets?.includes(name) ?? true,
  };
}

function program({ program: name }: { program: string }, { plugin }: Asker): Target {
  const lists = (programs: string[]) => programs.includes(name) || programs.includes("*");
  return {
    action: `run ${quote(name)}`,
    name,
    isDeclared: lists(plugin.authority.manifest.programs),
    covers: (targets) => !targets || lists(targets),
    // In the jail it can write only to the workspace, and its network requests come to this table.
    staysInScope: !plugin.authority.unjailed,
  };
}

/** For a normalised path. A relative one is in the workspace, which is all that a grant with no targets opens. */
function path(verb: string) {
  return ({ path }: { path: string }, { job, plugin }: Asker): Target => {
    const action = `${verb} ${quote(path)}`;
    const isRead = verb === "read" || verb === "list";
    // The workspace is the scope's own, but a program outside the jail may be watching it.
    const staysInScope = isRead || !(isAbsolute(path) || plugin.authority.unjailed);
    // A job's workspace holds nothing but what its executor was given, and ends with the job.
    if (!isAbsolute(path)) return { action, staysInScope, isExempt: job !== undefined };
    const name = verb === "list" ? path : dirname(path);
    return { action, name, staysInScope, covers: (folders = []) => folders.some((folder) => holds(folder, path)) };
  };
}

/** A name is checked before it is looked up, since it can carry data to whoever serves it. network.ts does the rest. */
function host({ url }: { url: URL }, { plugin }: Asker): Target {
  const to = hostOf(url);
  const fixed = fixedAddresses(to.host);
  // A wrapped server lists no hosts, so each grant has to name its own.
  const { network, server } = plugin.authority.manifest;
  return {
    action: `reach ${url.host}`,
    name: `${to.host}:${to.port}`,
    isDeclared: !!server || listsHost(network, to),
    covers: (targets) =>
      !(server && !targets) &&
      (fixed?.some((address) => mayReach(targets, to, address)) ?? (!targets || listsHost(targets, to))),
  };
}

type Requests = typeof REQUESTS;
export type RequestName = keyof Requests;
/** What a request's row reads from its arguments. */
export type TargetArgs<Name extends RequestName> = Requests[Name] extends {
  target(args: infer Args, asker: Asker): Target;
}
  ? Args
  : unknown;
export type PermitFor<Name extends RequestName> = Requests[Name] extends Row
  ? Permit<Requests[Name]["permission"]>
  : undefined;

/** Holds a request against its row and the grants. Throws if it is refused. */
export function authorise<Name extends RequestName>(asker: Asker, name: Name, args: TargetArgs<Name>): PermitFor<Name> {
  const row: Row | typeof HANDLE | null = REQUESTS[name];
  if (row === HANDLE) requireUnmarked(asker.plugin.authority, asker.scope, "call its caller's functions");
  if (row === null || row === HANDLE) return undefined as PermitFor<Name>;
  const target = row.target(args as never, asker);
  const permit = new Permit(asker, row.permission, target);
  if (!row.waits && !target.isExempt) asker.audit.record("used", row.permission, target.name);
  return permit as PermitFor<Name>;
}

/**
 * Proof that a request passed the check. Only the type is exported, so no other module can make one. It is no promise
 * for the future: each later step asks it again, and it reads the grants afresh.
 */
class Permit<Permission extends PermissionType = PermissionType> {
  readonly permission: Permission;
  /** Those that allowed the request when this permit was made. */
  readonly grants: Grant[];
  readonly #asker: Asker;
  readonly #target: Target;

  constructor(asker: Asker, permission: Permission, target: Target) {
    this.permission = permission;
    this.#asker = asker;
    this.#target = target;
    this.grants = this.check();
  }

  /** Gives the grants that allow the request now, or logs a refusal and throws. `obstacle` refuses what they allow. */
  check(obstacle?: string): Grant[] {
    const { audit } = this.#asker;
    if (this.#target.isExempt) return [];
    try {
      return requireGrants(this.#asker, this.permission, this.#target, obstacle);
    } catch (error) {
      audit.record("refused", this.permission, this.#target.name);
      throw error;
    }
  }

  /** Throws if `check` would refuse, and logs nothing. It is for a connection, which may outlast the call that asked. */
  review(obstacle?: string): void {
    requireGrants(this.#asker, this.permission, this.#target, obstacle);
  }

  /** Checks again, and logs one use. */
  use(obstacle?: string): void {
    this.check(obstacle);
    if (!this.#target.isExempt) this.#asker.audit.record("used", this.permission, this.#target.name);
  }

  /** For a target that is now known more exactly, as a host is by its addresses. A grant must cover both. */
  narrowed(covers: (targets: string[] | undefined) => boolean): Permit<Permission> {
    // Each piece of a body is checked. A grant that changes has a new list, so one list always gives one answer.
    let covering: string[] | undefined | null = null;
    const both = (targets: string[] | undefined) => {
      const isCovered = targets === covering || ((this.#target.covers?.(targets) ?? true) && covers(targets));
      if (isCovered) covering = targets;
      return isCovered;
    };
    return new Permit(this.#asker, this.permission, { ...this.#target, covers: both });
  }

  /** For a call that carries on a request that another began. It is checked against that call's own grants. */
  carriedBy(asker: Asker): Permit<Permission> {
    return asker === this.#asker ? this : new Permit(asker, this.permission, this.#target);
  }

  /** For what the request needs on its way, as a program needs the folders that it will see. */
  also<Name extends RequestName>(name: Name, args: TargetArgs<Name>): PermitFor<Name> {
    return authorise(this.#asker, name, args);
  }
}

export type { Permit };

const NO_PERMISSIONS: Record<Unprivileged, string> = {
  evaluation: "An evaluation has no permissions.",
  candidate: "A candidate has no permissions.",
  script: "A script has no permissions. It can only call its tools.",
};

/** Each grant is judged whole, so no two add up to more than either. */
function requireGrants(asker: Asker, permission: PermissionType, target: Target, obstacle?: string): Grant[] {
  if (asker.unprivileged) throw new GloveboxError("PERMISSION_DENIED", NO_PERMISSIONS[asker.unprivileged]);
  const { authority } = asker.plugin;
  const { id, permissions } = authority.manifest;
  const { action, name, isDeclared = true, covers } = target;
  const denied = (why: string) => new GloveboxError("PERMISSION_DENIED", `${id} may not ${action}: ${why}`);
  if (!permissions.includes(permission)) {
    throw denied(`its manifest does not declare ${permission}. Its author must add it under permissions.`);
  }
  if (!isDeclared) throw denied(`its manifest does not list that for ${permission}. Its author must add it.`);
  if (!target.staysInScope) requireUnmarked(authority, asker.scope, action);

  const held = grantsIn(authority.grants, asker.scope, permission);
  const allowing = covers ? held.filter((grant) => covers(grant.targets)) : held;
  if (allowing.length > 0 && obstacle) throw denied(obstacle);
  if (allowing.length > 0) return allowing;
  const needsName = name !== undefined && covers !== undefined && (held.length > 0 || !covers(undefined));
  const command = `glovebox plugins grant ${id} ${permission}${needsName ? ` ${shellWord(name)}` : ""}`;
  const why = held.length > 0 ? "is granted, but not for that" : "is declared but not granted";
  throw denied(
    `${permission} ${why}.\nGrant it with: ${command}${tenantFlag(authority.given.isLent ? undefined : authority.store)}`,
  );
}
