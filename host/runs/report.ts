import type { ErrorInfo } from "../../src/errors.ts";
import type { ContractEvaluation, Criterion } from "../../src/formats/contract.ts";
import type { Producer } from "../../src/values/artifact.ts";
import { basisOf, type ScoreBasis } from "../../src/values/holdout.ts";
import type { JsonObject } from "../../src/values/json.ts";
import type { CallResult } from "../../src/values/result.ts";
import type { Attempt, Counted, RunStatus, Store, StoredRun, StoredStep } from "../store/index.ts";
import { parseInSteps } from "../store/json-pieces.ts";
import { collect, inTurns, type Steps } from "../store/turns.ts";
import { readSetup } from "./setup.ts";

export interface StepReport extends CallResult {
  id: string;
  capability: string;
  /** Empty for a `generates_targets` step, whose inputs are private. */
  inputs: JsonObject;
  /** Whether an evaluator gave `metrics`. If not, they are the plugin's own word. */
  trusted: boolean;
  /** Set when the step spent an attempt at an evaluation. */
  evaluationId?: string;
  attemptId?: string;
  /** The id of the artifact that holds the code, where a reasoner wrote it. */
  candidate?: string;
  /** Of a failed step: whether the run fails with it. A reasoner goes on after most. */
  endsRun?: boolean;
  endedAt: string;
}

/** A step has begun, with `fraction` 0, or its plugin has called `ctx.progress`. `message` is the plugin's text. */
export interface StepProgress {
  step: string;
  fraction: number;
  message: string;
}

export interface Verdict extends Criterion {
  /** `null` if no step gave it. */
  value: number | null;
  passed: boolean;
}

export interface RunSummary {
  runId: string;
  name: string;
  status: RunStatus;
  /** Trusted ones only. With several evaluations, each name is `evaluation.metric`. */
  metrics: Record<string, number>;
  /** For each evaluation in `metrics`: whether its score is feedback or final, and how many rows it is from. */
  scores: (ScoreBasis & { evaluationId: string })[];
  usage: Record<string, number>;
  budget: { name: string; limit: number; used: number }[];
  plugins: Producer[];
  startedAt: string;
  endedAt?: string;
  error?: ErrorInfo;
}

export interface EvaluationReport extends Pick<ContractEvaluation, "evaluator" | "maxCalls" | "best"> {
  id: string;
  holdout: number;
  /** The step whose attempt counts, and its metrics: the final ones once the run has ended. */
  step: string | null;
  metrics: Record<string, number>;
  /** `null` while there is no score. */
  basis: ScoreBasis | null;
  /** Oldest first, each with the score that it was told. */
  attempts: (Pick<Attempt, "status" | "metrics" | "scored" | "artifactId"> & { time: string; basis: ScoreBasis })[];
}

/** A report without its steps. */
export interface RunOverview extends RunSummary {
  evaluations: EvaluationReport[];
  acceptance: Verdict[];
  stepCount: number;
  /** Steps that have begun and have no result: those in flight, or those that a pause or a crash cut short. */
  unfinished: { id: string; capability: string; isAction: boolean }[];
}

export interface RunReport extends RunOverview {
  steps: StepReport[];
}

const iso = (ms: number) => new Date(ms).toISOString();

function basisOfCounted(counted: Counted | undefined): ScoreBasis | null {
  return counted && Object.keys(counted.metrics).length > 0 ? (counted.basis ?? basisOf({})) : null;
}

/** The attempt that a step spent, if it did. */
export function attemptOf(store: Store, runId: string, step: string): Attempt | undefined {
  const id = store.runs.step<StepReport>(runId, step)?.result.attemptId;
  return id === undefined ? undefined : store.attempts.find(id);
}

/** A step's score on the held-back rows, once the close has stored one. */
export function finalOf(store: Store, runId: string, step: string): Pick<Counted, "metrics" | "basis"> | undefined {
  const final = attemptOf(store, runId, step)?.final;
  return final && { metrics: final.metrics, basis: { ...basisOf(final.diagnostics), kind: "final" } };
}

