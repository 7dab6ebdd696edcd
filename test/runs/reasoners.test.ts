import { expect, test } from "vitest";
import { open, pluginFiles } from "../support/kernel.ts";
import { GUESSER, holdout, part, project, reasoner } from "./support.ts";

/** Takes these actions in turn, and logs the view that it ends with. */
const scripted = (actions) =>
  reasoner(`const action = ${JSON.stringify(actions)}[view.steps.length];
    if (action === undefined) console.log(JSON.stringify(view));
    return action ?? { done: true };`);

async function run(settings, parts, { contract = {}, options = {} } = {}) {
  const kernel = await open(options);
  const views = [];
  kernel.on("plugin.log", ({ plugin, message }) => void (plugin === "thinker" && views.push(JSON.parse(message))));
  const file = project({ reasoner: { plugin: "thinker", capabilities: ["guess"], ...settings }, ...contract }, [
    GUESSER,
    ...parts,
  ]);
  const report = await kernel.run(file);
  return { kernel, report, view: views.at(-1), codes: report.steps.map(({ error }) => error?.code) };
}

const candidate = (body, more) => ({
  capability: "try",
  plugin: { files: pluginFiles("guesser", { try: body }, more) },
});

test("a reasoner reaches only the contract's capabilities, is told of each failure, and goes on", async () => {
  const actions = [
    { capability: "other" },
    { capability: "absent" },
    { capability: "guess", inputs: { right: "many" } },
    { capability: "guess", input: {} },
    "guess",
    candidate(""),
    { capability: "guess", inputs: { right: 1 }, memo: { kept: true } },
    { capability: "guess", inputs: { right: 1 } },
  ];
  const parts = [scripted(actions), part("other", { other: "" })];
  const { report, view, codes } = await run({ goal: "Win." }, parts, { contract: { budget: { actions: 1 } } });
  const denied = "PERMISSION_DENIED";
  expect(codes).toEqual([
    denied,
    denied,
    "INVALID_INPUT",
    "INVALID_RESULT",
    "INVALID_RESULT",
    denied,
    undefined,
    "BUDGET_EXCEEDED",
  ]);
  expect(report.status).toBe("succeeded");
  expect(view.steps.map(({ error }) => error?.code)).toEqual(codes);
  expect(view).toMatchObject({
    goal: "Win.",
    memo: { kept: true },
    budgetLeft: { actions: 0 },
    capabilities: [{ id: "guess" }],
  });
});

test("a reasoner that never ends is stopped at max_steps, and one that throws fails the run", async () => {
  const endless = await run({ max_steps: 3 }, [reasoner('return { capability: "guess", inputs: { right: 1 } };')]);
  expect([endless.report.status, endless.codes.length]).toEqual(["succeeded", 3]);
  const { report } = await run({}, [reasoner('throw new Error("lost");')]);
  expect(report).toMatchObject({ status: "failed", error: { code: "PLUGIN_THREW" } });
});

test("a candidate has no authority even with safeMode off, and is stored as the parent of what it made", async () => {
  const actions = [
    candidate('await ctx.api("ping", {});', { permissions: ["user_data_access"], api: ["ping"] }),
    candidate('return { artifacts: [{ name: "a", content: "a", visibility: "evaluator_private" }] };'),
    candidate("", { type: "evaluator", access_role: "trusted_evaluator", trusted_metrics: true }),
    candidate('return { artifacts: [{ name: "a", content: "a" }] };'),
  ];
  const { kernel, report, codes } = await run({ candidates: true }, [scripted(actions)], {
    options: { safeMode: false, api: { ping: () => "pong" } },
  });
  expect(codes).toEqual(["PERMISSION_DENIED", "NOT_TRUSTED", "PERMISSION_DENIED", undefined]);
  const twin = await kernel.plugins.load(actions[0].plugin);
  expect((await twin.call("try")).success).toBe(true);
  const { artifacts, candidate: code } = report.steps[3];
  expect(artifacts[0].parents).toEqual([code]);
  const stored = await kernel.inspect.read(code);
  const again = await kernel.plugins.load(JSON.parse(Buffer.from(stored).toString()));
  expect(again.digest).toBe(artifacts[0].producer.digest);
});

test("a candidate's refusals are logged like any plugin's", async () => {
  const twice = 'await ctx.api("ping").catch(() => {}); await ctx.api("ping");';
  const actions = [candidate(twice, { permissions: ["user_data_access"], api: ["ping"] })];
  const { kernel, report } = await run({ candidates: true }, [scripted(actions)]);
  expect(report.steps[0].error.message).toContain("A candidate has no permissions.");
  const { items } = await kernel.inspect.events({ type: "permission.refused" });
  expect(items.reduce((sum, { data }) => sum + data.count, 0)).toBe(2);
  expect(items[0]).toMatchObject({
    pluginId: "guesser",
    runId: report.runId,
    data: { permission: "user_data_access", target: "ping" },
  });
});

