// One attempt at an evaluation. Nothing of the caller's reaches the evaluator but the submitted artifacts.
import { GloveboxError } from "../../src/errors.ts";
import { KiB, limitExceeded, OVERLOADED } from "../../src/limits.ts";
import { type ArtifactRecord, EVALUATION_RESULT_KIND } from "../../src/values/artifact.ts";
import type { CallResult } from "../../src/values/result.ts";
import type { Scope } from "../../src/values/scope.ts";
import type { Route } from "../registry/plugin.ts";
import { resolveArtifacts } from "../services/artifact-inputs.ts";
import type { ServiceEnvironment } from "../services/context.ts";
import type { Attempt, NewArtifact, Store } from "../store/index.ts";
import { type Scorer, score, scorerOf } from "./score.ts";
import { requireTrustFor, type SealedCalls, type SealedStep } from "./sealed.ts";

/** What `evaluation_result.json` adds to a name, at most: a number or a key, and layout. */
const RESULT_LINE_BYTES = 48;
const RESULT_RECORD_BYTES = 4 * KiB;
const RESULT = { name: "evaluation_result.json", type: "analysis_result", kind: EVALUATION_RESULT_KIND } as const;

const OUTPUTS_DROPPED =
  "The evaluator's artifacts were dropped: this entrant's private ones would pass limits.userBytes.";

export interface AttemptRequest {
  route: Route;
  evaluationId: string;
  /** Set only by a run. `evaluationId` then names one of its contract's evaluations. */
  step: SealedStep | undefined;
  artifactIds: Record<string, string> | undefined;
  scope: Scope;
  /** The caller's. It can only lower the evaluator's own. */
  timeoutMs: number | undefined;
  signal: AbortSignal | undefined;
}

/** For each store: how many attempts each user has waiting for a process. They are not spent yet, but hold a place. */
const WAITING = new WeakMap<Store, Map<string, number>>();

export async function attempt(sealed: SealedCalls, request: AttemptRequest): Promise<CallResult> {
  const { route, evaluationId: id, step, scope, signal } = request;
  const { store } = sealed.environment;

  // Every check that does not need the targets. A refusal here spends nothing.
  requireTrustFor(route.capability, (await route.plugin.prepare()).authority);
  // Each run has a budget of its own, so naming one would be a fresh budget.
  if (scope.runId && !step) {
    throw new GloveboxError("NOT_FOUND", "Only a run's own steps make attempts in it. Give userId in place of runId.");
  }
  const evaluation = store.evaluations.get({ id, runId: scope.runId });
  const scorer = await scorerOf(sealed.environment, evaluation, route);
  const fixed = sealed.records(evaluation.artifacts);
  const artifacts = resolveArtifacts(store.artifacts, scorer.capability, request.artifactIds, scope, fixed);
  requireRoomForResult(sealed.environment, scorer, scope);
  const submitted = Object.entries(artifacts).filter(([name]) => !Object.hasOwn(fixed, name));
  const timeoutMs = Math.min(scorer.plugin.settings.timeoutMs, request.timeoutMs ?? Number.POSITIVE_INFINITY);

  const stopWaiting = holdPlace(store, scorer, scope);
  let begun: Attempt;
  let hadProcess = false;
  const reserve = () => {
    stopWaiting();
    begun = store.attempts.reserve(evaluation, scope, describeSubmission(store, submitted, scope), timeoutMs);
    step?.onAttempt(begun.id);
  };
  const onStart = () => {
    hadProcess = true;
    // A held store is no verdict on a run, so a step has no deadline here.
    const deadline = step ? undefined : performance.now() + timeoutMs;
    return store.tryWrite(reserve) ? undefined : store.write(reserve, { signal, deadline });
  };
  try {
    await step?.admit();
    const rows = evaluation.holdout > 0 ? "feedback" : "all";
    const scoring = { rows, artifacts, scope, timeoutMs, signal, onStart } as const;
    return await score(sealed, scorer, scoring, async ({ metrics, diagnostics, error }, { outputs, detail }) => {
      const unscopedParents = [...Object.values(artifacts).map(({ id }) => id), ...Object.values(evaluation.targets)];
      const body = { evaluation_id: id, evaluator: evaluation.evaluator, metrics, diagnostics };
      const content = error ? undefined : await store.content.stage(`${JSON.stringify(body, null, 2)}\n`);
      try {
        return await store.writeInSteps(function* () {
          const hidden = outputs.map(
            (draft) => ({ ...draft, visibility: "evaluator_private", unscopedParents }) as const,
          );
          // A failure would show the caller how much the evaluator wrote, so only the operator is told.
          const fits = fitsPrivately(sealed.environment, hidden, scope);
          const noted = fits ? detail : `${OUTPUTS_DROPPED}\n${detail ?? ""}`;
          if (fits) yield* store.artifacts.addInSteps(hidden, scope);
          const results = content ? [{ ...RESULT, content, producer: evaluation.plugin, unscopedParents }] : [];
          const records = store.artifacts.add(results, scope);
          const failure = error && { code: error.pluginCode ?? null };
          store.attempts.finish(begun, { metrics, diagnostics, failure, artifactId: records[0]?.id, detail: noted });
          const disclosed = { metrics, observations: diagnostics, artifacts: records, ...(error && { error }) };
          const result = { success: !error, ...disclosed, resourceUsage: {}, logs: [], durationMs: 0 };
          step?.keep(result);
          return result;
        });
      } finally {
        await content?.discard();
      }
    });
  } catch (error) {
    if (hadProcess || !(error instanceof GloveboxError) || error.code !== "TIMEOUT") throw error;
    const problem = `No process came free for the evaluator within ${timeoutMs} ms, so the attempt is not spent`;
    throw new GloveboxError("TIMEOUT", `${problem}. ${OVERLOADED}`);
  } finally {
    stopWaiting();
  }
}

