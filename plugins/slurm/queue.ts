import type { Context } from "glovebox/sdk";

/** A job is found by its name, which holds its key: Slurm reuses ids, and an id may never have been stored. */
export interface Handle {
  name: string;
  /** Null if Slurm had forgotten the job before its id was stored. */
  id: number | null;
  env: Record<string, string>;
}

const FAILED = "SLURM_FAILED";

/** Whether Slurm could not be asked: its controller is down, or its commands are not on the PATH. Jobs go on meanwhile. */
export function isOutOfReach(error: unknown): error is Error {
  return [FAILED, "NOT_FOUND"].includes(Object(error).code);
}

/** Runs one of Slurm's commands, and gives what it printed. */
export async function slurm(ctx: Context, env: Handle["env"], program: string, args: string[]): Promise<string> {
  const { exitCode, stdout, stderr } = await ctx.exec(program, args, { env, unjailed: true });
  if (exitCode === 0) return stdout.trim();
  throw Object.assign(new Error(`${program} failed with status ${exitCode}: ${stderr.trim()}`), { code: FAILED });
}

/** Nothing if Slurm does not know the job: it forgets one some minutes after its end. */
export async function find(ctx: Context, { name, env }: Handle): Promise<{ id: number; state: string } | undefined> {
  const args = ["--noheader", "--me", "--all", "--states=all", `--name=${name}`, "--sort=i", "--format=%i %T %N"];
  const lines = (await slurm(ctx, env, "squeue", args)).split("\n");
  // Slurm lists a submission that it refused too, as a job that failed on no node.
  const [, id, state] = /^(\d+) (\w+)/.exec(lines.find((line) => !/^\d+ FAILED\s*$/.test(line)) ?? "") ?? [];
  return state === undefined ? undefined : { id: Number(id), state };
}
