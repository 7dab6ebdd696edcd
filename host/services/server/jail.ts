// What a server sees: a program's jail, with the engine's Node, its own pinned files, and folders that it may write.
import { existsSync, type Stats } from "node:fs";
import { lstat, mkdir, readdir, readlink, rm, symlink, writeFile } from "node:fs/promises";
import { dirname, join, relative } from "node:path";
import { GloveboxError } from "../../../src/errors.ts";
import type { WrappedServer } from "../../../src/formats/manifest.ts";
import { type Closed, closedPlaces } from "../../authority/closed.ts";
import { engineSpec, INSIDE, type JailSpec, type Mount } from "../../jail/index.ts";
import { timeZoneOf } from "../../registry/settings.ts";
import { holds, ifThere, inodeOf } from "../../store/files.ts";
import { serverFolder } from "../../store/layout.ts";
import type { Mark } from "../../store/marks.ts";
import type { CallContext } from "../context.ts";
import { jailedSpec } from "../exec/jail.ts";
import { grantedFolders } from "../files/locate.ts";
import type { Home } from "./home.ts";

/** Where a project keeps its programs. */
const PROGRAM_FOLDERS = ["bin", ".venv/bin", "venv/bin", "node_modules/.bin"];
/** Each takes a mount, and a start has time for only so many. */
const MAX_PINNED_NEIGHBOURS = 32;

export interface Folders {
  readable: string[];
  writable: string[];
  /** Set if a confidential read has marked the scope. Its home is then read-only, as all its folders are. */
  mark: Mark | undefined;
}

/** The granted folders. A mount cannot be written without being read, so that takes both permissions. */
export function foldersOf(call: Pick<CallContext, "plugin" | "scope">): Folders {
  const readable = grantedFolders(call, "file_read");
  const granted = grantedFolders(call, "file_write");
  const within = (folders: string[]) => (path: string) => folders.some((folder) => holds(folder, path));
  return {
    readable,
    mark: call.plugin.authority.markOn(call.scope),
    writable: [...new Set([...granted.filter(within(readable)), ...readable.filter(within(granted))])],
  };
}

/** Tells when a place that it sees has been closed or replaced: a mount hides only the file that was there. */
export function watchClosed({ environment: { store }, plugin }: CallContext, { readable }: Folders, closed: Closed[]) {
  const isGranted = (path: string) => readable.some((folder) => holds(folder, path));
  const isShown = (path: string) => isGranted(path) || holds((plugin.manifest.server as WrappedServer).folder, path);
  const hidden = new Map(closed.map(({ path, stats }) => [path, stats?.ino]));
  return (hasStoreChanged: boolean): boolean =>
    (hasStoreChanged && store.root.closedFiles.list().some((path) => !hidden.has(path) && isShown(path))) ||
    [...hidden].some(([path, inode]) => isGranted(path) && inodeOf(path) !== inode);
}

