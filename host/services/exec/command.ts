import { access, constants } from "node:fs/promises";
import { delimiter, isAbsolute, join } from "node:path";
import { GloveboxError } from "../../../src/errors.ts";
import { quote } from "../../../src/formats/wording.ts";
import { bubblewrapArguments, type Jail } from "../../walls/index.ts";
import { DEVICES, mountsFor, type View, WORKSPACE_INSIDE } from "./view.ts";

const FILTER_FD = 4;

const SYSTEM_PATH = ["/usr/local/bin", "/usr/bin", "/bin"];

// Linux spares process 1 every signal that it does not handle, so the program must not be that process.
const AS_CHILD = ["/bin/sh", "-c", '"$@"; exit', "sh"];

// Under a kernel that runs as root, the jail's user owns the host's devices and could change their modes.
// bubblewrap cannot mount a device both read-only and usable, so that is done before it starts.
const READ_ONLY_DEVICES = [
  ...["unshare", "--user", "--map-root-user", "--mount", "/bin/sh", "-c"],
  `for each in ${DEVICES.join(" ")}; do mount -n --bind -o ro $each $each || exit; done; exec "$@"`,
  "sh",
];

export interface Invocation {
  program: string;
  args: string[];
  env: Record<string, string>;
  /** Relative to the workspace. */
  cwd: string;
  /** It will run on another machine, which may have programs that this one lacks. */
  isElsewhere?: boolean;
}

export async function jailedCommand(jail: Jail, invocation: Invocation, view: View): Promise<string[]> {
  const setUp = [...(await mountsFor(view)), "--seccomp", `${FILTER_FD}`];
  const path = [...(await environmentsIn(view.granted)), ...SYSTEM_PATH];
  return [
    ...(process.getuid?.() === 0 ? READ_ONLY_DEVICES : []),
    ...[jail.bwrap, ...bubblewrapArguments({ mounts: [], setUp, cwd: join(WORKSPACE_INSIDE, invocation.cwd) })],
    ...[...AS_CHILD, ...(await withEnvironment(invocation, path, WORKSPACE_INSIDE, "/tmp"))],
  ];
}

/** The kernel's PATH comes before the system's folders: it says which of a cluster's commands the operator means. */
export async function unjailedCommand(invocation: Invocation, view: View, home: string): Promise<string[]> {
  const own = (process.env.PATH ?? "").split(delimiter).filter((folder) => isAbsolute(folder));
  const environments = await environmentsIn(view.granted);
  const program = await find(invocation.program, [...environments, ...own, ...SYSTEM_PATH]);
  return withEnvironment({ ...invocation, program }, [...environments, ...SYSTEM_PATH], home, view.temporary);
}

/** The plugin's variables reach its program alone, and none of those that set the jail up. */
async function withEnvironment(invocation: Invocation, path: string[], home: string, temporary: string) {
  const { program, args, env, isElsewhere } = invocation;
  const variables = { PATH: path.join(":"), HOME: home, TMPDIR: temporary, LANG: "C.UTF-8", ...env };
  const settings = Object.entries(variables).map(([name, value]) => `${name}=${value}`);
  const found = isElsewhere ? program : await find(program, path);
  // env would take it for a variable, and the first argument for the program.
  if (found.includes("=")) throw new GloveboxError("INVALID_INPUT", `A program's path cannot hold "=". Rename it.`);
  return ["/usr/bin/env", "-i", ...settings, found, ...args];
}

/** The plugin's own PATH has no say, or a granted name could stand for any file in the workspace. */
async function find(program: string, path: string[]): Promise<string> {
  if (program.includes("/")) return program;
  for (const folder of path) if (await can(join(folder, program), constants.X_OK)) return join(folder, program);
  throw new GloveboxError(
    "NOT_FOUND",
    `There is no program ${quote(program)} in ${SYSTEM_PATH.join(", ")}, or in a granted virtualenv or conda folder.`,
  );
}

/** The `bin` of each folder that is a virtualenv or a conda environment. */
async function environmentsIn(granted: string[]): Promise<string[]> {
  const found: string[] = [];
  for (const folder of granted) {
    if ((await can(join(folder, "pyvenv.cfg"))) || (await can(join(folder, "conda-meta"))))
      found.push(join(folder, "bin"));
  }
  return found;
}

function can(path: string, mode?: number): Promise<boolean> {
  return access(path, mode).then(
    () => true,
    () => false,
  );
}
