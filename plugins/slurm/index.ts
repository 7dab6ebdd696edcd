import { defineExecutor, type Job, type JobResult, type Json } from "glovebox/sdk";
import { find, type Handle, isOutOfReach, slurm } from "./queue.ts";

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

export default defineExecutor<Handle>({
  async submit(job, key, ctx) {
    const handle: Handle = { name: `glovebox-${key}`, id: null, env: job.launch?.env ?? {} };
    // This comes first also because it is refused, with the mend, where there is no `launch`.
    const known = await find(ctx, handle).catch((error) => {
      // A job that has begun needs only its name, so an outage must not cost it its work.
      if (!job.launch?.hasStarted || !isOutOfReach(error)) throw error;
    });
    if (!job.launch) throw new Error("The executor was unjailed only after the job began. Try again.");
    if (known || job.launch.hasStarted) return { ...handle, id: known?.id ?? null };
    const args = [...optionsFor(job, ctx.config.sbatch), `--job-name=${handle.name}`, job.launch.script];
    return { ...handle, id: Number.parseInt(await slurm(ctx, handle.env, "sbatch", args), 10) };
  },

  async poll(handle, ctx) {
    try {
      const job = await find(ctx, handle);
      if (!job || Object.hasOwn(ENDINGS, job.state)) return "done";
      ctx.progress(0, `Slurm job ${job.id}: ${job.state.toLowerCase()}`);
      return job.state === "PENDING" ? "pending" : "running";
    } catch (error) {
      if (!isOutOfReach(error)) throw error;
      ctx.progress(0, error.message);
      return "running";
    }
  },

  async cancel({ name, env }, ctx) {
    await slurm(ctx, env, "scancel", [`--name=${name}`]);
  },

  async collectOutputs(handle, ctx) {
    const job = await find(ctx, handle).catch((error) => (isOutOfReach(error) ? undefined : Promise.reject(error)));
    return { ...(job && ENDINGS[job.state]), observations: { job_id: handle.id } };
  },
});

/** Of the job, only numbers go in. `operators` are the operator's own options, such as a partition. */
function optionsFor({ resources: { cpus, memoryMb }, timeoutSeconds }: Job, operators: Json = []): string[] {
  if (!Array.isArray(operators) || !operators.every((option) => typeof option === "string" && /^--\w/.test(option))) {
    throw new Error('config.custom.sbatch must be a list of long options, such as ["--partition=short"].');
  }
  return [
    ...(operators as string[]),
    ...["--parsable", "--no-requeue", "--nodes=1", "--ntasks=1", "--chdir=/", "--output=/dev/null"],
    `--cpus-per-task=${cpus}`,
    ...(memoryMb ? [`--mem=${memoryMb}M`] : []),
    ...(timeoutSeconds ? [`--time=${Math.ceil(timeoutSeconds / 60) + SPARE_MINUTES}`] : []),
  ];
}
