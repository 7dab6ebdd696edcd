import { errorInfo, GloveboxError } from "../../src/errors.ts";
import type { ArtifactRecord } from "../../src/values/artifact.ts";
import type { JsonObject } from "../../src/values/json.ts";
import { type CallResult, failedResult } from "../../src/values/result.ts";
import { atLeast, CANDIDATE_COUNTS, claimOf, countsOf, forBudget } from "../budget/costs.ts";
import type { Amounts, Claim } from "../budget/run-budget.ts";
import type { Step } from "../calls/call.ts";
import type { Placement } from "../executors/placed.ts";
import type { Route } from "../registry/plugin.ts";
import type { Catalogue } from "../registry/registry.ts";
import { atOnce, type Steps } from "../store/turns.ts";
import { abandonJobs } from "./abandon.ts";
import type { RunContext } from "./context.ts";
import type { Flight } from "./control.ts";
import type { StepReport } from "./report.ts";

export interface StepPlan {
  id: string;
  position: number;
  capability: string;
  inputs: JsonObject;
  /** The contract lists it, and no reasoner chose it. */
  isWritten: boolean;
  placement?: Placement | undefined;
  /** Finds what the call needs. What it throws is the step's failure. */
  prepare(): Promise<Prepared>;
}

export interface Prepared {
  catalogue: Catalogue;
  artifacts: Record<string, string>;
  /** The id of the artifact that holds a candidate's code, and how that code is confined. */
  candidate?: { id: string; setup: Step["setup"] };
}

/** Takes one step to its stored report. It gives none if a pause cut the step short. */
export function takeStep(run: RunContext, plan: StepPlan): Promise<StepReport | undefined> {
  return run.control.fly((flight) => new RunStep(run, plan, flight).take());
}

class RunStep implements Step {
  readonly isWritten: boolean;
  readonly parents: string[] = [];
  readonly privateNames: string[];
  readonly placement: Step["placement"];
  readonly setup: Step["setup"];
  readonly durability: Step["durability"];
  readonly #run: RunContext;
  readonly #plan: StepPlan;
  readonly #flight: Flight;
  readonly #metered = new Map<string, number>();
  readonly #startedAt = performance.now();
  #route: Route | undefined;
  #candidate: string | undefined;
  #attemptId: string | undefined;
  #isPickedUp = false;
  /** Set once the step has begun. */
  #claim: Claim | undefined;
  #outcome: { report: StepReport | undefined } | undefined;

