import { defineExecutor, type Job, type JobResult, type Json } from "glovebox/sdk";
import { cancel, find, type Handle, isOutOfReach, type QueuedJob, slurm } from "./queue.ts";

/** The script keeps the job's time to the second. Slurm counts whole minutes, and must leave it room to start. */
const SPARE_MINUTES = 1;

const lost = (why: string): JobResult => ({ error: { code: "JOB_LOST", message: `Slurm ended the job: ${why}.` } });

/** The states in which a job has ended, and what each adds to the script's own record. */
const ENDINGS: Record<string, JobResult> = {
  COMPLETED: {},
  FAILED: {},
  TIMEOUT: { exceeded: "time" },
  DEADLINE: { exceeded: "time" },
  OUT_OF_MEMORY: { exceeded: "memory" },
  CANCELLED: lost("someone cancelled it"),
  PREEMPTED: lost("another job took its place"),
  NODE_FAIL: lost("its node failed"),
  BOOT_FAIL: lost("its node did not boot"),
};

/**
 * Reasons for which a job stays pending until someone changes it or the cluster. Others that look alike, such as
 * PartitionNodeLimit, are also given while nodes are down.
 */
const NEVER_STARTS =
  /^(PartitionTimeLimit|BadConstraints|DependencyNeverSatisfied|(Account|QOS)NotAllowed|(Assoc|QOS)Max\w+Per(Job|Node)\w*|QOSMin\w+)$/;

function refused({ reason }: QueuedJob): JobResult {
  const fix = /Time|Wall/.test(reason)
    ? `It asks for timeout_seconds and ${SPARE_MINUTES} min more. Lower that, or choose another partition or QOS.`
    : "Change its resources, or the options for sbatch.";
  return { error: { code: "JOB_REFUSED", message: `Slurm would never start the job (${reason}). ${fix}` } };
}

export default defineExecutor<Handle>({
  async submit(job, key, ctx) {
    const operators = operatorsOptions(ctx.config.sbatch);
    const env = job.launch?.env ?? {};
    const handle: Handle = { name: `glovebox-${key}`, id: null, env, clusters: clustersOf(operators, env) };
    // This comes first also because it is refused, with the mend, where there is no `launch`.
    const known = await find(ctx, handle).catch((error) => {
      // A job that has begun needs only its name, so an outage must not cost it its work.
      if (!job.launch?.hasStarted || !isOutOfReach(error)) throw error;
    });
    if (!job.launch) throw new Error("The executor was unjailed only after the job began. Try again.");
    const found = (id: number, cluster?: string) => ({ ...handle, id, ...(cluster && { clusters: [cluster] }) });
    if (known) return found(known.id, known.cluster);
    if (job.launch.hasStarted) return handle;
    const args = [...optionsFor(job, operators), `--job-name=${handle.name}`, job.launch.script];
    const [, id, cluster] = /^(\d+)(?:;(\S+))?$/m.exec(await slurm(ctx, env, "sbatch", args)) ?? [];
    return id === undefined ? handle : found(Number(id), handle.clusters && cluster);
  },

  async poll(handle, ctx) {
    try {
      const job = await find(ctx, handle);
      if (!job || Object.hasOwn(ENDINGS, job.state)) return "done";
      const isPending = job.state === "PENDING";
      const why = isPending && job.reason !== "None" ? ` (${job.reason})` : "";
      ctx.progress(0, `Slurm job ${job.id}: ${job.state.toLowerCase()}${why}`);
      if (!isPending) return "running";
      // With several partitions, the reason may be that of one alone, while the job waits for its turn in another.
      return job.partitions.length === 1 && NEVER_STARTS.test(job.reason) ? "done" : "pending";
    } catch (error) {
      if (!isOutOfReach(error)) throw error;
      ctx.progress(0, error.message);
      return "running";
    }
  },

  cancel: (handle, ctx) => cancel(ctx, handle),

  async collectOutputs(handle, ctx) {
    const job = await find(ctx, handle).catch((error) => (isOutOfReach(error) ? undefined : Promise.reject(error)));
    const observations = { job_id: handle.id };
    if (job?.state !== "PENDING") return { ...(job && ENDINGS[job.state]), observations };
    await cancel(ctx, handle);
    return { ...refused(job), observations };
  },
});

/** The operator's own options, such as a partition. */
function operatorsOptions(given: Json = []): string[] {
  if (Array.isArray(given) && given.every((option) => typeof option === "string" && /^--\w/.test(option))) {
    return given as string[];
  }
  throw new Error('config.custom.sbatch must be a list of long options, such as ["--partition=short"].');
}

/** Those among which sbatch will choose. */
function clustersOf(operators: string[], env: Handle["env"]): string[] | undefined {
  const named = operators.flatMap((option) => /^--clusters?=(.+)/.exec(option)?.[1] ?? []).at(-1);
  return (named || env.SBATCH_CLUSTERS || env.SLURM_CLUSTERS || undefined)?.split(",");
}

/** Of the job, only numbers go in. */
function optionsFor({ resources: { cpus, memoryMb }, timeoutSeconds }: Job, operators: string[]): string[] {
  return [
    // By default a job gets the limits of sbatch's own process, which Glovebox keeps low.
    "--propagate=NONE",
    ...operators,
    ...["--parsable", "--no-requeue", "--nodes=1", "--ntasks=1", "--chdir=/", "--output=/dev/null"],
    `--cpus-per-task=${cpus}`,
    ...(memoryMb ? [`--mem=${memoryMb}M`] : []),
    ...(timeoutSeconds ? [`--time=${Math.ceil(timeoutSeconds / 60) + SPARE_MINUTES}`] : []),
  ];
}
