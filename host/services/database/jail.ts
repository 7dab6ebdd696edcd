// A database process runs a plugin's SQL in native code. In the jail, a fault in SQLite reaches that plugin's
// databases and nothing else: no other plugin's, no secret, no label and no network.
import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { type Limits, MiB } from "../../../src/limits.ts";
import { Child, type Engine, engineSpec, INSIDE, type Mount, packageFolders, type Walls } from "../../jail/index.ts";
import { PACKAGE_ROOT } from "../../store/layout.ts";

const PROGRAM = join(PACKAGE_ROOT, "dist", "database.js");
const FLAGS = ["--expose-gc", "--max-semi-space-size=2", "--disable-sigusr1"];
const [HOME, FOLDER] = ["/glovebox", "/databases"];

/** Starts a process for the databases in `folder`. It reads tasks on standard input, and answers on standard output. */
export function launchDatabase({ engine, jail }: Walls, folder: string, limits: Limits): Child {
  const program = join(HOME, "database.mjs");
  const spec = engineSpec(engine, [
    ...threadsLibrary(engine),
    ...packageMounts(),
    { from: PROGRAM, to: program },
    { from: folder, to: FOLDER, mode: "writable" },
    // SQLite seeds random() from this file, once. Without it, the seed would be the time.
    { content: randomBytes(256), to: "/dev/urandom" },
  ]);
  const command = jail ? [INSIDE.node, ...FLAGS, program, FOLDER] : [engine.node, ...FLAGS, PROGRAM, folder];
  command.push(JSON.stringify(limits));
  // The write-ahead log grows without end while a reader stays open.
  const caps = { openFiles: 1024, fileBytes: 2 * limits.databaseBytes + 16 * MiB };
  return new Child(jail, { ...spec, command, limits: caps }, ["pipe", "pipe", "ignore"]);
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
  add("node-gyp-build", add("@photostructure/sqlite", PACKAGE_ROOT));
  add(`sqlite-vec-linux-${process.arch}`, add("sqlite-vec", PACKAGE_ROOT));
  return mounts;
}
