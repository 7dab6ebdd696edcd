// Which Python the operator means, and which of the host's files make it up.
import { existsSync } from "node:fs";
import { realpath } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { GloveboxError, messageOf } from "../../src/errors.ts";
import { shellWord } from "../../src/formats/wording.ts";
import { type Limits, MiB } from "../../src/limits.ts";
import { printable } from "../../src/values/text.ts";
import { SANDBOX_DIR } from "../store/layout.ts";
import type { JailSpec, Mount } from "./bubblewrap.ts";
import { privatePart } from "./engine.ts";
import { isProgram, onPath, run } from "./programs.ts";

export const PYTHON_DIR = join(SANDBOX_DIR, "python");
const OLDEST = "3.10";
const CHOOSE = "Name one with --python PATH, or install a private one with: glovebox setup";

export interface PythonEnvironment {
  version: string;
  /** It has the same path in a jail. */
  executable: string;
  /** Its folder: that of the virtualenv or the conda environment, if it is one. */
  prefix: string;
  /** Where `pip install --user` puts packages, if this Python looks there. */
  userSite: string | null;
  /** The folders that packages are installed in. */
  sites: string[];
  /** What a jail needs of the host beside the system's libraries: folders to show, then the interpreter's mounts. */
  folders: string[];
  interpreter: Mount[];
  /** The command that adds a package to it, less the package's name. */
  install: string;
  /** For each distribution that was asked about, in order. */
  packages: ({ version: string; modules: string[] } | null)[];
}

type Described = Pick<PythonEnvironment, "version" | "executable" | "userSite" | "sites" | "packages"> & {
  implementation: string;
  prefixes: [own: string, ...bases: string[]];
};

/** A bare name is looked up on PATH later. A path is fixed now, since the working folder may change. */
export function pythonChoice(given: string): string {
  return given.includes("/") || existsSync(given) ? resolve(given) : given;
}

/**
 * `choice` is an interpreter, or the folder of a virtualenv or conda environment. It is run, outside the jail, so it
 * must be the operator's word. Default: `python3` on PATH, or else the one that `setup` installed.
 */
export async function findPython(choice?: string, distributions: string[] = []): Promise<PythonEnvironment> {
  const named = choice?.includes("/") ? [choice, join(choice, "bin", "python3"), join(choice, "bin", "python")] : [];
  const usual = [onPath("python3"), join(privatePart("python"), "bin", "python3")];
  const candidates = choice === undefined ? usual : named.length > 0 ? named : [onPath(choice)];
  const problems: string[] = [];
  for (const program of candidates.filter((path): path is string => path !== undefined && isProgram(path))) {
    try {
      return await describe(program, distributions);
    } catch (error) {
      problems.push(`\n  ${program}: ${printable(messageOf(error))}`);
    }
  }
  const problem =
    choice === undefined
      ? `Python plugins need CPython ${OLDEST} or later, and none was found.`
      : `${printable(choice)} is not CPython ${OLDEST} or later, nor the folder of a virtualenv or conda environment.`;
  const fix = choice === undefined ? CHOOSE : "Check the path.";
  throw new GloveboxError("ENGINE_MISSING", `${problem}${problems.join("")}\n${fix}`);
}

async function describe(program: string, distributions: string[]): Promise<PythonEnvironment> {
  // A shim, such as pyenv's, chooses by the variables and the working folder. -E keeps both out of Python's path.
  const options = { env: process.env, cwd: process.cwd(), timeout: 60_000 };
  const printed = await run(program, ["-E", "-B", join(PYTHON_DIR, "_describe.py"), ...distributions], options);
  const { implementation, prefixes, ...facts }: Described = JSON.parse(printed.trim().split("\n").at(-1) ?? "");
  if (implementation !== "cpython" || facts.version.localeCompare(OLDEST, "en", { numeric: true }) < 0) {
    throw new Error(`it is ${implementation} ${facts.version}`);
  }
  const { executable, userSite } = facts;
  const real = await realpath(executable);
  const roots = new Set([...prefixes, ...(await Promise.all(prefixes.map((each) => realpath(each))))]);
  // Never a whole prefix: it may be a project's folder, and pip.conf or an activation script may hold passwords.
  const parts = (root: string) => ["lib", "lib64", "pyvenv.cfg", ...(isConda(root) ? ["share", "ssl/cacert.pem"] : [])];
  const folders = [...roots].flatMap((root) => parts(root).map((part) => join(root, part)));
  const links = new Set([executable, ...["python", "python3"].map((name) => join(dirname(executable), name))]);
  links.delete(real);
  return {
    ...facts,
    prefix: prefixes[0],
    folders: userSite ? [...folders, userSite] : folders,
    interpreter: [{ from: real, to: real }, ...[...links].map((to) => ({ linkTo: real, to }))],
    install: installCommand(executable, prefixes[0]),
  };
}

const isConda = (prefix: string) => existsSync(join(prefix, "conda-meta"));

function installCommand(executable: string, prefix: string): string {
  return isConda(prefix)
    ? `conda install --prefix ${shellWord(prefix)} --channel conda-forge`
    : `${shellWord(executable)} -m pip install`;
}

/** It reads as /dev/zero does, but gives no shared memory, which the watch could not count. */
const UNMAPPABLE_ZERO: Mount = { from: "/dev/full", to: "/dev/zero", mode: "device" };

/** joblib, and so scikit-learn, counts cores with `cat /proc/cpuinfo`, and prints a traceback where that fails. */
const CAT: Mount = { from: "/bin/cat", to: "/glovebox/bin/cat", mode: "optional" };

interface Start extends Pick<JailSpec, "variables"> {
  /** With these it is a warm parent in a jail, which first imports `imports`. With none it serves one scope. */
  mounts?: Mount[];
  imports?: string[];
  workspace?: string | undefined;
  /** What a child runs behind its walls, as `module:function`. Default: the SDK's loop. */
  serve?: string;
}

/** A Python that runs sandbox/python. */
export function pythonSpec(python: PythonEnvironment, limits: Limits, start: Start): JailSpec {
  const { mounts, variables, imports = [], workspace, serve = "glovebox._serve:serve" } = start;
  const folder = mounts ? "/glovebox/python" : PYTHON_DIR;
  const settings = JSON.stringify({ serve, imports, workspace, userSite: python.userSite });
  // Where the parent and its children mount their own.
  const places = ["/dev/shm", "/glovebox/parent/door"].map((to): Mount => ({ emptyFolder: true, to }));
  return {
    command: [
      python.executable,
      "-I",
      "-B",
      "-u",
      "-Xutf8",
      join(folder, "_boot.py"),
      mounts ? "parent" : "alone",
      settings,
    ],
    cwd: "/",
    variables: {
      ...variables,
      ...(mounts && { PATH: `${variables.PATH}:${dirname(CAT.to)}` }),
      GLOVEBOX_PYTHON: `the Python ${python.version} in ${python.prefix}`,
      GLOVEBOX_INSTALL: python.install,
    },
    mounts: [...places, { from: PYTHON_DIR, to: folder }, ...(mounts ?? []), UNMAPPABLE_ZERO, CAT],
    network: { unixSockets: true },
    filter: "forks",
    limits: { openFiles: 1024, fileBytes: Math.max(limits.workspaceBytes + 1, limits.maxMemoryMb * MiB) },
  };
}
