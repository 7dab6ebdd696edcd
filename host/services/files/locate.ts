// From a path that a plugin wrote to a place on the disk.
import { realpath } from "node:fs/promises";
import { isAbsolute, join, relative } from "node:path";
import * as z from "zod";
import { closedPlaces } from "../../authority/closed.ts";
import { grantsIn } from "../../authority/grants.ts";
import type { Permit } from "../../authority/permissions.ts";
import { holds } from "../../store/files.ts";
import type { CallContext } from "../context.ts";
import { parse, type Request } from "../service.ts";
import { Quota } from "../stores/quota.ts";
import { Workspace } from "../stores/workspace.ts";
import { Place, tidy } from "./place.ts";

export const PATH = z.string().max(4096);

type FilePermission = "file_read" | "file_write";

/** What one call writes to granted folders. They hold the operator's files too, so their size says nothing. */
class WriteQuota extends Quota {
  constructor({ environment }: CallContext) {
    super("The call would write", environment.limits);
  }
}

export function grantedFolders(
  { plugin, scope }: Pick<CallContext, "plugin" | "scope">,
  permission: FilePermission,
): string[] {
  // What is written through a mount never comes to the permission table.
  if (permission === "file_write" && plugin.authority.markOn(scope)) return [];
  return [...new Set(grantsIn(plugin.authority.grants, scope, permission).flatMap(({ targets = [] }) => targets))];
}

/** Reads a request's arguments. `path` becomes what is checked and used, and `written` keeps the plugin's spelling. */
export function withPath<Args extends { path: string }>(permission: FilePermission, shape: z.ZodType<Args>) {
  return async (json: unknown, call: CallContext) => {
    const args = parse(shape, json);
    return {
      ...args,
      path: await inGrantedSpelling(tidy(args.path), grantedFolders(call, permission)),
      written: args.path,
    };
  };
}

/** The only way to a place outside the workspace. Its root is the granted folder that the permit rests on. */
export async function locate(
  request: Request<{ path: string; written: string }, Permit<FilePermission>>,
): Promise<Place> {
  const { call, permit } = request;
  const { path, written } = request.args;
  const root = isAbsolute(path) && permit.grants[0]?.targets?.find((folder) => holds(folder, path));
  if (!root) return inWorkspace(call, written);
  const quota = call.state(WriteQuota);
  const closed = await closedPlaces(call.environment.store);
  return new Place({ root, isWorkspace: false, closed, quota }, relative(root, path), written);
}

export async function inWorkspace(call: CallContext, path: string): Promise<Place> {
  const workspace = call.state(Workspace);
  return new Place({ root: await workspace.root(), isWorkspace: true, closed: [], quota: workspace.quota }, path);
}

/** Grants hold real paths, but the operator and the plugin may both know a folder by a link, as /tmp is on macOS. */
async function inGrantedSpelling(path: string, granted: string[]): Promise<string> {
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
