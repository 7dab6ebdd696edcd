import { GloveboxError } from "../../src/errors.ts";
import { type Engine, isolatedVmCandidates, NODE_MAJOR, nodeCandidates, tryEngines } from "./engine.ts";
import { bubblewrapCandidates, type Jail, jailRuledOut, tryJail } from "./jail.ts";
import { readNote, writeNote } from "./note.ts";
import { isProgram, onPath } from "./programs.ts";

export interface Walls {
  engine: Engine;
  jail: Jail | undefined;
  /** Why there is no jail, and how to get one. */
  jailProblem?: string;
}

let last: { settings: string; walls: Promise<Walls> } | undefined;

/** What this machine has to run plugins behind. It never installs anything. */
export function findWalls(): Promise<Walls> {
  return last?.settings === settings() ? last.walls : remember(look({ useNote: true }));
}

/** As `findWalls`, but everything is tried anew. */
export function findWallsAfresh(): Promise<Walls> {
  return remember(look({ useNote: false }));
}

function settings(): string {
  const { GLOVEBOX_NODE, GLOVEBOX_JAIL, GLOVEBOX_CACHE_DIR } = process.env;
  return JSON.stringify([GLOVEBOX_NODE, GLOVEBOX_JAIL, GLOVEBOX_CACHE_DIR]);
}

function remember(walls: Promise<Walls>): Promise<Walls> {
  last = { settings: settings(), walls };
  walls.catch(() => {
    if (last?.walls === walls) last = undefined;
  });
  return walls;
}

async function look({ useNote }: { useNote: boolean }): Promise<Walls> {
  const nodes = nodeCandidates();
  const isolatedVms = isolatedVmCandidates();
  const candidates = [...nodes.map(({ node }) => node), ...isolatedVms, ...bubblewrapCandidates()];
  const ruledOut = jailRuledOut();
  const note = useNote ? readNote(candidates) : undefined;

  const engine = note?.engine ?? (await tryEngines(nodes, isolatedVms));
  if (Array.isArray(engine)) throw engineMissing(engine);
  const found = ruledOut ?? note?.jail ?? (await tryJail(engine));
  const jail = typeof found === "string" ? undefined : found;
  if (!note || (jail && !note.jail)) writeNote(candidates, { engine, jail });
  return typeof found === "string" ? { engine, jail, jailProblem: found } : { engine, jail };
}

/** micromamba, mamba or conda. Their shell set-up makes the name a function, and leaves the path in a variable. */
export function findInstaller(): string | undefined {
  const { MAMBA_EXE, CONDA_EXE } = process.env;
  return [onPath("micromamba"), MAMBA_EXE, onPath("mamba"), onPath("conda"), CONDA_EXE].find(
    (path) => path !== undefined && isProgram(path),
  );
}

export function engineMissing(problems: string[]): GloveboxError {
  const lines = [
    `Plugins need Node ${NODE_MAJOR} or later with isolated-vm, and none was found (this is Node ${process.versions.node}).`,
    ...problems.map((problem) => `  ${problem}`),
    findInstaller()
      ? "Install a private one with: glovebox setup"
      : `Either install Node ${NODE_MAJOR} (run Glovebox on it, or name it in GLOVEBOX_NODE), or install micromamba, mamba or conda. Then run: glovebox setup`,
  ];
  return new GloveboxError("ENGINE_MISSING", lines.join("\n"));
}