  constructor(run: RunContext, plan: StepPlan, flight: Flight) {
    this.#run = run;
    this.#plan = plan;
    this.#flight = flight;
    this.isWritten = plan.isWritten;
    const own = run.setup.privateFiles?.filter((file) => file.startsWith(`${plan.id}/`)) ?? [];
    this.privateNames = own.map((file) => file.slice(plan.id.length + 1));
    this.placement = plan.placement;
    const { record, control, scope, store } = run;
    this.setup = {
      budget: record.forCall((name, amount) => this.#metered.set(name, (this.#metered.get(name) ?? 0) + amount)),
    };
    this.durability = {
      key: `${scope.runId}/${plan.id}`,
      saved: record.begun.get(plan.id)?.saved,
      pickUp: () => {
        this.#isPickedUp = true;
      },
      isPausing: () => control.isPausing,
      async save(saved) {
        const begun = record.begun.get(plan.id);
        if (begun) await store.write(() => record.begin(plan.id, { ...begun, saved }));
        flight.isPaidFor = false;
        if (control.stop) flight.controller.abort();
      },
    };
  }

  async take(): Promise<StepReport | undefined> {
    const { calls, scope, record, listener, store } = this.#run;
    const { id, capability, inputs } = this.#plan;
    let result: CallResult;
    try {
      const { catalogue, artifacts, candidate } = await this.#plan.prepare();
      this.#candidate = candidate?.id;
      if (candidate) this.parents.push(candidate.id);
      Object.assign(this.setup, candidate?.setup);
      this.#route = catalogue.resolve(capability);
      const onProgress = (fraction: number, message: string) => listener.progress({ step: id, fraction, message });
      const options = { runId: scope.runId, artifacts, signal: this.#flight.controller.signal, onProgress };
      result = await calls.call(catalogue, capability, inputs, options, { step: this });
    } catch (error) {
      result = failedResult(errorInfo(error));
    }
    try {
      if (result.error?.code === "STORE_FAILED") throw new GloveboxError("STORE_FAILED", result.error.message);
      if (!this.#outcome) {
        await this.#pauseForOutage(result);
        // A resumed step that is refused would end with its job still running, and no record of it.
        const saved = this.durability?.saved;
        if (saved && !this.#isPickedUp && !this.#staysOpen(result)) {
          result.logs = [...result.logs, ...(await abandonJobs(calls.invoker, this.#run.plugins, scope, [saved]))];
        }
        await store.writeInSteps(() => this.keepInSteps(result));
      }
    } finally {
      if (this.#claim) record.budget.release(this.#claim);
    }
    const report = this.#outcome?.report;
    if (report) listener.step(report);
    return report;
  }

  async admit(estimate?: () => Promise<Amounts>): Promise<void> {
    const { record, control, listener, store } = this.#run;
    const { id, position } = this.#plan;
    const route = this.#route as Route;
    const claim =
      this.#candidate || !estimate
        ? { amounts: this.#counts(!this.#candidate), unbounded: [], needed: [] }
        : claimOf(
            route.plugin.manifest,
            route.capability,
            record.budget.isLimited ? await estimate() : {},
            record.budget,
          );
    await record.budget.reserve(claim);
    if (control.stop) {
      record.budget.release(claim);
      throw new GloveboxError("CANCELLED", "The run was stopped.");
    }
    this.#claim = claim;
    const isAction = route.plugin.manifest.type === "action" && !this.#candidate;
    const saved = record.begun.get(id)?.saved;
    const names = [...Object.keys(claim.amounts), ...claim.unbounded].filter((name) => name !== "wall_seconds");
    const isBudgeted = names.some((name) => record.budget.limits(name));
    this.#flight.isPaidFor = saved === undefined && (isAction || route.kind === "evaluation" || isBudgeted);
    const begun = { capability: route.capability.id, position, isAction, reserved: claim.amounts, saved };
    await store.write(() => record.begin(id, begun));
    listener.progress({ step: id, fraction: 0, message: "" });
  }

  onAttempt(id: string): void {
    this.#attemptId = id;
  }

  keep(result: CallResult, hidden?: ArtifactRecord[]): void {
    atOnce(this.keepInSteps(result, hidden));
  }

  *keepInSteps(result: CallResult, hidden: ArtifactRecord[] = []): Steps {
    const { record, control, store } = this.#run;
    const { id, position, capability, inputs } = this.#plan;
    const route = this.#route;
    if (this.#staysOpen(result)) {
      const begun = record.begun.get(id);
      this.#outcome = { report: undefined };
      if (!this.#claim || !begun || begun.saved !== undefined) return;
      this.#settle(result);
      store.transaction(() => {
        record.begin(id, { ...begun, reserved: {} });
        record.save();
      });
      return;
    }
    const overdraft = record.budget.overdraft(this.#settle(result));
    const outOfTime =
      this.#isCutShort(result) && control.stop === "time" && record.budget.exceeded("wall_seconds", "none is left");
    const refusal = overdraft || outOfTime;
    const error = refusal ? errorInfo(refusal) : result.error;
    const isAttempt = this.#attemptId !== undefined;
    const report: StepReport = {
      ...{ id, capability: route?.capability.id ?? capability },
      inputs: route?.shownInputs(inputs) ?? (this.isWritten ? {} : inputs),
      ...(isAttempt && { evaluationId: inputs.evaluation_id as string, attemptId: this.#attemptId }),
      ...(this.#candidate && { candidate: this.#candidate }),
      trusted: isAttempt,
      ...result,
      ...(error && { success: false, error, endsRun: this.isWritten || overdraft !== undefined }),
      durationMs: performance.now() - this.#startedAt,
      endedAt: new Date().toISOString(),
    };
    const kept = hidden.map(({ id, name, sha256, size }) => ({ id, name, sha256, size }));
    const step = { id, position, result: report, ...(kept.length > 0 && { hidden: kept }) };
    this.#outcome = { report: yield* record.finish(step) };
  }

  #isCutShort({ error }: CallResult): boolean {
    return error !== undefined && this.#flight.controller.signal.aborted;
  }

  /** It gets no report, and a resume takes it again. */
  #staysOpen(result: CallResult): boolean {
    return this.#isCutShort(result) && (this.#run.control.isPausing || !this.#claim);
  }

  /** A model that is down is no verdict on the run. The step is cut short, and so runs again on resume. */
  async #pauseForOutage({ error }: CallResult): Promise<void> {
    const { control, store, scope } = this.#run;
    const asksModel = this.#route?.plugin.manifest.permissions.includes("llm_call");
    if (error?.code !== "UNAVAILABLE" || !asksModel || !this.isWritten || !this.#claim) return;
    const message = `Step ${this.#plan.id} could not finish: ${error.message}`;
    await store.write(() => store.runs.update(scope.runId, { error: { code: error.code, message } }));
    control.ask("pause");
    this.#flight.controller.abort();
  }

  #counts(isAttempt: boolean): Amounts {
    const { plugin, capability } = this.#route as Route;
    if (this.#candidate) return CANDIDATE_COUNTS;
    return { ...countsOf(plugin.manifest, capability), ...(isAttempt && { evaluations: 1 }) };
  }

  /** Charges the step, and gives the names that it used. Where it reports nothing, its estimate stands. */
  #settle({ resourceUsage }: CallResult): string[] {
    if (!this.#claim) return [];
    // A candidate that could report any usage could end the run for all later ones.
    const said = this.#candidate ? {} : { ...this.#claim.amounts, ...forBudget(resourceUsage) };
    const counts = this.#counts(this.#attemptId !== undefined);
    const metered = Object.fromEntries(
      [...this.#metered].map(([name, amount]) => [name, amount + (counts[name] ?? 0)]),
    );
    const used = Object.entries(atLeast({ ...counts, ...metered }, said)).filter(([, amount]) => amount > 0);
    for (const [name, amount] of used) this.#run.record.budget.charge(name, amount - (this.#metered.get(name) ?? 0));
    return used.map(([name]) => name);
  }
}
