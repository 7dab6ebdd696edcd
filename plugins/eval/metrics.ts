import { MAX_MAGNITUDE } from "./numbers.ts";

export type Metrics = Record<string, number>;

/** `truth` and `predicted` are in the same order, and not empty. */
export function classificationMetrics(truth: string[], predicted: string[]): Metrics {
  const actual = count(truth);
  const guessed = count(predicted);
  const right = count(truth.filter((name, row) => name === predicted[row]));

  let hits = 0;
  let recalls = 0;
  let f1s = 0;
  let classesInEither = guessed.size;
  // A class that is only predicted has an F1 of 0: it adds to the divisor alone.
  for (const [name, size] of actual) {
    const found = right.get(name) ?? 0;
    hits += found;
    recalls += found / size;
    f1s += (2 * found) / (size + (guessed.get(name) ?? 0));
    if (!guessed.has(name)) classesInEither++;
  }
  return { accuracy: hits / truth.length, balanced_accuracy: recalls / actual.size, macro_f1: f1s / classesInEither };
}

function count(names: string[]): Map<string, number> {
  const counts = new Map<string, number>();
  for (const name of names) counts.set(name, (counts.get(name) ?? 0) + 1);
  return counts;
}

/** Every result is finite: a score that the kernel refused would tell the caller something about the labels. */
export function regressionMetrics(truth: number[], predicted: number[]): Metrics {
  const errors = truth.map((value, row) => Math.abs(value - (predicted[row] as number)));
  const rmse = rootMeanSquare(errors);
  const spread = standardDeviation(truth);
  // Constant labels have no variance to explain. As in scikit-learn, only a perfect answer then scores.
  const r2 = spread === 0 ? Number(rmse === 0) : Math.max(1 - (rmse / spread) ** 2, -MAX_MAGNITUDE);
  return { rmse, mae: mean(errors), r2 };
}

function mean(values: number[]): number {
  return values.reduce((sum, value) => sum + value, 0) / values.length;
}

/** Scaled by the largest value, so that tiny ones do not square to zero. */
function rootMeanSquare(values: number[]): number {
  const scale = values.reduce((largest, value) => Math.max(largest, Math.abs(value)), 0);
  return scale && scale * Math.sqrt(mean(values.map((value) => (value / scale) ** 2)));
}

/** Measured from the first value, so that equal values give exactly 0 and a large offset costs no precision. */
function standardDeviation(values: number[]): number {
  const [origin = 0] = values;
  const shifted = values.map((value) => value - origin);
  const centre = mean(shifted);
  return rootMeanSquare(shifted.map((value) => value - centre));
}
