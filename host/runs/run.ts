import { type ErrorInfo, errorInfo } from "../../src/errors.ts";
import { sourcesOf, type Task, tasksOf } from "../../src/formats/contract-tasks.ts";
import type { Limits } from "../../src/limits.ts";
import type { Scope } from "../../src/values/scope.ts";
import type { Calls } from "../calls/calls.ts";
import type { Placement } from "../calls/jobs.ts";
import type { Meter } from "../calls/meter.ts";
import type { SealedCalls } from "../evaluations/sealed.ts";
import type { Opener } from "../registry/entries.ts";
import type { RunStatus, Store } from "../store/index.ts";
import type { Book } from "./book.ts";
import type { Cast } from "./cast.ts";
import type { Control } from "./control.ts";
import { type Close, closeEvaluations, ensureEvaluation, scoreFinals } from "./evaluations.ts";
import { abandonJobs, openJobs } from "./perform.ts";
import { Reasoning } from "./reason.ts";
import { resolveReferences } from "./references.ts";
import { judge, type StepProgress, type StepReport } from "./report.ts";
import { schedule } from "./schedule.ts";
import type { Setup } from "./setup.ts";
import { takeStep } from "./step.ts";

/** How often the driver looks for a request from another process, and at the clock. */
const WATCH_MS = 50;
/** A crash forgets at most this much wall time. */
const SAVE_MS = 1000;

/** What the parts of one driven run share. */
export interface RunContext {
  store: Store;
  limits: Limits;
  calls: Calls;
  sealed: SealedCalls;
  opener: Opener;
  scope: Scope;
  setup: Setup;
  cast: Cast;
  book: Book;
  control: Control;
  meter: Meter;
  tell: { step(step: StepReport): void; progress(progress: StepProgress): void };
}

/** Drives a run from where it stands to its verdict or a pause, and stores which. */
export async function drive(run: RunContext): Promise<RunStatus> {
  const { store, scope, book, control, setup } = run;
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
      store.runs.update(scope.runId, { status: "paused" });
      throw thrown;
    }
  } finally {
    stopWatching();
  }

  error ??= book.failure?.error;
  let close: Close | undefined;
  if (isComplete || error || !control.isPausing) {
    try {
      close = await scoreFinals(run.sealed, run.cast, scope.runId, book.standing.counted);
      if (isComplete) error ??= close.error;
    } catch (thrown) {
      // Where the kernel is closing, the run pauses, and a resume scores it.
      if (isComplete && !control.isPausing) error ??= errorInfo(thrown);
      isComplete = false;
    }
  }

  const jobs = openJobs(store, scope.runId);
  const verdict = store.transaction(() => {
    if (store.runs.state.request(scope.runId) === "cancel") control.ask("cancel");
    const { standing } = book;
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
    } else error ??= errorInfo(book.ledger.exceeded("wall_seconds", "none is left"));
    return store.runs.update(scope.runId, { ...standing, ...scores, status, error }).status;
  });
  if (verdict !== "paused") await abandonJobs(run.calls.sandbox, run.cast, scope, jobs);
  return verdict;
}

/** Says whether all of it was done. */
async function work(run: RunContext): Promise<boolean> {
  const { setup, book, control, limits } = run;
  const { evaluations, reasoner } = setup.contract;
  const tasks = tasksOf(setup.contract);
  const positions = new Map(tasks.map(({ id }, position) => [id, position]));
  const defineReady = async () => {
    for (const [id, evaluation] of Object.entries(evaluations)) {
      if (sourcesOf(evaluation).every((step) => book.finished.has(step))) await ensureEvaluation(run, id);
    }
  };
  const goesOn = () => !book.failure && !control.stop;

  if (!book.failure) await defineReady();
  const open = tasks.filter(({ id }) => !book.finished.has(id));
  await schedule(goesOn() ? open : [], limits.stepsAtOnce, async (task) => {
    await takeTask(run, task, positions.get(task.id) as number);
    return goesOn();
  });
  if (book.failure || open.some(({ id }) => !book.finished.has(id))) return false;
  await defineReady();
  return reasoner ? new Reasoning(run, reasoner, tasks.length).drive() : true;
}

function takeTask(run: RunContext, task: Task, position: number): Promise<unknown> {
  const { id, capability, inputs, artifacts } = task;
  const prepare = async () => {
    const route = run.cast.resolve(capability);
    if (route.isEvaluator) await ensureEvaluation(run, inputs.evaluation_id as string);
    return { catalogue: run.cast, artifacts: resolveReferences(run, artifacts, route.capability.generatesTargets) };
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

function placementOf({ setup, cast }: RunContext, { index, capability }: Task): Placement | undefined {
  const { executor, resources = { cpus: 1 } } = setup.contract.steps[index] ?? {};
  if (executor === undefined) return undefined;
  const packed = setup.packages[cast.resolve(capability).plugin.manifest.id] as Placement["packed"];
  return { executor: cast.resolve(executor).plugin, packed, resources };
}

function watch({ store, scope, book, control }: RunContext): () => void {
  let savedAt = performance.now();
  const timer = setInterval(() => {
    if (book.ledger.leftOf("wall_seconds") === 0) control.ask("time");
    try {
      const request = store.runs.state.request(scope.runId);
      if (request) control.ask(request);
      if (performance.now() - savedAt < SAVE_MS) return;
      savedAt = performance.now();
      book.save();
    } catch {
      // With no store to write to, nothing that the run does would be kept.
      control.ask("close");
    }
  }, WATCH_MS);
  return () => clearInterval(timer);
}
