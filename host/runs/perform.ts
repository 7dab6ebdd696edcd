// How one step is performed, once it has passed every check and has its share of the budget.
import type { CallResult } from "../../src/values/result.ts";
import type { Scope } from "../../src/values/scope.ts";
import type { Execution } from "../calls/attempt.ts";
import type { Placement } from "../calls/jobs.ts";
import type { Sandbox } from "../calls/sandbox.ts";
import type { Durability } from "../executors/job.ts";
import type { Saved } from "../executors/lifecycle.ts";
import type { Catalogue } from "../registry/registry.ts";
import type { Store } from "../store/index.ts";
import { isBegun } from "./book.ts";

/** Artifacts are stored in one transaction with `execution.step.keep`. */
export async function perform(
  sandbox: Sandbox,
  execution: Execution,
  durability: Durability,
  placement: Placement | undefined,
): Promise<CallResult> {
  if (!placement && execution.plugin.manifest.type !== "executor") return sandbox.execute(execution);
  return (await import("../calls/jobs.ts")).runJob(sandbox, execution, durability, placement);
}

/** The jobs that a run has handed to a scheduler, and not collected. */
export function openJobs(store: Store, runId: string): Saved[] {
  const states = [...store.runs.state.steps<object>(runId).values()];
  return states.flatMap((state) => (isBegun(state) && state.saved ? [state.saved] : []));
}

/** Never rejects. A launched job that this misses stops itself when the run's folders are erased. */
export async function abandonJobs(sandbox: Sandbox, catalogue: Catalogue, scope: Scope, jobs: Saved[]): Promise<void> {
  await Promise.allSettled(
    jobs.map(async (saved) => {
      const executor = catalogue.plugin(saved.executor);
      if (executor) await (await import("../calls/jobs.ts")).abandonJob(sandbox, executor, scope, saved);
    }),
  );
}
