import { createHash } from "node:crypto";
import { expect, onTestFinished, test, vi } from "vitest";
import { holdout, project, score } from "../runs/support.ts";
import { EVALUATOR, open, plugin } from "../support/kernel.ts";
import { create, csv, errors, range, submit } from "./support.ts";

const sha256 = (text) => createHash("sha256").update(text).digest("hex");

test("one wrong row in 25,000 is not a perfect score", async () => {
  const kernel = await open();
  const evaluator = "eval.classification";
  const labels = { name: "labels.csv", content: csv(range(25_000), (id) => id % 2) };
  await create(kernel, { evaluator, targets: { labels }, holdout: 0 });
  const { metrics, observations } = await submit(kernel, "ann", labels.content.replace("\n1,1", "\n1,0"), {
    evaluator,
  });
  expect(metrics).toEqual({ accuracy: 0.9999, balanced_accuracy: 0.9999, macro_f1: 0.9999 });
  expect(observations).toEqual({ rows: 25_000, rows_held_back: 0 });
  expect((await submit(kernel, "ann", labels.content, { evaluator })).metrics.accuracy).toBe(1);
});

test("an invented runId is no fresh budget of attempts", async () => {
  const kernel = await open();
  await create(kernel);
  const who = { runId: "made-up" };
  const { id } = await kernel.artifacts.put({ name: "p.csv", content: errors(1, 1) }, who);
  const result = await kernel.call(
    "eval.regression",
    { evaluation_id: "prices" },
    { ...who, artifacts: { predictions: id } },
  );
  expect(result.error.code).toBe("NOT_FOUND");
  expect(await kernel.evaluations.results("prices")).toEqual([]);
});

test("an attempt waits for its place among limits.processes, and is not spent if it times out there", async () => {
  const held = [];
  const hold = () => new Promise((resolve) => held.push(resolve));
  const hog = plugin("hog", { hog: 'await ctx.api("hold");' }, { permissions: ["user_data_access"], api: ["hold"] });
  const plugins = [{ path: hog, grants: ["user_data_access"] }];
  const kernel = await open({ plugins, api: { hold }, limits: { processes: 1 } });
  await create(kernel, { maxCalls: 1 });
  const hogging = kernel.call("hog");
  await expect.poll(() => held, { timeout: 30_000 }).toHaveLength(1);

  const { error } = await submit(kernel, "ann", errors(1, 1), { timeoutMs: 300 });
  expect(error).toMatchObject({ code: "TIMEOUT", message: expect.stringContaining("not spent") });
  expect(await kernel.evaluations.results("prices")).toEqual([]);
  held[0](null);
  await hogging;
  const both = await Promise.all([submit(kernel, "ann", errors(1, 1)), submit(kernel, "ann", errors(1, 1))]);
  expect(both.map(({ error }) => error?.code).sort()).toEqual(["BUDGET_EXCEEDED", undefined]);
});

test("results give the hash of what was scored, and of the job that made it", async () => {
  const kernel = await open({ plugins: [{ id: "glovebox.local", grants: ["system_call"] }] });
  await create(kernel);
  await submit(kernel, "ann", errors(1, 1));
  const [upload] = await kernel.evaluations.results("prices");
  expect(upload).toMatchObject({ digest: null, submitted: { predictions: { sha256: sha256(errors(1, 1)) } } });

  const predictions = csv(range(4), () => "a");
  const digestOf = async (comment) => {
    const script = `printf '${predictions}' > p.csv # ${comment}`;
    const inputs = { job_spec: { command: ["sh", "make.sh"], outputs: ["p.csv"] } };
    const job = { id: "job", capability: "executor.local", inputs, artifacts: { "make.sh": "script" } };
    const contract = { artifacts: { script: "make.sh" }, evaluations: holdout(), steps: [job, score("job/p.csv")] };
    const { runId } = await kernel.run(project(contract, [], { "make.sh": script }));
    const [{ digest, submitted }] = await kernel.evaluations.results("holdout", { runId });
    const madeFrom = [{ name: "make.sh", sha256: sha256(script) }];
    expect(submitted.predictions).toMatchObject({ sha256: sha256(predictions), madeFrom });
    return digest;
  };
  const [first, same, other] = [await digestOf("one"), await digestOf("one"), await digestOf("two")];
  expect(same).toBe(first);
  expect(other).not.toBe(first);
});

test("an evaluation keeps its evaluator's limits through an update", async () => {
  const version = (version, limits) => {
    const body = "await new Promise((resolve) => setTimeout(resolve, 200)); return { metrics: { score: 1 } };";
    const judge = { body, metrics: ["score"], artifact_inputs: { predictions: {} } };
    return { path: plugin("judge", { judge }, { ...EVALUATOR, version, limits }), trust: true };
  };
  const old = await open({ plugins: [version("1.0.0", { timeout_ms: 20_000 })] });
  await create(old, { evaluator: "judge" });
  const updated = await open({ plugins: [version("1.1.0", { timeout_ms: 50 })], dataDir: old.dataDir });
  expect((await submit(updated, "ann", "", { evaluator: "judge" })).metrics).toEqual({ score: 1 });
});

test("an update that is unjailed does not unjail an evaluation's kept code", async () => {
  const version = (version) => {
    const judge = {
      body: "return { metrics: { score: 1 } };",
      metrics: ["score"],
      artifact_inputs: { predictions: {} },
    };
    return plugin("judge", { judge }, { ...EVALUATOR, version, runtime: "worker" });
  };
  const old = await open({ plugins: [{ path: version("1.0.0"), trust: true }] });
  await create(old, { evaluator: "judge" });
  vi.stubEnv("GLOVEBOX_JAIL", "off");
  onTestFinished(() => void vi.unstubAllEnvs());
  const updated = await open({
    plugins: [{ path: version("1.1.0"), trust: true, unjailed: true }],
    dataDir: old.dataDir,
  });
  expect((await submit(updated, "ann", "", { evaluator: "judge" })).error.code).toBe("JAIL_MISSING");
  await create(updated, { evaluator: "judge", id: "new" });
});
