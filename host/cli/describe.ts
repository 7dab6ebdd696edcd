// Results and reports, for people.
import { counted, rounded } from "../../src/figures.ts";
import { formatBytes } from "../../src/limits.ts";
import { EVALUATION_RESULT_KIND } from "../../src/values/artifact.ts";
import { basisOf, describeBasis } from "../../src/values/holdout.ts";
import type {
  ArtifactRecord,
  CallResult,
  EvaluationReport,
  LogLine,
  RunReport,
  RunSummary,
  StepReport,
  Verdict,
} from "../kernel/index.ts";
import { type Output, styled, type Text } from "./output.ts";

const ROWS_AT_EACH_END = 25;

export const milliseconds = (ms: number): string => `${rounded(ms)} ms`;

export function amounts(values: Record<string, number>): string {
  return Object.entries(values)
    .map(([name, value]) => `${name} ${value}`)
    .join(", ");
}

export function mark(isGood: boolean): Text {
  return isGood ? styled("green", "✓") : styled("red", "✗");
}

/** Every line is marked, so that a plugin cannot pass its text off as Glovebox's. */
export function describeLog(output: Output, { plugin, call, level, message }: LogLine): void {
  const from = styled("dim", `[${plugin}${call ? ` ${call.slice(0, 8)}` : ""} ${level}] `);
  for (const line of message.split("\n")) output.note(from, line);
}

export function describeArtifacts(output: Output, artifacts: ArtifactRecord[], indent = ""): void {
  const rows = artifacts.map(({ id, name, size, sha256, visibility }) => [
    id,
    visibility === "research" ? name : styled("yellow", `${name} (private)`),
    formatBytes(size),
    styled("dim", `sha256:${sha256}`),
  ]);
  output.table(["ID", "NAME", "SIZE", "HASH"], rows, indent);
}

export function describeResult(output: Output, { metrics, observations, artifacts, error }: CallResult): void {
  const isScore = artifacts.some(({ kind }) => kind === EVALUATION_RESULT_KIND);
  const basis = isScore ? ` (${describeBasis(basisOf(observations))})` : "";
  if (Object.keys(metrics).length > 0) output.line(styled("bold", "Metrics: "), amounts(metrics), basis);
  if (Object.keys(observations).length > 0) output.line(JSON.stringify(observations, null, 2));
  describeArtifacts(output, artifacts);
  if (error) output.error(error);
}

export function runScore({ metrics, scores }: RunSummary): string {
  const bases = scores.map((each) => `${scores.length > 1 ? `${each.evaluationId}: ` : ""}${describeBasis(each)}`);
  return bases.length > 0 ? `${amounts(metrics)} (${bases.join(". ")})` : "";
}

export function stepLine(step: StepReport): Text[] {
  const { id, capability, success, durationMs, metrics, observations, trusted, error } = step;
  const source = trusted
    ? [styled("green", " (trusted)"), styled("dim", ` ${describeBasis(basisOf(observations))}`)]
    : [styled("yellow", " (self-reported)")];
  const scores = Object.keys(metrics).length > 0 ? [`  ${amounts(metrics)}`, ...source] : [];
  return [
    mark(success),
    ` ${id}  `,
    styled("dim", `${capability}, ${milliseconds(durationMs)}`),
    ...scores,
    error ? styled("red", `  ${error.code}`) : "",
  ];
}

function verdictLine({ metric, value, min, max, step, passed }: Verdict): Text[] {
  const bounds = [min !== undefined && `at least ${min}`, max !== undefined && `at most ${max}`].filter(Boolean);
  return [
    mark(passed),
    ` ${metric} is ${value ?? "missing"}${step ? ` in step ${step}` : ""}, and must be ${bounds.join(" and ")}`,
  ];
}

function evaluationLine({ id, attempts, maxCalls, best, step, metrics, basis }: EvaluationReport): Text[] {
  const counts = step ? `; the ${best ? "best" : "last"} is ${step}` : "";
  return [
    `${id}  ${basis ? `${amounts(metrics)} (${describeBasis(basis)})` : "no score"}  `,
    styled("dim", `${attempts.length} of ${counted(maxCalls, "call")}${counts}`),
  ];
}

/** A long run shows its first and last rows. `--json` has them all. */
function abridge<Row>(output: Output, rows: Row[], show: (rows: Row[]) => void): void {
  const left = rows.length - 2 * ROWS_AT_EACH_END;
  show(left > 1 ? rows.slice(0, ROWS_AT_EACH_END) : rows);
  if (left <= 1) return;
  output.line(styled("dim", `  … and ${left} more …`));
  show(rows.slice(-ROWS_AT_EACH_END));
}

export function describeReport(output: Output, report: RunReport, artifacts: ArtifactRecord[]): void {
  const { runId, name, status, steps, metrics, acceptance, usage, budget, evaluations, unfinished, error } = report;
  const section = (title: string, isShown: boolean) => isShown && output.line("\n", styled("bold", title));
  output.line(styled("bold", name), styled("dim", `  run ${runId}`));
  section("Steps", steps.length + unfinished.length > 0);
  abridge(output, steps, (rows) => {
    for (const step of rows) output.line("  ", ...stepLine(step));
  });
  for (const { id, capability } of unfinished) output.line(`  … ${id}  `, styled("dim", `${capability}, begun`));
  section("Artifacts", artifacts.length > 0);
  abridge(output, artifacts, (rows) => describeArtifacts(output, rows, "  "));
  section("Evaluations", evaluations.length > 0);
  for (const evaluation of evaluations) output.line("  ", ...evaluationLine(evaluation));
  section("Budget", budget.length > 0);
  for (const { name, used, limit } of budget) output.line("  ", mark(used <= limit), ` ${name} ${used} of ${limit}`);
  section("Acceptance", acceptance.length > 0);
  for (const verdict of acceptance) output.line("  ", ...verdictLine(verdict));
  output.line();
  if (Object.keys(metrics).length > 0) output.line(styled("bold", "Trusted score: "), runScore(report));
  if (Object.keys(usage).length > 0) output.line(styled("bold", "Usage: "), amounts(usage));
  const colour = status === "succeeded" ? "green" : report.endedAt ? "red" : "yellow";
  output.line(styled("bold", "Verdict: "), styled(colour, status));
  if (status === "paused" || status === "interrupted") output.note(`Go on with: glovebox runs resume ${runId}`);
  if (error) output.error(error);
  if (error?.code === "EVALUATION_FAILED") output.note(`See why with: glovebox runs show ${runId} --private`);
}
