import type { ErrorInfo } from "../../src/errors.ts";
import type { Best } from "../../src/formats/contract.ts";
import type { Capability } from "../../src/formats/manifest.ts";
import type { Limits } from "../../src/limits.ts";
import { basisOf } from "../../src/values/holdout.ts";
import type { Attempt, Evaluation, Store } from "../store/index.ts";
import { collect, collectWithin, inTurns, sortInSteps } from "../store/turns.ts";

export interface LeaderboardEntry {
  /** From 1. Equal scores share a rank, and the earlier attempt is listed first. */
  rank: number;
  /** Empty for the operator. */
  userId: string;
  /** Set in place of a user where a run made the attempts. */
  runId?: string;
  /** How many the user made, failed ones too. */
  attempts: number;
  /** The feedback on the attempt that counts, and how many rows it is from. `null`: all, and uncounted. */
  metrics: Record<string, number>;
  rows: number | null;
  /** Absent until the close, and where there is an `error`. */
  final?: Record<string, number>;
  finalRows?: number | null;
  /** Why the attempt failed at the close. */
  error?: ErrorInfo;
}

/** The operator's metric alone, or else the evaluator's in order: a later one only where no entry has the earlier. */
export function rankingsOf({ best, lowerIsBetter }: Evaluation, { metrics }: Capability): Best[] {
  if (best) return [best];
  return metrics.map((metric) => ({ metric, goal: lowerIsBetter.includes(metric) ? "min" : "max" }));
}

/** `isFinal`: the close has scored every attempt that counts. */
export async function leaderboard(
  store: Store,
  evaluation: Evaluation,
  rankings: Best[],
  isFinal: boolean,
  limits: Limits,
): Promise<LeaderboardEntry[]> {
  const counted = await store.attempts.counted(evaluation);
  // roc_auc, for one, is undefined where the scored rows are all of one class.
  const scores = counted.map(({ attempt }) => ((isFinal && attempt.final) || attempt).metrics);
  const ranking = rankings.find(({ metric }) => scores.some((metrics) => Object.hasOwn(metrics, metric)));
  const placeOf = ({ attempt, made }: (typeof counted)[number]) => {
    const { userId = "", runId, metrics, diagnostics, time } = attempt;
    const entry = { userId, ...(runId && { runId }), attempts: made, metrics, rows: basisOf(diagnostics).rows };
    const closed = isFinal ? finalOf(attempt) : {};
    const value = ranking && new Map(Object.entries(closed.final ?? metrics)).get(ranking.metric);
    // Lower is better. Behind every score come those that lack the metric, and then those that failed.
    const place = value === undefined ? Number.MAX_VALUE : ranking?.goal === "min" ? value : -value;
    return { entry: { ...entry, ...closed }, place: closed.error ? Number.POSITIVE_INFINITY : place, time };
  };
  const entries = await inTurns(collect(counted, placeOf));
  await inTurns(sortInSteps(entries, (a, b) => (a.place === b.place ? a.time - b.time : a.place - b.place)));
  let rank = 0;
  const ranked = ([at, { entry, place }]: [number, ReturnType<typeof placeOf>]) => {
    if (place !== entries[at - 1]?.place) rank = at + 1;
    return { rank, ...entry };
  };
  return inTurns(collectWithin(entries.entries(), ranked, limits, "The leaderboard has too many entries to list"));
}

/** With no rows held back, an attempt's own score is its final one. */
function finalOf(attempt: Attempt): Pick<LeaderboardEntry, "final" | "finalRows" | "error"> {
  const { metrics, diagnostics } = attempt.final ?? attempt;
  const error = attempt.final?.error;
  return error ? { error } : { final: metrics, finalRows: basisOf(diagnostics).rows };
}
