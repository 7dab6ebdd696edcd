// All that can be known about a contract from its plugins' manifests, before any code runs.
import { errorInfo } from "../../src/errors.ts";
import {
  type ArtifactReference,
  type Contract,
  type ContractEvaluation,
  type Task,
  tasksOf,
} from "../../src/formats/contract.ts";
import type { Path } from "../../src/formats/document.ts";
import { listOf, quote, suggest } from "../../src/formats/wording.ts";
import type { Limits } from "../../src/limits.ts";
import { BUDGET_NAMES } from "../budget/costs.ts";
import { checkFixedInputs, goalFault } from "../evaluations/define.ts";
import { readJob } from "../executors/spec.ts";
import type { LoadedPlugin, Route } from "../registry/plugin.ts";
import type { Catalogue } from "../registry/registry.ts";
import { artifactInputFaults } from "../services/artifact-inputs.ts";
import { pacer } from "../store/turns.ts";

export interface Plan {
  /** By step id. */
  steps: Map<string, Route>;
  /** By evaluation id. */
  evaluators: Map<string, Route>;
  /** Every one that the run may call. */
  routes: Set<Route>;
  reasoner?: LoadedPlugin | undefined;
}

/** Problems are reported to the contract's source. */
export async function planRun(contract: Contract, catalogue: Catalogue, limits: Limits): Promise<Plan> {
  const pause = pacer();
  const { source } = contract;
  const plan: Plan = { steps: new Map(), evaluators: new Map(), routes: new Set() };
  const resolve = (name: string, at: Path): Route | undefined => {
    if (source.isFull) return undefined;
    try {
      const route = catalogue.resolve(name);
      plan.routes.add(route);
      return route;
    } catch (error) {
      source.reportAt(at, errorInfo(error).message);
      return undefined;
    }
  };

  for (const [id, { evaluator, inputs }] of Object.entries(contract.evaluations)) {
    const at = ["evaluations", id];
    const route = resolve(evaluator, [...at, "evaluator"]);
    if (!route) continue;
    if (route.kind !== "evaluation") {
      source.report([...at, "evaluator"], `is ${evaluator}, whose plugin is not of type evaluator. Name one that is.`);
      continue;
    }
    plan.evaluators.set(id, route);
    const checked = await checkFixedInputs(route, inputs);
    if ("faults" in checked) for (const fault of checked.faults) source.reportAt([...at, "inputs"], fault);
  }
  for (const [index, step] of contract.steps.entries()) {
    const route = resolve(step.capability, ["steps", index, "capability"]);
    if (route) plan.steps.set(step.id, route);
    const executor = step.executor && resolve(step.executor, ["steps", index, "executor"]);
    if (route && executor) checkPlacement(contract, index, route, executor);
    await pause();
  }
  const faulty = new Set<number>();
  for (const task of tasksOf(contract)) {
    const route = plan.steps.get(contract.steps[task.index]?.id ?? "");
    // One member of a sweep is enough to show a fault.
    if (route && !faulty.has(task.index) && !(await checkTask(contract, plan, task, route, limits)))
      faulty.add(task.index);
    await pause();
  }
  for (const [id, evaluation] of Object.entries(contract.evaluations)) checkEvaluation(contract, plan, id, evaluation);
  if (contract.reasoner) {
    const routes = contract.reasoner.capabilities.map((name, index) =>
      resolve(name, ["reasoner", "capabilities", index]),
    );
    plan.reasoner = catalogue.plugin(contract.reasoner.plugin);
    checkReasoner(contract, plan, routes);
  }
  const known = [...new Set([...BUDGET_NAMES, ...[...plan.routes].flatMap(({ capability }) => capability.usage)])];
  for (const name of Object.keys(contract.budget)) {
    if (known.includes(name)) continue;
    source.report(
      ["budget", name],
      `is not a name that the kernel or this run's plugins count. ${suggest(name, known)}`,
    );
  }
  for (const [index, { metric, evaluation = "", step }] of contract.acceptance.entries()) {
    const route = step === undefined ? plan.evaluators.get(evaluation) : plan.steps.get(step);
    checkMetric(contract, route, metric, ["acceptance", index, "metric"]);
  }
  return plan;
}

function checkMetric({ source }: Contract, route: Route | undefined, metric: string, at: Path): void {
  if (!route || route.capability.metrics.includes(metric)) return;
  const { id, metrics } = route.capability;
  const mend = metrics.length > 0 ? `Use one of ${listOf(metrics)}.` : "It declares no metrics.";
  source.report(at, `is ${quote(metric)}, which ${id} does not produce. ${mend}`);
}

