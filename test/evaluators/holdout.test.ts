import fc from "fast-check";
import { expect, test } from "vitest";
import { selectRows } from "../../src/values/holdout.ts";
import { open } from "../support/kernel.ts";
import { CLOSE, check, classify, csv, FEEDBACK, near, regress, sides, table, weigh } from "./support.ts";

test("Usage decides which rows are scored when, and an Ignored row needs a prediction but no label", async () => {
  const labels = "PassengerId,Usage,y\n1,Public,10\n2,private,20\n3,IGNORED,\n4,Private,30";
  await check("eval.regression", labels, FEEDBACK);
  const mae = async (options) => (await regress(labels, csv([11, 24, 0, 34]), options)).metrics.mae;
  expect([await mae(FEEDBACK), await mae(CLOSE), await mae()]).toEqual([1, 4, 3]);
  expect((await regress(labels, "id,y\n1,1\n2,2\n4,4", FEEDBACK)).error.code).toBe("ID_MISMATCH");
});

test("a number that only the other side's labels make clear is refused at creation", async () => {
  const labels = sides(["1,234"], ["0,5"]);
  await check("eval.regression", labels);
  await expect(check("eval.regression", labels, FEEDBACK)).rejects.toThrow(
    /line 2: .*Write 1234 or 1,2340.*themselves/,
  );
});

test.each([
  [regress, [1, "x"], "BAD_NUMBER"],
  [classify, [1, ""], "MISSING_VALUE"],
  [weigh, [1, 2], "NOT_PROBABILITY"],
])("a fault in the prediction for a held-back row is told in the attempt (%#)", async (score, cells, code) => {
  expect((await score(sides([1], [0]), csv(cells), FEEDBACK)).error.code).toBe(code);
});

test("a class that only held-back rows have, and that has no column, counts as given no chance", async () => {
  const labels = sides([..."ab"], [..."ac"]);
  const predictions = table("a,b", ["1,0", "0,1", "1,0", "0,1"]);
  await check("eval.probability", labels, FEEDBACK);
  expect((await weigh(labels, predictions, FEEDBACK)).metrics).toEqual(near({ roc_auc: 1, log_loss: 0, brier: 0 }));
  const final = near({ roc_auc: 0.75, log_loss: 26 * Math.LN2, brier: 1 });
  expect((await weigh(labels, predictions, CLOSE)).metrics).toEqual(final);
});

test("the positive class stays the same where the held-back rows have only the other", async () => {
  const { metrics } = await weigh(sides(["ham", "spam"], ["ham"]), table("spam", [0, 1, 0.25]), CLOSE);
  expect(metrics).toEqual(near({ log_loss: -Math.log(0.75), brier: 1 / 16 }));
});

test.each([
  ["eval.classification", classify],
  ["eval.regression", regress],
  ["eval.probability", weigh],
])("what %s accepts in an attempt, it scores at the close", async (capability, score) => {
  const label = fc.constantFrom("0", "1", "1", "2", "0,5", "1,234", "True", "no", "a", "b");
  const side = fc.array(label, { minLength: 2, maxLength: 2 });
  const four = (...cells) => fc.array(fc.constantFrom(...cells), { minLength: 4, maxLength: 4 });
  const predictions = fc.oneof(
    fc.tuple(fc.constantFrom("y", "a", "p_1"), four("0", "1", "0.5", "1", "0", "True")),
    fc.tuple(fc.constantFrom("0,1", "a,b", "p1,p2"), four("0,1", "0.5,0.5")),
  );
  let closed = 0;
  const property = fc.asyncProperty(side, side, predictions, async (feedback, heldBack, [header, rows]) => {
    const [labels, file] = [sides(feedback, heldBack), table(header, rows)];
    const isRefused = await check(capability, labels, FEEDBACK).catch(() => true);
    if (isRefused || (await score(labels, file, FEEDBACK)).error) return;
    expect(Object.values((await score(labels, file, CLOSE)).metrics).every(Number.isFinite)).toBe(true);
    closed++;
  });
  await fc.assert(property, { seed: 1, numRuns: 1500 });
  expect(closed).toBeGreaterThan(20);
});

const cycle = (values, length = 12) => Array.from({ length }, (_, row) => values[row % values.length]);

