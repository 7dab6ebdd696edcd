// What a jailed program sees of the host.
import type { Stats } from "node:fs";
import { lstat, readlink, realpath } from "node:fs/promises";
import { join } from "node:path";
import { GloveboxError } from "../../../src/errors.ts";
import { type Closed, holds, isSame } from "../stores/closed.ts";
import { Folder, ifThere } from "../stores/folder.ts";

export const WORKSPACE_INSIDE = "/glovebox/workspace";

// Not all of /usr: applications live in /usr/src, and their settings in /usr/local/etc.
const PARTS = ["bin", "sbin", "lib", "lib32", "lib64", "libexec", "share", "include"];
const SYSTEM = [
  ...["/", "/usr", "/usr/local"].flatMap((prefix) => PARTS.map((part) => join(prefix, part))),
  ...["/etc/alternatives", "/etc/ld.so.cache", "/etc/fonts"],
];
export const DEVICES = ["null", "zero", "full", "random", "urandom"].map((name) => `/dev/${name}`);

export interface View {
  workspace: string;
  /** A new, empty folder. It is on the disk, where it can be measured, and not in memory. */
  temporary: string;
  granted: string[];
  closed: Closed[];
}

/** bubblewrap's options. A later mount covers an earlier one, so the order matters. */
export async function mountsFor({ workspace, temporary, granted, closed }: View): Promise<string[]> {
  const options = [
    "--bind",
    temporary,
    "/tmp",
    "--bind",
    temporary,
    "/dev/shm",
    "--symlink",
    "/proc/self/fd",
    "/dev/fd",
  ];
  for (const device of DEVICES) options.push("--dev-bind", device, device);
  for (const [fd, name] of ["stdin", "stdout", "stderr"].entries()) {
    options.push("--symlink", `/proc/self/fd/${fd}`, `/dev/${name}`);
  }

  const shown = await openFolders(granted, closed);
  const system = await Promise.all(SYSTEM.map(async (path) => ({ path, stats: await ifThere(lstat(path)) })));
  const folders = [...shown];
  for (const { path, stats } of system) {
    if (!stats || shown.some((folder) => holds(folder, path))) continue;
    if (stats.isSymbolicLink()) options.push("--symlink", await readlink(path), path);
    else folders.unshift(path);
  }
  // A cluster's node may lack some of the system's folders that this machine has.
  for (const folder of folders) options.push(shown.includes(folder) ? "--ro-bind" : "--ro-bind-try", folder, folder);

  const hidden = closed.filter(({ path, stats }) => stats && folders.some((folder) => holds(folder, path)));
  for (const { path, stats } of [...hidden, ...(await otherNames(closed, shown))]) {
    if (closed.some((other) => other.path !== path && holds(other.path, path))) continue;
    // A device on such a mount cannot be opened.
    options.push(
      ...(stats?.isDirectory() ? ["--tmpfs", path, "--remount-ro", path] : ["--ro-bind", "/dev/null", path]),
    );
  }
  return [...options, "--bind", workspace, WORKSPACE_INSIDE];
}

/** The granted folders that are still there, are not closed, and have not become links. */
async function openFolders(granted: string[], closed: Closed[]): Promise<string[]> {
  const clash = granted.find((folder) => holds(folder, WORKSPACE_INSIDE) || folder === "/dev");
  if (clash) {
    throw new GloveboxError("CONFLICT", `A jail cannot show all of ${clash}. Grant file_read for narrower folders.`);
  }
  const real = await Promise.all(granted.map((folder) => ifThere(realpath(folder))));
  return granted.filter((folder, at) => real[at] === folder && !closed.some(({ path }) => holds(path, folder)));
}

/** Hard links to closed files. The search is slow, so it is made only for a file that has some. */
async function otherNames(closed: Closed[], folders: string[]): Promise<Closed[]> {
  const linked = closed.filter(({ stats }) => stats?.isFile() && stats.nlink > 1);
  const found: { path: string; stats: Stats }[] = [];
  const search = async (path: string): Promise<void> => {
    if (closed.some((each) => each.path === path)) return;
    await (await Folder.open(path, false)).use(async (folder) => {
      for await (const { name, stats } of folder.entries()) {
        const inner = join(path, name.toString());
        if (stats.isDirectory()) await search(inner);
        else if (linked.some((each) => isSame(each.stats, stats))) found.push({ path: inner, stats });
      }
    });
  };
  if (linked.length > 0) for (const folder of folders) await search(folder);
  return found;
}