function checkEvaluation(contract: Contract, plan: Plan, id: string, { best, targets }: ContractEvaluation): void {
  const evaluator = plan.evaluators.get(id);
  if (best) checkMetric(contract, evaluator, best.metric, ["evaluations", id, "best", "metric"]);
  const slip = evaluator && goalFault(evaluator.capability, best);
  if (slip) contract.source.report(["evaluations", id, "best", "goal"], slip);
  for (const [name, target] of Object.entries(targets)) {
    const maker = "step" in target && plan.steps.get(target.step)?.capability;
    if (!maker || maker.generatesTargets) continue;
    const problem = `comes from ${maker.id}, which has no generates_targets, so its files are not hidden`;
    contract.source.report(["evaluations", id, "targets", name], `${problem}. Use a trusted generator, or a path.`);
  }
}

function checkReasoner(
  { source, steps, acceptance, reasoner }: Contract,
  plan: Plan,
  routes: (Route | undefined)[],
): void {
  if (plan.reasoner?.manifest.type !== "reasoner") {
    const problem = plan.reasoner ? "whose type is not reasoner" : "which is not the id of a loaded plugin";
    const mend = "Name a reasoner among plugins, or glovebox.search or glovebox.coder.";
    source.report(["reasoner", "plugin"], `is ${reasoner?.plugin}, ${problem}. ${mend}`);
  }
  for (const [index, route] of routes.entries()) {
    if (route?.kind !== "generation") continue;
    source.report(["reasoner", "capabilities", index], "makes hidden answers, so only a step can call it. Remove it.");
  }
  for (const [index, { evaluation = "" }] of acceptance.entries()) {
    const evaluator = plan.evaluators.get(evaluation);
    if (!evaluator || routes.includes(evaluator) || steps.some(({ inputs }) => inputs.evaluation_id === evaluation))
      continue;
    const mend = `Add ${evaluator.capability.id} to reasoner.capabilities.`;
    source.report(["acceptance", index], `reads ${evaluation}, which nothing can attempt. ${mend}`);
  }
}

/** Says whether it found no fault. */
async function checkTask(contract: Contract, plan: Plan, step: Task, route: Route, limits: Limits): Promise<boolean> {
  const { source } = contract;
  const at = ["steps", step.index];
  const inputsAt = contract.steps[step.index]?.forEach ? [...at, "for_each", step.member ?? 0] : [...at, "inputs"];
  const checked = await route.checkInputs(step.inputs);
  if ("faults" in checked) {
    for (const fault of checked.faults) source.reportAt(inputsAt, `In step ${step.id}, ${fault}`);
    return false;
  }
  let references = step.artifacts;
  const capability = route.accepting(Object.keys(references));
  if (route.kind === "job") {
    try {
      readJob(checked.value.job_spec, Object.keys(references), limits);
    } catch (error) {
      source.reportAt(inputsAt, `In step ${step.id}: ${errorInfo(error).message}`);
      return false;
    }
  }
  if (route.kind === "evaluation") {
    const id = step.inputs.evaluation_id as string;
    const evaluation = contract.evaluations[id];
    if (!evaluation || (plan.evaluators.get(id) ?? route) !== route) {
      const problem = evaluation ? `which only ${evaluation.evaluator} scores` : "which the contract does not define";
      source.report([...at, "inputs", "evaluation_id"], `is ${quote(id)}, ${problem}.`);
      return false;
    }
    references = { ...references, ...evaluation.artifacts };
  }
  const kindOf = (reference: ArtifactReference) =>
    ("key" in reference && contract.artifacts[reference.key]?.kind) || null;
  const kinds = new Map(Object.entries(references).map(([name, reference]) => [name, kindOf(reference)]));
  const faults = artifactInputFaults(capability, kinds);
  for (const fault of faults) source.reportAt([...at, "artifacts"], `In step ${step.id}: ${fault}`);
  return faults.length === 0;
}

/** Reports why the step at that index cannot run on that executor, if it cannot. */
function checkPlacement({ source }: Contract, index: number, route: Route, executor: Route): void {
  const { id } = route.capability;
  const refuse = (problem: string) => source.report(["steps", index, "executor"], problem);
  if (executor.plugin.manifest.type !== "executor") {
    refuse(
      `is ${executor.capability.id}, whose plugin is not of type executor. Name one that is, such as executor.slurm.`,
    );
  } else if (route.kind === "evaluation" || route.kind === "generation") {
    refuse(`cannot be set: ${id} sees private data, and such steps always run at home. Remove this line.`);
  } else if (route.kind === "job") {
    refuse(`cannot be set: ${id} is an executor itself. Make ${executor.capability.id} the step's capability.`);
  }
}
