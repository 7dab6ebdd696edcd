import type { ErrorInfo } from "../../../src/errors.ts";
import { describeResult, mark, milliseconds } from "../describe.ts";
import { type Output, styled, type Text } from "../output.ts";
import type { Examined } from "./examine.ts";
import { type Problem, problemText } from "./problems.ts";
import { type ExampleOutcome, Trial, type TrialOptions } from "./trial.ts";

export interface CheckReport {
  ok: boolean;
  id?: string;
  version?: string;
  digest?: string;
  problems: Problem[];
  examples: ExampleOutcome[];
  error?: ErrorInfo;
}

/** Goes on from `examine` as far as the plugin allows. Where it started, the caller closes `trial`. */
export async function check(
  examined: Examined,
  options: TrialOptions,
): Promise<{ report: CheckReport; trial?: Trial }> {
  const { manifest, digest } = examined;
  const started = manifest && digest ? await Trial.start(examined, manifest, options) : [];
  const trial = started instanceof Trial ? started : undefined;
  const ran = started instanceof Trial ? await started.runExamples() : { examples: [], problems: [started].flat() };
  const problems = [...examined.problems, ...ran.problems];
  const error = problems[0] && { code: problems[0].code, message: problems.map(problemText).join("\n") };
  const identity = { id: manifest?.id, version: manifest?.version, digest };
  return { report: { ok: !error, ...identity, problems, examples: ran.examples, error }, trial };
}

export function describeCheck(output: Output, report: CheckReport, { withResults = false } = {}): void {
  const { ok, id, version, problems, examples } = report;
  for (const example of examples) {
    output.line(...exampleLine(example));
    if (withResults && example.status === "passed") describeResult(output, example.result);
  }
  for (const problem of problems) output.line(problemText(problem));
  const count = problems.length === 1 ? "1 problem" : `${problems.length || "no"} problems`;
  output.line(mark(ok), ` ${id ? `${id} ${version}` : "The plugin"} has ${count}.`);
}

function exampleLine(example: ExampleOutcome): Text[] {
  if (example.status === "skipped")
    return [styled("yellow", "-"), ` ${example.capability}  not run: ${example.reason}`];
  const { success, durationMs } = example.result;
  return [mark(success), ` ${example.capability}  `, styled("dim", milliseconds(durationMs))];
}
