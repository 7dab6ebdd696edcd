import type { Context } from "glovebox/sdk";

/** A job is found by its name, which holds its key: Slurm reuses ids, and an id may never have been stored. */
export interface Handle {
  name: string;
  /** Null if Slurm had forgotten the job before its id was stored. */
  id: number | null;
  env: Record<string, string>;
  /** The clusters that may have it, if that is not simply the local one. */
  clusters?: string[];
}

export interface QueuedJob {
  id: number;
  state: string;
  /** Why it is pending. */
  reason: string;
  /** Those in which it may run. */
  partitions: string[];
  cluster: string | undefined;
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

/** One cluster at a time, since scancel takes no more. */
function on(cluster: string | undefined, args: string[]): string[] {
  return cluster === undefined ? args : [`--clusters=${cluster}`, ...args];
}

/** Nothing if Slurm does not know the job: it forgets one some minutes after its end. */
export async function find(ctx: Context, { name, env, clusters }: Handle): Promise<QueuedJob | undefined> {
  const args = ["--noheader", "--me", "--all", "--states=all", `--name=${name}`, "--sort=i", "--format=%i|%T|%N|%P|%r"];
  for (const cluster of clusters ?? [undefined]) {
    const listed = await slurm(ctx, env, "squeue", on(cluster, args));
    const rows = listed.matchAll(/^(\d+)\|(\w+)\|(.*?)\|(.*?)\|(.*)$/gm);
    for (const [, id, state = "", nodes, named = "", reason = ""] of rows) {
      // Slurm lists a submission that it refused too, as a job that failed on no node.
      if (state !== "FAILED" || nodes) return { id: Number(id), state, reason, partitions: named.split(","), cluster };
    }
  }
  return undefined;
}

export async function cancel(ctx: Context, { name, env, clusters }: Handle): Promise<void> {
  for (const cluster of clusters ?? [undefined]) await slurm(ctx, env, "scancel", on(cluster, [`--name=${name}`]));
}
