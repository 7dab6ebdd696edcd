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
  const mae = mean(errors);
  if (truth.length < 2) return { rmse, mae };
  const spread = standardDeviation(truth);
  // Constant labels have no variance to explain. As in scikit-learn, only a perfect answer then scores.
  const r2 = spread === 0 ? Number(rmse === 0) : Math.max(1 - (rmse / spread) ** 2, -MAX_MAGNITUDE);
  return { rmse, mae, r2 };
}

/**
 * `columns` has the probabilities of each class, and `truth` has each row's class as a position in it. Of two
 * columns, the second is the positive class.
 */
export function probabilityMetrics(truth: number[], columns: number[][]): Metrics {
  const binary = columns.length === 2;
  const losses = truth.map((actual, row) => {
    const probability = columns[actual]?.[row] as number;
    return -Math.log(Math.min(Math.max(probability, Number.EPSILON), 1 - Number.EPSILON));
  });
  const squares = columns.map((column, at) => mean(column.map((p, row) => (p - Number(truth[row] === at)) ** 2)));
  const scores = { log_loss: mean(losses), brier: sum(squares) / (binary ? 2 : 1) };

  // A class has a ROC curve only where some rows are of it and some are not.
  const present = [...new Set(truth)].sort((a, b) => a - b);
  if (present.length < 2) return scores;
  const areas = (binary ? [1] : present).map((at) => areaUnderRoc(columns[at] as number[], (row) => truth[row] === at));
  return { roc_auc: mean(areas), ...scores };
}

/** The share of pairs of a positive and a negative row in which the positive scores higher. A tie counts half. */
function areaUnderRoc(scores: number[], isPositive: (row: number) => boolean): number {
  const sides = new Float64Array(scores.length);
  let [low, high] = [0, scores.length];
  for (let row = 0; row < scores.length; row++) sides[isPositive(row) ? low++ : --high] = scores[row] as number;
  const positives = sides.subarray(0, low).sort();
  const negatives = sides.subarray(low).sort();
  let below = 0;
  let notAbove = 0;
  let wins = 0;
  for (const score of positives) {
    while ((negatives[below] ?? Number.POSITIVE_INFINITY) < score) below++;
    while ((negatives[notAbove] ?? Number.POSITIVE_INFINITY) <= score) notAbove++;
    wins += (below + notAbove) / 2;
  }
  return wins / (positives.length * negatives.length);
}

function sum(values: number[]): number {
  return values.reduce((total, value) => total + value, 0);
}

function mean(values: number[]): number {
  return sum(values) / values.length;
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