test("a candidate cannot affect a later one", async () => {
  const look = "return { observations: { mark: globalThis.mark ?? null } };";
  const actions = [
    candidate(`globalThis.mark = 1; ${look}`),
    candidate("return { resourceUsage: { experiment: 99, training_samples: 1e9 } };"),
    candidate("for (;;);", { limits: { timeout_ms: 300 } }),
    candidate("not a program"),
    candidate(look),
    { capability: "guess", inputs: { right: 1 } },
  ];
  const contract = { budget: { experiment: 5, training_samples: 1 } };
  const { report, codes } = await run({ candidates: true }, [scripted(actions)], { contract });
  expect(codes).toEqual([undefined, undefined, "TIMEOUT", "LOAD_FAILED", undefined, undefined]);
  expect([0, 4].map((at) => report.steps[at].observations.mark)).toEqual([1, null]);
});

test("a candidate sees only the artifacts that it is given", async () => {
  const look = pluginFiles("looker", {
    try: {
      artifact_inputs: { given: {} },
      input_schema: { other: "string" },
      body: `const names = (await ctx.artifactGraph()).map(({ name }) => name);
        const other = await ctx.readArtifact(inputs.other).then(({ name }) => name, ({ code }) => code);
        return { observations: { names, other, text: await ctx.resolvedArtifacts.given.text() } };`,
    },
  });
  const first = candidate('return { artifacts: [{ name: "a", content: "A" }, { name: "b", content: "B" }] };');
  const thinker = reasoner(`if (view.steps.length === 0) return ${JSON.stringify(first)};
    const [a, b] = view.steps[0].artifacts;
    const { name } = await ctx.readArtifact(b.id);
    return { capability: "try", plugin: { files: ${JSON.stringify(look)} }, inputs: { other: b.id }, artifacts: { given: a.id } };`);
  const { report } = await run({ candidates: true, max_steps: 2 }, [thinker]);
  expect(report.steps[1].observations).toEqual({ names: ["a"], other: "ARTIFACT_NOT_FOUND", text: "A" });
});

test("a candidate cannot fill the run's quota for later ones", async () => {
  const writes = (count, size) =>
    candidate(
      `return { artifacts: Array.from({ length: ${count} }, (_, n) => ({ name: "a" + n, content: "x".repeat(${size}) })) };`,
    );
  const actions = [writes(1, 90_000), writes(37, 1), writes(5, 3000)];
  const options = { limits: { scopeBytes: 100_000, scopeArtifacts: 40 } };
  const { report, codes } = await run({ candidates: true, max_steps: 4 }, [scripted(actions)], { options });
  expect(codes).toEqual(["LIMIT_EXCEEDED", "LIMIT_EXCEEDED", undefined]);
  expect(report.steps[0].error.message).toContain("share of the run's quota");
});

test("the files of the contract's steps stay in the view when those steps have left it", async () => {
  const wordy = part("wordy", { talk: 'return { observations: { text: "x".repeat(60_000) } };' });
  const thinker = reasoner(`if (view.steps[0].id === "first") return { capability: "talk" };
    console.log(JSON.stringify(view.artifacts.map(({ key }) => key)));
    return { done: true };`);
  const contract = { steps: [{ id: "first", capability: "guess", inputs: { right: 1 } }] };
  expect((await run({ capabilities: ["talk"] }, [wordy, thinker], { contract })).view).toEqual(["first/p.csv"]);
});

test.each([
  ["grid", [0, 2, 3, 1]],
  ["range", { min: 0, max: 3, integer: true }],
])("the search tries each point of a small %s once, and the best counts", async (_kind, right) => {
  const settings = {
    plugin: "glovebox.search",
    capabilities: ["guess", "eval.classification"],
    inputs: { space: { right } },
  };
  const contract = { evaluations: holdout({ holdout: 0, best: { metric: "accuracy", goal: "max" } }) };
  const { report } = await run(settings, [], { contract });
  expect(report).toMatchObject({ status: "succeeded", metrics: { accuracy: 0.75 } });
  expect(report.steps.flatMap(({ inputs }) => inputs.right ?? []).sort()).toEqual([0, 1, 2, 3]);
});

test("the search names a setting that is wrong", async () => {
  const settings = {
    plugin: "glovebox.search",
    capabilities: ["guess", "eval.classification"],
    inputs: { space: { rite: [1] } },
  };
  const contract = { evaluations: holdout({ best: { metric: "accuracy", goal: "max" } }) };
  expect((await run(settings, [], { contract })).report.error.message).toContain("guess has no input rite");
});
