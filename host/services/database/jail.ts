// A database process runs a plugin's SQL in native code. In the jail, a fault in SQLite reaches that plugin's
// databases and nothing else: no other plugin's, no secret, no label and no network.
import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { PACKAGE_ROOT } from "../../store/layout.ts";
import { bubblewrapArguments, type Engine, type Mount, type Walls } from "../../walls/index.ts";
import { engineMounts, INSIDE } from "../../walls/jail.ts";
import { packageFolders } from "../../walls/package-folders.ts";
import { seccompFilter } from "../../walls/seccomp.ts";

const PROGRAM = join(PACKAGE_ROOT, "dist", "database.js");
const FLAGS = ["--expose-gc", "--max-semi-space-size=2", "--disable-sigusr1"];
const [HOME, FOLDER] = ["/glovebox", "/databases"];

/** bubblewrap writes the process's id to this descriptor, and reads `inputs` from those after it. */
export const INFO_FD = 4;

export interface Command {
  words: string[];
  /** Only for a jail. */
  inputs?: Uint8Array[];
}

export function databaseCommand({ engine, jail }: Walls, folder: string): Command {
  if (!jail) return { words: [engine.node, ...FLAGS, PROGRAM, folder] };
  const program = join(HOME, "database.mjs");
  const mounts = [
    ...engineMounts(engine),
    ...threadsLibrary(engine),
    ...packageMounts(),
    { from: PROGRAM, to: program },
    { from: folder, to: FOLDER, writable: true },
  ];
  // SQLite seeds random() from this file, once. Without it, the seed would be the time.
  const seed = ["--file", `${INFO_FD + 2}`, "/dev/urandom"];
  const setUp = ["--info-fd", `${INFO_FD}`, "--seccomp", `${INFO_FD + 1}`, ...seed];
  return {
    words: [jail.bwrap, ...bubblewrapArguments({ mounts, setUp }), INSIDE.node, ...FLAGS, program, FOLDER],
    inputs: [seccompFilter(), randomBytes(256)],
  };
}

/** SQLite's binding names this library. A Node that was built on glibc 2.34 or later does not. */
function threadsLibrary({ libraries }: Engine): Mount[] {
  const libc = libraries.find((path) => basename(path) === "libc.so.6");
  const path = libc && join(dirname(libc), "libpthread.so.0");
  return path && !libraries.includes(path) && existsSync(path) ? [{ from: path, to: path }] : [];
}

/** The packages that the program imports, wherever the package manager has put them. */
function packageMounts(): Mount[] {
  const mounts: Mount[] = [];
  const add = (name: string, importer: string | undefined) => {
    const from = importer && packageFolders(name, importer)[0];
    if (from) mounts.push({ from, to: join(HOME, "node_modules", name) });
    return from;
  };
  add("msgpackr", PACKAGE_ROOT);
  add("node-gyp-build", add("@photostructure/sqlite", PACKAGE_ROOT));
  add(`sqlite-vec-linux-${process.arch}`, add("sqlite-vec", PACKAGE_ROOT));
  return mounts;
}
