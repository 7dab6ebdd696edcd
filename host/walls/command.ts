import { realpathSync } from "node:fs";
import { basename, join } from "node:path";
import { GloveboxError } from "../../src/errors.ts";
import { MiB } from "../../src/limits.ts";
import { SANDBOX_DIR } from "../store/layout.ts";
import { bubblewrapArguments } from "./bubblewrap.ts";
import type { Engine } from "./engine.ts";
import type { Walls } from "./find.ts";
import { engineMounts, INSIDE } from "./jail.ts";
import { onPath } from "./programs.ts";

export interface LaunchOptions {
  runtime: "isolate" | "worker";
  jailed: boolean;
  /** Another program to run inside the same walls, for tests and the doctor. */
  script?: string;
  nodeFlags?: string[];
}

/** No file that a plugin process writes grows past this, its journal included. */
export const FILE_BYTES = 8 * MiB;
/** Unread sockets and pipes hold memory that does not count as resident. */
const OPEN_FILES = 256;

/** What the wrappers use, after the process's own 0 to 5. The plugin process gets none of them. */
const INFO_FD = 6;
const PRELOAD_FD = 7;
const SECCOMP_FD = 8;
const LIFELINE_FD = 6;

/** bubblewrap sets PWD whatever it is told, so Node runs this before its program. */
export const PRELOAD = "delete process.env.PWD;";

const CAPS = `ulimit -c 0 && ulimit -n ${OPEN_FILES} && ulimit -f ${FILE_BYTES / 512} || exit`;

/** The arguments of /bin/sh. It and each wrapper after it give way to the next, so the pid stays the same. */
export function commandFor(walls: Walls, options: LaunchOptions): string[] {
  return options.jailed ? jailedCommand(walls, options) : unjailedCommand(walls.engine, options);
}

function jailedCommand({ engine, jail, jailProblem }: Walls, options: LaunchOptions): string[] {
  if (!jail) throw new GloveboxError("JAIL_MISSING", `There is no jail to run the plugin in. ${jailProblem}`);
  const mounts = [...engineMounts(engine), { from: SANDBOX_DIR, to: INSIDE.sandbox }];
  let program = join(INSIDE.sandbox, "process.cjs");
  if (options.script) {
    program = join("/script", basename(options.script));
    mounts.push({ from: options.script, to: program });
  }
  const preload = "/engine/preload.cjs";
  const setUp = ["--info-fd", `${INFO_FD}`, "--file", `${PRELOAD_FD}`, preload, "--seccomp", `${SECCOMP_FD}`];
  return [
    ...["-c", `${CAPS}; exec "$@"`, "sh", jail.bwrap, ...bubblewrapArguments({ mounts, setUp })],
    ...[INSIDE.node, `--allow-fs-read=${preload}`, "--require", preload, ...nodeArguments(INSIDE, program, options)],
  ];
}

function unjailedCommand(engine: Engine, options: LaunchOptions): string[] {
  const program = options.script ? realpathSync(options.script) : join(SANDBOX_DIR, "process.cjs");
  const node = [engine.node, ...nodeArguments({ ...engine, sandbox: SANDBOX_DIR }, program, options)];
  // The shell exports variables of its own, which env drops.
  const start = `exec /usr/bin/env -i "$@" ${LIFELINE_FD}<&-`;
  const setpriv = onPath("setpriv");
  // BusyBox has a setpriv that lacks --pdeathsig.
  if (setpriv && basename(realpathSync(setpriv)) === "setpriv") {
    return ["-c", `${CAPS}; ${start}`, "sh", setpriv, "--pdeathsig", "KILL", ...node];
  }
  // A shell waits on a socket whose other end only the kernel holds, and kills the process group when that closes.
  const guard = `(read line <&${LIFELINE_FD}; kill -9 0) >&- 2>&- 3<&- 4>&- 5<&- &`;
  return ["-c", `${CAPS}; ${guard} ${start}`, "sh", ...node];
}

function nodeArguments(paths: typeof INSIDE, program: string, { runtime, nodeFlags = [] }: LaunchOptions): string[] {
  // isolated-vm's loader asks whether the last of these exists.
  const readable = [paths.sandbox, paths.isolatedVm, paths.addonLoader, "/etc/alpine-release"];
  return [
    ...["--no-node-snapshot", "--disable-sigusr1", "--disable-warning=SecurityWarning"],
    ...["--permission", "--allow-addons", ...(runtime === "worker" ? ["--allow-worker"] : [])],
    ...[...readable, program].map((path) => `--allow-fs-read=${path}`),
    ...[...nodeFlags, program, runtime, paths.isolatedVm],
  ];
}
