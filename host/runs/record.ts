import { type ErrorInfo, errorInfo } from "../../src/errors.ts";
import { type Limits, limitExceeded } from "../../src/limits.ts";
import type { ArtifactRecord } from "../../src/values/artifact.ts";
import { basisOf } from "../../src/values/holdout.ts";
import { PartCounter } from "../../src/values/parts.ts";
import { type Amounts, type Budget, RunBudget } from "../budget/run-budget.ts";
import type { Saved } from "../executors/lifecycle.ts";
import { countInSteps } from "../services/json.ts";
import {
  type Counted,
  countedAttempt,
  type Standing,
  type Store,
  type StoredRun,
  type StoredStep,
} from "../store/index.ts";
import { parseInSteps, stringifyInSteps } from "../store/json-pieces.ts";
import type { Steps } from "../store/turns.ts";
import type { StepReport } from "./report.ts";
import type { StoredContract } from "./setup.ts";

const BYTES_A_PART = 8;

/** A step that has begun and not finished. It is stored before any of the plugin's work starts. */
export interface Begun {
  capability: string;
  position: number;
  /** Its plugin changes the world, so it must not run twice unasked. */
  isAction: boolean;
  /** What it is charged if its driver dies. */
  reserved: Amounts;
  /** The job that it has submitted. A step that has one is picked up, and not begun again. */
  saved?: Saved;
}

/** As much of a finished step as later ones need. */
export interface Finished {
  outputs: Pick<ArtifactRecord, "id" | "name">[];
  hidden: NonNullable<StoredStep["hidden"]>;
}

/** The jobs that a run has handed to a scheduler, and not collected. */
export function openJobs(store: Store, runId: string): Saved[] {
  const states = [...store.runs.state.steps<object>(runId).values()];
  return states.flatMap((state) => (isBegun(state) && state.saved ? [state.saved] : []));
}

export function isBegun(state: object): state is Begun {
  return "reserved" in state;
}

/** With several evaluations, each metric's name is `evaluation.metric`. */
export function standingOf(
  { evaluations }: Pick<StoredContract, "evaluations">,
  counted: Counted[],
): Omit<Standing, "usage"> {
  const isAlone = Object.keys(evaluations).length === 1;
  const metrics = counted.flatMap(({ evaluationId, metrics }) =>
    Object.entries(metrics).map(([name, value]) => [isAlone ? name : `${evaluationId}.${name}`, value]),
  );
  return { counted, metrics: Object.fromEntries(metrics) };
}

/** Many small values take more room than their text. */
function* memoryFor(text: string): Steps<number> {
  return Math.max(text.length, (yield* countInSteps(new PartCounter(text))) * BYTES_A_PART);
}

function withoutData(report: StepReport, limits: Limits): StepReport {
  const problem = "The run's results are too large. Return large data as artifacts";
  const error = errorInfo(limitExceeded(problem, limits, "runResultBytes"));
  const artifacts = report.artifacts.map((record) => ({ ...record, metadata: {} }));
  // An attempt's are a few numbers, which say what its score is from.
  const observations = report.trusted ? report.observations : {};
  return { ...report, inputs: {}, observations, logs: [], artifacts, success: false, error, endsRun: true };
}

/** The durable account of one run: its finished steps, its begun ones, its budget and its scores. */
export class RunRecord {
  readonly budget: RunBudget;
  readonly finished = new Map<string, Finished>();
  readonly begun = new Map<string, Begun>();
  /** The failed step that ends the run: the first in the contract's order, whichever ended first. */
  failure: { position: number; error: ErrorInfo } | undefined;
  /** What the finished steps would take in memory, as the run's report holds them. */
  #resultBytes = 0;
  readonly #store: Store;
  readonly #limits: Limits;
  readonly #runId: string;
  readonly #evaluations: StoredContract["evaluations"];
  readonly #counted: Map<string, Counted>;
  #saving: Promise<void> | undefined;

  /** Only for the run's driver, which must then call `read` and `takeOver`. */
  constructor(store: Store, run: StoredRun, { evaluations }: StoredContract, limits: Limits) {
    this.#limits = limits;
    this.#store = store;
    this.#runId = run.id;
    this.#evaluations = evaluations;
    this.#counted = new Map(run.counted.map((counted) => [counted.evaluationId, counted]));
    this.budget = new RunBudget(run.budget, run.usage);
  }

