import { createHash } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { EVERY_RUNTIME, testIn } from "../support/jail.ts";
import { codeFor, indent, open } from "../support/kernel.ts";
import { ANN, BOB, CANARY, judge, LABELS, READS_CANARY, withEvaluation } from "./support.ts";

const TARGETS = { labels: { name: "labels.csv", content: LABELS } };
const BARE = { code: "EVALUATION_FAILED", message: "The evaluation failed. Only the operator can see why." };

const CARELESS = {
  "logs and returns the labels": [
    `console.log(labels); ctx.progress(0.5, labels);
     return { metrics: { score: 0.123456789 }, observations: { labels, rows: 2, other: 3 }, resourceUsage: { [labels]: 1 },
       artifacts: [{ name: "${CANARY}.csv", content: labels, metadata: { labels } }] };`,
    `print(labels); ctx.progress(0.5, labels); os.write(2, labels.encode())
     artifacts = [PluginArtifact("${CANARY}.csv", content=labels, metadata={"labels": labels})]
     return PluginResult(True, {"score": 0.123456789}, {"labels": labels, "rows": 2, "other": 3}, artifacts, {labels: 1})`,
    { success: true, metrics: { score: 0.1235 }, observations: { rows: 2 }, resourceUsage: {}, logs: [] },
  ],
  "puts them in a diagnostic": [
    "return { observations: { rows: labels } };",
    'return {"observations": {"rows": labels}}',
    { success: true, observations: {} },
  ],
  "throws them": [
    "throw Object.assign(new Error(labels), { code: labels });",
    "raise GloveboxError(labels, labels)",
    { error: BARE },
  ],
  "fails with them": [
    "return { error: { code: labels, message: labels } };",
    'return {"error": {"code": labels, "message": labels}}',
    { error: BARE },
  ],
  "fails with them under a declared code": [
    'return { error: { code: "BAD_ROWS", message: labels } };',
    'return {"error": {"code": "BAD_ROWS", "message": labels}}',
    { error: { code: "EVALUATION_FAILED", pluginCode: "BAD_ROWS", message: "Some rows are wrong." } },
  ],
  "names a metric after them": [
    "return { metrics: { [labels]: 1 } };",
    'return {"metrics": {labels: 1}}',
    { error: BARE },
  ],
  "leaves them in a rejection": [
    "Promise.reject(new Error(labels)); await new Promise((r) => setTimeout(r, 20));",
    "asyncio.Future().set_exception(Exception(labels)); await asyncio.sleep(0)",
    { success: true },
  ],
  "logs them and runs out of memory": [
    "console.error(labels); const all = []; for (;;) all.push(new Array(1e6).fill(1));",
    "print(labels); held = []\nwhile True: held.append([1] * 10**6)",
    { error: BARE },
  ],
};

describe.each(EVERY_RUNTIME)("%s", (runtime) => {
  const code = codeFor(runtime);
  const test = testIn(runtime);

  for (const [name, [body, python, expected]] of Object.entries(CARELESS)) {
    test(`a trusted evaluator that ${name} leaks nothing`, async () => {
      const evaluator = judge(
        code(
          `const labels = kept = await ctx.evaluation.targets.labels.text();\n${body}`,
          `global kept; labels = kept = await ctx.evaluation.targets["labels"].text()\n${indent(python, 0)}`,
        ),
        {
          ...code(
            { top: "let kept;", methods: "stop() { console.log(kept); }" },
            { methods: "def stop(self): print(kept)" },
          ),
          ...{ runtime, limits: { memory_mb: 64 } },
          capability: { diagnostics: ["rows"], failure_codes: { BAD_ROWS: "Some rows are wrong." } },
        },
      );
      const { kernel, score } = await withEvaluation(evaluator);
      const seen = [];
      const note = (...args) => void seen.push(args);
      for (const event of ["call.before", "plugin.executed", "plugin.failed", "plugin.log"]) kernel.on(event, note);
      const result = await score({ ...ANN, onLog: note, onProgress: note });
      expect(result).toMatchObject(expected);
      if (result.error) expect(result.error).toEqual(expected.error);

      for (const record of await kernel.artifacts.list(ANN)) {
        seen.push(record, Buffer.from(await kernel.artifacts.read(record.id, ANN)).toString());
      }
      seen.push(result, await kernel.evaluations.results("holdout"));
      await kernel.close();
      expect(seen.length).toBeGreaterThanOrEqual(4);
      expect(JSON.stringify(seen)).not.toContain(CANARY);
    });
  }

  test("the operator alone can see why an evaluation failed", async () => {
    const { kernel, score } = await withEvaluation(
      judge(
        code(
          "throw new Error(await ctx.evaluation.targets.labels.text());",
          'raise Exception(await ctx.evaluation.targets["labels"].text())',
        ),
        { runtime },
      ),
    );
    expect((await score()).error).toEqual(BARE);
    expect((await kernel.inspect.attempts())[0].detail).toContain(CANARY);
  });

  test("an evaluator's process serves one evaluation, and keeps nothing for the next", async () => {
    const { score } = await withEvaluation(
      judge(
        code(
          "return { metrics: { score: ++count } };",
          'global count; count += 1; return {"metrics": {"score": count}}',
        ),
        { runtime, top: code("let count = 0;", "count = 0") },
      ),
    );
    expect([(await score()).metrics, (await score()).metrics]).toEqual([{ score: 1 }, { score: 1 }]);
  });

  test("an evaluator gets nothing of its caller's but the artifacts that were passed", async () => {
    const body = `const graph = (await ctx.artifactGraph()).map(({ name }) => name).sort();
      const { query, userId, metadata } = ctx;
      console.log(JSON.stringify({ graph, query, userId, metadata, memory: typeof ctx.memory?.get }));`;
    const python = `graph = sorted(record.name for record in await ctx.artifact_graph())
      print(json.dumps(dict(graph=graph, query=ctx.query, userId=ctx.user_id, metadata=ctx.metadata, memory=ctx.memory or "undefined")))`;
    const { kernel, score } = await withEvaluation(judge(code(body, python), { runtime }));
    await kernel.artifacts.put({ name: "other.txt", content: "" }, ANN);
    const { id } = await kernel.artifacts.put({ name: "p.csv", content: "" }, ANN);
    await score({ ...ANN, query: "q", metadata: { a: 1 }, memory: { get() {} }, artifacts: { predictions: id } });
    const [{ detail }] = await kernel.inspect.attempts();
    const told = JSON.parse(detail.slice(detail.indexOf("{")));
    expect(told).toEqual({ graph: ["labels.csv", "p.csv"], query: "", userId: "", metadata: {}, memory: "undefined" });
  });
});

