// What a jail is, and the only place where bubblewrap's arguments are written.
import { shellWord } from "../../src/formats/wording.ts";
import type { JailRoute } from "./listener.ts";
import { type Filter, seccompFilter } from "./seccomp.ts";

/** A bubblewrap that has started the engine in a jail on this machine. */
export interface Jail {
  bwrap: string;
}

/** What a jailed process finds at the path `to`. An `optional` mount is read-only, and skipped if `from` is missing. */
export type Mount =
  | { to: string; from: string; mode?: "writable" | "optional" | "device" }
  | { to: string; linkTo: string }
  | { to: string; content: Uint8Array }
  | { to: string; emptyFolder: true };

/** A command and all that it is given. With no jail, `mounts`, `network` and `filter` cannot be enforced. */
export interface JailSpec {
  command: string[];
  cwd: string;
  /** For a jail that writes where others read: even a read-only mount lets them write to a named pipe. */
  noNamedPipes?: boolean;
  /** Its whole environment. */
  variables: Record<string, string>;
  /** Its whole file system, apart from its own /proc. Read-only by default. A later mount covers an earlier one. */
  mounts: Mount[];
  /** It always has a loopback of its own and no other interface. A Unix socket in any mount would lead outside. */
  network: { unixSockets: boolean; route?: JailRoute | undefined };
  filter: Filter;
  /** The memory limit is the watch's, since it changes while the process runs. */
  limits: { openFiles: number; fileBytes: number };
}

export interface JailCommand {
  words: string[];
  /** What bubblewrap reads from consecutive descriptors. The first is the system call filter. */
  inputs: [Uint8Array, ...Uint8Array[]];
}

/** Of the options below, the last that bubblewrap gained, in 0.8. */
export const NEWEST_OPTION = "--disable-userns";
/** The overflow id, which owns nothing. */
const NOBODY = "65534";
const VARIABLES_FILE = "/glovebox/variables";
const BIND = { readOnly: "--ro-bind", writable: "--bind", optional: "--ro-bind-try", device: "--dev-bind" };

/**
 * What a parent needs to wall its children in, all of which they give up. The capabilities reach only the jail's own
 * namespaces. Linux mounts a new /proc only where a whole one is in view, and bubblewrap covers parts of the jail's.
 */
const FORKS = [
  "--cap-add",
  "CAP_SYS_ADMIN",
  "--cap-add",
  "CAP_NET_ADMIN",
  "--ro-bind",
  "/proc",
  "/glovebox/parent/proc",
  "--dir",
  "/tmp",
];

/**
 * The inputs begin at descriptor `inputFd`. bubblewrap writes the jailed process's id to `infoFd`, as JSON. `routeFd`
 * is the IPC channel of its route.
 */