  *read(): Steps {
    for (const text of this.#store.runs.stepTexts(this.#runId)) {
      this.#note((yield* parseInSteps(text)) as StoredStep<StepReport>, yield* memoryFor(text));
      yield;
    }
  }

  /** Call it inside a write. */
  takeOver(): void {
    for (const [id, state] of this.#store.runs.state.steps<object>(this.#runId)) {
      if (!isBegun(state)) continue;
      // Nobody knows what a lost step used, so all that it reserved stays spent.
      const isLost = state.saved === undefined;
      if (isLost) for (const [name, amount] of Object.entries(state.reserved)) this.budget.charge(name, amount);
      this.begin(id, isLost ? { ...state, reserved: {} } : state);
    }
    this.save();
  }

  get standing(): Standing {
    const scores = standingOf({ evaluations: this.#evaluations }, [...this.#counted.values()]);
    return { ...scores, usage: this.budget.usage };
  }

  /** The budget as a call has it: each charge is stored as soon as the store is free, and told to `onCharge`. */
  forCall(onCharge?: Budget["charge"]): Budget {
    const { budget } = this;
    return {
      limits: (name) => budget.limits(name),
      requireLeft: (name) => budget.requireLeft(name),
      charge: (name, amount) => {
        onCharge?.(name, amount);
        budget.charge(name, amount);
        // If this fails, so does the driver's next save, which stops the run.
        this.saveSoon().catch(() => {});
      },
    };
  }

  /** Saves in a write of its own. While that waits for the lock, later changes go with it. */
  async saveSoon(): Promise<void> {
    if (!this.#saving && this.#store.tryWrite(() => this.save())) return;
    this.#saving ??= this.#store
      .write(() => this.save())
      .finally(() => {
        this.#saving = undefined;
      });
    await this.#saving;
  }

  /** Call it, `begin` and `finish` inside a write. */
  save(): void {
    this.#store.runs.state.setStanding(this.#runId, this.standing);
  }

  begin(id: string, begun: Begun): void {
    this.#store.runs.state.setStep(this.#runId, id, begun);
    this.begun.set(id, begun);
  }

  /** Gives the report as it was stored. One that the run has no room for loses its data, and ends the run. */
  *finish(given: StoredStep<StepReport>): Steps<StepReport> {
    const limits = this.#limits;
    const text = yield* stringifyInSteps(given);
    const bytes = yield* memoryFor(text);
    const fits = this.#resultBytes + bytes <= limits.runResultBytes;
    const step = fits ? given : { ...given, result: withoutData(given.result, limits) };
    yield* this.#store.runs.putStepInSteps(this.#runId, step, fits ? text : JSON.stringify(step));
    this.#store.runs.state.setStep(this.#runId, step.id, undefined);
    this.#count(step.result);
    this.save();
    this.begun.delete(step.id);
    this.#note(step, fits ? bytes : 0);
    return step.result;
  }

  #note({ id, position, result, hidden = [] }: StoredStep<StepReport>, bytes: number): void {
    this.#resultBytes += bytes;
    this.finished.set(id, { outputs: result.artifacts.map(({ id, name }) => ({ id, name })), hidden });
    const { error, endsRun } = result;
    if (!error || !endsRun || (this.failure && this.failure.position < position)) return;
    this.failure = { position, error: { ...error, message: `Step ${id} failed: ${error.message}` } };
  }

  /** Attempts at one evaluation finish in order. */
  #count({ id: step, evaluationId, metrics, observations, success }: StepReport): void {
    if (evaluationId === undefined) return;
    const { best } = this.#evaluations[evaluationId] ?? {};
    if (best && !success && Object.keys(metrics).length === 0) return;
    const earlier = this.#counted.get(evaluationId);
    const attempts = [...(earlier ? [earlier] : []), { evaluationId, step, metrics, basis: basisOf(observations) }];
    this.#counted.set(evaluationId, countedAttempt(attempts, best) as Counted);
  }
}
