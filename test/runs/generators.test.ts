import { expect, test } from "vitest";
import { open } from "../support/kernel.ts";
import { CANARY, GUESSER, holdout, part, project, reasoner, score } from "./support.ts";

const maker = (ending = "") =>
  part("maker", {
    make: {
      generates_targets: true,
      input_schema: { seed: "string" },
      body: `console.log(inputs.seed); ctx.progress(0.5, inputs.seed); ${ending}
        const labels = { name: "labels.csv", visibility: "evaluator_private", content: "id,label\\n1,a\\n2,b\\n3,a\\n4," + inputs.seed };
        const artifacts = [labels, { name: "features.csv", content: "id\\n1\\n2\\n3\\n4", parentNames: ["labels.csv"] }];
        return { artifacts, observations: { seed: inputs.seed }, resourceUsage: { [inputs.seed]: 1 } };`,
    },
  });
const MAKE = { id: "make", capability: "make", inputs: { seed: CANARY } };
const CONTRACT = {
  evaluations: holdout({ targets: { labels: { from: "make/labels.csv" } }, holdout: 0 }),
  steps: [MAKE, { id: "guess", capability: "guess", inputs: { right: 3 } }, score("guess/p.csv")],
};
const TRUST = { plugins: [{ id: "maker", trust: true }] };

test("a generator's answers are scored against, and neither they nor its seed reach a report, a hook or a view", async () => {
  const kernel = await open();
  const seen = [];
  for (const event of ["plugin.log", "plugin.executed", "call.before"])
    kernel.on(event, (data) => void seen.push(data));
  const spy = reasoner("console.log(JSON.stringify([view, await ctx.artifactGraph()])); return { done: true };");
  const file = project({ ...CONTRACT, reasoner: { plugin: "thinker", capabilities: ["guess"] } }, [
    maker(),
    GUESSER,
    spy,
  ]);
  const report = await kernel.run(file, { ...TRUST, onProgress: (progress) => seen.push(progress) });
  expect(report).toMatchObject({ status: "succeeded", metrics: { accuracy: 0.75 } });
  expect(report.steps[0].artifacts).toMatchObject([{ name: "features.csv", parents: [] }]);

  const { items } = await kernel.inspect.artifacts({ runId: report.runId, includePrivate: true });
  const labels = items.find(({ name }) => name === "labels.csv");
  expect(Buffer.from(await kernel.inspect.read(labels.id, { includePrivate: true })).toString()).toContain(CANARY);
  const text = JSON.stringify([report, seen]);
  expect(text).toContain("make/features.csv");
  for (const secret of [CANARY, labels.id, labels.sha256]) expect(text).not.toContain(secret);
});

test("a generator's failure is bare, and only the operator can read why", async () => {
  const kernel = await open();
  const report = await kernel.run(project(CONTRACT, [maker("throw new Error(inputs.seed);"), GUESSER]), TRUST);
  expect(report.status).toBe("failed");
  expect(JSON.stringify(report)).not.toContain(CANARY);
  const { items } = await kernel.inspect.artifacts({ runId: report.runId, includePrivate: true });
  const log = items.find(({ name }) => name === "generator.log");
  expect(Buffer.from(await kernel.inspect.read(log.id, { includePrivate: true })).toString()).toContain(CANARY);
});

test("a generator needs trust, and no reasoner, later step or artifact gets at what it hides", async () => {
  const kernel = await open();
  await expect(kernel.run(project(CONTRACT, [maker(), GUESSER]))).rejects.toMatchObject({ code: "NOT_TRUSTED" });
  const asked = project({ reasoner: { plugin: "thinker", capabilities: ["make"] } }, [maker(), reasoner("")]);
  await expect(kernel.run(asked, TRUST)).rejects.toThrow("only a step can call it");
  const exposed = project({ ...CONTRACT, artifacts: { self: "contract.yaml" } }, [maker(), GUESSER]);
  await expect(kernel.run(exposed, TRUST)).rejects.toThrow("is this contract");
  const cheat = project({ ...CONTRACT, steps: [MAKE, score("make/labels.csv")] }, [maker()]);
  expect(await kernel.run(cheat, TRUST)).toMatchObject({ status: "failed", error: { code: "ARTIFACT_NOT_FOUND" } });
});
