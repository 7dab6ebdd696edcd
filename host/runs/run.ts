import { type ErrorInfo, errorInfo } from "../../src/errors.ts";
import { sourcesOf, type Task, tasksOf } from "../../src/formats/contract.ts";
import type { Placement } from "../executors/placed.ts";
import type { RunStatus } from "../store/index.ts";
import { collect, inTurns } from "../store/turns.ts";
import { abandonJobs } from "./abandon.ts";
import { type RunContext, resolveReferences } from "./context.ts";
import { type Close, closeEvaluations, ensureEvaluation, scoreFinals } from "./evaluations.ts";
import { Reasoning } from "./reason.ts";
import { openJobs } from "./record.ts";
import { judge } from "./report.ts";
import { schedule } from "./schedule.ts";
import { takeStep } from "./step.ts";

/** How often the driver looks for a request from another process, and at the clock. */
const WATCH_MS = 50;
/** A crash forgets at most this much wall time. */
const SAVE_MS = 1000;

/** Drives a run from where it stands to its verdict or a pause, and stores which. */
export async function drive(run: RunContext): Promise<RunStatus> {
  const { store, scope, record, control, setup } = run;
  const stopWatching = watch(run);
  let isComplete = false;
  let error: ErrorInfo | undefined;
  try {
    isComplete = await work(run);
  } catch (thrown) {
    error = errorInfo(thrown);
    // The kernel was closed during a check of targets, which a resume makes again.
    if (control.isPausing && (error.code === "CANCELLED" || error.code === "UNAVAILABLE")) error = undefined;
    else if (error.code === "STORE_FAILED") {
      // A full disk is no verdict. The run stays as the store has it, and can be resumed.
      await store.write(() => store.runs.update(scope.runId, { status: "paused" }));
      throw thrown;
    }
  } finally {
    stopWatching();
  }

  error ??= record.failure?.error;
  let close: Close | undefined;
  if (isComplete || error || !control.isPausing) {
    try {
      close = await scoreFinals(run.calls.sealed, run.plugins, scope.runId, record.standing.counted);
      if (isComplete) error ??= close.error;
    } catch (thrown) {
      // Where the kernel is closing, the run pauses, and a resume scores it.
      if (isComplete && !control.isPausing) error ??= errorInfo(thrown);
      isComplete = false;
    }
  }

  const jobs = openJobs(store, scope.runId);
  const verdict = await store.write(() => {
    if (store.runs.state.request(scope.runId) === "cancel") control.ask("cancel");
    const { standing } = record;
    if (!isComplete && !error && control.isPausing) {
      return store.runs.update(scope.runId, { ...standing, status: "paused" }).status;
    }
    close?.keep();
    const scores = closeEvaluations(store, scope.runId, standing.counted);
    let status: RunStatus = "failed";
    if (isComplete && !error) {
      const verdicts = judge(store, scope.runId, setup.contract.acceptance, scores.counted);
      status = verdicts.every(({ passed }) => passed) ? "succeeded" : "rejected";
    } else if (control.stop === "cancel") {
      status = "cancelled";
      error = { code: "CANCELLED", message: "The run was cancelled." };
    } else error ??= errorInfo(record.budget.exceeded("wall_seconds", "none is left"));
    return store.runs.update(scope.runId, { ...standing, ...scores, status, error }).status;
  });
  for (const { plugin, message } of verdict === "paused"
    ? []
    : await abandonJobs(run.calls.invoker, run.plugins, scope, jobs)) {
    process.emitWarning(`A job of ${plugin} may still be with its scheduler: ${message}`, "GloveboxWarning");
  }
  return verdict;
}

/** Says whether all of it was done. */
async function work(run: RunContext): Promise<boolean> {
  const { setup, record, control, limits } = run;
  const { evaluations, reasoner } = setup.contract;
  const positions = new Map<string, number>();
  const place = (task: Task) => {
    positions.set(task.id, positions.size);
    return task;
  };
  const tasks = await inTurns(collect(tasksOf(setup.contract), place));
  const defineReady = async () => {
    for (const [id, evaluation] of Object.entries(evaluations)) {
      if (sourcesOf(evaluation).every((step) => record.finished.has(step))) await ensureEvaluation(run, id);
    }
  };
  const goesOn = () => !record.failure && !control.stop;

  if (!record.failure) await defineReady();
  const open = tasks.filter(({ id }) => !record.finished.has(id));
  await schedule(goesOn() ? open : [], limits.stepsAtOnce, async (task) => {
    await takeTask(run, task, positions.get(task.id) as number);
    return goesOn();
  });
  if (record.failure || open.some(({ id }) => !record.finished.has(id))) return false;
  await defineReady();
  return reasoner ? new Reasoning(run, reasoner, tasks.length).drive() : true;
}

function takeTask(run: RunContext, task: Task, position: number): Promise<unknown> {
  const { id, capability, inputs, artifacts } = task;
  const prepare = async () => {
    if (run.plugins.resolve(capability).kind === "evaluation")
      await ensureEvaluation(run, inputs.evaluation_id as string);
    return { catalogue: run.plugins, artifacts: resolveReferences(run, artifacts) };
  };
  return takeStep(run, {
    id,
    position,
    capability,
    inputs,
    isWritten: true,
    placement: placementOf(run, task),
    prepare,
  });
}

function placementOf({ setup, plugins }: RunContext, { index, capability }: Task): Placement | undefined {
  const { executor, resources = { cpus: 1 } } = setup.contract.steps[index] ?? {};
  if (executor === undefined) return undefined;
  const packed = setup.packages[plugins.resolve(capability).plugin.manifest.id] as Placement["packed"];
  return { executor: plugins.resolve(executor).plugin, packed, resources };
}

function watch({ store, scope, record, control }: RunContext): () => void {
  // With no store to write to, nothing that the run does would be kept.
  const giveUp = () => control.ask("close");
  let savedAt = performance.now();
  const timer = setInterval(() => {
    if (record.budget.leftOf("wall_seconds") === 0) control.ask("time");
    try {
      const request = store.runs.state.request(scope.runId);
      if (request) control.ask(request);
      if (performance.now() - savedAt < SAVE_MS) return;
      savedAt = performance.now();
      record.saveSoon().catch(giveUp);
    } catch {
      giveUp();
    }
  }, WATCH_MS);
  return () => clearInterval(timer);
}
