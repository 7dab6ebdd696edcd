import { type Artifact, definePlugin, type EvaluationContext } from "glovebox/sdk";
import type { Calls } from "./plugin.types.ts";

async function linesOf(file: Artifact): Promise<string[]> {
  const lines = (await file.text()).trimEnd().split(/\r\n?|\n/);
  return lines.map((line) => line.trim().toLowerCase());
}

/** The hidden answers, and the lines to score this time: the feedback lines in an attempt, the others at the close. */
async function readTruth(evaluation?: EvaluationContext): Promise<{ truth: string[]; rows: number[] }> {
  if (!evaluation?.targets.truth) throw new Error('Give the evaluation a target named "truth".');
  const truth = await linesOf(evaluation.targets.truth);
  return { truth, rows: evaluation.select(truth.keys()) };
}

export default definePlugin<Calls>({
  // It runs when an evaluation is created, so a fault in the answers costs nobody an attempt.
  async checkTargets(ctx) {
    const gap = (await readTruth(ctx.evaluation)).truth.indexOf("");
    if (gap >= 0) throw new Error(`Line ${gap + 1} is empty. Give one answer on each line.`);
  },

  async execute(_capability, _inputs, ctx) {
    const { truth, rows } = await readTruth(ctx.evaluation);
    const answers = await linesOf(ctx.resolvedArtifacts.answers);
    // The caller sees the code, so it must not depend on what the hidden answers are. Only the operator sees the message.
    if (answers.length !== truth.length) {
      return { error: { code: "WRONG_LENGTH", message: `${answers.length} lines, for ${truth.length} questions.` } };
    }
    return { metrics: { accuracy: rows.filter((row) => truth[row] === answers[row]).length / rows.length } };
  },
});
