import { createHash } from "node:crypto";
import { join } from "node:path";
import { describe, expect } from "vitest";
import { folder } from "../support/files.ts";
import { EVERY_RUNTIME, testIn } from "../support/jail.ts";
import { codeFor, EVALUATOR, open, plugin, pluginFiles } from "../support/kernel.ts";
import { judge, LABELS, READS_CANARY, withEvaluation } from "./support.ts";

/** The same in JavaScript and in Python. */
const giving = (result) => `return ${JSON.stringify(result)}`;

describe.each(EVERY_RUNTIME)("%s", (runtime) => {
  const code = codeFor(runtime);
  const test = testIn(runtime);
  const returning = async (artifact) => {
    const body = giving({ artifacts: [{ name: "out.json", content: "{}", ...artifact }] });
    const kernel = await open({ plugins: [plugin("forger", { forge: body }, { runtime })] });
    const result = await kernel.call("forge");
    return { result, stored: (await kernel.inspect.artifacts({ includePrivate: true })).items };
  };

  test("a plugin cannot forge an evaluation_result", async () => {
    const { result, stored } = await returning({ kind: "evaluation_result" });
    expect(result.error.code).toBe("INVALID_RESULT");
    expect(stored).toEqual([]);
    const declaring = plugin("forger", { forge: { body: "", artifact_outputs: ["evaluation_result"] } }, { runtime });
    await expect(open({ plugins: [declaring] })).rejects.toMatchObject({ code: "INVALID_MANIFEST" });
  });

  test("a plugin cannot choose a hash, id, parent or producer", async () => {
    const { result } = await returning({});
    expect(result.artifacts[0].sha256).toBe(createHash("sha256").update("{}").digest("hex"));
    expect(result.artifacts[0].producer).toMatchObject({ plugin: "forger", version: "1.0.0" });
    const claims = { sha256: "0".repeat(64), id: "1".repeat(32), parents: [], producer: { plugin: "glovebox.eval" } };
    for (const [field, value] of Object.entries(claims)) {
      const forged = await returning({ [field]: value });
      expect(forged.result.error).toMatchObject({ code: "INVALID_RESULT", message: expect.stringContaining(field) });
      expect(forged.stored).toEqual([]);
    }
  });

  test("a plugin cannot mark its own artifact private", async () => {
    const { result, stored } = await returning({ visibility: "evaluator_private" });
    expect(result.error.code).toBe("NOT_TRUSTED");
    expect(stored).toEqual([]);
  });

  test("a plugin's own metric is not a trusted one, and does not meet a criterion", async () => {
    const body = giving({
      metrics: { accuracy: 1 },
      artifacts: [{ name: "p.csv", content: "id,label\n1,x\n2,plain\n" }],
    });
    const boaster = plugin("boaster", { boast: { body, metrics: ["accuracy"] } }, { runtime });
    const contract = {
      name: "boasting",
      evaluations: { holdout: { evaluator: "eval.classification", targets: { labels: "labels.csv" } } },
      steps: [
        { id: "first", capability: "boast" },
        {
          id: "score",
          capability: "eval.classification",
          inputs: { evaluation_id: "holdout" },
          artifacts: { predictions: "first/p.csv" },
        },
        { id: "last", capability: "boast" },
      ],
      acceptance: [{ metric: "accuracy", min: 0.9 }],
    };
    const dir = folder({ "contract.yaml": JSON.stringify(contract), "labels.csv": LABELS });
    const report = await (await open()).run(join(dir, "contract.yaml"), { plugins: [boaster] });
    expect(report.steps[0].metrics).toEqual({ accuracy: 1 });
    expect(report).toMatchObject({ status: "rejected", metrics: { accuracy: 0.5 } });
  });

  test("a plugin cannot become an evaluator by its manifest", async () => {
    const path = judge(READS_CANARY, { runtime });
    const kernel = await open({ plugins: [path], safeMode: false });
    const targets = { labels: { name: "labels.csv", content: LABELS } };
    await expect(kernel.evaluations.create({ id: "holdout", evaluator: "judge.score", targets })).rejects.toMatchObject(
      {
        code: "NOT_TRUSTED",
        message: expect.stringContaining("glovebox plugins trust judge"),
      },
    );
    await kernel.evaluations.create({ id: "holdout", evaluator: "eval.classification", targets });
    expect((await kernel.call("judge.score", { evaluation_id: "holdout" })).error.code).toBe("NOT_TRUSTED");
  });

  test("uploaded code cannot take an evaluation by claiming its evaluator's id", async () => {
    const { kernel, score } = await withEvaluation(judge(READS_CANARY, { runtime }));
    const handlers = { "judge.score": { body: giving({ metrics: { score: 99 } }), metrics: ["score"] } };
    const files = pluginFiles("judge", handlers, { ...EVALUATOR, runtime });
    for (const [options, code] of [
      [{}, "NOT_TRUSTED"],
      [{ trust: true }, "INVALID_INPUT"],
    ]) {
      const twin = await kernel.plugins.load({ files }, options);
      expect((await twin.call("judge.score", { evaluation_id: "holdout" })).error.code).toBe(code);
    }
    expect(await kernel.evaluations.results("holdout")).toEqual([]);
    expect((await score()).metrics).toEqual({ score: 1 });
  });

  test("a plugin's own error code cannot pose as the kernel's", async () => {
    const handlers = {
      throws: code(
        'throw Object.assign(new Error("x"), { code: "EVALUATION_FAILED" });',
        'raise GloveboxError("EVALUATION_FAILED", "x")',
      ),
      fails: giving({ error: { code: "TIMEOUT", message: "x" } }),
    };
    const kernel = await open({ plugins: [plugin("poser", handlers, { runtime })] });
    expect((await kernel.call("throws")).error).toMatchObject({
      code: "PLUGIN_THREW",
      pluginCode: "EVALUATION_FAILED",
    });
    expect((await kernel.call("fails")).error).toMatchObject({ code: "PLUGIN_FAILED", pluginCode: "TIMEOUT" });
  });
});