export function jailCommand(
  jail: Jail,
  spec: Omit<JailSpec, "limits">,
  inputFd: number,
  infoFd?: number,
  routeFd?: number,
): JailCommand {
  const inputs: JailCommand["inputs"] = [seccompFilter(spec.filter, spec.network.unixSockets, spec.noNamedPipes)];
  const isProgram = spec.filter === "programs";
  const handover = spec.network.route?.handover?.join(" ");
  const isSender = routeFd !== undefined && !handover && spec.filter !== "forks";
  const variables = isSender ? { ...spec.variables, NODE_CHANNEL_FD: `${routeFd}` } : spec.variables;
  const mounts = [...spec.mounts, ...(isProgram ? [variablesFile(variables)] : [])].flatMap((mount) => {
    if ("from" in mount) return [BIND[mount.mode ?? "readOnly"], mount.from, mount.to];
    if ("linkTo" in mount) return ["--symlink", mount.linkTo, mount.to];
    if ("emptyFolder" in mount) return ["--tmpfs", mount.to, "--remount-ro", mount.to];
    inputs.push(mount.content);
    return ["--file", `${inputFd + inputs.length - 1}`, mount.to];
  });
  const first = handover ? `NODE_CHANNEL_FD=${routeFd} ${handover} </dev/null || exit; exec ${routeFd}<&-; ` : "";
  // Linux spares process 1 every signal that it does not handle, so a program runs as the child of a shell.
  // Its variables are set after that shell, where they cannot affect it.
  const start = isProgram
    ? ["--", "/bin/sh", "-c", `${first}. ${VARIABLES_FILE}; "$@"; exit`, "sh"]
    : [...Object.entries(variables).flatMap((variable) => ["--setenv", ...variable]), "--"];
  const words = [
    ...protectDevices(spec.mounts),
    jail.bwrap,
    // Named one by one, since --unshare-all goes on without a user namespace if it cannot have one.
    ...["--unshare-user", "--unshare-pid", "--unshare-net", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"],
    // In a user namespace of its own making, a program would have every capability again.
    "--disable-userns",
    ...["--cap-drop", "ALL", "--uid", NOBODY, "--gid", NOBODY],
    ...(spec.filter === "forks" ? FORKS : []),
    ...["--hostname", "glovebox", "--clearenv", "--new-session", "--die-with-parent"],
    // When process 1 ends, Linux kills all else in the namespace: one signal ends the whole tree.
    "--as-pid-1",
    ...mounts,
    ...(infoFd === undefined ? [] : ["--info-fd", `${infoFd}`]),
    ...["--seccomp", `${inputFd}`],
    // Under a kernel that runs as root, the jail's user is root to /proc/sys, which asks for no capability.
    ...["--proc", "/proc", "--remount-ro", "/proc"],
    // The root is a tmpfs. Files in it would be memory that no process is charged for.
    ...["--remount-ro", "/"],
    ...["--chdir", spec.cwd, ...start, ...spec.command],
  ];
  return { words, inputs };
}

/**
 * A script that puts `withOnly` before the shell's arguments. Any user of the machine can read a command line, and
 * bubblewrap's and the shell's last as long as the program. A variable may hold a key.
 */
function variablesFile(variables: JailSpec["variables"]): Mount {
  const words = withOnly(variables).map(shellWord);
  return { to: VARIABLES_FILE, content: Buffer.from(`set -- ${words.join(" ")} "$@"\n`) };
}

/** Goes before a command, which then has these variables and no others. */
export function withOnly(variables: JailSpec["variables"]): string[] {
  return ["/usr/bin/env", "-i", ...Object.entries(variables).map(([name, value]) => `${name}=${value}`)];
}

/**
 * Under a kernel that runs as root, the jail's user owns the host's devices and could change their modes.
 * bubblewrap cannot mount a device both read-only and usable, so that is done before it starts.
 */
function protectDevices(mounts: Mount[]): string[] {
  const devices = mounts.flatMap((mount) => ("from" in mount && mount.mode === "device" ? [mount.from] : []));
  if (devices.length === 0 || process.getuid?.() !== 0) return [];
  // All at once, since each is a program of its own.
  const start = `for each in ${devices.join(" ")}; do mount -n --bind -o ro $each $each & started="$started $!"; done`;
  const script = `started=; ${start}; for each in $started; do wait $each || exit; done; exec "$@"`;
  return ["unshare", "--user", "--map-root-user", "--mount", "/bin/sh", "-c", script, "sh"];
}

export const USER = "nobody";

/** What the C library reads to look up the user, its group and `localhost`. It is the same on every machine. */
export function identityFiles(home: string): Mount[] {
  const files = {
    passwd: `${USER}:x:${NOBODY}:${NOBODY}:${USER}:${home}:/bin/sh`,
    group: `nogroup:x:${NOBODY}:`,
    hosts: "127.0.0.1 localhost glovebox\n::1 localhost",
    "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files",
  };
  return Object.entries(files).map(([name, text]) => ({ to: `/etc/${name}`, content: Buffer.from(`${text}\n`) }));
}
