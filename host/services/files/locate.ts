import { realpath } from "node:fs/promises";
import { dirname, isAbsolute, join, relative } from "node:path";
import { quote } from "../../../src/formats/wording.ts";
import { appliesTo } from "../../authority/grants.ts";
import type { CallContext } from "../context.ts";
import { closedPlaces, holds } from "../stores/closed.ts";
import { Quota } from "../stores/quota.ts";
import { JobPlace, Workspace } from "../stores/workspace.ts";
import { Place, tidy } from "./place.ts";

export type Verb = "read" | "list" | "write" | "remove";
type FilePermission = "file_read" | "file_write";

/** What one call writes to granted folders. They hold the operator's files too, so their size says nothing. */
class Written {
  readonly quota: Quota;

  constructor({ environment }: CallContext) {
    this.quota = new Quota("The call would write", environment.limits);
  }

  end(): void {}
}

export function grantedFolders(
  { plugin, scope }: Pick<CallContext, "plugin" | "scope">,
  permission: FilePermission,
): string[] {
  const held = plugin.authority.grants.filter((grant) => grant.permission === permission && appliesTo(grant, scope));
  return [...new Set(held.flatMap(({ targets = [] }) => targets))];
}

/** Asks the guard for a tidy path. A grant with no targets opens the workspace alone. */
export function authorisePath(call: CallContext, verb: Verb, path: string): string | undefined {
  const permission = permissionTo(verb);
  const action = `${verb} ${quote(path)}`;
  // A job's workspace holds nothing but what its executor was given, and ends with the job.
  if (!isAbsolute(path)) return void (call.state(JobPlace).home || call.authorise({ permission, action }));
  const covering = (targets: string[] = []) => targets.find((folder) => holds(folder, path));
  const target = verb === "list" ? path : dirname(path);
  const [grant] = call.authorise({ permission, action, target, covers: (targets) => !!covering(targets) });
  return covering(grant?.targets);
}

/** The only way from a plugin's path to a place on the disk. `path` is what the guard was asked about. */
export async function locate(call: CallContext, verb: Verb, written: string): Promise<{ place: Place; path: string }> {
  const path = await respelt(tidy(written), grantedFolders(call, permissionTo(verb)));
  const root = authorisePath(call, verb, path);
  if (root === undefined) return { place: await inWorkspace(call, written), path };
  const { quota } = call.state(Written);
  const closed = await closedPlaces(call.environment.store);
  return { place: new Place({ root, isWorkspace: false, closed, quota }, relative(root, path), written), path };
}

export async function inWorkspace(call: CallContext, path: string): Promise<Place> {
  const workspace = call.state(Workspace);
  return new Place({ root: await workspace.root(), isWorkspace: true, closed: [], quota: workspace.quota }, path);
}

function permissionTo(verb: Verb): FilePermission {
  return verb === "read" || verb === "list" ? "file_read" : "file_write";
}

/** Grants hold real paths, but the operator and the plugin may both know a folder by a link, as /tmp is on macOS. */
async function respelt(path: string, granted: string[]): Promise<string> {
  if (!isAbsolute(path) || granted.length === 0 || granted.some((folder) => holds(folder, path))) return path;
  let above = "/";
  for (const part of path.split("/")) {
    above = join(above, part);
    const real = await realpath(above).catch(() => undefined);
    if (real === undefined) break;
    if (granted.includes(real)) return join(real, relative(above, path));
  }
  return path;
}
