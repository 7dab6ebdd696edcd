import { expect, test } from "vitest";
import { CLOSE, check, classify, csv, EXACT, manifestOf, near, sides, table, weigh } from "./support.ts";

const P = [0.1, 0.4, 0.4, 0.8];
// Of the four pairs of a positive and a negative row, three are in order and one is a tie.
const SCORES = near({ roc_auc: 3.5 / 4, log_loss: -Math.log(0.9 * 0.6 * 0.4 * 0.8) / 4, brier: 0.57 / 4 });
const twice = ([no, yes]) => csv([no, no, yes, yes]);
const both = P.map((p) => `${(1 - p).toFixed(1)},${p}`);

test.each([
  [[0, 1], "p"],
  [[-1, 1], "y"],
  [["False", "True"], "p"],
  [["no", "Yes"], "p"],
  [[9, 10], "p"],
  [["N", "Y"], "p"],
  [["negative", "Positive"], "p"],
  [["benign", "malignant"], "p_malignant"],
  [["legit", "fraud"], "fraud"],
  [["legit", "fraud"], "P(Fraud)"],
  [[1, 0], "p_0"],
])("with the classes %j, one column named %s is the probability of the second", async (classes, name) => {
  expect((await weigh(twice(classes), table(name, P))).metrics).toEqual(SCORES);
});

test.each([
  [["cat", "dog"], "Cat,Dog", both],
  [["dog", "cat"], "dog,cat", both],
  [["cat", "dog"], ".pred_cat,.pred_dog", both],
  [["cat", "dog"], "y_cat,y_dog", both],
  [["n", "y"], "n,y", both],
  [["False", "True"], "0,1", both],
  [[0, 1], "y,p0,p1", both.map((row, at) => `${at >> 1},${row}`)],
  [["cat", "dog"], "y,cat,dog,model", both.map((row) => `cat,${row},forest`)],
  [[0, 1], "fold,y", P.map((p) => `3,${p}`)],
])("with the classes %j, the columns %s score as one probability does", async (classes, header, rows) => {
  expect((await weigh(twice(classes), table(header, rows))).metrics).toEqual(SCORES);
});

test("a probability has no thousands, so 1,000 is 1", async () => {
  expect((await weigh(csv([1]), csv(["1,000"], ";"))).metrics.brier).toBe(0);
});

test("a sure and wrong answer has a finite loss, and one class has no roc_auc", async () => {
  expect((await weigh(csv([1, 1]), csv([0, 0]))).metrics).toEqual(near({ log_loss: 52 * Math.LN2, brier: 1 }));
});

test("rounded rows are accepted, and rounding up earns nothing", async () => {
  const score = async (row) => (await weigh(csv([..."abc"]), table("a,b,c", [row, row, row]))).metrics;
  const even = near({ roc_auc: 0.5, log_loss: Math.log(3), brier: 2 / 3 });
  expect(await score("0.33,0.33,0.33")).toEqual(even);
  expect(await score("0.338,0.338,0.338")).toEqual(even);
});

