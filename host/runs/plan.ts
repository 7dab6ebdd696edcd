// All that can be known about a contract from its plugins' manifests, before any code runs.
import { errorInfo } from "../../src/errors.ts";
import type { ArtifactReference, Contract, Step } from "../../src/formats/contract.ts";
import type { Path } from "../../src/formats/document.ts";
import { listOf, quote } from "../../src/formats/wording.ts";
import { checkFixedInputs } from "../evaluations/define.ts";
import type { Route } from "../registry/plugin.ts";
import type { Catalogue } from "../registry/registry.ts";
import { artifactInputFaults } from "../services/artifact-inputs.ts";

export interface Plan {
  /** By step id. */
  steps: Map<string, Route>;
  /** By evaluation id. */
  evaluators: Map<string, Route>;
}

/** Problems are reported to the contract's source. */
export function planRun(contract: Contract, catalogue: Catalogue): Plan {
  const { source } = contract;
  const plan: Plan = { steps: new Map(), evaluators: new Map() };
  const resolve = (name: string, at: Path): Route | undefined => {
    try {
      return catalogue.resolve(name);
    } catch (error) {
      source.reportAt(at, errorInfo(error).message);
      return undefined;
    }
  };

  for (const [id, { evaluator, inputs }] of Object.entries(contract.evaluations)) {
    const at = ["evaluations", id];
    const route = resolve(evaluator, [...at, "evaluator"]);
    if (!route) continue;
    if (!route.isEvaluator) {
      source.report([...at, "evaluator"], `is ${evaluator}, whose plugin is not of type evaluator. Name one that is.`);
      continue;
    }
    plan.evaluators.set(id, route);
    const checked = checkFixedInputs(route.capability, inputs);
    if ("faults" in checked) for (const fault of checked.faults) source.reportAt([...at, "inputs"], fault);
  }
  for (const [index, step] of contract.steps.entries()) {
    const route = resolve(step.capability, ["steps", index, "capability"]);
    if (!route) continue;
    plan.steps.set(step.id, route);
    checkStep(contract, plan, step, route, ["steps", index]);
  }
  for (const [index, { metric, evaluation = "", step }] of contract.acceptance.entries()) {
    const route = step === undefined ? plan.evaluators.get(evaluation) : plan.steps.get(step);
    if (!route || route.capability.metrics.includes(metric)) continue;
    const { id, metrics } = route.capability;
    const mend = metrics.length > 0 ? `Use one of ${listOf(metrics)}.` : "It declares no metrics.";
    source.report(["acceptance", index, "metric"], `is ${quote(metric)}, which ${id} does not produce. ${mend}`);
  }
  return plan;
}

function checkStep(contract: Contract, plan: Plan, step: Step, route: Route, at: Path): void {
  const { source } = contract;
  const checked = route.checkInputs(step.inputs);
  if ("faults" in checked) {
    for (const fault of checked.faults) source.reportAt([...at, "inputs"], `In step ${step.id}, ${fault}`);
    return;
  }
  let references = step.artifacts;
  if (route.isEvaluator) {
    const id = step.inputs.evaluation_id as string;
    const evaluation = contract.evaluations[id];
    if (!evaluation || (plan.evaluators.get(id) ?? route) !== route) {
      const problem = evaluation ? `which only ${evaluation.evaluator} scores` : "which the contract does not define";
      source.report([...at, "inputs", "evaluation_id"], `is ${quote(id)}, ${problem}.`);
      return;
    }
    references = { ...references, ...evaluation.artifacts };
  }
  const kindOf = (reference: ArtifactReference) =>
    ("key" in reference && contract.artifacts[reference.key]?.kind) || null;
  const kinds = new Map(Object.entries(references).map(([name, reference]) => [name, kindOf(reference)]));
  for (const fault of artifactInputFaults(route.capability, kinds)) {
    source.reportAt([...at, "artifacts"], `In step ${step.id}: ${fault}`);
  }
}