export function summaryOf({ id, startedAt, endedAt, budget, counted, hidesScores, ...run }: StoredRun): RunSummary {
  const used = new Map(Object.entries(run.usage));
  return {
    runId: id,
    ...run,
    scores: counted.flatMap((each) => {
      const basis = basisOfCounted(each);
      return basis ? [{ evaluationId: each.evaluationId, ...basis }] : [];
    }),
    budget: Object.entries(budget).map(([name, limit]) => ({ name, limit, used: used.get(name) ?? 0 })),
    startedAt: iso(startedAt),
    ...(endedAt !== undefined && { endedAt: iso(endedAt) }),
  };
}

function attemptReport({ time, status, metrics, diagnostics, scored, artifactId }: Attempt) {
  return { time: iso(time), status, metrics, basis: basisOf(diagnostics), scored, ...(artifactId && { artifactId }) };
}

export async function readOverview(store: Store, runId: string): Promise<RunOverview> {
  const run = store.runs.get(runId);
  const { contract } = readSetup(store, runId);
  const made = new Map<string, EvaluationReport["attempts"]>();
  for (const id of Object.keys(contract.evaluations)) {
    const each = store.evaluations.find({ id, runId }) ? store.attempts.each({ id, runId }) : [];
    made.set(id, await inTurns(collect(each, attemptReport)));
  }
  const evaluations = Object.entries(contract.evaluations).map(([id, { evaluator, maxCalls, best, holdout = 0 }]) => {
    const counted = run.counted.find(({ evaluationId }) => evaluationId === id);
    const { step = null, metrics = {} } = counted ?? {};
    const attempts = made.get(id) ?? [];
    return {
      id,
      evaluator,
      maxCalls,
      holdout,
      ...(best && { best }),
      step,
      metrics,
      basis: basisOfCounted(counted),
      attempts,
    };
  });
  const unfinished = [...store.runs.state.steps<{ capability?: string; isAction: boolean }>(runId)].flatMap(
    ([id, { capability, isAction }]) => (capability === undefined ? [] : [{ id, capability, isAction }]),
  );
  const acceptance = judge(store, runId, contract.acceptance, run.counted);
  return { ...summaryOf(run), evaluations, acceptance, stepCount: store.runs.countSteps(runId), unfinished };
}

export async function readReport(store: Store, runId: string): Promise<RunReport> {
  const overview = await readOverview(store, runId);
  const steps: StepReport[] = [];
  await forEachStep(store, runId, ({ result }) => void steps.push(result));
  return { ...overview, steps };
}

/** In the contract's order, taking turns with the event loop. It stops when `visit` gives `false`. */
export function forEachStep(
  store: Store,
  runId: string,
  visit: (step: StoredStep<StepReport>) => unknown,
  from = 0,
): Promise<void> {
  function* read(): Steps {
    for (const text of store.runs.stepTexts(runId, from)) {
      if (visit((yield* parseInSteps(text)) as StoredStep<StepReport>) === false) return;
      yield;
    }
  }
  return inTurns(read());
}

export function judge(store: Store, runId: string, criteria: Criterion[], counted: Counted[]): Verdict[] {
  return criteria.map((criterion) => {
    const { metric, step, evaluation, min = Number.NEGATIVE_INFINITY, max = Number.POSITIVE_INFINITY } = criterion;
    const source =
      step === undefined
        ? counted.find(({ evaluationId }) => evaluationId === evaluation)
        : (finalOf(store, runId, step) ?? store.runs.step<StepReport>(runId, step)?.result);
    const value = source && Object.hasOwn(source.metrics, metric) ? (source.metrics[metric] as number) : null;
    return { ...criterion, value, passed: value !== null && value >= min && value <= max };
  });
}
