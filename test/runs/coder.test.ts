import { expect, test } from "vitest";
import { open } from "../support/kernel.ts";
import { modelServer } from "../support/model-server.ts";
import { CANARY, holdout, part, project, reasoner } from "./support.ts";

const program = (body) => `Here it is.\n\`\`\`ts\nexport default async function solve(files) {\n${body}\n}\n\`\`\`\n`;
const answers = (labels) =>
  program(`return "id,label\\n" + [..."${labels}"].map((label, at) => (at + 1) + "," + label).join("\\n");`);

async function run(script, { budget = {}, grants = ["llm_call"], llm = {} } = {}) {
  const model = await modelServer(script);
  const kernel = await open({ llm: model.llm("openai", llm) });
  const contract = {
    artifacts: { features: "features.csv" },
    evaluations: holdout({ holdout: 0, best: { metric: "accuracy", goal: "max" } }),
    budget,
    reasoner: {
      plugin: "glovebox.coder",
      goal: "Label the rows.",
      capabilities: ["eval.classification"],
      candidates: true,
    },
    acceptance: [{ metric: "accuracy", min: 0.7 }],
  };
  const file = project(contract, [], { "features.csv": "id,beak\n1,39\n" });
  const report = await kernel.run(file, { plugins: [{ id: "glovebox.coder", grants }] });
  return {
    kernel,
    report,
    prompts: model.requests.map(({ body }) => body.messages.map(({ content }) => content).join("\n")),
  };
}

test("the coder shows the model each candidate's logs, errors and score, and the best one counts", async () => {
  const broken = program('console.log("read " + files.features.length); throw new Error("no column");');
  const { report, prompts } = await run([
    broken,
    "Let me think.",
    answers("aaaa"),
    answers("abaa"),
    answers("bbbb"),
    "DONE",
  ]);
  expect(report).toMatchObject({
    status: "succeeded",
    metrics: { accuracy: 0.75 },
    usage: { experiment: 4, llm_tokens: 6 * 18 },
  });
  expect(prompts[0]).toMatch(/Label the rows[\s\S]*id,beak/);
  expect(prompts[1]).toMatch(/read 13[\s\S]*PLUGIN_THREW: no column[\s\S]*solve\.ts:2/);
  expect(prompts[3]).toContain('"accuracy":0.5');
  expect(prompts.join()).not.toContain(CANARY);
});

test("a model whose answer is cut off is told so and goes on, and one that is always cut off fails the run", async () => {
  const cut = { text: `${answers("bbbb")}That was a sketch. The real one is not yet DONE`, finish: "length" };
  const { report, prompts } = await run([cut, answers("abaa"), "DONE"]);
  expect(prompts[1]).toContain("cut off at the limit of 4096 tokens");
  expect(report).toMatchObject({ status: "succeeded", metrics: { accuracy: 0.75 }, usage: { experiment: 1 } });
  expect((await run([cut])).report.error.message).toContain("Raise reasoner.inputs.max_tokens");
});

test("the kernel counts the model's tokens, and stops the asking when they are spent", async () => {
  const { report, prompts } = await run([answers("abaa")], { budget: { llm_tokens: 36 } });
  expect(prompts).toHaveLength(2);
  expect(report).toMatchObject({ status: "succeeded", usage: { llm_tokens: 36, evaluations: 2 } });
});

test("many requests at once do not get past the budget for tokens", async () => {
  const model = await modelServer();
  const kernel = await open({ llm: model.llm() });
  const greedy = reasoner(
    `const ask = () => ctx.llm.complete({ messages: [{ role: "user", content: "Hi" }] });
    await Promise.allSettled(Array.from({ length: 20 }, ask));
    return { done: true };`,
    { permissions: ["llm_call"] },
  );
  const file = project({ budget: { llm_tokens: 36 }, reasoner: { plugin: "thinker", candidates: true } }, [greedy]);
  const { usage } = await kernel.run(file, { plugins: [{ id: "thinker", grants: ["llm_call"] }] });
  expect([model.requests.length, usage.llm_tokens]).toEqual([2, 36]);
});

test("a run outlasts a model that is down for a while", async () => {
  const down = { status: 503, retryAfter: 0 };
  const { report } = await run([answers("aaaa"), down, down, down, answers("abaa"), "DONE"]);
  expect(report).toMatchObject({ status: "succeeded", metrics: { accuracy: 0.75 }, usage: { experiment: 2 } });
});

test("a model that gives no answer pauses the run, which says why and can be resumed", async () => {
  const { kernel, report } = await run([{ status: 401 }, answers("abaa"), "DONE"]);
  expect(report).toMatchObject({ status: "paused", error: { message: expect.stringContaining("refused the key") } });
  const resumed = await kernel.runs.resume(report.runId);
  expect([resumed.status, resumed.error]).toEqual(["succeeded", undefined]);
});

test("a step whose model is down pauses the run, and runs again on resume", async () => {
  const down = { status: 503, retryAfter: 0 };
  const kernel = await open({ llm: (await modelServer([down, down, down, "Hello."])).llm() });
  const ask = 'await ctx.llm.complete({ messages: [{ role: "user", content: "Hi" }] });';
  const file = project({ steps: [{ id: "ask", capability: "ask" }] }, [
    part("asker", { ask }, { permissions: ["llm_call"] }),
  ]);
  const { runId, status, error } = await kernel.run(file, { plugins: [{ id: "asker", grants: ["llm_call"] }] });
  expect([status, error.code]).toEqual(["paused", "UNAVAILABLE"]);
  expect((await kernel.runs.resume(runId)).status).toBe("succeeded");
});

test("a budget for cost_usd is not left unlimited by a model that has no prices", async () => {
  const script = [answers("abaa"), "DONE"];
  const { report, prompts } = await run(script, { budget: { cost_usd: 1 } });
  expect([report.status, prompts.length]).toEqual(["paused", 0]);
  expect(report.error.message).toContain("no prices");
  const priced = await run(script, { budget: { cost_usd: 1 }, llm: { inputUsdPerMillion: 1000 } });
  expect(priced.report).toMatchObject({ status: "succeeded", usage: { cost_usd: 0.022 } });
});

test("the coder reaches no model without a grant", async () => {
  const { report, prompts } = await run(["DONE"], { grants: [] });
  expect([report.error.code, prompts.length]).toEqual(["PERMISSION_DENIED", 0]);
});
