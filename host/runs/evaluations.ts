// A contract's evaluations, from the check of their targets to their final scores.
import { type ErrorInfo, errorInfo, GloveboxError } from "../../src/errors.ts";
import type { Contract, ContractEvaluation } from "../../src/formats/contract.ts";
import { scoreHeldBack } from "../evaluations/close.ts";
import { checkTargets, defineEvaluation, type EvaluationDraft } from "../evaluations/define.ts";
import { scorerOf } from "../evaluations/score.ts";
import type { SealedCalls } from "../evaluations/sealed.ts";
import type { Catalogue } from "../registry/registry.ts";
import type { Counted, Store } from "../store/index.ts";
import { type RunContext, resolveReferences } from "./context.ts";
import type { RunInputs } from "./inputs.ts";
import { standingOf } from "./record.ts";
import { attemptOf, finalOf } from "./report.ts";
import { readSetup } from "./setup.ts";

const isFromFiles = ({ targets }: ContractEvaluation) => Object.values(targets).every((target) => "path" in target);

/** Before the run exists. Targets that a step makes are checked once it has. */
export async function checkTargetFiles(
  sealed: SealedCalls,
  { evaluations, source }: Contract,
  inputs: RunInputs,
  catalogue: Catalogue,
  signal: AbortSignal,
): Promise<void> {
  for (const [id, evaluation] of Object.entries(evaluations)) {
    if (!isFromFiles(evaluation)) continue;
    const given = { id, evaluator: catalogue.resolve(evaluation.evaluator), targets: inputs.targets.get(id) ?? {} };
    await checkTargets(sealed, { ...evaluation, ...given }, signal).catch((error) => {
      if (errorInfo(error).code !== "INVALID_INPUT") throw error;
      source.reportAt(["evaluations", id, "targets"], errorInfo(error).message);
    });
  }
  source.throwProblems();
}

/** Stores one of the contract's evaluations, unless it is stored. The steps that it takes files from have finished. */
export async function ensureEvaluation(run: RunContext, id: string): Promise<void> {
  const { store, setup, record, plugins, calls } = run;
  const { runId } = run.scope;
  if (store.evaluations.find({ id, runId })) return;
  const evaluation = setup.contract.evaluations[id] as ContractEvaluation;
  const targets: EvaluationDraft["targets"] = { ...setup.targets[id] };
  for (const [key, target] of Object.entries(evaluation.targets)) {
    if (!("step" in target)) continue;
    const made = record.finished.get(target.step)?.hidden.find(({ name }) => name === target.file);
    if (!made) {
      const problem = `Step ${target.step} made no private artifact for a target of ${id}`;
      throw new GloveboxError("ARTIFACT_NOT_FOUND", `${problem}. Check its name, and that it is evaluator_private.`);
    }
    targets[key] = { name: made.name, content: made, unscopedParents: [made.id] };
  }
  const evaluator = plugins.resolve(evaluation.evaluator);
  const artifacts = resolveReferences(run, evaluation.artifacts);
  const draft = { ...evaluation, id, runId, per: "ever", evaluator, targets, artifacts } as const;
  await defineEvaluation(calls.sealed, draft, isFromFiles(evaluation));
}

/** What the close of a run's evaluations found. Nothing of it is stored until `keep`. */
export interface Close {
  /** Of the first attempt that failed on the held-back rows. */
  error?: ErrorInfo | undefined;
  /** Call it in the transaction that ends the run, so that no crash leaves a final score in a run that can go on. */
  keep(): void;
}

/** Scores the held-back rows for each attempt that counts, and each that an acceptance criterion names. */
export async function scoreFinals(
  sealed: SealedCalls,
  catalogue: Catalogue,
  runId: string,
  counted: Counted[],
): Promise<Close> {
  const { store } = sealed.environment;
  const named = readSetup(store, runId).contract.acceptance.flatMap(({ step }) => step ?? []);
  const writes: (() => void)[] = [];
  let error: ErrorInfo | undefined;
  for (const step of new Set([...counted.map(({ step }) => step), ...named])) {
    const attempt = attemptOf(store, runId, step);
    const evaluation = attempt && store.evaluations.get({ id: attempt.evaluationId, runId });
    if (attempt?.status !== "succeeded" || !evaluation?.holdout) continue;
    const scorer = await scorerOf(sealed.environment, evaluation, catalogue.resolve(evaluation.evaluator));
    const { final, detail } = await scoreHeldBack(sealed, scorer, attempt);
    writes.push(() => store.attempts.setFinal(attempt.id, final, detail));
    error ??= final.error && { ...final.error, message: `Step ${step} failed at the close: ${final.error.message}` };
  }
  return {
    error,
    keep() {
      for (const write of writes) write();
    },
  };
}

/** Closes a run's evaluations, and gives its standing with the final scores that are stored. */
export function closeEvaluations(store: Store, runId: string, counted: Counted[]): ReturnType<typeof standingOf> {
  for (const evaluation of store.evaluations.list(runId)) store.evaluations.close(evaluation);
  const finals = counted.map((each) => ({ ...each, ...finalOf(store, runId, each.step) }));
  return standingOf(readSetup(store, runId).contract, finals);
}
