import { defineExecutor } from "glovebox/sdk";

export default defineExecutor({
  executeJob: ({ command: [program, ...args], env, timeoutSeconds, resources }, ctx) =>
    ctx.exec(program, args, {
      env,
      stdoutFile: "stdout.txt",
      stderrFile: "stderr.txt",
      timeoutMs: timeoutSeconds && Math.ceil(timeoutSeconds * 1000),
      memoryMb: resources.memoryMb,
    }),
});