/** For each evaluator: feedback labels, the kinds of label that replace the held-back ones, and what is submitted. */
const CASES = {
  "eval.classification": {
    feedback: ["0", "1", "1"],
    heldBack: [["0", "1"], ["1.0", "0.0"], ["2", "True", "cat"], ["0,5", "1,5"], ["0.5"], ["id", "1"]],
    submissions: [csv(cycle(["True", "False"])), csv(cycle([1, 2, "cat"])), csv(cycle([0.5, 1])), csv([1])],
  },
  "eval.regression": {
    feedback: ["1", "2,5", "1,234", "2,5"],
    heldBack: [["1", "7"], ["0,5", "4 000,125"], ["1.234,5", "3"], ["1e100", "-1e-300"], ["0"]],
    submissions: [csv(cycle([1, 2.5])), csv(cycle(["1,234"]), ";"), csv(cycle([1e100, 0])), csv(cycle([1, "x"]))],
  },
  "eval.probability": {
    feedback: ["b", "c", "c"],
    heldBack: [["b", "c"], ["a"], ["d", "b"], ["0", "1.0"], ["1,5", "True", "z"]],
    submissions: [
      table("c", cycle([0.1, 0.7, 0.4, 0.9])),
      csv(cycle([0.1, 0.7, 0.4, 0.9])),
      table("d", cycle([0.2, 0.6])),
      table("a,b,c", cycle(["0.1,0.2,0.7", "0.3,0.4,0.3"])),
      table("a,d", cycle(["0.5,0.5"])),
    ],
  },
};

test.each(Object.entries(CASES))(
  "nothing that %s tells before the close depends on a held-back label",
  { timeout: 240_000 },
  async (evaluator, { feedback, heldBack, submissions }) => {
    const ids = cycle([0]).map((_, row) => String(row + 1));
    const shown = selectRows(ids, "feedback", 0.5).selected;

    /** A kernel of its own, so that evaluations and users have the same names each time. */
    async function play(hidden) {
      const kernel = await open();
      const values = ids.map((id) => (shown.includes(id) ? cycle(feedback)[shown.indexOf(id)] : hidden.pop()));
      const targets = { labels: { name: "labels.csv", content: csv(values, ";") } };
      await kernel.evaluations.create({ id: "e", evaluator, targets, significantDigits: 17 });
      const told = [];
      for (const [at, content] of submissions.entries()) {
        const who = { userId: `user${at}` };
        const { id } = await kernel.artifacts.put({ name: "p.csv", content }, who);
        const result = await kernel.call(evaluator, { evaluation_id: "e" }, { ...who, artifacts: { predictions: id } });
        told.push(result);
      }
      const before = JSON.stringify([told, await kernel.evaluations.leaderboard("e")], (key, value) =>
        key === "durationMs" || key === "createdAt" ? 0 : value,
      );
      await kernel.evaluations.close("e");
      const final = (await kernel.evaluations.leaderboard("e")).map((entry) => entry.final);
      await kernel.close();
      return { told, before: before.replace(/"[0-9a-f]{32}"/g, '"id"'), final: JSON.stringify(final) };
    }

    const games = [];
    for (const [seed, kinds] of heldBack.entries()) {
      games.push(await play(fc.sample(fc.constantFrom(...kinds), { seed, numRuns: 6 })));
    }
    for (const { before } of games) expect(before).toBe(games[0].before);
    // Both scores and failures were compared, and the changed labels were ones that count.
    expect(new Set(games[0].told.map(({ success }) => success)).size).toBe(2);
    expect(games[0].told[0].observations).toEqual({ rows: 6, rows_held_back: 6 });
    expect(new Set(games.map(({ final }) => final)).size).toBeGreaterThan(2);
  },
);

test("a fault in the labels reaches the operator when the evaluation is created", async () => {
  const kernel = await open();
  const targets = { labels: { name: "labels.csv", content: csv(["250.1", "250.10"]) } };
  const evaluation = { id: "codes", evaluator: "eval.classification", targets, holdout: 0 };
  await expect(kernel.evaluations.create(evaluation)).rejects.toMatchObject({
    code: "INVALID_INPUT",
    message: expect.stringMatching(/line 3: "250.10".*classes: exact/),
  });
  await kernel.evaluations.create({ ...evaluation, inputs: { classes: "exact" } });
  const { id } = await kernel.artifacts.put({ name: "p.csv", content: csv(["250.1", "250.1"]) });
  const result = await kernel.call(
    "eval.classification",
    { evaluation_id: "codes" },
    { artifacts: { predictions: id } },
  );
  expect(result.metrics.accuracy).toBe(0.5);
});
