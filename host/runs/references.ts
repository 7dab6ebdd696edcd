import { GloveboxError } from "../../src/errors.ts";
import type { ArtifactReference, ContractEvaluation, StepFile } from "../../src/formats/contract.ts";
import { listOf, quote } from "../../src/formats/wording.ts";
import { defineEvaluation, type EvaluationDraft } from "../evaluations/define.ts";
import type { RunContext } from "./run.ts";

/** A contract's names for artifacts, as ids. */
export function resolveReferences(
  { setup, book }: RunContext,
  references: Record<string, ArtifactReference>,
): Record<string, string> {
  const idOf = (reference: ArtifactReference): string =>
    "key" in reference
      ? (setup.artifacts[reference.key] as string)
      : fileOf(reference, book.finished.get(reference.step)?.outputs).id;
  return Object.fromEntries(Object.entries(references).map(([name, reference]) => [name, idOf(reference)]));
}

/** Stores one of the contract's evaluations, unless it is stored. The steps that it takes files from have finished. */
export async function ensureEvaluation(run: RunContext, id: string): Promise<void> {
  const { store, setup, book, cast } = run;
  const { runId } = run.scope;
  if (store.evaluations.find({ id, runId })) return;
  const evaluation = setup.contract.evaluations[id] as ContractEvaluation;
  const targets: EvaluationDraft["targets"] = { ...setup.targets[id] };
  for (const [key, target] of Object.entries(evaluation.targets)) {
    if (!("step" in target)) continue;
    const made = book.finished.get(target.step)?.hidden.find(({ name }) => name === target.file);
    if (!made) {
      const problem = `Step ${target.step} made no private artifact for a target of ${id}`;
      throw new GloveboxError("ARTIFACT_NOT_FOUND", `${problem}. Check its name, and that it is evaluator_private.`);
    }
    targets[key] = { name: made.name, content: made, unscopedParents: [made.id] };
  }
  const evaluator = cast.resolve(evaluation.evaluator);
  const artifacts = resolveReferences(run, evaluation.artifacts);
  await defineEvaluation(store, { ...evaluation, id, runId, per: "ever", evaluator, targets, artifacts });
}

function fileOf<File extends { name: string }>({ step, file }: StepFile, files: File[] = []): File {
  const found = files.find(({ name }) => name === file);
  if (found) return found;
  const returned = listOf(files.map(({ name }) => name)) || "no artifacts";
  throw new GloveboxError("ARTIFACT_NOT_FOUND", `Step ${step} returned ${returned}, and not ${quote(file)}.`);
}
