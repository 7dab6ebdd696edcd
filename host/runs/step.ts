import { errorInfo, GloveboxError } from "../../src/errors.ts";
import { readUsage } from "../../src/formats/result.ts";
import type { ArtifactRecord } from "../../src/values/artifact.ts";
import type { JsonObject } from "../../src/values/json.ts";
import { type CallResult, failedResult } from "../../src/values/result.ts";
import type { Execution } from "../calls/attempt.ts";
import { atLeast, CANDIDATE_COUNTS, claimOf, countsOf } from "../calls/costs.ts";
import type { Placement } from "../calls/jobs.ts";
import type { Amounts, Claim } from "../calls/ledger.ts";
import type { Meter } from "../calls/meter.ts";
import type { StepCall } from "../calls/step-call.ts";
import { estimateGeneration } from "../evaluations/generate.ts";
import type { Saved } from "../executors/lifecycle.ts";
import type { Catalogue } from "../registry/registry.ts";
import type { Route } from "../registry/route.ts";
import type { Flight } from "./control.ts";
import { perform } from "./perform.ts";
import type { StepReport } from "./report.ts";
import type { RunContext } from "./run.ts";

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
  /** The id of the artifact that holds a candidate's code. */
  candidate?: string;
}

/** Takes one step to its stored report. It gives none if a pause cut the step short. */
export function takeStep(run: RunContext, plan: StepPlan): Promise<StepReport | undefined> {
  return run.control.fly((flight) => new Step(run, plan, flight).take());
}

