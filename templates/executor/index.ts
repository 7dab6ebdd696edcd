import { defineExecutor } from "glovebox/sdk";

// For a scheduler whose jobs outlast a call, give submit, poll, cancel and collectOutputs in place of executeJob.
export default defineExecutor({
  async executeJob(job, ctx) {
    const [program, ...args] = job.command;
    const began = Date.now();
    const { exitCode } = await ctx.exec(program, args, {
      env: job.env,
      stdoutFile: "stdout.txt",
      stderrFile: "stderr.txt",
      timeoutMs: job.timeoutSeconds && Math.ceil(job.timeoutSeconds * 1000),
      memoryMb: job.resources.memoryMb,
    });
    return { exitCode, observations: { seconds: (Date.now() - began) / 1000 } };
  },
});