test("an evaluation_id is refused by every evaluator but its own", async () => {
  const { kernel, score } = await withEvaluation(judge(READS_CANARY));
  await kernel.evaluations.create({ id: "classes", evaluator: "eval.classification", targets: TARGETS });
  const { id } = await kernel.artifacts.put({ name: "p.csv", content: LABELS });
  const attempt = (evaluator, evaluation_id) =>
    kernel.call(evaluator, { evaluation_id }, { artifacts: { predictions: id } });
  for (const pair of [
    ["eval.classification", "holdout"],
    ["judge.score", "classes"],
    ["eval.regression", "classes"],
  ]) {
    expect((await attempt(...pair)).error).toMatchObject({
      code: "INVALID_INPUT",
      message: expect.stringContaining("scored only by"),
    });
  }
  expect((await attempt("eval.classification", "classes")).metrics.accuracy).toBe(1);
  expect((await score()).metrics.score).toBe(1);
});

test("a caller cannot change an evaluation or its evaluator's inputs", async () => {
  const evaluator = judge("return { metrics: { score: inputs.weight } };", {
    capability: { input_schema: { weight: "number" } },
  });
  const { kernel, score } = await withEvaluation(evaluator, { inputs: { weight: 2 } });
  const same = { id: "holdout", evaluator: "judge.score", targets: TARGETS, inputs: { weight: 2 } };
  await kernel.evaluations.create(same);
  const otherLabels = { labels: { name: "labels.csv", content: "id,label\n" } };
  for (const change of [{ inputs: { weight: 3 } }, { maxCalls: 11 }, { targets: otherLabels }]) {
    await expect(kernel.evaluations.create({ ...same, ...change })).rejects.toMatchObject({ code: "CONFLICT" });
  }
  expect((await kernel.call("judge.score", { evaluation_id: "holdout", weight: 9 })).error.code).toBe("INVALID_INPUT");
  expect((await score()).metrics).toEqual({ score: 2 });
});

test("attempts are counted for each user before they start, failed ones too, and across sessions", async () => {
  const { score } = await withEvaluation(judge('throw new Error("no");'), { maxCalls: 3 });
  const sideBySide = await Promise.all([1, 2, 3, 4, 5].map((n) => score({ ...ANN, sessionId: `s${n}` })));
  const codes = sideBySide.map(({ error }) => error.code).sort();
  expect(codes).toEqual([
    "BUDGET_EXCEEDED",
    "BUDGET_EXCEEDED",
    "EVALUATION_FAILED",
    "EVALUATION_FAILED",
    "EVALUATION_FAILED",
  ]);
  expect((await score(BOB)).error.code).toBe("EVALUATION_FAILED");
});

test("editing a trusted plugin's code ends its trust, and new trust does not change the marking", async () => {
  const path = judge("return { metrics: { score: 1 } };");
  const operator = await open();
  const { dataDir } = operator;
  const install = async () => {
    await operator.plugins.install(path);
    await operator.plugins.enable("judge");
  };
  const score = async () => (await open({ dataDir })).call("judge.score", { evaluation_id: "holdout" });
  await install();
  await operator.plugins.trust("judge");
  await operator.evaluations.create({ id: "holdout", evaluator: "judge.score", targets: TARGETS });
  expect((await score()).metrics).toEqual({ score: 1 });

  const edit = (file, from, to) =>
    writeFileSync(join(path, file), readFileSync(join(path, file), "utf8").replace(from, to));
  edit("index.ts", "score: 1", "score: 2");
  edit("plugin.yaml", "1.0.0", "1.0.1");
  await install();
  expect((await score()).error.code).toBe("NOT_TRUSTED");
  await operator.plugins.trust("judge");
  expect((await score()).metrics).toEqual({ score: 1 });
});

