import { type Artifact, type Context, definePlugin, type PluginResult } from "glovebox/sdk";
import { readClasses, readTrueClasses } from "./classes.ts";
import { Fault, quote } from "./fault.ts";
import { align, indexIds } from "./ids.ts";
import { classificationMetrics, type Metrics, regressionMetrics } from "./metrics.ts";
import { readNumbers } from "./numbers.ts";
import { readTable, type Table } from "./table.ts";

/** Not in the manifest, so the caller gets a bare EVALUATION_FAILED and only the operator learns why. */
const BAD_LABELS = "BAD_LABELS";

/** NA, None and null are not here, since they are also the names of real classes. */
const MISSING = /^(?:|[+-]?nan|#n\/a|<na>)$/i;

interface Task<Value> {
  readLabels(table: Table): Value[];
  readPredictions(table: Table): Value[];
  score(truth: Value[], predicted: Value[]): Metrics;
}

const CLASSIFICATION = { readLabels: readTrueClasses, readPredictions: readClasses, score: classificationMetrics };
const REGRESSION = { readLabels: readNumbers, readPredictions: readNumbers, score: regressionMetrics };

export default definePlugin({
  execute(capability, _inputs, ctx) {
    return capability === "eval.classification" ? evaluate(CLASSIFICATION, ctx) : evaluate(REGRESSION, ctx);
  },
});

/**
 * A failure code leaves the evaluation, so it must say nothing of the labels' values. The labels are therefore checked
 * first and alone, then the predictions alone, then the ids. Scoring, where the values meet, cannot fail.
 */
async function evaluate<Value>(task: Task<Value>, ctx: Context): Promise<PluginResult> {
  const { predictions } = ctx.resolvedArtifacts;
  const labels = ctx.evaluation?.targets.labels;
  if (!labels || !predictions) {
    return { error: 'Give the evaluation a target named "labels", and the call an artifact named "predictions".' };
  }

  let truth: { ids: Map<string, number>; values: Value[] };
  try {
    const table = await readFilledTable(labels);
    if (table.rows.length === 0) throw new Fault("ID_MISMATCH", "It has no rows below its header. Add the labels.");
    truth = { ids: indexIds(table.rows), values: task.readLabels(table) };
  } catch (error) {
    return failure("labels", error);
  }

  let predicted: Value[];
  try {
    const table = await readFilledTable(predictions);
    predicted = align(table.rows, task.readPredictions(table), truth.ids);
  } catch (error) {
    return failure("predictions", error);
  }

  return { metrics: task.score(truth.values, predicted) };
}

async function readFilledTable(file: Artifact): Promise<Table> {
  const table = await readTable(file);
  const gap = table.rows.find((row) => MISSING.test(row.value));
  if (!gap) return table;
  const message = `The id ${quote(gap.id)} has ${quote(gap.value)} for its value. Give a value in every row.`;
  throw new Fault("MISSING_VALUE", message, gap.line);
}

function failure(file: "labels" | "predictions", error: unknown): PluginResult {
  if (!(error instanceof Fault)) throw error;
  const message = `The ${file} file${error.line ? `, line ${error.line}` : ""}: ${error.message}`;
  return { error: { code: file === "labels" ? BAD_LABELS : error.code, message } };
}
