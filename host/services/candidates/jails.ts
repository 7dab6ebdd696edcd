// What a candidate sees: its language's runtime, read-only. It has no folder to write to, and no way to the kernel's services.
import { join } from "node:path";
import { type Limits, MiB } from "../../../src/limits.ts";
import { closedPlaces } from "../../authority/closed.ts";
import {
  Child,
  type Engine,
  engineSpec,
  INSIDE,
  type Jail,
  type JailSpec,
  PYTHON_DIR,
  type PythonEnvironment,
} from "../../jail/index.ts";
import { candidateFilter } from "../../jail/seccomp.ts";
import type { Store } from "../../store/index.ts";
import { SANDBOX_DIR } from "../../store/layout.ts";
import { pythonJail } from "../exec/jail.ts";
import { installedTasks } from "./benchmarks.ts";
import type { Jails } from "./runner.ts";

const FOLDER = { from: join(SANDBOX_DIR, "candidate"), to: "/glovebox/candidate" };
const FILTER = "/glovebox/filter";
// Not /dev/null: under root, a descriptor is enough to change that file's mode.
const STDIO = ["pipe", "pipe", "pipe", "pipe"] as const;

export function javascriptJails(jail: Jail, engine: Engine): Jails {
  const command = [INSIDE.node, `${FOLDER.to}/javascript.cjs`];
  const spec = { ...engineSpec(engine, [FOLDER]), command, network: { unixSockets: false } };
  return { children: [new Child(jail, spec, [...STDIO])], isCandidate: true };
}

/** The tests' jail and the candidates', joined by a socket over which each candidate gets a socket of its own. */
export async function pythonJails(jail: Jail, python: PythonEnvironment, store: Store, limits: Limits): Promise<Jails> {
  const closed = [...(await closedPlaces(store)), ...(await installedTasks(python))];
  const { mounts, variables } = await pythonJail(python, closed);
  const walls = { from: PYTHON_DIR, to: "/glovebox/python" };
  // A set's order, and so a verdict, must not change from run to run.
  const fixed = { PYTHONHASHSEED: "0", PYTHONUTF8: "1", TZ: "UTC", OMP_NUM_THREADS: "1", OPENBLAS_NUM_THREADS: "1" };
  const PYTHONPATH = [walls.to, ...(python.userSite ? [python.userSite] : [])].join(":");
  const spec = (program: string, ...args: (string | number)[]): JailSpec => ({
    command: [python.executable, "-B", `${FOLDER.to}/${program}`, ...args.map(String)],
    cwd: "/",
    variables: { ...variables, ...fixed, PYTHONPATH, LD_BIND_NOW: "1" },
    mounts: [...mounts, FOLDER, walls, { to: FILTER, content: candidateFilter() }],
    network: { unixSockets: false },
    filter: "candidates",
    limits: { openFiles: 256, fileBytes: MiB },
  });
  const solutions = new Child(jail, spec("solutions.py", FILTER), [...STDIO]);
  const link = solutions.socket(3);
  const most = [limits.programOutputBytes, limits.candidateMemoryMb * 1024];
  const tests = new Child(jail, spec("tests.py", ...most), [...STDIO, link]);
  link.destroy();
  return { children: [tests, solutions], isCandidate: false };
}
