import { expect, test } from "vitest";
import { parseContract } from "../../src/formats/parse-contract.ts";
import { DEFAULT_LIMITS } from "../../src/limits.ts";
import { refusal } from "./support.ts";

const TEXT = `name: penguin-species
plugins: [./knn]
artifacts:
  train: { path: data/train.csv, kind: table }
evaluations:
  holdout:
    evaluator: eval.classification
    targets: { labels: data/labels.csv }
steps:
  - id: predict
    capability: knn.predict
    inputs: { max_k: 5, __proto__: { 1.0: no } }
    artifacts: { train: train }
  - id: score
    capability: eval.classification
    inputs: { evaluation_id: holdout }
    artifacts: { predictions: predict/predictions.csv }
acceptance:
  - { metric: accuracy, min: 0.9 }
`;
const read = (text) => parseContract(text, "run.yaml", DEFAULT_LIMITS);
const problems = (action) => refusal("INVALID_CONTRACT", action);

test("a contract gets its defaults, and its references are resolved", () => {
  const { artifacts, evaluations, steps, acceptance } = read(TEXT);
  expect(artifacts).toEqual({ train: { path: "data/train.csv", kind: "table", type: "dataset" } });
  expect(evaluations.holdout).toMatchObject({
    targets: { labels: { path: "data/labels.csv" } },
    maxCalls: 10,
    significantDigits: 4,
  });
  expect(steps.map((step) => step.artifacts)).toEqual([
    { train: { key: "train" } },
    { predictions: { step: "predict", file: "predictions.csv" } },
  ]);
  expect(acceptance).toEqual([{ metric: "accuracy", min: 0.9, evaluation: "holdout" }]);
});

test("keys in a step's inputs are never renamed", () => {
  expect(JSON.stringify(read(TEXT).steps[0].inputs)).toBe('{"max_k":5,"__proto__":{"1.0":"no"}}');
});

test("a contract saved on Windows reads the same", () => {
  const saved = `\uFEFF${TEXT.replaceAll("\n", "\r\n").replaceAll("data/", "data\\")}`;
  expect({ ...read(saved), source: null }).toEqual({ ...read(TEXT), source: null });
});

test("steps can share inputs through an anchor", () => {
  const { steps } = read(`name: sweep
steps:
  - { id: a, capability: fit, inputs: &shared { k: 1, target: y } }
  - { id: b, capability: fit, inputs: { k: 2, <<: *shared } }`);
  expect(steps[1].inputs).toEqual({ k: 2, target: "y" });
});

test("a criterion that names a step reads no evaluation", () => {
  expect(read(TEXT.replace("min: 0.9", "max: 0, step: predict")).acceptance).toEqual([
    { metric: "accuracy", max: 0, step: "predict" },
  ]);
});

test("a later check can report a line", () => {
  const { source } = read(TEXT);
  expect(source.locate(["steps", 1, "inputs", "absent"])).toBe("run.yaml:16");
  source.report(["steps", 0, "capability"], "is unknown.");
  expect(problems(() => source.throwProblems())).toBe("run.yaml:11: steps[0].capability is unknown.");
});

const TARGETS = "targets: { labels: data/labels.csv }";
test.each([
  ["id: score", "id: predict", ':14: steps[1] repeats "predict"'],
  ["train: train }", "train: trian }", ':13: steps[0].artifacts.train names "trian"'],
  ["train: train }", "train: constructor }", "not among the contract's artifacts"],
  ["train: train }", "train: labels }", "not among the contract's artifacts"],
  ["train: train }", "train: score/a.csv }", "has not run by then"],
  ["train: train }", "train: predict/a.csv }", "has not run by then"],
  ["predict/predictions.csv", "predict", "predict/FILE"],
  ["predict/predictions.csv", "predikt/a.csv", 'Did you mean "predict"?'],
  ["predict/predictions.csv", "predict/../a.csv", "plain file name"],
  ["evaluation_id: holdout", "evaluation_id: holdot", 'Did you mean "holdout"?'],
  ["evaluation_id: holdout", "", "evaluation_id is missing"],
  ["data/train.csv", "./data/../data//labels.csv", "a private target of the evaluation holdout"],
  ["kind: table", "kind: evaluation_result", "only an evaluation makes"],
  ["kind: table", "visibility: evaluator_private", "among an evaluation's targets"],
  [TARGETS, `${TARGETS}\n    artifacts: { predictions: train }`, "is fixed by the evaluation"],
  [TARGETS, `${TARGETS}\n    artifacts: { extra: score/a.csv }`, "has not run by then"],
  [TARGETS, `${TARGETS}\n    max_calls: 0`, "above 0"],
  [TARGETS, `${TARGETS}\n  other: { evaluator: eval.regression }`, 'Name one with "evaluation: ID"'],
  [TARGETS, `${TARGETS}\n    best: { metric: accuracy }`, "best.goal is missing"],
  [TARGETS, "targets: { labels: { from: score/a.csv } }", "has not run by then"],
  [TARGETS, "targets: { labels: { from: a.csv } }", "as STEP/FILE"],
  [TARGETS, "targets: { labels: { from: predict/a.csv, path: a.csv } }", "Keep one"],
  ["    inputs: { max_k", "    after: [score]\n    inputs: { max_k", "has not run by then"],
  ["    inputs: { max_k", "    for_each: []\n    inputs: { max_k", "for_each is empty"],
  ["    inputs: { max_k", "    for_each: [1]\n    inputs: { max_k", "for_each[0] must be a map"],
  ["    inputs: { max_k", "    for_each: [{ evaluation_id: holdout }]\n    inputs: { max_k", "Give it in inputs"],
  [TARGETS, "targets: { labels: {} }", "needs a path"],
  ["plugins: [./knn]", "budget: { wall_seconds: -1 }", ":2: budget.wall_seconds must be 0 or more"],
  ["plugins: [./knn]", "reasoner: { plugin: a }", "List what the reasoner may call"],
  ["plugins: [./knn]", "plugins: [{ path: ./knn, trust: true }]", "A contract cannot give trust"],
  ["plugins: [./knn]", "grants: [network_access]", "A contract cannot give trust"],
  ["acceptance:", "aceptance:", 'Did you mean "acceptance"?'],
  [", min: 0.9", "", "has no bound"],
  ["min: 0.9", "min: 0.9, max: 0.1", "min above max"],
  ["min: 0.9", 'min: "0.9"', "Remove the quotes"],
  ["min: 0.9", "min: 0.9, step: nope", "not a step"],
  ["min: 0.9", "min: 0.9, evaluation: nope", "not an evaluation"],
  ["min: 0.9", "min: 0.9, step: predict, evaluation: holdout", "Keep one"],
  [/ {2}- id: score[\s\S]*(?=acceptance)/, "", "which no step attempts"],
  [/evaluations:[\s\S]*(?=steps)/, "", "has no evaluation to read"],
  [/steps:[\s\S]*/, "", "List at least one step"],
])("changing %s to %j is refused", (from, to, message) => {
  expect(problems(() => read(TEXT.replace(from, to)))).toMatch(message);
});
