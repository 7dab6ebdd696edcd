import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { beforeAll, expect, test } from "vitest";
import { findInstaller } from "../../host/jail/find.ts";
import { run } from "../../host/jail/programs.ts";
import { cacheDir } from "../../host/store/layout.ts";
import { open } from "../support/kernel.ts";

const HOME = join(cacheDir(), "tests", "scikit-learn");
const OPTIONS = { env: process.env, timeout: 20 * 60_000 };

beforeAll(async () => {
  const whole = join(HOME, "installed");
  if (existsSync(whole)) return;
  const installer = findInstaller();
  if (!installer) throw new Error("This test installs scikit-learn. Install micromamba, mamba or conda first.");
  rmSync(HOME, { recursive: true, force: true });
  mkdirSync(HOME, { recursive: true });
  const from = ["--override-channels", "--channel", "conda-forge"];
  // 1.7 added the Brier score of more than two classes.
  await run(
    installer,
    ["create", "--yes", "--quiet", "--prefix", join(HOME, "env"), ...from, "scikit-learn>=1.7"],
    OPTIONS,
  );
  writeFileSync(whole, "");
}, OPTIONS.timeout);

const REFERENCE = `
import json, math, sys, warnings
import numpy as np
from sklearn import metrics as m
warnings.simplefilter("ignore")

def classification(truth, predicted):
    return dict(accuracy=m.accuracy_score(truth, predicted),
                balanced_accuracy=m.balanced_accuracy_score(truth, predicted),
                macro_f1=m.f1_score(truth, predicted, average="macro"))

def regression(truth, predicted):
    return dict(rmse=m.root_mean_squared_error(truth, predicted), mae=m.mean_absolute_error(truth, predicted),
                r2=m.r2_score(truth, predicted))

def probability(truth, predicted, classes):
    p = np.array(predicted, dtype=float)
    if len(classes) == 2:
        auc = m.roc_auc_score(truth, p if p.ndim == 1 else p[:, 1])
    else:
        # An absent class has no curve, and scikit-learn's own mean is then NaN: take that of the others.
        each = m.roc_auc_score(truth, p, multi_class="ovr", labels=classes, average=None)
        whole = len(set(truth)) == len(classes)
        auc = m.roc_auc_score(truth, p, multi_class="ovr") if whole else np.nanmean(each)
    return dict(roc_auc=auc, log_loss=m.log_loss(truth, p, labels=classes),
                brier=m.brier_score_loss(truth, p, labels=classes))

scores = [globals()[sys.argv[1]](**case) for case in json.load(sys.stdin)]
print(json.dumps([{name: float(x) for name, x in each.items() if not math.isnan(x)} for each in scores]))
`;

const range = (length) => Array.from({ length }, (_, at) => at);
const rowsOf = (truth, predicted) =>
  fc
    .constantFrom(1, 2, 7, 30, 300, 300)
    .chain((length) => fc.array(fc.tuple(truth, predicted), { minLength: length, maxLength: length }))
    .map((rows) => ({ truth: rows.map(([label]) => label), predicted: rows.map(([, guess]) => guess) }));

const classesFrom = (min, max) => fc.integer({ min, max }).map((at) => `c${at}`);
const eighths = fc.integer({ min: -40, max: 40 }).map((n) => n / 8);
const spread = fc.integer().map((n) => n / 977);

/** Few weights give many ties, and exact zeros and ones. */
function probabilities(count, most) {
  const weights = fc.array(fc.nat(most), { minLength: count, maxLength: count }).filter((all) => all.some(Boolean));
  return weights.map((all) => all.map((weight) => weight / all.reduce((a, b) => a + b)));
}

function probabilityCases(count, absent, most, oneColumn = false) {
  const predicted = probabilities(count, most).map((row) => (oneColumn ? row[1] : row));
  return rowsOf(fc.nat(count - 1 - absent), predicted).map((rows) => ({ ...rows, classes: range(count) }));
}

const KINDS = {
  classification: [
    rowsOf(classesFrom(0, 1), classesFrom(0, 1)),
    rowsOf(classesFrom(0, 4), classesFrom(2, 7)),
    rowsOf(classesFrom(0, 60), classesFrom(0, 60)),
    rowsOf(classesFrom(0, 0), classesFrom(0, 2)),
  ],
  regression: [
    rowsOf(eighths, eighths),
    rowsOf(spread, spread),
    rowsOf(fc.constant(2), eighths),
    rowsOf(fc.constant(2), fc.constant(2)),
    rowsOf(...[eighths, eighths].map((each) => each.map((n) => n + 1e6))),
  ],
  probability: [
    probabilityCases(2, 0, 3, true),
    probabilityCases(2, 1, 1000, true),
    probabilityCases(2, 0, 1000),
    probabilityCases(3, 0, 2),
    probabilityCases(5, 2, 3),
    probabilityCases(25, 0, 1000),
  ],
};

const csv = (header, rows) => `id,${header}\n${rows.map((row, id) => `${id},${row}\n`).join("")}`;

test.each(Object.entries(KINDS))("every metric of eval.%s equals scikit-learn's", async (task, kinds) => {
  const cases = kinds.flatMap((kind, seed) => fc.sample(kind, { seed, numRuns: 8, unbiased: true }));
  const input = Buffer.from(JSON.stringify(cases));
  const python = join(HOME, "env", "bin", "python");
  const expected = JSON.parse(execFileSync(python, ["-I", "-c", REFERENCE, task], { ...OPTIONS, input }));

  const kernel = await open();
  const evaluator = `eval.${task}`;
  for (const [at, { truth, predicted, classes }] of cases.entries()) {
    const targets = { labels: { name: "labels.csv", content: csv("y", truth) } };
    await kernel.evaluations.create({ id: `case${at}`, evaluator, targets, holdout: 0, significantDigits: 17 });
    const content = csv(Array.isArray(predicted[0]) ? classes : "y", predicted);
    const { id } = await kernel.artifacts.put({ name: "predictions.csv", content });
    const result = await kernel.call(evaluator, { evaluation_id: `case${at}` }, { artifacts: { predictions: id } });

    expect(result.error, `case ${at}`).toBeUndefined();
    expect(Object.keys(result.metrics), `case ${at}`).toEqual(Object.keys(expected[at]));
    for (const [name, value] of Object.entries(expected[at])) {
      const error = Math.abs(result.metrics[name] - value) / Math.max(1, Math.abs(value));
      expect(error, `${name} of case ${at}`).toBeLessThan(1e-12);
    }
  }
});
