// What a contract's shape says about who may see what: the scores, and the files that hidden answers are made from.
import { type ArtifactReference, type Contract, stepsIn, tasksOf } from "../../src/formats/contract.ts";
import { DEFAULT_HOLDOUT } from "../../src/values/holdout.ts";
import { holdoutFault } from "../evaluations/define.ts";
import { collect, type Steps } from "../store/turns.ts";
import type { Plan } from "./plan.ts";

export interface Privacy {
  /** No reasoner or step is handed a score, so no plugin may read one, and no rows need to be held back. */
  hidesScores: boolean;
  /** The files that a generator takes: keys of `artifacts`, and `step/file`. They may determine the answers. */
  privateFiles: string[];
}

function nameOfFile(reference: ArtifactReference): string {
  return "key" in reference ? reference.key : `${reference.step}/${reference.file}`;
}

/** Also fills in each evaluation's default `holdout`. Problems are reported to the contract's source. */
export function* planPrivacy(contract: Contract, plan: Plan): Steps<Privacy> {
  const { steps, evaluations, reasoner, source } = contract;
  const taken = [...steps, ...Object.values(evaluations)].flatMap(({ artifacts }) => stepsIn(artifacts));
  const hidesScores = !reasoner && !taken.some((id) => plan.steps.get(id)?.kind === "evaluation");
  for (const [id, evaluation] of Object.entries(evaluations)) {
    const capability = plan.evaluators.get(id)?.capability;
    const fault = capability && holdoutFault(capability, evaluation.holdout);
    if (fault) source.reportAt(["evaluations", id, "holdout"], fault);
    evaluation.holdout ??= capability?.holdout && !hidesScores ? DEFAULT_HOLDOUT : 0;
  }

  const generates = (id = "") => plan.steps.get(id)?.kind === "generation";
  if (!steps.some(({ id }) => generates(id))) return { hidesScores, privateFiles: [] };
  const tasks = yield* collect(tasksOf(contract), (task) => task);
  const generators = new Set(tasks.filter(({ index }) => generates(steps[index]?.id)));
  const generatorIds = new Set([...generators].map(({ id }) => id));
  // What another generator made has the visibility that it chose.
  const inputs = [...generators].flatMap(({ artifacts }) => Object.values(artifacts));
  const privateFiles = new Set(inputs.filter((each) => "key" in each || !generatorIds.has(each.step)).map(nameOfFile));
  for (const task of tasks) {
    for (const [name, reference] of generators.has(task) ? [] : Object.entries(task.artifacts)) {
      if (!privateFiles.has(nameOfFile(reference))) continue;
      const problem = "also goes to a step that makes hidden answers, so it may give them away";
      const fix = "Have that step return what this one needs as a research artifact.";
      source.report(["steps", task.index, "artifacts", name], `${problem}. ${fix}`);
    }
    yield;
  }
  return { hidesScores, privateFiles: [...privateFiles] };
}
