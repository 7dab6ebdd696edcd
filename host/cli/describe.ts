// Results and reports, for people.
import { formatBytes } from "../../src/limits.ts";
import type { ArtifactRecord, CallResult, LogLine, RunReport, StepReport, Verdict } from "../kernel/index.ts";
import { type Output, styled, type Text } from "./output.ts";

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
  if (Object.keys(metrics).length > 0) output.line(styled("bold", "Metrics: "), amounts(metrics));
  if (Object.keys(observations).length > 0) output.line(JSON.stringify(observations, null, 2));
  describeArtifacts(output, artifacts);
  if (error) output.error(error);
}

export function stepLine({ id, capability, success, durationMs, metrics, evaluationId }: StepReport): Text[] {
  const source = evaluationId ? styled("green", " (trusted)") : styled("yellow", " (self-reported)");
  const scores = Object.keys(metrics).length > 0 ? [`  ${amounts(metrics)}`, source] : [];
  return [mark(success), ` ${id}  `, styled("dim", `${capability}, ${Math.round(durationMs)} ms`), ...scores];
}

function verdictLine({ metric, value, min, max, step, passed }: Verdict): Text[] {
  const bounds = [min !== undefined && `at least ${min}`, max !== undefined && `at most ${max}`].filter(Boolean);
  return [
    mark(passed),
    ` ${metric} is ${value ?? "missing"}${step ? ` in step ${step}` : ""}, and must be ${bounds.join(" and ")}`,
  ];
}

export function describeReport(output: Output, report: RunReport, artifacts: ArtifactRecord[]): void {
  const { runId, name, status, steps, metrics, acceptance, usage, error } = report;
  const section = (title: string, isShown: boolean) => isShown && output.line("\n", styled("bold", title));
  output.line(styled("bold", name), styled("dim", `  run ${runId}`));
  section("Steps", steps.length > 0);
  for (const step of steps) output.line("  ", ...stepLine(step));
  section("Artifacts", artifacts.length > 0);
  describeArtifacts(output, artifacts, "  ");
  section("Acceptance", acceptance.length > 0);
  for (const verdict of acceptance) output.line("  ", ...verdictLine(verdict));
  output.line();
  if (Object.keys(metrics).length > 0) output.line(styled("bold", "Trusted score: "), amounts(metrics));
  if (Object.keys(usage).length > 0) output.line(styled("bold", "Usage: "), amounts(usage));
  output.line(styled("bold", "Verdict: "), styled(status === "succeeded" ? "green" : "red", status));
  if (error) output.error(error);
  if (error?.code === "EVALUATION_FAILED") output.note(`See why with: glovebox runs show ${runId} --private`);
}
