import { expect, test } from "vitest";
import { CANARY, part, project, reasoner } from "../runs/support.ts";
import { open } from "../support/kernel.ts";
import { csv, errors, IDS } from "./support.ts";

const FILES = { "labels.csv": csv(IDS, () => 0), "a.csv": errors(1, 5), "b.csv": errors(2, 3) };
const prices = (more = {}) => ({
  prices: { evaluator: "eval.regression", targets: { labels: "labels.csv" }, ...more },
});
const attempt = (id) => ({
  id: `try-${id}`,
  capability: "eval.regression",
  inputs: { evaluation_id: "prices" },
  artifacts: { predictions: id },
});
const BASE = { artifacts: { a: "a.csv", b: "b.csv" }, evaluations: prices() };

const READER = part("reader", {
  read: {
    artifact_inputs: { result: { required: false } },
    body: "return { observations: { names: (await ctx.artifactGraph()).map(({ name }) => name) } };",
  },
});

test("a contract with fixed steps scores every row, and no plugin in it sees a score", async () => {
  const steps = [attempt("a"), { id: "read", capability: "read", after: ["try-a"] }];
  const report = await (await open()).run(project({ ...BASE, steps }, [READER], FILES));
  expect(report).toMatchObject({ metrics: { mae: 3 }, scores: [{ kind: "final", rows: 20, rowsHeldBack: 0 }] });
  expect(report.steps[0].artifacts).toMatchObject([{ name: "evaluation_result.json" }]);
  expect(report.steps[1].observations.names).toEqual(["a.csv", "b.csv"]);
});

test("a step that takes a result turns holdout on, and the report and acceptance use the final score", async () => {
  const read = { id: "read", capability: "read", artifacts: { result: "try-a/evaluation_result.json" } };
  const acceptance = [
    { metric: "mae", min: 3, max: 3 },
    { metric: "mae", step: "try-a", max: 1 },
  ];
  const kernel = await open();
  const report = await kernel.run(
    project({ ...BASE, steps: [attempt("a"), read, attempt("b")], acceptance }, [READER], FILES),
  );
  expect(report.steps.map(({ metrics }) => metrics.mae)).toEqual([1, undefined, 2]);
  expect(report.steps[1].observations.names).toContain("evaluation_result.json");
  expect(report).toMatchObject({
    status: "rejected",
    metrics: { mae: 3 },
    acceptance: [{ passed: true }, { value: 5, passed: false }],
    evaluations: [
      { holdout: 0.5, basis: { kind: "final", rows: 10 }, attempts: [{ basis: { kind: "feedback" } }, {}] },
    ],
  });
  expect(await kernel.runs.show(report.runId)).toEqual(report);
  expect(await kernel.verify()).toMatchObject({ ok: true });
});

test("a paused run has only feedback, and gets its final score when it ends", async () => {
  const kernel = await open();
  const pause = new AbortController();
  const contract = {
    ...BASE,
    steps: [attempt("a")],
    reasoner: { plugin: "thinker", capabilities: ["eval.regression"] },
  };
  const file = project(contract, [reasoner("return { done: true };")], FILES);
  const paused = await kernel.run(file, { pauseSignal: pause.signal, onStep: () => pause.abort() });
  expect(paused).toMatchObject({ status: "paused", metrics: { mae: 1 }, scores: [{ kind: "feedback", rows: 10 }] });
  expect((await kernel.evaluations.results("prices", { runId: paused.runId }))[0].final).toBeUndefined();
  expect(await kernel.runs.resume(paused.runId)).toMatchObject({ metrics: { mae: 5 }, scores: [{ kind: "final" }] });
});

test("faulty labels are refused before the run exists, with their line", async () => {
  const kernel = await open();
  const file = project({ ...BASE, steps: [attempt("a")] }, [], { ...FILES, "labels.csv": "id,y\n1,0\n2,oops\n" });
  const message = expect.stringMatching(/contract\.yaml:\d+: .*line 3.*oops/);
  await expect(kernel.run(file)).rejects.toMatchObject({ code: "INVALID_CONTRACT", message });
  expect(await kernel.runs.list()).toEqual([]);
});

const MAKER = part(
  "maker",
  {
    make: {
      generates_targets: true,
      artifact_inputs: { seed: { required: false }, cleaned: { required: false } },
      body: `const texts = await Promise.all(Object.values(ctx.resolvedArtifacts).map((each) => each.text()));
        return { artifacts: [{ name: "sizes.txt", content: texts.map((text) => text.length).join() }], resourceUsage: { training_samples: 120 } };`,
    },
  },
  { methods: "estimateCost: () => ({ training_samples: 150 })," },
);
const TRUST = { plugins: [{ id: "maker", trust: true }] };

test("a generator's estimate is reserved, and its usage charged, like any step's", async () => {
  const steps = [
    { id: "one", capability: "make" },
    { id: "two", capability: "make", after: ["one"] },
  ];
  const report = await (await open()).run(project({ steps, budget: { training_samples: 200 } }, [MAKER]), TRUST);
  expect(report.steps.map(({ error }) => error?.code)).toEqual([undefined, "BUDGET_EXCEEDED"]);
  expect(report.budget).toEqual([{ name: "training_samples", limit: 200, used: 120 }]);
});

test("the files that a generator takes are private, as its inputs are", async () => {
  const cleaner = part("cleaner", { clean: 'return { artifacts: [{ name: "rows.txt", content: "rows" }] };' });
  const make = { id: "make", capability: "make", artifacts: { seed: "seed", cleaned: "clean/rows.txt" } };
  const contract = (artifacts) => ({
    artifacts: { seed: "seed.txt" },
    steps: [{ id: "clean", capability: "clean" }, make, { id: "read", capability: "read", after: ["make"], artifacts }],
  });
  const kernel = await open();
  const run = (artifacts) =>
    kernel.run(project(contract(artifacts), [MAKER, cleaner, READER], { "seed.txt": CANARY }), TRUST);
  const { steps, runId } = await run({});
  expect(steps[2].observations.names).toEqual(["sizes.txt"]);
  const [sizes] = steps[1].artifacts;
  expect(Buffer.from(await kernel.artifacts.read(sizes.id, { runId })).toString()).toBe(`${CANARY.length},4`);
  expect(sizes.parents).toEqual([]);
  for (const result of ["seed", "clean/rows.txt"]) await expect(run({ result })).rejects.toThrow("may give them away");
});