class Step implements StepCall {
  readonly isWritten: boolean;
  readonly parents: string[] = [];
  readonly privateNames: string[];
  readonly meter: Meter;
  readonly #run: RunContext;
  readonly #plan: StepPlan;
  readonly #flight: Flight;
  readonly #metered = new Map<string, number>();
  readonly #startedAt = performance.now();
  #route: Route | undefined;
  #candidate: string | undefined;
  #attemptId: string | undefined;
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
    this.meter = {
      ...run.meter,
      charge: (name, amount) => {
        this.#metered.set(name, (this.#metered.get(name) ?? 0) + amount);
        run.meter.charge(name, amount);
      },
    };
  }

  async take(): Promise<StepReport | undefined> {
    const { calls, scope, book, tell } = this.#run;
    const { id, capability, inputs } = this.#plan;
    let result: CallResult;
    try {
      const { catalogue, artifacts, candidate } = await this.#plan.prepare();
      this.#candidate = candidate;
      if (candidate) this.parents.push(candidate);
      this.#route = catalogue.resolve(capability);
      const onProgress = (fraction: number, message: string) => tell.progress({ step: id, fraction, message });
      const options = { runId: scope.runId, artifacts, signal: this.#flight.controller.signal, onProgress };
      result = await calls.call(catalogue, capability, inputs, options, this);
    } catch (error) {
      result = failedResult(errorInfo(error));
    }
    try {
      if (result.error?.code === "STORE_FAILED") throw new GloveboxError("STORE_FAILED", result.error.message);
      if (!this.#outcome) {
        this.#pauseForOutage(result);
        this.keep(result);
      }
    } finally {
      if (this.#claim) book.ledger.release(this.#claim);
    }
    const report = this.#outcome?.report;
    if (report) tell.step(report);
    return report;
  }

  async admit(inputs: JsonObject): Promise<void> {
    const { book, control, tell } = this.#run;
    const { id, position } = this.#plan;
    const route = this.#route as Route;
    const claim =
      this.#candidate || route.isEvaluator
        ? { amounts: this.#counts(), unbounded: [], needed: [] }
        : claimOf(route, await this.#estimate(route, inputs), book.ledger);
    await book.ledger.reserve(claim);
    if (control.stop) {
      book.ledger.release(claim);
      throw new GloveboxError("CANCELLED", "The run was stopped.");
    }
    this.#claim = claim;
    const isAction = route.plugin.manifest.type === "action" && !this.#candidate;
    const saved = book.begun.get(id)?.saved;
    book.begin(id, { capability: route.capability.id, position, isAction, reserved: claim.amounts, saved });
    const names = [...Object.keys(claim.amounts), ...claim.unbounded].filter((name) => name !== "wall_seconds");
    const isBudgeted = names.some((name) => book.ledger.limits(name));
    this.#flight.isPaidFor = saved === undefined && (isAction || route.isEvaluator || isBudgeted);
    tell.progress({ step: id, fraction: 0, message: "" });
  }

  onAttempt(id: string): void {
    this.#attemptId = id;
  }

  perform(execution: Execution): Promise<CallResult> {
    const { book, calls, control, scope } = this.#run;
    const { id } = this.#plan;
    const save = (saved: Saved) => {
      const begun = book.begun.get(id);
      if (begun) book.begin(id, { ...begun, saved });
      this.#flight.isPaidFor = false;
      if (control.stop) this.#flight.controller.abort();
    };
    const { saved } = book.begun.get(id) ?? {};
    const durability = { key: `${scope.runId}/${id}`, saved, save, isPausing: () => control.isPausing };
    return perform(calls.sandbox, execution, durability, this.#plan.placement);
  }

  keep(result: CallResult, hidden: ArtifactRecord[] = []): void {
    const { book, control, store } = this.#run;
    const { id, position, capability, inputs } = this.#plan;
    const route = this.#route;
    const isCutShort = result.error !== undefined && this.#flight.controller.signal.aborted;
    if (isCutShort && (control.isPausing || !this.#claim)) {
      const begun = book.begun.get(id);
      this.#outcome = { report: undefined };
      if (!this.#claim || !begun || begun.saved !== undefined) return;
      this.#settle(result);
      store.transaction(() => {
        book.begin(id, { ...begun, reserved: {} });
        book.save();
      });
      return;
    }
    const overdraft = book.ledger.overdraft(this.#settle(result));
    const outOfTime = isCutShort && control.stop === "time" && book.ledger.exceeded("wall_seconds", "none is left");
    const refusal = overdraft || outOfTime;
    const error = refusal ? errorInfo(refusal) : result.error;
    const isAttempt = this.#attemptId !== undefined;
    const report: StepReport = {
      ...{ id, capability: route?.capability.id ?? capability },
      inputs: route?.capability.generatesTargets || (!route && this.isWritten) ? {} : inputs,
      ...(isAttempt && { evaluationId: inputs.evaluation_id as string, attemptId: this.#attemptId }),
      ...(this.#candidate && { candidate: this.#candidate }),
      trusted: isAttempt,
      ...result,
      ...(error && { success: false, error, endsRun: this.isWritten || overdraft !== undefined }),
      durationMs: performance.now() - this.#startedAt,
      endedAt: new Date().toISOString(),
    };
    const kept = hidden.map(({ id, name, sha256, size }) => ({ id, name, sha256, size }));
    book.finish({ id, position, result: report, ...(kept.length > 0 && { hidden: kept }) });
    this.#outcome = { report };
  }

  /** A model that is down is no verdict on the run. The step is cut short, and so runs again on resume. */
  #pauseForOutage({ error }: CallResult): void {
    const { control, store, scope } = this.#run;
    const asksModel = this.#route?.plugin.manifest.permissions.includes("llm_call");
    if (error?.code !== "UNAVAILABLE" || !asksModel || !this.isWritten || !this.#claim) return;
    const message = `Step ${this.#plan.id} could not finish: ${error.message}`;
    store.runs.update(scope.runId, { error: { code: error.code, message } });
    control.ask("pause");
    this.#flight.controller.abort();
  }

  #counts(): Amounts {
    return this.#candidate ? CANDIDATE_COUNTS : countsOf(this.#route as Route);
  }

  async #estimate({ plugin, capability }: Route, inputs: JsonObject): Promise<Amounts> {
    const { calls, sealed, scope, book } = this.#run;
    if (!book.ledger.isLimited) return {};
    const { signal } = this.#flight.controller;
    if (capability.generatesTargets) {
      return estimateGeneration(sealed, {
        plugin: await plugin.prepare(),
        capability,
        inputs,
        facts: {},
        scope,
        signal,
      });
    }
    const asked = { capability: capability.id, inputs, scope, signal };
    const estimate = await calls.sandbox.invoke(plugin, { operation: "estimateCost", ...asked, meter: this.meter });
    return readUsage(estimate, `estimateCost() of ${capability.id}`);
  }

  /** Charges the step, and gives the names that it used. Where it reports nothing, its estimate stands. */
  #settle({ resourceUsage }: CallResult): string[] {
    if (!this.#claim) return [];
    // A candidate that could report any usage could end the run for all later ones.
    const said = this.#candidate ? {} : { ...this.#claim.amounts, ...resourceUsage };
    const counts = { ...this.#counts(), evaluations: this.#attemptId ? 1 : 0 } as Amounts;
    const metered = Object.fromEntries(
      [...this.#metered].map(([name, amount]) => [name, amount + (counts[name] ?? 0)]),
    );
    const used = Object.entries(atLeast({ ...counts, ...metered }, said)).filter(([, amount]) => amount > 0);
    for (const [name, amount] of used) this.#run.book.ledger.charge(name, amount - (this.#metered.get(name) ?? 0));
    return used.map(([name]) => name);
  }
}
