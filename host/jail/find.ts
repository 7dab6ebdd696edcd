import { join } from "node:path";
import { text } from "node:stream/consumers";
import { GloveboxError, messageOf } from "../../src/errors.ts";
import { type Jail, NEWEST_OPTION } from "./bubblewrap.ts";
import { readCache, writeCache } from "./cache.ts";
import {
  type Engine,
  engineSpec,
  INSIDE,
  isolatedVmCandidates,
  NODE_MAJOR,
  nodeCandidates,
  privatePart,
  tryEngines,
} from "./engine.ts";
import { Child } from "./launcher.ts";
import { needsOwnNode, thisPlatform, unsupported } from "./platform.ts";
import { isProgram, onPath, run } from "./programs.ts";
import { canFilterCalls } from "./seccomp.ts";

export interface Walls {
  engine: Engine;
  jail: Jail | undefined;
  /** Why there is no jail, and how to get one. */
  jailProblem?: string;
}

let last: { settings: string; walls: Promise<Walls> } | undefined;

/** What this machine has to run plugins behind. It never installs anything. `afresh` ignores earlier findings. */
export function findWalls({ afresh = false } = {}): Promise<Walls> {
  const { GLOVEBOX_NODE, GLOVEBOX_JAIL, GLOVEBOX_CACHE_DIR } = process.env;
  const settings = JSON.stringify([GLOVEBOX_NODE, GLOVEBOX_JAIL, GLOVEBOX_CACHE_DIR]);
  if (!afresh && last?.settings === settings) return last.walls;
  const walls = search(afresh);
  last = { settings, walls };
  walls.catch(() => {
    if (last?.walls === walls) last = undefined;
  });
  return walls;
}

async function search(afresh: boolean): Promise<Walls> {
  const nodes = nodeCandidates();
  const isolatedVms = isolatedVmCandidates();
  const candidates = [...nodes.map(({ node }) => node), ...isolatedVms, ...bubblewrapCandidates()];
  const cached = afresh ? undefined : readCache(candidates);

  const engine = cached?.engine ?? (await tryEngines(nodes, isolatedVms));
  if (Array.isArray(engine)) throw engineMissing(engine);
  const found = jailRuledOut() ?? cached?.jail ?? (await tryJail(engine));
  const jail = typeof found === "string" ? undefined : found;
  if (!cached || (jail && !cached.jail)) writeCache(candidates, { engine, jail });
  return typeof found === "string" ? { engine, jail, jailProblem: found } : { engine, jail };
}

/** The machine's own comes first: a security policy may allow namespaces to that path alone. */
function bubblewrapCandidates(): string[] {
  const paths = [onPath("bwrap"), join(privatePart("bubblewrap"), "bin", "bwrap")];
  return paths.filter((path): path is string => path !== undefined && isProgram(path));
}

/** The candidates that have every option that a jail needs. */
export async function recentBubblewraps(): Promise<string[]> {
  const recent: string[] = [];
  for (const bwrap of bubblewrapCandidates()) {
    const help = await run(bwrap, ["--help"], { env: {}, timeout: 60_000 }).catch(() => "");
    if (help.includes(NEWEST_OPTION)) recent.push(bwrap);
  }
  return recent;
}

/** Why there can be no jail, whatever is installed. */
export function jailRuledOut(): string | undefined {
  if (process.env.GLOVEBOX_JAIL === "off") return "GLOVEBOX_JAIL=off turns the jail off. Unset it to have one.";
  if (process.platform !== "linux") return "The jail needs Linux. Run Glovebox in a Linux virtual machine to have one.";
  if (!canFilterCalls()) return `The jail needs an x64 or arm64 machine, and this is ${process.arch}.`;
  return undefined;
}

/** Starts the engine in a real jail. Gives that jail, or else why there is none and how to get one. */
async function tryJail(engine: Engine): Promise<Jail | string> {
  let problem =
    "bubblewrap 0.8 or later is not installed. Run `glovebox setup`, or install the system's bubblewrap package.";
  const command = [INSIDE.node, "--no-node-snapshot", "-e", "require(process.argv[1])", INSIDE.isolatedVm];
  for (const bwrap of await recentBubblewraps()) {
    const child = new Child({ bwrap }, { ...engineSpec(engine), command }, ["ignore", "ignore", "pipe"]);
    const timer = setTimeout(() => child.kill(), 60_000);
    const [status, printed] = await Promise.all([child.ended.catch(messageOf), text(child.socket(2)).catch(() => "")]);
    clearTimeout(timer);
    child.release();
    if (status === 0) return { bwrap };
    const cause = printed.trim().slice(-1500) || `it ended with ${status}`;
    problem =
      cause.startsWith("bwrap:") && !cause.includes("execvp")
        ? `This machine does not let ${bwrap} make a jail (${cause}). Allow user namespaces: see "Getting a jail" in docs/walls.md.`
        : `${engine.node} does not start in a jail (${cause}). Set GLOVEBOX_NODE to a Node from nodejs.org or conda-forge.`;
  }
  return problem;
}

/** micromamba, mamba or conda. Their shell set-up makes the name a function, and leaves the path in a variable. */
export function findInstaller(): string | undefined {
  const { MAMBA_EXE, CONDA_EXE } = process.env;
  return [onPath("micromamba"), MAMBA_EXE, onPath("mamba"), onPath("conda"), CONDA_EXE].find(
    (path) => path !== undefined && isProgram(path),
  );
}

export function engineMissing(problems: string[], platform = thisPlatform()): GloveboxError {
  const install = findInstaller()
    ? "Install a private one with: glovebox setup"
    : `Either install Node ${NODE_MAJOR} (run Glovebox on it, or name it in GLOVEBOX_NODE), or install micromamba, mamba or conda. Then run: glovebox setup`;
  const lines = [
    `Plugins need Node ${NODE_MAJOR} or later with isolated-vm, and none was found (this is Node ${process.versions.node}).`,
    ...problems.map((problem) => `  ${problem}`),
    unsupported(platform) ?? needsOwnNode(platform) ?? install,
  ];
  return new GloveboxError("ENGINE_MISSING", lines.join("\n"));
}
