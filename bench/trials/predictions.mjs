// Predicted classes in a CSV file, scored by eval.classification or by pandas with scikit-learn.
import { execFile } from "node:child_process";
import { createReadStream } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { Kernel } from "../../dist/index.js";
import { DEFAULT_HOLDOUT, selectRows } from "../../src/values/holdout.ts";
import { newDataDir } from "../contenders/glovebox.mjs";
import { scratch, writeFolder } from "../harness/jobs.mjs";
import { requireRight } from "../harness/questions.mjs";
import { inTurn, timed } from "../harness/timing.mjs";

const PYTHON = process.env.BENCH_PYTHON ?? "/usr/bin/python3";
const CLASSES = ["Adelie", "Chinstrap", "Gentoo", "Emperor", "King"];
/** A prime, so that its multiples visit every row once. */
const STRIDE = 611_953;

/** The labels, predictions in another order, and for Python which rows an attempt is scored on. */
function writeFiles({ rows, quickRows, isQuick }) {
  const ids = Array.from({ length: isQuick ? quickRows : rows }, (_, row) => `r${row}`);
  const label = (row) => CLASSES[(row % 11) % CLASSES.length];
  const prediction = (row) => (row % 7 === 0 ? CLASSES[row % 3] : label(row));
  const shuffled = ids.map((_, at) => (at * STRIDE) % ids.length);
  const feedback = new Set(selectRows(ids, "feedback", DEFAULT_HOLDOUT).selected);
  const files = {
    "labels.csv": `id,label\n${ids.map((id, row) => `${id},${label(row)}\n`).join("")}`,
    "predictions.csv": `id,prediction\n${shuffled.map((row) => `${ids[row]},${prediction(row)}\n`).join("")}`,
    "is-scored": Uint8Array.from(ids, (id) => feedback.has(id)),
  };
  const folder = writeFolder(scratch(`predictions-${process.pid}`), files);
  return Object.keys(files).map((name) => join(folder, name));
}

async function runPython(files) {
  const { stdout } = await promisify(execFile)(PYTHON, [join(import.meta.dirname, "predictions.py"), ...files]);
  return JSON.parse(stdout);
}

export function pandas(task) {
  const files = writeFiles(task);
  const check = (scores) => requireRight(Math.abs(scores.accuracy - 0.89) < 0.01, scores);
  return { round: (ms) => inTurn(() => timed(() => runPython(files), check), ms) };
}

export async function evaluator(task) {
  const files = writeFiles(task);
  const [labels, predictions] = files;
  const expected = Object.entries(await runPython(files));
  const kernel = await Kernel.open({ dataDir: newDataDir() });
  await kernel.evaluations.create({
    id: "bench",
    evaluator: "eval.classification",
    targets: { labels: { path: labels } },
  });
  let users = 0;
  async function attempt() {
    const who = { userId: `user-${++users}` };
    const { id } = await kernel.artifacts.put({ name: "predictions.csv", content: createReadStream(predictions) }, who);
    return kernel.call("eval.classification", { evaluation_id: "bench" }, { ...who, artifacts: { predictions: id } });
  }
  const check = ({ metrics, error }) => {
    const agrees = expected.every(([name, value]) => metrics[name] === Number(value.toPrecision(4)));
    requireRight(agrees, error ?? { metrics, expected });
  };
  return { round: (ms) => inTurn(() => timed(attempt, check), ms), close: () => kernel.close() };
}
