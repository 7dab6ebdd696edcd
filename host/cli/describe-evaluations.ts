// Evaluations, their attempts and their leaderboards, for people and for spreadsheets.
import { counted } from "../../src/figures.ts";
import { basisOf, describeBasis } from "../../src/values/holdout.ts";
import type { AttemptInfo, EvaluationDetail, EvaluationInfo, LeaderboardEntry } from "../kernel/index.ts";
import { amounts } from "./describe.ts";
import { type Cell, type Output, styled } from "./output.ts";

export function stateOf({ closedAt, closesAt }: EvaluationInfo): string {
  return closedAt ? `closed at ${closedAt}` : closesAt ? `open until ${closesAt}` : "open";
}

export function describeEvaluation(output: Output, evaluation: EvaluationDetail): void {
  const { id, evaluator, plugin, holdout, maxCalls, per, best, ranking, maxBits } = evaluation;
  const aDay = per === "day" ? " a day" : "";
  const rows = holdout > 0 ? "the feedback rows" : "the rows that count";
  const share = evaluation.rows ? `${evaluation.rowsHeldBack} of ${evaluation.rows} rows` : `${holdout} of the rows`;
  const facts = {
    Evaluator: `${evaluator} of ${plugin.plugin} ${plugin.version}`,
    State: stateOf(evaluation),
    Holdout: holdout > 0 ? `${share}, which only the close scores` : "0: each attempt is scored on every row",
    Attempts: `${maxCalls}${aDay} for each user; ${evaluation.attempts} made in all`,
    Counts: best
      ? `the attempt with the ${best.goal === "max" ? "highest" : "lowest"} ${best.metric}`
      : "the last score",
    Ranking: ranking ? `${ranking.metric}, ${ranking.goal === "max" ? "highest" : "lowest"} first` : "none",
    Rounding: counted(evaluation.significantDigits, "significant digit"),
    Disclosure: `one user can learn at most ${maxBits} bits${aDay} about ${rows}${holdout > 0 ? ", and none about the rest" : ""}`,
  };
  output.line(styled("bold", id));
  output.table([], Object.entries(facts), "  ");
}

type Metrics = Record<string, number> | undefined;

/** A column for each metric that any of them has. */
function columnsOf(all: Metrics[], prefix = ""): { names: string[]; cells(metrics: Metrics): Cell[] } {
  const names = [...new Set(all.flatMap((metrics) => Object.keys(metrics ?? {})))];
  return {
    names: names.map((name) => prefix + name),
    cells: (metrics = {}) => names.map((name) => (Object.hasOwn(metrics, name) ? metrics[name] : undefined)),
  };
}

const rowsOf = (rows?: number | null) => (typeof rows === "number" ? counted(rows, "row") : "all rows");

const whose = ({ userId, runId }: { userId?: string; runId?: string }) =>
  userId || (runId ? `(run ${runId})` : "(operator)");

export function describeAttempts(
  output: Output,
  attempts: (AttemptInfo & { detail?: string | null })[],
  isCsv = false,
): void {
  const metrics = columnsOf(attempts.map((each) => each.metrics));
  const hashOf = ({ submitted = {} }: AttemptInfo) => Object.values(submitted).map(({ sha256 }) => sha256);
  if (!isCsv) {
    const rows = attempts.map((attempt) => {
      const { time, status, failure, diagnostics } = attempt;
      const outcome = status === "succeeded" ? amounts(attempt.metrics) : (failure?.code ?? status);
      const basis = status === "succeeded" ? describeBasis(basisOf(diagnostics)) : "";
      return [time, whose(attempt), outcome, basis, styled("dim", hashOf(attempt).join(" "))];
    });
    output.table(["TIME", "USER", "SCORE", "KIND", "SHA-256"], rows);
    for (const attempt of attempts.filter(({ detail }) => detail)) {
      const title = `Private, from the attempt of ${whose(attempt)} (${attempt.time}):`;
      output.line("\n", styled("yellow", title), `\n${attempt.detail}`);
    }
    return;
  }
  const rows = attempts.map((attempt) => {
    const { time, userId, status, failure, diagnostics, digest } = attempt;
    const { kind, rows } = status === "succeeded" ? basisOf(diagnostics) : { kind: null, rows: null };
    const outcome = [status, failure?.code, kind, rows, ...metrics.cells(attempt.metrics)];
    return [time, userId, ...outcome, hashOf(attempt).join(" "), digest];
  });
  output.csv(["time", "user_id", "status", "failure", "kind", "rows", ...metrics.names, "sha256", "digest"], rows);
}

export function describeLeaderboard(
  output: Output,
  { holdout, closedAt }: EvaluationDetail,
  entries: LeaderboardEntry[],
  isCsv = false,
): void {
  if (isCsv) {
    const feedback = columnsOf(entries.map((each) => each.metrics));
    const final = columnsOf(
      entries.map((each) => each.final),
      "final_",
    );
    const rows = entries.map((entry) => [
      ...[entry.rank, entry.userId, entry.attempts, entry.rows, ...feedback.cells(entry.metrics)],
      ...(closedAt ? [entry.finalRows, ...final.cells(entry.final), entry.error?.message] : []),
    ]);
    const closed = closedAt ? ["final_rows", ...final.names, "error"] : [];
    output.csv(["rank", "user_id", "attempts", "rows", ...feedback.names, ...closed], rows);
    return;
  }
  const rows = entries.map((entry) => {
    const { rank, attempts, metrics, rows, final, finalRows, error } = entry;
    const first = [String(rank), whose(entry), String(attempts)];
    if (holdout === 0)
      return [...first, `${amounts(metrics)} (${describeBasis({ kind: "final", rows, rowsHeldBack: 0 })})`];
    const feedback = `${amounts(metrics)} (feedback, from ${rowsOf(rows)})`;
    if (error) return [...first, styled("red", error.pluginCode ?? error.code), feedback];
    return final ? [...first, `${amounts(final)} (final, from ${rowsOf(finalRows)})`, feedback] : [...first, feedback];
  });
  const scores = holdout === 0 ? ["SCORE"] : closedAt ? ["FINAL", "FEEDBACK"] : ["FEEDBACK"];
  output.table(["RANK", "USER", "ATTEMPTS", ...scores], rows);
}
