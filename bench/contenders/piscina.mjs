import { availableParallelism } from "node:os";
import { Piscina } from "piscina";
import { jobModule } from "../harness/jobs.mjs";

/** The options that bear on speed. Which are best depends on the load and the machine, so each is tried. */
export function settings({ lanes = 1, hasDefaults }) {
  if (hasDefaults) return [{}];
  const sizes = lanes > 1 ? [1, availableParallelism()] : [1];
  const tried = sizes.flatMap((threads) => ["sync", "disabled"].map((atomics) => [threads, atomics, lanes]));
  if (lanes > 1) tried.push([availableParallelism(), "sync", 1]);
  return tried.map(([threads, atomics, perThread]) => ({
    minThreads: threads,
    maxThreads: threads,
    concurrentTasksPerWorker: Math.ceil(perThread / threads),
    atomics,
    recordTiming: false,
  }));
}

export function open({ job }, setting) {
  const pool = new Piscina({ filename: jobModule(job), ...setting });
  return { call: (inputs) => pool.run(inputs), close: () => pool.destroy() };
}
