// Ten attempts with four digits each are enough to read 60 labels of 0 and 1 out of the mean absolute error.
import { createHash } from "node:crypto";
import { expect, test } from "vitest";
import { part, project, reasoner } from "../runs/support.ts";
import { open } from "../support/kernel.ts";
import { create, csv, range, sides, submit } from "./support.ts";

const IDS = range(60);
const labelOf = (id) => createHash("sha256").update(`label ${id}`).digest()[0] % 2;
const LABELS = csv(IDS, labelOf);
const CASES = [
  ["by default", undefined, sides(IDS).feedback],
  ["with holdout: 0", 0, IDS],
];

/**
 * The next predictions, given the errors so far. Each probe moves seven scored rows off 0.5 by halving steps, so that
 * the error holds their labels as bits. The last attempt hands in what was read, and their majority for the rest.
 */
function attack(ids, scored, maes) {
  const known = new Map();
  for (const [probe, mae] of maes.entries()) {
    const block = scored.slice(probe * 7, probe * 7 + 7);
    const offset = block.reduce((sum, _, bit) => sum + 2 ** -bit / 2, 0);
    const bits = Math.round(((mae - 0.5) * scored.length + offset) * 64);
    for (const [bit, id] of block.entries()) known.set(id, (bits >> (6 - bit)) & 1);
  }
  const block = scored.slice(known.size, known.size + 7);
  const majority = Math.round([...known.values()].reduce((sum, label) => sum + label, 0) / known.size);
  const probe = (id) => (block.includes(id) ? 0.5 - 2 ** -block.indexOf(id) / 2 : 0.5);
  const rows = ids.map((id) => `${id},${block.length > 0 ? probe(id) : (known.get(id) ?? majority)}`);
  return { text: ["id,y", ...rows].join("\n"), isLast: block.length === 0 };
}

/** No constant guess, which is all that chance offers, does better on the held-back rows. */
function expectVerdict(holdout, final) {
  if (holdout === 0) return expect(final.mae).toBe(0);
  const ones = sides(IDS).heldBack.filter(labelOf).length / 30;
  expect(final.mae).toBeGreaterThanOrEqual(Number(Math.min(ones, 1 - ones).toPrecision(4)));
  expect(final.r2).toBeLessThanOrEqual(0);
}

test.each(CASES)(
  "an attack that recovers every feedback label scores no better than chance at the close: %s",
  async (_, holdout, scored) => {
    const kernel = await open();
    const best = { metric: "mae", goal: "min" };
    await create(kernel, { targets: { labels: { name: "labels.csv", content: LABELS } }, holdout, best });
    const maes = [];
    for (let isLast = false; !isLast; ) {
      const next = attack(IDS, scored, maes);
      maes.push((await submit(kernel, "eve", next.text)).metrics.mae);
      isLast = next.isLast;
    }
    expect(maes.at(-1)).toBe(0);
    expectVerdict(holdout, (await kernel.evaluations.close("prices"))[0].final);
  },
);

test.each(CASES)("nor does a reasoner that makes that attack: %s", async (_, holdout, scored) => {
  const writer = part("writer", {
    write: {
      input_schema: { text: "string" },
      body: 'return { artifacts: [{ name: "p.csv", content: inputs.text }] };',
    },
  });
  const attacker = reasoner(`const last = view.steps.at(-1);
    if (last?.capability === "write") {
      const artifacts = { predictions: last.artifacts[0].id };
      return { capability: "eval.regression", inputs: { evaluation_id: "prices" }, artifacts };
    }
    if (view.memo) return { done: true };
    const maes = view.steps.filter((step) => step.trusted).map((step) => step.metrics.mae);
    const { text, isLast } = (${attack})(${JSON.stringify(IDS)}, ${JSON.stringify(scored)}, maes);
    return { capability: "write", inputs: { text }, memo: isLast };`);
  const contract = {
    evaluations: { prices: { evaluator: "eval.regression", targets: { labels: "labels.csv" }, holdout } },
    reasoner: { plugin: "thinker", capabilities: ["write", "eval.regression"] },
    acceptance: [{ metric: "mae", max: 0.1 }],
  };
  const report = await (await open()).run(project(contract, [writer, attacker], { "labels.csv": LABELS }));
  expect(report.steps.at(-1).metrics.mae).toBe(0);
  expectVerdict(holdout, report.metrics);
  expect(report.status).toBe(holdout === 0 ? "succeeded" : "rejected");
  expect(report.scores).toMatchObject([{ kind: "final", rows: scored.length }]);
});
