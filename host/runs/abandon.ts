// Jobs that a run has submitted and will not collect.
import { messageOf } from "../../src/errors.ts";
import type { LogLine } from "../../src/values/result.ts";
import type { Scope } from "../../src/values/scope.ts";
import type { Saved } from "../executors/lifecycle.ts";
import type { Invoker } from "../invoke/invoke.ts";
import type { Catalogue } from "../registry/registry.ts";

/**
 * Cancels each, and gives a warning for each that failed. It never rejects. A launched job that this misses stops itself
 * when the run's folders are erased.
 */
export async function abandonJobs(
  invoker: Invoker,
  catalogue: Catalogue,
  scope: Scope,
  jobs: Saved[],
): Promise<LogLine[]> {
  const abandon = async (saved: Saved) => {
    const executor = catalogue.plugin(saved.executor);
    if (!executor) throw new Error("the executor cannot be loaded.");
    return (await import("../calls/job.ts")).abandonJob(invoker, executor, scope, saved);
  };
  const warnings = jobs.map(async (saved): Promise<LogLine[]> => {
    const message = await abandon(saved).catch((error) => `cancel() failed: ${messageOf(error)}`);
    return message ? [{ plugin: saved.executor, call: null, level: "warn", message }] : [];
  });
  return (await Promise.all(warnings)).flat();
}

/** Finds such a warning among a step's logs. */
export function isFailedCancel({ call, message }: LogLine): boolean {
  return call === null && message.startsWith("cancel() failed:");
}
