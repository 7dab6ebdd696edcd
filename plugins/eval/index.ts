import { type Artifact, definePlugin } from "glovebox/sdk";
import { type CodeInputs, checkTasks, scoreCode } from "./code/index.ts";
import { Fault } from "./fault.ts";
import { align, plainSpelling } from "./ids.ts";
import { type Labels, readLabels, type Split } from "./labels.ts";
import { pick, readTable } from "./table.ts";
import { classification, probability, regression, type Scorer, type Task } from "./tasks.ts";

/** Not in the manifest, so the caller gets a bare EVALUATION_FAILED and only the operator learns why. */
const BAD_LABELS = "BAD_LABELS";

const TASKS: Record<string, Task> = {
  "eval.classification": classification,
  "eval.regression": regression,
  "eval.probability": probability,
};

interface Inputs extends CodeInputs {
  classes?: unknown;
}

export default definePlugin<Inputs>({
  async checkTargets({ evaluation }) {
    if (evaluation.capability === "eval.code") return checkTasks(evaluation);
    const { labels } = evaluation.targets;
    if (!labels) throw new Error('Give the evaluation a target named "labels".');
    try {
      await prepare(evaluation.capability, evaluation.inputs, labels, evaluation);
    } catch (error) {
      const message = describe("labels", error);
      if (evaluation.rows === "all") throw new Error(message);
      throw new Error(`${message} The feedback rows and the held-back rows are each read by themselves.`);
    }
  },

  /**
   * A failure code leaves the evaluation, so it must say as little as it can of the labels' values. The labels are
   * therefore checked first and alone, then the predictions alone, then the ids. Only then do the values meet.
   */
  async execute(capability, inputs, { evaluation, resolvedArtifacts: { predictions, samples } }) {
    if (evaluation && capability === "eval.code") return scoreCode(evaluation, inputs, samples);
    const file = evaluation?.targets.labels;
    if (!file || !predictions) {
      return { error: 'Give the evaluation a target named "labels", and the call an artifact named "predictions".' };
    }

    let labels: Labels;
    let scorer: Scorer;
    try {
      ({ labels, scorer } = await prepare(capability, inputs, file, evaluation));
    } catch (error) {
      return { error: { code: BAD_LABELS, message: describe("labels", error) } };
    }

    try {
      const has = (id: string) => labels.index.rowsOf([plainSpelling(id)])[0] !== -1;
      const expected = { name: labels.idName, has };
      const table = await readTable(predictions, { choose: scorer.choose, expected });
      const score = scorer.read(table);
      return { metrics: score(pick(align(table.ids, labels.index), labels.rows)) };
    } catch (error) {
      return { error: { code: (error as Fault).code, message: describe("predictions", error) } };
    }
  },
});

async function prepare(
  capability: string,
  { classes }: Inputs,
  file: Artifact,
  split: Split,
): Promise<{ labels: Labels; scorer: Scorer }> {
  const labels = await readLabels(file, split);
  const settings = { exact: classes === "exact", side: split.rows };
  return { labels, scorer: (TASKS[capability] as Task)(labels, settings) };
}

/** Anything but a Fault is thrown on. */
function describe(file: "labels" | "predictions", error: unknown): string {
  if (!(error instanceof Fault)) throw error;
  return `The ${file} file${error.line ? `, line ${error.line}` : ""}: ${error.message}`;
}
