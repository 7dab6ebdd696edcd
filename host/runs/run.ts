import { type ErrorInfo, errorInfo, GloveboxError } from "../../src/errors.ts";
import type { ArtifactReference, Contract, ContractEvaluation, Step } from "../../src/formats/contract.ts";
import { listOf, quote } from "../../src/formats/wording.ts";
import type { Producer } from "../../src/values/artifact.ts";
import { type CallResult, failedResult } from "../../src/values/result.ts";
import type { Scope } from "../../src/values/scope.ts";
import type { Calls } from "../calls/calls.ts";
import { defineEvaluation } from "../evaluations/define.ts";
import type { Route } from "../registry/plugin.ts";
import type { RunStatus, Store } from "../store/index.ts";
import type { Cast } from "./cast.ts";
import type { RunInputs } from "./inputs.ts";
import type { Plan } from "./plan.ts";
import { judge, type StepReport, trustedMetrics } from "./report.ts";

/** A contract that has passed every check. */
export interface Checked {
  contract: Contract;
  scope: Scope;
  cast: Cast;
  plan: Plan;
  inputs: RunInputs;
  producers: Producer[];
}

/** Drives one run from its first step to its verdict. */
export class Run {
  readonly #store: Store;
  readonly #calls: Calls;
  readonly #checked: Checked;
  readonly #artifactIds = new Map<string, string>();
  readonly #defined = new Set<string>();
  readonly #steps = new Map<string, StepReport>();
  readonly #usage = new Map<string, number>();

  constructor(store: Store, calls: Calls, checked: Checked) {
    this.#store = store;
    this.#calls = calls;
    this.#checked = checked;
  }

  async drive(signal: AbortSignal, onStep: (step: StepReport) => void): Promise<void> {
    const { contract, scope } = this.#checked;
    const startedAt = performance.now();
    this.#create();
    let error: ErrorInfo | undefined;
    try {
      for (const [id, { artifacts }] of Object.entries(contract.evaluations)) {
        if (Object.values(artifacts).every((reference) => "key" in reference)) await this.#define(id);
      }
      for (const [position, step] of contract.steps.entries()) {
        const report = await this.#step(step, signal);
        this.#store.runs.putStep(scope.runId, { id: step.id, position, result: report });
        onStep(report);
        error = report.error && { ...report.error, message: `Step ${step.id} failed: ${report.error.message}` };
        if (error) break;
      }
    } catch (thrown) {
      error = errorInfo(thrown);
    }

    const steps = [...this.#steps.values()];
    let status: RunStatus = judge(contract.acceptance, steps).every(({ passed }) => passed) ? "succeeded" : "rejected";
    if (error) status = signal.aborted ? "cancelled" : "failed";
    this.#usage.set("wall_seconds", Math.round(performance.now() - startedAt) / 1000);
    const metrics = trustedMetrics(Object.keys(contract.evaluations), steps);
    this.#store.runs.update(scope.runId, { status, metrics, usage: Object.fromEntries(this.#usage), error });
  }

  #create(): void {
    const { contract, scope, inputs, producers } = this.#checked;
    const { source, ...stored } = contract;
    this.#store.transaction(() => {
      this.#store.runs.create({ id: scope.runId, name: contract.name, contract: stored, plugins: producers });
      for (const [key, { name, content }] of inputs.artifacts) {
        const { type, kind } = contract.artifacts[key] ?? {};
        const [record] = this.#store.artifacts.add([{ name, content, type, kind }], scope);
        this.#artifactIds.set(key, record?.id as string);
      }
    });
  }

  async #define(id: string): Promise<void> {
    const { contract, scope, plan, inputs } = this.#checked;
    const evaluation = contract.evaluations[id] as ContractEvaluation;
    await defineEvaluation(this.#store, {
      ...evaluation,
      ...{ id, runId: scope.runId, per: "ever" },
      evaluator: plan.evaluators.get(id) as Route,
      targets: inputs.targets.get(id) ?? {},
      artifacts: this.#resolve(evaluation.artifacts),
    });
    this.#defined.add(id);
  }

  async #step({ id, capability, inputs, artifacts }: Step, signal: AbortSignal): Promise<StepReport> {
    const { scope, cast, plan } = this.#checked;
    const { runId } = scope;
    const route = plan.steps.get(id) as Route;
    const evaluationId = route.isEvaluator ? (inputs.evaluation_id as string) : undefined;
    let result: CallResult;
    try {
      if (evaluationId && !this.#defined.has(evaluationId)) await this.#define(evaluationId);
      const options = { runId, artifacts: this.#resolve(artifacts), signal };
      result = await this.#calls.call(cast, capability, inputs, options, { runId });
    } catch (error) {
      result = failedResult(errorInfo(error));
    }
    const { countsAs } = route.capability;
    for (const [name, amount] of Object.entries({ ...result.resourceUsage, ...(countsAs && { [countsAs]: 1 }) })) {
      this.#usage.set(name, (this.#usage.get(name) ?? 0) + amount);
    }
    const report = { id, capability: route.capability.id, ...(evaluationId && { evaluationId }), ...result };
    this.#steps.set(id, report);
    return report;
  }

  #resolve(references: Record<string, ArtifactReference>): Record<string, string> {
    return Object.fromEntries(Object.entries(references).map(([name, reference]) => [name, this.#idOf(reference)]));
  }

  #idOf(reference: ArtifactReference): string {
    if ("key" in reference) return this.#artifactIds.get(reference.key) as string;
    const outputs = this.#steps.get(reference.step)?.artifacts ?? [];
    const found = outputs.find(({ name }) => name === reference.file);
    if (found) return found.id;
    const returned = listOf(outputs.map(({ name }) => name)) || "no artifacts";
    throw new GloveboxError(
      "ARTIFACT_NOT_FOUND",
      `Step ${reference.step} returned ${returned}, and not ${quote(reference.file)}.`,
    );
  }
}
