// What a reasoner is shown. It is made only from reports, which hold nothing private, and from scoped reads.
import type { ContractReasoner } from "../../src/formats/contract.ts";
import { KiB } from "../../src/limits.ts";
import type { View, ViewArtifact, ViewCapability, ViewStep } from "../../src/sdk/reasoner.ts";
import type { ArtifactRecord } from "../../src/values/artifact.ts";
import type { Json } from "../../src/values/json.ts";
import type { Route } from "../registry/plugin.ts";
import type { RunContext } from "./context.ts";
import type { StepReport } from "./report.ts";

const LOG_CHARACTERS = 4 * KiB;
/** Of one step. Past it, its inputs, observations and own metrics are left out, so that no step can crowd out the others. */
const STEP_CHARACTERS = 64 * KiB;
const STEP_ARTIFACTS = 100;
const LASTING_ARTIFACTS = 1000;
const ALL_STEPS_CHARACTERS = 2048 * KiB;

export class Viewer {
  readonly #run: RunContext;
  readonly #reasoner: ContractReasoner;
  readonly #capabilities: ViewCapability[];
  /** The contract's artifacts, and those of its single steps that no longer fit. A reasoner's settings name these. */
  readonly #inputs: ViewArtifact[];
  readonly #steps: { step: ViewStep; size: number }[] = [];
  #size = 0;

  constructor(run: RunContext, reasoner: ContractReasoner, routes: Route[]) {
    const { store, scope, setup } = run;
    this.#run = run;
    this.#reasoner = reasoner;
    this.#capabilities = routes.map(describeCapability);
    this.#inputs = Object.entries(setup.artifacts)
      .filter(([key]) => !setup.privateFiles?.includes(key))
      .map(([key, id]) => ({ ...store.artifacts.get(id, scope), key }));
  }

  add({ id, capability, inputs, success, metrics, trusted, observations, artifacts, logs, error }: StepReport): void {
    const text = logs.map(({ message }) => message).join("\n");
    const whole = { id, capability, inputs, success, metrics, trusted, observations, artifacts };
    let step: ViewStep = { ...whole, logs: text.slice(-LOG_CHARACTERS), ...(error && { error }) };
    if (JSON.stringify(step).length > STEP_CHARACTERS) {
      step = { ...step, inputs: {}, observations: {}, metrics: trusted ? metrics : {}, artifacts: bare(artifacts) };
    }
    const size = JSON.stringify(step).length;
    this.#steps.push({ step, size });
    this.#size += size;
    while (this.#size > ALL_STEPS_CHARACTERS && this.#steps.length > 1) this.#dropOldest();
  }

  #dropOldest(): void {
    const { step, size } = this.#steps.shift() as { step: ViewStep; size: number };
    this.#size -= size;
    if (step.id.includes("[") || this.#inputs.length > LASTING_ARTIFACTS) return;
    this.#inputs.push(...keyed({ ...step, artifacts: bare(step.artifacts) }));
  }

  view(memo: Json, taken: number): View {
    const { store, scope, setup, record } = this.#run;
    const { goal, inputs, candidates, maxSteps } = this.#reasoner;
    const steps = this.#steps.map(({ step }) => step);
    const evaluations = store.evaluations.list(scope.runId).flatMap((evaluation) => {
      const { id, evaluator } = evaluation;
      if (!this.#capabilities.some((capability) => capability.id === evaluator)) return [];
      const { best } = setup.contract.evaluations[id] ?? {};
      return [{ id, evaluator, callsLeft: store.attempts.callsLeft(evaluation, scope), ...(best && { best }) }];
    });
    return {
      ...{ goal, inputs, capabilities: this.#capabilities, evaluations, steps, candidates, memo },
      artifacts: [...this.#inputs, ...steps.flatMap(keyed)],
      budgetLeft: record.budget.left,
      stepsLeft: maxSteps - taken,
    };
  }
}

function bare(artifacts: ArtifactRecord[]): ArtifactRecord[] {
  return artifacts.slice(0, STEP_ARTIFACTS).map((record) => ({ ...record, metadata: {}, parents: [] }));
}

function keyed({ id, artifacts }: ViewStep): ViewArtifact[] {
  return artifacts.map((each) => ({ ...each, key: `${id}/${each.name}` }));
}

function describeCapability({ capability, kind }: Route): ViewCapability {
  const { id, description, inputGuidance, artifactInputs, artifactOutputs, metrics } = capability;
  const inputSchema =
    kind === "evaluation"
      ? [{ name: "evaluation_id", type: "string", description: "The evaluation to attempt", required: true } as const]
      : capability.inputSchema;
  const full = kind !== "evaluation" && capability.jsonSchema && { jsonSchema: capability.jsonSchema };
  return { id, description, inputSchema, ...full, inputGuidance, artifactInputs, artifactOutputs, metrics };
}
