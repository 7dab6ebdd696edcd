import { expect } from "vitest";
import { range, sides } from "../evaluations/support.ts";
import { EVERY_RUNTIME, jailTest } from "../support/jail.ts";
import { codeFor, EVALUATOR, open, plugin } from "../support/kernel.ts";
import { lines, task } from "./support.ts";

const IDS = range(8);
const targets = {
  tasks: { name: "t.jsonl", content: lines(IDS.map((id) => task(id, `assert candidate() == ${id}`))) },
};

async function submit(kernel, content, evaluator = "eval.code", inputs = {}) {
  const { id } = await kernel.artifacts.put({ name: "s.jsonl", content }, { userId: "ann" });
  return kernel.call(evaluator, { evaluation_id: "code", ...inputs }, { userId: "ann", artifacts: { samples: id } });
}

jailTest("eval.code holds tasks back, and gives an attempt no verdict on a single sample", async () => {
  const kernel = await open();
  const definition = { id: "code", evaluator: "eval.code", targets };
  await expect(kernel.evaluations.create({ ...definition, inputs: { describe: true } })).rejects.toThrow("describe");
  await kernel.evaluations.create(definition);
  const { feedback, heldBack } = sides(IDS);
  const sample = (id, value = id) => ({ task_id: id, solution: `f = lambda: ${value}` });

  expect((await submit(kernel, lines([sample("9")]))).error).toMatchObject({ pluginCode: "UNKNOWN_TASK" });
  expect((await submit(kernel, "id,y")).error).toMatchObject({ pluginCode: "BAD_SAMPLES" });
  const single = { sample: { taskId: heldBack[0], code: "f = lambda: 1", isWhole: true } };
  expect((await submit(kernel, "", "eval.code", single)).error).toMatchObject({ code: "INVALID_INPUT" });

  const samples = [...feedback.map((id) => sample(id)), sample(heldBack[0]), sample(heldBack[0], 0)];
  expect((await submit(kernel, lines(samples))).metrics).toEqual({ pass_at_1: 1 });
  await kernel.evaluations.close("code");
  expect(await kernel.evaluations.leaderboard("code")).toMatchObject([{ final: { pass_at_1: 0.125 } }]);
});

for (const runtime of EVERY_RUNTIME) {
  jailTest(`an evaluator of your own calls and runs candidates (${runtime})`, async () => {
    const body = codeFor(runtime)(
      `const source = await ctx.resolvedArtifacts.samples.text();
      const candidate = await ctx.evaluation.candidate({ language: "python", source });
      const items = [3, 1];
      const sum = await candidate.call("f", [items]);
      const raised = await candidate.call("f", [null]).catch((error) => error.result === "error" && error.name);
      const script = await ctx.evaluation.candidate({ language: "javascript", source: "console.log(6 * 7)" });
      const [echoed, printed] = [Number(await candidate.run("5")), Number(await script.run())];
      return { metrics: { sum, first: items[0], raised: Number(raised === "AttributeError"), echoed, printed } };`,
      `
      source = await ctx.resolved_artifacts["samples"].text()
      candidate = await ctx.evaluation.candidate(language="python", source=source)
      items, raised = [3, 1], 0
      total = await candidate.call("f", [items])
      try:
          await candidate.call("f", [None])
      except AttributeError as error:
          raised = int(error.result == "error")
      script = await ctx.evaluation.candidate(language="javascript", source="console.log(6 * 7)")
      echoed, printed = int(await candidate.run("5")), int(await script.run())
      return {"metrics": {"sum": total, "first": items[0], "raised": raised, "echoed": echoed, "printed": printed}}`,
    );
    const metrics = { sum: 4, first: 1, raised: 1, echoed: 5, printed: 42 };
    const input_schema = [{ name: "evaluation_id", type: "string" }];
    const capability = { body, metrics: Object.keys(metrics), artifact_inputs: { samples: {} }, input_schema };
    const path = plugin("acme.marker", { "marker.score": capability }, { ...EVALUATOR, runtime });
    const kernel = await open({ plugins: [{ path, trust: true }] });
    await kernel.evaluations.create({ id: "code", evaluator: "marker.score", targets });
    const source = 'def f(items):\n    items.sort()\n    return sum(items)\nif __name__ == "__main__": print(input())';
    const result = await submit(kernel, source, "marker.score");
    expect([result.error, result.metrics]).toEqual([undefined, metrics]);
  });
}
