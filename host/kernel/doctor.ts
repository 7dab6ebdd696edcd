// The doctor's trials of the walls, and then one of Python behind them.
import { messageOf } from "../../src/errors.ts";
import { DEFAULT_LIMITS, MiB } from "../../src/limits.ts";
import { printable } from "../../src/values/text.ts";
import {
  type Diagnosis,
  doctor,
  findPython,
  findWalls,
  type Jail,
  type PythonEnvironment,
  pythonSpec,
  type WallReport,
  WarmParent,
} from "../jail/index.ts";
import { pythonJail } from "../services/exec/jail.ts";

const TRIAL_TIMEOUT_MS = 30_000;
const FIX = 'A warm parent must keep its capabilities over its own jail: see "Python" in docs/walls.md.';

/** @internal */
export async function diagnose(choice: string | undefined): Promise<Diagnosis> {
  const { ok, walls } = await doctor();
  const jail = walls.at(-1)?.stands ? (await findWalls()).jail : undefined;
  const python = { name: "python", ...(await reportOn(choice, jail)) };
  return { ok: ok && python.stands, walls: [...walls, python] };
}

async function reportOn(choice: string | undefined, jail: Jail | undefined): Promise<Omit<WallReport, "name">> {
  let python: PythonEnvironment;
  try {
    python = await findPython(choice);
  } catch (error) {
    const lines = messageOf(error).split("\n");
    return { stands: false, mend: lines.pop() as string, detail: lines.join("\n") };
  }
  const found = `Python ${python.version} at ${python.executable}`;
  if (!jail) return { stands: false, detail: `${found}. Not tried: it needs the jail.` };
  return tryChild(python, jail).then(
    () => ({
      stands: true,
      detail: `${found}: a forked child reaches no file or process of the host or of its parent.`,
    }),
    (error) => ({ stands: false, detail: `${found}: ${printable(messageOf(error))}`, mend: FIX }),
  );
}

async function tryChild(python: PythonEnvironment, jail: Jail): Promise<void> {
  const spec = pythonSpec(python, DEFAULT_LIMITS, { ...(await pythonJail(python, [])), serve: "_probe:probe" });
  const parent = new WarmParent(jail, spec, 256 * MiB);
  const timer = setTimeout(() => parent.process.kill(), TRIAL_TIMEOUT_MS);
  try {
    await parent.ready;
    const child = parent.fork({ mounts: [], temporaryBytes: MiB });
    let answer = "";
    child.output.on("data", (chunk) => {
      answer += chunk;
    });
    const { detail } = await child.exited;
    child.release();
    if (!answer) throw new Error(`The trial did not run: ${detail}`);
    if (answer !== "[]") throw new Error(`The trial reached ${(JSON.parse(answer) as string[]).join(", ")}.`);
  } finally {
    parent.process.kill();
    await parent.process.exited;
    clearTimeout(timer);
  }
}