test.each([
  ["NOT_PROBABILITY", "ab", table("p", [0.5, 1.2]), 'line 3: "1.2"'],
  ["NOT_PROBABILITY", "ab", table("p", [-1e-20, 1]), 'line 2: "-1e-20"'],
  ["NOT_PROBABILITY", "ab", table("p", ["50%", "10%"]), 'line 2: "50%"'],
  ["NOT_PROBABILITY", "ab", csv([..."ab"]), 'line 2: "a"'],
  ["MISSING_VALUE", "ab", table("a,b", ["1,0", "1,"]), "line 3"],
  ["MISSING_VALUE", "ab", table("a,b,c", ["1,0,0", "1"]), "line 3"],
  ["BAD_SUM", "ab", table("a,b", ["1,0", "0.6,0.6"]), "line 3: The probabilities sum to 1.2."],
  ["BAD_SUM", "01", table("y,p0,p1", ["0,0.9,0.9", "1,0.6,0.6"]), "line 2"],
  ["MISSING_CLASS", "ab", table("a,c", ["1,0", "0,1"]), 'No column is named "b"'],
  ["MISSING_CLASS", "abc", table("p", [0, 0, 1]), "one probability for 3 classes"],
  ["MISSING_CLASS", ["fraud", "legit"], table("score", [0.9, 0.1]), 'probability of "fraud" or "legit"'],
  ["MISSING_CLASS", "NF", table("p", [0.9, 0.1]), "Name the column as its class"],
  ["MISSING_CLASS", "aa", table("p", [0, 1]), "unclear which class"],
  ["BAD_HEADER", "ab", table("a,b,B", ["1,0,0", "0,1,0"]), "names a class twice"],
  ["BAD_HEADER", "01", table("0", [0, 1]), "may be the class 0"],
  ["ID_MISMATCH", "ab", table("p", [0]), "lacks 1 of 2"],
])("faulty probabilities get the declared code %s (%#)", async (code, labels, file, detail) => {
  expect((await weigh(csv([...labels]), file)).error).toEqual({ code, message: expect.stringContaining(detail) });
  const { failureCodes } = manifestOf("plugins/eval").capabilities.find(({ id }) => id === "eval.probability");
  expect(failureCodes).toHaveProperty(code);
});

test("labels that are themselves probabilities are refused at creation", async () => {
  await expect(check("eval.probability", csv([1, 0.7]))).rejects.toThrow('line 3: "0.7" looks like a probability');
  await check("eval.probability", csv([1, 0.7]), EXACT);
});

test.each(["fraud_probability", "is_fraud", "isFraud", "P(fraud)"])(
  "a column called %s is of the class Fraud",
  async (name) => {
    expect((await weigh(csv(["Fraud", "Legit"]), table(name, [0.9, 0.1]))).metrics.roc_auc).toBe(1);
  },
);

test("a header that negates a class or names both, and classes beside their probabilities, are refused", async () => {
  for (const name of ["not_fraud", "fraud_vs_legit"]) {
    expect((await weigh(csv(["Fraud", "Legit"]), table(name, [0.9, 0.1]))).error.code).toBe("MISSING_CLASS");
  }
  expect((await weigh(csv(["Fraud", "Not fraud"]), table("is_not_fraud", [0.1, 0.9]))).metrics.roc_auc).toBe(1);
  expect((await weigh(csv([0, 1]), table("y,probability", ["0,0.2", "0,0.4"]))).error.code).toBe("BAD_HEADER");
});

test.each([
  ["no", "maybe", [0.25, 0.25, 0.75]],
  ["yes", "zero", [0.75, 0.75, 0.25]],
])("the close reads one column as the attempt on %s did, where %s is held back", async (seen, unseen, values) => {
  const { metrics } = await weigh(sides([seen], [seen, unseen]), table("p", values), CLOSE);
  expect(metrics).toEqual(near({ roc_auc: 1, log_loss: -Math.log(0.75), brier: 1 / 16 }));
});

test("one column and two give the same final score where a third class is held back", async () => {
  const labels = sides(["a", "b"], ["a", "b", "c"]);
  const one = await weigh(labels, table("b", [0.25, 0.75, 0.25, 0.75, 0.25]), CLOSE);
  const two = await weigh(
    labels,
    table("a,b", ["0.75,0.25", "0.25,0.75", "0.75,0.25", "0.25,0.75", "0.75,0.25"]),
    CLOSE,
  );
  expect(one.metrics).toEqual(near(two.metrics));
});

test.each([[["90%", "10%"]], [[0.9, -0.01]]])("the classifier sends %j to eval.probability", async (predicted) => {
  expect((await classify(csv([1, 0]), csv(predicted))).error.code).toBe("NOT_CLASSES");
});

test("Y and N are true and false as a pair, and N and F are two classes", async () => {
  expect((await classify(csv(["Y", "N"]), csv(["True", "False"]))).metrics.accuracy).toBe(1);
  expect((await classify(csv(["N", "F"]), csv(["F", "N"]))).metrics.accuracy).toBe(0);
});
