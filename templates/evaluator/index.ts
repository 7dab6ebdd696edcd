import { type Artifact, definePlugin } from "glovebox/sdk";
import type { Calls } from "./plugin.types.ts";

async function linesOf(file: Artifact): Promise<string[]> {
  const lines = (await file.text()).trimEnd().split(/\r\n?|\n/);
  return lines.map((line) => line.trim().toLowerCase());
}

export default definePlugin<Calls>({
  async execute(_capability, _inputs, ctx) {
    const hidden = ctx.evaluation?.targets.truth;
    if (!hidden) return { error: 'Give the evaluation a target named "truth".' };

    const truth = await linesOf(hidden);
    const answers = await linesOf(ctx.resolvedArtifacts.answers);
    // The caller sees the code, so it must not depend on what the hidden answers are. Only the operator sees the message.
    if (answers.length !== truth.length) {
      return { error: { code: "WRONG_LENGTH", message: `${answers.length} lines, for ${truth.length} questions.` } };
    }
    return { metrics: { accuracy: truth.filter((line, row) => line === answers[row]).length / truth.length } };
  },
});