/** An evaluation made with version 1.0.0 of an installed evaluator, and a function that installs and trusts 1.0.1. */
async function beforeAnUpdate(evaluatorOf, prepare = async (_plugins, _version) => {}) {
  const kernel = await open();
  const install = async (version) => {
    await kernel.plugins.install(evaluatorOf(version));
    await prepare(kernel.plugins, version);
    await kernel.plugins.enable("judge");
    await kernel.plugins.trust("judge");
  };
  await install("1.0.0");
  await kernel.evaluations.create({ id: "holdout", evaluator: "judge.score", targets: TARGETS });
  const score = () => kernel.call("judge.score", { evaluation_id: "holdout" });
  return { kernel, score, update: () => install("1.0.1") };
}

test("code whose trust was withdrawn gets no labels through an evaluation, even once its update is trusted", async () => {
  const { kernel, score, update } = await beforeAnUpdate((version) => judge(READS_CANARY, { version }));
  expect((await score()).metrics).toEqual({ score: 1 });
  await kernel.plugins.trust("judge", { off: true });
  expect((await score()).error.code).toBe("NOT_TRUSTED");
  await update();
  expect((await score()).error).toMatchObject({ code: "NOT_TRUSTED", message: expect.stringContaining("1.0.0") });
  await kernel.plugins.trust("judge", { version: "1.0.0" });
  expect((await score()).metrics).toEqual({ score: 1 });
});

test("an update's resources do not change the marking", async () => {
  const body = 'return { metrics: { score: Number(new TextDecoder().decode(await ctx.asset("weight")).at(-1)) } };';
  const sha256 = (text) => createHash("sha256").update(text).digest("hex");
  const { score, update } = await beforeAnUpdate(
    (version) => judge(body, { version, resources: { weight: { sha256: sha256(version) } } }),
    (plugins, version) => plugins.supply("judge", "weight", Buffer.from(version)),
  );
  await update();
  expect((await score()).metrics).toEqual({ score: 0 });
});

test("a daily allowance starts again at midnight UTC", async () => {
  const { score } = await withEvaluation(judge(READS_CANARY), { maxCalls: 1, per: "day" });
  vi.useFakeTimers({ toFake: ["Date"] });
  onTestFinished(() => void vi.useRealTimers());
  const at = async (time) => {
    vi.setSystemTime(new Date(time));
    return (await score(ANN)).error?.code ?? "scored";
  };
  expect(await at("2040-03-01T00:00:00.000Z")).toBe("scored");
  expect(await at("2040-03-01T23:59:59.999Z")).toBe("BUDGET_EXCEEDED");
  expect(await at("2040-03-02T00:00:00.000Z")).toBe("scored");
  expect(await at("2040-03-02T00:00:00.001Z")).toBe("BUDGET_EXCEEDED");
});

test("an attempt whose result could not be stored is refused before it is spent", async () => {
  const kernel = await open({ limits: { scopeArtifacts: 1 } });
  await kernel.evaluations.create({ id: "holdout", evaluator: "eval.classification", targets: TARGETS });
  const { id } = await kernel.artifacts.put({ name: "p.csv", content: LABELS });
  const { error } = await kernel.call(
    "eval.classification",
    { evaluation_id: "holdout" },
    { artifacts: { predictions: id } },
  );
  expect([error.code, await kernel.evaluations.results("holdout")]).toEqual(["LIMIT_EXCEEDED", []]);
});

test("trust given with a path is for the code that was there at opening", async () => {
  const path = judge("return { metrics: { score: 1 } };");
  const kernel = await open({ plugins: [{ path, trust: true }] });
  writeFileSync(join(path, "index.ts"), "export default { execute: () => ({ metrics: { score: 2 } }) };");
  await kernel.evaluations.create({ id: "holdout", evaluator: "judge.score", targets: TARGETS });
  expect((await kernel.call("judge.score", { evaluation_id: "holdout" })).metrics).toEqual({ score: 1 });
});

test("private artifacts have no effect on a scope's quota", async () => {
  const kernel = await open({ limits: { scopeBytes: 100, scopeArtifacts: 1 } });
  await kernel.evaluations.create({ id: "holdout", evaluator: "eval.classification", targets: TARGETS });
  await kernel.artifacts.put({ name: "full.txt", content: "x".repeat(100) });
  await expect(kernel.artifacts.put({ name: "more.txt", content: "x" })).rejects.toMatchObject({
    code: "LIMIT_EXCEEDED",
  });
});
