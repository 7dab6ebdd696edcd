import { dirname, join } from "node:path";
import { messageOf } from "../../src/errors.ts";
import { canFilterCalls } from "./bpf.ts";
import { bubblewrapArguments, type Mount } from "./bubblewrap.ts";
import { type Engine, privatePart } from "./engine.ts";
import { isProgram, onPath, run } from "./programs.ts";
import { seccompFilter } from "./seccomp.ts";

/** A bubblewrap that has started the engine in a jail on this machine. */
export interface Jail {
  bwrap: string;
}

/** Where things are in the jail. No path says anything of the host. */
export const INSIDE = {
  node: "/engine/bin/node",
  isolatedVm: "/engine/node_modules/isolated-vm",
  addonLoader: "/engine/node_modules/node-gyp-build",
  sandbox: "/glovebox",
};

export function engineMounts(engine: Engine): Mount[] {
  // A library that Node finds relative to itself moves with it. The system's own stay where the loader looks.
  const origin = `${dirname(engine.node)}/`;
  const place = (path: string) =>
    path.startsWith(origin) ? join(dirname(INSIDE.node), path.slice(origin.length)) : path;
  return [
    { from: engine.node, to: INSIDE.node },
    ...engine.libraries.map((path) => ({ from: path, to: place(path) })),
    { from: engine.isolatedVm, to: INSIDE.isolatedVm },
    { from: engine.addonLoader, to: INSIDE.addonLoader },
  ];
}

/** The machine's own comes first: a security policy may allow namespaces to that path alone. */
export function bubblewrapCandidates(): string[] {
  const paths = [onPath("bwrap"), join(privatePart("bubblewrap"), "bin", "bwrap")];
  return paths.filter((path): path is string => path !== undefined && isProgram(path));
}

/** Those of the candidates that have every option we use. The newest of them came with bubblewrap 0.8. */
export async function recentBubblewraps(): Promise<string[]> {
  const recent: string[] = [];
  for (const bwrap of bubblewrapCandidates()) {
    const help = await run(bwrap, ["--help"], { env: {}, timeout: 60_000 }).catch(() => "");
    if (help.includes("--disable-userns")) recent.push(bwrap);
  }
  return recent;
}

/** Why no jail is to be looked for at all, if that is so. */
export function jailRuledOut(): string | undefined {
  if (process.env.GLOVEBOX_JAIL === "off") return "GLOVEBOX_JAIL=off turns the jail off. Unset it to have one.";
  if (process.platform !== "linux") return "The jail needs Linux. Run Glovebox in a Linux virtual machine to have one.";
  if (!canFilterCalls()) return `The jail needs an x64 or arm64 machine, and this is ${process.arch}.`;
  return undefined;
}

/** Starts the engine in a real jail. Gives that jail, or else why there is none and how to get one. */
export async function tryJail(engine: Engine): Promise<Jail | string> {
  let problem =
    "bubblewrap 0.8 or later is not installed. Run `glovebox setup`, or install the system's bubblewrap package.";
  const args = [
    ...bubblewrapArguments({ mounts: engineMounts(engine), setUp: ["--seccomp", "3"] }),
    ...[INSIDE.node, "--no-node-snapshot", "-e", "require(process.argv[1])", INSIDE.isolatedVm],
  ];
  for (const bwrap of await recentBubblewraps()) {
    try {
      const options = { env: {}, timeout: 60_000, input: seccompFilter() };
      await run("/bin/sh", ["-c", 'exec "$@" 3<&0', "sh", bwrap, ...args], options);
      return { bwrap };
    } catch (error) {
      const cause = messageOf(error);
      problem =
        cause.startsWith("bwrap:") && !cause.includes("execvp")
          ? `This machine does not let ${bwrap} make a jail (${cause}). Allow user namespaces: see "Getting a jail" in docs/walls.md.`
          : `${engine.node} does not start in a jail (${cause}). Set GLOVEBOX_NODE to a Node from nodejs.org or conda-forge.`;
    }
  }
  return problem;
}
