import fc from "fast-check";
import { expect, test } from "vitest";
import { classify, csv, near, regress } from "./support.ts";

const SEEDED = { seed: 1, numRuns: 100 };
const range = (length) => Array.from({ length }, (_, i) => i);

test("macro F1 covers the classes of either file, and balanced accuracy the true ones", async () => {
  // Recall: a 2/3, b 1/2, c 0. F1 = 2·right / (true + predicted): a 4/6, b 2/4, c 0, d 0.
  const { metrics } = await classify(csv([..."aaabbc"]), csv([..."aabbda"]));
  expect(metrics).toEqual(near({ accuracy: 1 / 2, balanced_accuracy: 7 / 18, macro_f1: 7 / 24 }));
});

test("regression metrics match values worked out by hand", async () => {
  // Errors 1, 0, 2, 1: their squares sum to 6. The labels' mean is 4, and 9 + 1 + 1 + 9 = 20.
  const { metrics } = await regress(csv([1, 3, 5, 7]), csv([2, 3, 3, 8]));
  expect(metrics).toEqual(near({ rmse: Math.sqrt(1.5), mae: 1, r2: 0.7 }));
});

// The expected values in the next two tests come from scikit-learn 1.9.1's sklearn.metrics, on the same rows.
test("classification metrics match scikit-learn", async () => {
  const truth = range(200).map((i) => `c${(i * i + Math.floor(i / 3)) % 5}`);
  const predicted = truth.map((name, i) => (i % 3 ? name : `c${(i % 7) + 1}`));
  expect((await classify(csv(truth), csv(predicted))).metrics).toEqual(
    near({ accuracy: 0.695, balanced_accuracy: 0.7237992495309569, macro_f1: 0.4483870345939312 }),
  );
});

test("regression metrics match scikit-learn", async () => {
  const truth = range(200).map((i) => ((i * i) % 97) / 8 - 3);
  const predicted = truth.map((value, i) => value + (((i * 7) % 11) - 4) / 4);
  expect((await regress(csv(truth), csv(predicted))).metrics).toEqual(
    near({ rmse: 0.8297213387638045, mae: 0.70625, r2: 0.9530606349049844 }),
  );
});

test("with constant labels, r2 is 1 for a perfect answer and 0 for any other", async () => {
  expect((await regress(csv([0.1, 0.1, 0.1]), csv([0.1, 0.1, 0.1]))).metrics.r2).toBe(1);
  expect((await regress(csv([0.1, 0.1, 0.1]), csv([0.1, 0.1, 0.2]))).metrics.r2).toBe(0);
});

test("one row has no r2", async () => {
  expect((await regress(csv([1]), csv([3]))).metrics).toEqual({ rmse: 2, mae: 2 });
});

test("tiny values score as large ones do, and r2 has a floor", async () => {
  const scaled = (values) => csv(values.map((value) => `${value}e-200`));
  expect((await regress(scaled([1, 3, 5, 7]), scaled([2, 3, 3, 8]))).metrics.r2).toBeCloseTo(0.7, 12);
  expect((await regress(scaled([1, 2]), csv([1e100, 0]))).metrics.r2).toBe(-1e100);
});

test("every pair of accepted numbers gives finite metrics", async () => {
  const number = fc.double({ min: -1e100, max: 1e100, noNaN: true });
  const property = fc.asyncProperty(fc.array(fc.tuple(number, number), { minLength: 2 }), async (pairs) => {
    const { metrics } = await regress(csv(pairs.map(([a]) => a)), csv(pairs.map(([, b]) => b)));
    expect(Object.values(metrics).map(Number.isFinite)).toEqual([true, true, true]);
    expect(metrics.r2).toBeLessThanOrEqual(1);
  });
  await fc.assert(property, SEEDED);
});

test.each([
  ["classification", classify],
  ["regression", regress],
])("the order of rows does not change a %s score", async (_name, score) => {
  const rows = fc.array(fc.record({ truth: fc.nat(3), guess: fc.nat(4), rank: fc.nat() }), { minLength: 1 });
  const property = fc.asyncProperty(rows, async (all) => {
    const labels = csv(all.map(({ truth }) => truth));
    const shuffled = all.map((row, i) => ({ ...row, id: i + 1 })).sort((a, b) => a.rank - b.rank);
    const { metrics } = await score(labels, `id,y\n${shuffled.map(({ id, guess }) => `${id},${guess}`).join("\n")}`);
    expect(metrics).toBeDefined();
    expect(metrics).toEqual((await score(labels, csv(all.map(({ guess }) => guess)))).metrics);
  });
  await fc.assert(property, SEEDED);
});
