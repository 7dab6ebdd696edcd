import { symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { folder } from "../support/files.ts";
import { cli, EVALUATOR, open } from "../support/kernel.ts";
import { CANARY, GUESSER, holdout, LABELS, part, project, reasoner, score } from "./support.ts";

const guess = (right, id = "guess") => ({ id, capability: "guess", inputs: { right } });
const BASE = {
  evaluations: holdout(),
  steps: [guess(3), score("guess/p.csv")],
  acceptance: [{ metric: "accuracy", min: 0.7 }],
};
const thinking = (more) => ({ reasoner: { plugin: "thinker", capabilities: ["guess"], ...more } });

test("a run is accepted on its evaluator's score, and never on the plugin's own", async () => {
  const kernel = await open();
  const good = await kernel.run(project(BASE, [GUESSER]));
  expect(good).toMatchObject({ status: "succeeded", metrics: { accuracy: 0.75 } });
  const poor = await kernel.run(project({ ...BASE, steps: [guess(1), score("guess/p.csv")] }, [GUESSER]));
  expect(poor).toMatchObject({ status: "rejected", acceptance: [{ value: 0.25, passed: false }] });
  expect(poor.steps).toMatchObject([
    { trusted: false, metrics: { accuracy: 1 } },
    { trusted: true, metrics: { accuracy: 0.25 } },
  ]);
  const own = { steps: [guess(0)], acceptance: [{ metric: "accuracy", min: 1, step: "guess" }] };
  const { status, metrics } = await kernel.run(project(own, [GUESSER]));
  expect([status, metrics]).toEqual(["succeeded", {}]);
  expect(JSON.stringify([good, poor])).not.toContain(CANARY);
  expect(await kernel.verify()).toEqual({ ok: true, problems: [] });
});

test.each([
  [
    "an unknown capability",
    { steps: [{ ...guess(1), capability: "gues" }, score("guess/p.csv")] },
    'Did you mean "guess"',
  ],
  ["a wrong input", { steps: [guess("3"), score("guess/p.csv")] }, /contract.yaml:\d+.*In step guess/],
  [
    "a wrong input in a sweep",
    { steps: [{ ...guess(1), for_each: [{}, { right: "x" }] }, score("guess/p.csv")] },
    "guess[2]",
  ],
  ["a missing artifact input", { steps: [{ ...score(""), artifacts: {} }] }, "needs the artifact predictions"],
  ["a missing file", { artifacts: { a: "absent.csv" } }, "does not exist"],
  ["a path outside its folder", { artifacts: { a: "../other.csv" } }, "outside the contract's folder"],
  ["a metric with no producer", { acceptance: [{ metric: "rmse", max: 1 }] }, "does not produce"],
  ["a best with no producer", { evaluations: holdout({ best: { metric: "rmse", goal: "min" } }) }, "does not produce"],
  [
    "a best that is the worst",
    { evaluations: holdout({ evaluator: "eval.regression", best: { metric: "rmse", goal: "max" } }) },
    /contract.yaml:\d+.*a lower rmse is better/,
  ],
  ["a copy of a target", { artifacts: { a: "copy.csv" } }, "same bytes as the private file"],
  ["a target in a plugin", { evaluations: holdout({ targets: { labels: "guesser/index.ts" } }) }, "could import it"],
  [
    "a target from an ordinary step",
    { evaluations: holdout({ targets: { labels: { from: "guess/p.csv" } } }) },
    "no generates_targets",
  ],
  ["a misspelt budget", { budget: { wall_secnds: 5 } }, 'Did you mean "wall_seconds"'],
  ["a reasoner that is none", thinking({ plugin: "guesser" }), "whose type is not reasoner"],
  ["a reasoner that cannot be scored", { steps: [], ...thinking() }, "nothing can attempt"],
  ["too many steps", thinking({ max_steps: 1e6 }), "limits.runSteps"],
])("%s is refused before any step", async (_what, change, message) => {
  const kernel = await open();
  const parts = [GUESSER, reasoner("return { done: true };")];
  const running = kernel.run(project({ ...BASE, ...change }, parts, { "copy.csv": LABELS }));
  await expect(running).rejects.toMatchObject({ code: "INVALID_CONTRACT" });
  await expect(running).rejects.toThrow(message);
  expect(await kernel.runs.list()).toEqual([]);
});

test("a link out of the contract's folder is read only where the operator allows", async () => {
  const kernel = await open();
  const outside = folder({ "a.csv": "x" });
  const file = project({ artifacts: { a: "link.csv" }, steps: [guess(1)] }, [GUESSER]);
  symlinkSync(join(outside, "a.csv"), join(dirname(file), "link.csv"));
  await expect(kernel.run(file)).rejects.toThrow("--allow-path");
  expect((await kernel.run(file, { allowPaths: [outside] })).status).toBe("succeeded");
});

test("a plugin that cannot start, or an evaluator with no trust, stops a run before its first step", async () => {
  const kernel = await open();
  const broken = part("broken", { late: "" }, { methods: 'start() { throw new Error("no model"); },' });
  const steps = [guess(1), { id: "late", capability: "late" }];
  await expect(kernel.run(project({ steps }, [GUESSER, broken]))).rejects.toMatchObject({ code: "LOAD_FAILED" });
  const marker = part("marker", { mark: "" }, EVALUATOR);
  const marked = project({ evaluations: holdout({ evaluator: "mark" }), steps: [guess(1)] }, [GUESSER, marker]);
  await expect(kernel.run(marked)).rejects.toMatchObject({ code: "NOT_TRUSTED" });
  expect(await kernel.runs.list()).toEqual([]);
});

test("a failed step fails the run, and what depends on it never starts", async () => {
  const kernel = await open();
  const steps = [
    { id: "bad", capability: "bad" },
    { ...guess(1), after: ["bad"] },
  ];
  const report = await kernel.run(project({ steps }, [GUESSER, part("p", { bad: 'return { error: "no rows" };' })]));
  expect(report).toMatchObject({
    status: "failed",
    error: { code: "PLUGIN_FAILED", message: "Step bad failed: no rows" },
  });
  expect(report.steps.map(({ id }) => id)).toEqual(["bad"]);
});

test("steps that need nothing of each other run side by side", async () => {
  const kernel = await open();
  // Each ends only once it has seen the other begin.
  const meet = "arrived++; while (arrived < 2) await new Promise((wake) => setTimeout(wake, 5));";
  const steps = ["a", "b"].map((id) => ({ id, capability: "meet" }));
  const report = await kernel.run(project({ steps }, [part("p", { meet }, { top: "let arrived = 0;" })]));
  expect(report.status).toBe("succeeded");
});

test.each([
  ["last", {}, 0.5, "score[3]"],
  ["best", { best: { metric: "accuracy", goal: "max" } }, 0.75, "score[2]"],
  ["least", { best: { metric: "accuracy", goal: "min" } }, 0.25, "score[1]"],
])("a sweep is scored member by member, and the %s attempt counts", async (_which, more, accuracy, step) => {
  const kernel = await open();
  const sweep = { id: "guess", capability: "guess", for_each: [{ right: 1 }, { right: 3 }, { right: 2 }] };
  const report = await kernel.run(
    project({ evaluations: holdout(more), steps: [sweep, score("guess/p.csv")] }, [GUESSER]),
  );
  expect(report).toMatchObject({ metrics: { accuracy }, evaluations: [{ step }] });
  expect(report.evaluations[0].attempts.map(({ metrics }) => metrics.accuracy)).toEqual([0.25, 0.75, 0.5]);

  const first = await kernel.runs.steps(report.runId, { limit: 4 });
  const second = await kernel.runs.steps(report.runId, { limit: 4, cursor: first.next });
  expect([first.items.length, second.next]).toEqual([4, undefined]);
  expect([...first.items, ...second.items]).toEqual(report.steps);
  expect({ ...(await kernel.runs.overview(report.runId)), steps: report.steps }).toEqual(report);
});

test("run, runs list and runs show agree, and the exit status tells the outcome", async () => {
  const where = ["--data-dir", join(folder(), "data")];
  const file = project({ ...BASE, budget: { actions: 5 } }, [GUESSER]);
  const ran = await cli(["run", file, "--json", ...where]);
  expect([ran.status, ran.json.status, ran.json.metrics.accuracy]).toEqual([0, "succeeded", 0.75]);
  expect(ran.stderr).toContain("✓ score");
  expect((await cli(["runs", "show", ran.json.run_id, "--json", ...where])).json).toEqual(ran.json);
  const { stdout } = await cli(["runs", "show", ran.json.run_id, ...where]);
  expect(stdout).toMatch(/holdout {2}accuracy 0.75.*1 of 10 calls[\s\S]*actions 2 of 5/);
  const [listed] = (await cli(["runs", "list", "--json", ...where])).json;
  expect([listed.run_id, listed.steps]).toEqual([ran.json.run_id, undefined]);

  const strict = project({ ...BASE, acceptance: [{ metric: "accuracy", min: 1 }] }, [GUESSER]);
  expect((await cli(["run", strict, ...where])).status).toBe(1);
  expect((await cli(["run", project({}), ...where])).status).toBe(2);
});
