import type { ErrorInfo } from "../../src/errors.ts";
import type { Contract, Criterion } from "../../src/formats/contract.ts";
import type { Producer } from "../../src/values/artifact.ts";
import type { CallResult } from "../../src/values/result.ts";
import type { RunStatus, Store, StoredRun } from "../store/index.ts";

export interface StepReport extends CallResult {
  id: string;
  capability: string;
  /** Set when the step was an attempt at an evaluation. Only then are its metrics trusted. */
  evaluationId?: string;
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
  usage: Record<string, number>;
  plugins: Producer[];
  startedAt: string;
  endedAt?: string;
  error?: ErrorInfo;
}

export interface RunReport extends RunSummary {
  steps: StepReport[];
  acceptance: Verdict[];
}

export function summaryOf({ id, startedAt, endedAt, ...run }: StoredRun): RunSummary {
  const time = (ms: number) => new Date(ms).toISOString();
  return { runId: id, ...run, startedAt: time(startedAt), ...(endedAt !== undefined && { endedAt: time(endedAt) }) };
}

export function readReport(store: Store, runId: string): RunReport {
  const summary = summaryOf(store.runs.get(runId));
  const steps = store.runs.steps<StepReport>(runId).map(({ result }) => result);
  const { acceptance } = store.runs.contract(runId) as unknown as Contract;
  return { ...summary, steps, acceptance: judge(acceptance, steps) };
}

/** The attempt that counts: the last. */
function counted(evaluationId: string | undefined, steps: StepReport[]): StepReport | undefined {
  return steps.findLast((step) => step.evaluationId === evaluationId);
}

export function trustedMetrics(evaluationIds: string[], steps: StepReport[]): Record<string, number> {
  return Object.fromEntries(
    evaluationIds.flatMap((id) =>
      Object.entries(counted(id, steps)?.metrics ?? {}).map(([name, value]) => [
        evaluationIds.length > 1 ? `${id}.${name}` : name,
        value,
      ]),
    ),
  );
}

export function judge(criteria: Criterion[], steps: StepReport[]): Verdict[] {
  return criteria.map((criterion) => {
    const { metric, step, evaluation, min = Number.NEGATIVE_INFINITY, max = Number.POSITIVE_INFINITY } = criterion;
    const source = step === undefined ? counted(evaluation, steps) : steps.find(({ id }) => id === step);
    const value = source && Object.hasOwn(source.metrics, metric) ? (source.metrics[metric] as number) : null;
    return { ...criterion, value, passed: value !== null && value >= min && value <= max };
  });
}