/** Throws if the user has no attempt left. So a flood of calls starts no more processes than it may use. */
function holdPlace(store: Store, { evaluation }: Scorer, scope: Scope): () => void {
  const waiting = WAITING.get(store) ?? new Map<string, number>();
  WAITING.set(store, waiting);
  const key = JSON.stringify([evaluation.runId, evaluation.id, scope.userId, scope.runId]);
  store.attempts.requireRoom(evaluation, scope, waiting.get(key));
  waiting.set(key, (waiting.get(key) ?? 0) + 1);
  let isHeld = true;
  return () => {
    const left = (waiting.get(key) ?? 0) - Number(isHeld);
    isHeld = false;
    if (left > 0) waiting.set(key, left);
    else waiting.delete(key);
  };
}

/** Without room, the attempt would be spent and its score lost. */
function requireRoomForResult({ store, limits }: ServiceEnvironment, scorer: Scorer, scope: Scope): void {
  const { id, metrics, diagnostics } = scorer.capability;
  const room = store.artifacts.room(scope);
  const names = [scorer.evaluation.id, id, ...metrics, ...diagnostics, "rows", "rows_held_back"];
  const mostBytes = Buffer.byteLength(JSON.stringify(names)) + names.length * RESULT_LINE_BYTES;
  const full = room.artifacts === 0 ? "scopeArtifacts" : room.bytes < mostBytes && "scopeBytes";
  if (full) throw limitExceeded("This scope has no room for the evaluation's result", limits, full);
  // The record names the evaluator and each submitted artifact.
  store.usage.requireRoom(scope, mostBytes + RESULT_RECORD_BYTES);
}

/** Private artifacts have a quota of their own, of the same size. */
function fitsPrivately({ store, limits }: ServiceEnvironment, drafts: NewArtifact[], scope: Scope): boolean {
  const bytes = drafts.reduce((sum, { content }) => sum + content.size, 0);
  return drafts.length === 0 || store.usage.ofItem(scope, "evaluator_private") + bytes <= limits.userBytes;
}

function describeSubmission(
  store: Store,
  artifacts: [string, ArtifactRecord][],
  scope: Scope,
): Pick<Attempt, "scored" | "submitted"> {
  const submitted = artifacts.map(([key, { id, name, sha256, parents }]) => {
    const sources = parents.map((parent) => store.artifacts.get(parent, scope));
    return [key, { id, name, sha256, madeFrom: sources.map(({ name, sha256 }) => ({ name, sha256 })) }];
  });
  const scored = artifacts.find(([, { producer }]) => producer)?.[1].producer ?? null;
  return { scored, submitted: Object.fromEntries(submitted) };
}
