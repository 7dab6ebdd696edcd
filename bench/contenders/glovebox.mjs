// The built package, with default settings.
import { mkdtempSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { Kernel } from "../../dist/index.js";
import { pluginFolder, scratch } from "../harness/jobs.mjs";
import { CACHE } from "../harness/questions.mjs";

/** Longer than the kernel waits before it writes its call log. */
export const LOG_WRITTEN_MS = 300;

export const newDataDir = () => mkdtempSync(scratch("data-"));

/** Where the machine has a jail it is used. Where it has none the report says so, and worker plugins still run. */
export const PLUGIN_OPTIONS = process.env.BENCH_JAILED === "true" ? {} : { unjailed: true };

export function openKernel({ job, runtime }, dataDir = newDataDir()) {
  return Kernel.open({ dataDir, plugins: [{ path: pluginFolder(job, runtime), ...PLUGIN_OPTIONS }] });
}

export function observationsOf({ error, observations }) {
  if (error) throw new Error(`${error.code}: ${error.message}`);
  return observations;
}

export async function open(task) {
  const kernel = await openKernel(task);
  const users = [];
  return {
    call(inputs, scope = 0) {
      users[scope] ??= `user-${scope}`;
      const options = { userId: users[scope], sessionId: "session", traceId: `trace-${inputs.n}` };
      if (task.job === "lookups") options.cache = CACHE;
      return kernel.call("bench", inputs, options).then(observationsOf);
    },
    /** Waits for the last of the call log, and gives the CPU time that this cost the kernel. */
    async drain() {
      const before = process.cpuUsage();
      await sleep(LOG_WRITTEN_MS);
      const { user, system } = process.cpuUsage(before);
      return (user + system) / 1000;
    },
    close: () => kernel.close(),
  };
}