export async function serverJail(call: CallContext, folders: Folders, home: Home): Promise<[JailSpec, Closed[]]> {
  const { store, limits, walls } = call.environment;
  const { manifest, settings } = call.plugin;
  const server = manifest.server as WrappedServer;
  const copy = serverFolder(store.root.dataDir, manifest.id, server.files);
  if (!existsSync(copy)) throw new GloveboxError("LOAD_FAILED", `The files of ${manifest.id} are gone. Wrap it again.`);

  const closed = await closedPlaces(store);
  const granted = [...new Set([...folders.readable, ...folders.writable, ...server.interpreter.folders])];
  const invocation = { program: "/usr/bin/env", args: [], env: {}, cwd: "." };
  const spec = await jailedSpec(invocation, { workspace: home.files, temporary: home.temporary, granted, closed });

  const isWritable = (path: string) => folders.writable.some((folder) => holds(folder, path));
  const shown = spec.mounts.map((mount): Mount => {
    return "from" in mount && mount.from === mount.to && folders.writable.includes(mount.to)
      ? { ...mount, mode: "writable" }
      : mount;
  });
  // A mount point cannot be renamed. Otherwise the server could move a closed file away from its name, and start again.
  const above = new Set<string>();
  for (const { path, stats } of closed) {
    if (!stats || closed.some((other) => other.path !== path && holds(other.path, path))) continue;
    for (let folder = dirname(path); isWritable(folder) && !granted.includes(folder); folder = dirname(folder))
      above.add(folder);
  }
  const isThere = (path: string) =>
    holds(server.folder, path) || shown.some(({ to }) => holds(to, path) && to !== "/tmp");
  const isCopied = ({ to }: Mount) => !holds(server.folder, to) || existsSync(join(copy, relative(server.folder, to)));
  const mounts: Mount[] = [
    ...[...shown, ...[...above].map((to): Mount => ({ from: to, to, mode: "writable" }))].filter(isCopied),
    ...engineSpec(walls().engine).mounts.filter(({ to }) => to === INSIDE.node || holds("/engine/lib", to)),
    { from: copy, to: server.folder },
    ...Object.entries(server.interpreter.links)
      .filter(([to]) => !isThere(to))
      .map(([to, linkTo]) => ({ to, linkTo })),
    ...(await besideScript(server, copy, home)),
    ...(await closedInCopy(server, copy, closed)),
  ];
  const [program = "", ...words] = server.command;
  const depth = ({ to }: Mount) => to.split("/").length;
  const own = PROGRAM_FOLDERS.map((folder) => join(server.folder, folder));
  const PATH = [...own, dirname(INSIDE.node), spec.variables.PATH].join(":");
  return [
    {
      ...spec,
      command: [program === "node" ? INSIDE.node : program, ...words, ...server.args],
      cwd: server.source.startsWith("npm:") ? spec.cwd : server.folder,
      variables: { ...spec.variables, PATH, TZ: timeZoneOf(manifest, settings), ...server.env },
      mounts: mounts
        .map((mount) => (folders.mark ? onlyTemporary(mount, home) : mount))
        .sort((a, b) => depth(a) - depth(b)),
      // Its home may hold a socket of its process in another session.
      network: { ...spec.network, unixSockets: spec.network.unixSockets && !folders.mark },
      noNamedPipes: true,
      limits: { openFiles: 1024, fileBytes: limits.workspaceBytes + 1 },
    },
    closed,
  ];
}

/** All that outlasts the process becomes read-only. An empty home in its place would lose writes without a word. */
function onlyTemporary(mount: Mount, { temporary }: Home): Mount {
  const outlasts = "from" in mount && mount.mode === "writable" && mount.from !== temporary;
  return outlasts ? { from: mount.from, to: mount.to } : mount;
}

/** A file may have become a target after it was copied. */
async function closedInCopy({ folder }: WrappedServer, copy: string, closed: Closed[]): Promise<Mount[]> {
  const hiding = closed
    .filter(({ path }) => holds(folder, path))
    .map(async ({ path }): Promise<Mount[]> => {
      const copied = await ifThere(lstat(join(copy, relative(folder, path))));
      return copied?.isFile() ? [{ from: "/dev/null", to: path }] : [];
    });
  return (await Promise.all(hiding)).flat();
}

/**
 * Many servers keep their data next to their script. So that folder is one from the user's home, in which each of the
 * pinned files is mounted read-only.
 */
async function besideScript({ folder, scriptFolder }: WrappedServer, copy: string, { beside }: Home): Promise<Mount[]> {
  if (scriptFolder === undefined) return [];
  const entries = await readdir(join(copy, scriptFolder), { withFileTypes: true });
  if (entries.length > MAX_PINNED_NEIGHBOURS) return [];
  await mkdir(beside, { recursive: true, mode: 0o700 });
  const kindOf = (entry?: Pick<Stats, "isFile" | "isDirectory">) =>
    entry?.isFile() ? "file" : entry?.isDirectory() && "folder";
  const pinned = entries.map(async (entry): Promise<Mount[]> => {
    const [from, point] = [join(copy, scriptFolder, entry.name), join(beside, entry.name)];
    const kind = kindOf(entry);
    // bubblewrap would follow a link that the server has left in this place.
    if (!kind || kind !== kindOf(await ifThere(lstat(point)))) {
      await rm(point, { recursive: true, force: true });
      const making =
        kind === "file"
          ? writeFile(point, "", { flag: "wx" })
          : kind
            ? mkdir(point)
            : symlink(await readlink(from), point);
      // Another session may be starting too.
      await making.catch((error) => error.code === "EEXIST" || Promise.reject(error));
    }
    return kind ? [{ from, to: join(folder, scriptFolder, entry.name) }] : [];
  });
  return [{ from: beside, to: join(folder, scriptFolder), mode: "writable" }, ...(await Promise.all(pinned)).flat()];
}
