// The close: the one time that the held-back rows are scored.
import { availableParallelism } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { type ErrorCode, type ErrorInfo, GloveboxError } from "../../src/errors.ts";
import type { ArtifactRecord } from "../../src/values/artifact.ts";
import { scopeOf } from "../../src/values/scope.ts";
import type { Route } from "../registry/plugin.ts";
import type { Attempt, Evaluation, EvaluationKey, FinalScore } from "../store/index.ts";
import { type Scorer, score, scorerOf } from "./score.ts";
import type { SealedCalls } from "./sealed.ts";

const POLL_MS = 25;
/** A process may have been killed from outside, so only one that keeps dying counts against the submission. */
const TRIES = 3;
/** These are never a submission's fault. It keeps its claim to a final score, and a later close gives it one. */
const OUR_FAULTS: ErrorCode[] = ["CANCELLED", "STORE_FAILED", "ARTIFACT_CORRUPT", "INTERNAL"];

/** Ends attempts, and scores each one that counts. After a crash or a failure, calling it again does the rest. */
export async function closeEvaluation(
  sealed: SealedCalls,
  key: EvaluationKey,
  resolve: (capability: string) => Route,
): Promise<void> {
  const { store } = sealed.environment;
  const findScorer = (evaluation: Evaluation) =>
    scorerOf(sealed.environment, evaluation, resolve(evaluation.evaluator));
  const open = store.evaluations.get(key);
  // An evaluator that cannot run is found out while the evaluation is still open.
  if (open.closedAt === undefined && open.holdout > 0) await findScorer(open);
  const evaluation = open.closedAt === undefined ? await store.write(() => store.evaluations.close(key)) : open;

  // An attempt that began in time counts, in whichever process it runs.
  const unfinished = () => store.attempts.unfinished(key);
  while (unfinished().some((each) => store.attempts.isUnderWay(each))) await sleep(POLL_MS);
  if (unfinished().length > 0) {
    await store.write(() => {
      for (const lost of unfinished())
        store.attempts.finish(lost, { failure: { code: null }, detail: "It never ended." });
    });
  }

  const left = (await store.attempts.counted(evaluation)).flatMap(({ attempt }) => (attempt.final ? [] : [attempt]));
  if (evaluation.holdout === 0 || left.length === 0) return;
  const scorer = await findScorer(evaluation);
  const thrown: unknown[] = [];
  const scoreRest = async () => {
    for (let next = left.shift(); next; next = left.shift()) {
      try {
        const attempt = next;
        const scoreIt = () => scoreHeldBack(sealed, scorer, attempt);
        const { final, detail } = await store.activeUsers.during(attempt.userId ?? "", scoreIt);
        await store.write(() => store.attempts.setFinal(attempt.id, final, detail));
      } catch (error) {
        thrown.push(error);
      }
    }
  };
  await Promise.all(Array.from({ length: Math.max(2, availableParallelism()) }, scoreRest));
  if (thrown.length > 0) throw thrown[0];
}

/** It stores nothing, and makes no artifact. It throws only for what is no fault of the submission. */
export async function scoreHeldBack(
  sealed: SealedCalls,
  scorer: Scorer,
  { userId, runId, submitted = {} }: Attempt,
): Promise<{ final: FinalScore; detail: string | undefined }> {
  const ids = Object.fromEntries(Object.entries(submitted).map(([name, { id }]) => [name, id]));
  let artifacts: Record<string, ArtifactRecord>;
  try {
    artifacts = sealed.records({ ...ids, ...scorer.evaluation.artifacts });
  } catch (error) {
    if (!(error instanceof GloveboxError) || error.code !== "ARTIFACT_NOT_FOUND") throw error;
    const erased: ErrorInfo = { code: error.code, message: "The submission was erased before the close." };
    return { final: { metrics: {}, diagnostics: {}, error: erased }, detail: undefined };
  }
  const scoring = { rows: "held_back", artifacts, scope: scopeOf({ userId, runId }) } as const;
  for (let tries = 1; ; tries++) {
    const { final, error, detail } = await score(sealed, scorer, scoring, (final, said) => ({ ...said, final }));
    if (error && OUR_FAULTS.includes(error.code)) {
      throw new GloveboxError(error.code, `A final score could not be computed: ${error.message}`);
    }
    if (error?.code !== "CRASHED" || tries === TRIES) return { final, detail: detail && `At the close: ${detail}` };
  }
}
