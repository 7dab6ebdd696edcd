import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { Pool } from "../../host/supervisor/pool.ts";
import { PluginProcess } from "../../host/supervisor/process.ts";
import { EVALUATOR, open, plugin } from "../support/kernel.ts";
import { resolvers } from "../support/permissions.ts";
import { create, csv, errors, FEEDBACK, IDS, submit } from "./support.ts";

afterEach(() => vi.useRealTimers());

const places = (board) => board.map(({ rank, userId }) => `${rank} ${userId}`);

test("feedback ranks until the close, and the held-back rows after it", async () => {
  const kernel = await open();
  expect(await create(kernel)).toMatchObject({ holdout: 0.5 });
  const told = await submit(kernel, "ann", errors(1, 9));
  expect(told).toMatchObject({ metrics: { rmse: 1 }, observations: { rows: 10, rows_held_back: 10 } });
  await submit(kernel, "bob", errors(0.5, 0.5));
  await submit(kernel, "bob", errors(2, 3));
  await submit(kernel, "bob", "not a table");
  await submit(kernel, "cy", errors(2, 4));
  await submit(kernel, "dee", "not a table");

  const before = await kernel.evaluations.leaderboard("prices");
  expect(places(before)).toEqual(["1 ann", "2 bob", "2 cy"]);
  expect(before[1]).toEqual({ rank: 2, userId: "bob", attempts: 3, metrics: { rmse: 2, mae: 2, r2: 0 }, rows: 10 });

  const artifacts = await kernel.inspect.artifacts({ includePrivate: true });
  const heard = vi.fn();
  for (const event of ["call.before", "plugin.executed", "plugin.log"]) kernel.on(event, heard);
  const [after, again] = await Promise.all([kernel.evaluations.close("prices"), kernel.evaluations.close("prices")]);
  expect(places(after)).toEqual(["1 bob", "2 cy", "3 ann"]);
  expect(after[0]).toMatchObject({ metrics: { rmse: 2 }, final: { rmse: 3 }, finalRows: 10 });
  expect([again, await kernel.evaluations.leaderboard("prices")]).toEqual([after, after]);
  expect(await kernel.inspect.artifacts({ includePrivate: true })).toEqual(artifacts);
  expect(heard).not.toHaveBeenCalled();
  expect((await kernel.inspect.events({ type: "evaluation.scored" })).items).toHaveLength(3);

  expect((await submit(kernel, "ann", errors(0, 0))).error).toMatchObject({
    code: "CONFLICT",
    message: expect.stringMatching(/closed/),
  });
  expect(await kernel.verify()).toEqual({ ok: true, problems: [] });
  await kernel.forget({ userId: "bob" });
  expect(places(await kernel.evaluations.leaderboard("prices"))).toEqual(["1 cy", "2 ann"]);
});

test("best picks the counted attempt by its feedback, and prune keeps just what the close needs", async () => {
  const kernel = await open();
  await create(kernel, { best: { metric: "mae", goal: "min" } });
  for (const each of [errors(3, 0), errors(1, 7), errors(1, 2), errors(2, 0)]) await submit(kernel, "ann", each);
  const left = async () => {
    await new Promise((resolve) => setTimeout(resolve, 2));
    await kernel.prune({ olderThan: 0 });
    return (await kernel.artifacts.list({ userId: "ann" })).length;
  };
  expect(await left()).toBe(1);
  expect(await kernel.evaluations.close("prices")).toMatchObject([{ metrics: { mae: 1 }, final: { mae: 7 } }]);
  expect(await left()).toBe(0);
  expect(await kernel.evaluations.leaderboard("prices")).toMatchObject([{ final: { mae: 7 } }]);
});

test("closesAt ends attempts, and the next leaderboard has the final scores", async () => {
  const kernel = await open();
  const closesAt = new Date(Date.now() + 3_600_000);
  for (const wrong of ["2030-06-30", "2030-06-30T12:00:00", new Date(0), new Date(Number.NaN)]) {
    await expect(create(kernel, { closesAt: wrong })).rejects.toMatchObject({
      code: "INVALID_INPUT",
      message: expect.stringMatching(/closesAt/),
    });
  }
  await create(kernel, { closesAt });
  await submit(kernel, "ann", errors(1, 2));
  vi.useFakeTimers({ toFake: ["Date"], now: closesAt });
  expect((await submit(kernel, "ann", errors(0, 0))).error.code).toBe("CONFLICT");
  expect(await kernel.evaluations.leaderboard("prices")).toMatchObject([{ attempts: 1, final: { rmse: 2 } }]);
  expect(await create(kernel, { closesAt: closesAt.toISOString() })).toMatchObject({
    closedAt: closesAt.toISOString(),
  });
});

test("creating it again is a conflict only where a rule differs", async () => {
  const kernel = await open();
  await create(kernel);
  await create(kernel, { holdout: 0.5 });
  for (const change of [{ holdout: 0 }, { best: { metric: "r2", goal: "max" } }, { closesAt: 4e12 }]) {
    await expect(create(kernel, change)).rejects.toMatchObject({ code: "CONFLICT" });
  }
  for (const wrong of [{ holdout: 1 }, { holdout: "0.5" }, { best: { metric: "nope", goal: "max" } }, { holdOut: 0 }]) {
    await expect(create(kernel, { id: "other", ...wrong })).rejects.toMatchObject({ code: "INVALID_INPUT" });
  }
});

test("best cannot ask for the highest of a metric that is better when lower", async () => {
  const kernel = await open();
  await expect(create(kernel, { best: { metric: "rmse", goal: "max" } })).rejects.toMatchObject({
    code: "INVALID_INPUT",
    message: "best.goal is max, but a lower rmse is better, so the worst attempt would count. Use min.",
  });
  await create(kernel, { best: { metric: "rmse", goal: "min" } });
});

const own = (body, capability = { holdout: true }, methods = "") => {
  const fields = { metrics: ["score"], artifact_inputs: { predictions: {} }, failure_codes: { LATE: "Too late." } };
  const text = "const said = await ctx.resolvedArtifacts.predictions.text();";
  const judge = { body: text + body, ...fields, ...capability };
  return { path: plugin("judge", { judge }, { ...EVALUATOR, methods }), trust: true };
};
const JUDGE = { evaluator: "judge" };
const SELECT = `const ids = ctx.evaluation.select(${JSON.stringify(IDS)});`;

test("one that fails at the close has an error, ranks last, and holds up nobody else", async () => {
  const entry = own(`${SELECT}
    if (ctx.evaluation.rows === "held_back" && said === "9") return { error: { code: "LATE", message: "CANARY" } };
    if (ctx.evaluation.rows === "held_back" && said === "8") throw new Error("CANARY");
    return { metrics: { score: Number(said) } };`);
  const kernel = await open({ plugins: [entry] });
  await create(kernel, JUDGE);
  for (const [user, said] of Object.entries({ ann: "9", bob: "8", cy: "1" })) await submit(kernel, user, said, JUDGE);
  const board = await kernel.evaluations.close("prices");
  expect(places(board)).toEqual(["1 cy", "2 ann", "2 bob"]);
  expect(board.map(({ final, error }) => final ?? error.pluginCode ?? error.code)).toEqual([
    { score: 1 },
    "LATE",
    "EVALUATION_FAILED",
  ]);
  expect(JSON.stringify(board)).not.toContain("CANARY");
  expect((await kernel.inspect.attempts())[1].detail).toContain("At the close: PLUGIN_THREW: CANARY");
});

test("an attempt that began in another kernel before the close counts", async () => {
  const entry = own(`${SELECT} return { metrics: { score: ids.length } };`);
  const kernel = await open({ plugins: [entry] });
  const other = await open({ plugins: [entry], dataDir: kernel.dataDir });
  await create(kernel, JUDGE);
  // An evaluator can wait for nothing outside it, so its answer is held on the way back.
  const [answered, released] = [resolvers(), resolvers()];
  const { run } = Pool.prototype;
  vi.spyOn(Pool.prototype, "run").mockImplementationOnce(async function (task) {
    const outcome = await run.call(this, task);
    answered.resolve();
    return released.promise.then(() => outcome);
  });
  const attempt = submit(other, "ann", "", JUDGE);
  await answered.promise;
  const closing = kernel.evaluations.close("prices");
  await expect.poll(async () => (await other.evaluations.list())[0].closedAt).toEqual(expect.any(String));
  released.resolve();
  expect(await closing).toMatchObject([{ userId: "ann", final: { score: 10 } }]);
  expect((await attempt).success).toBe(true);
});

test("a close with no evaluator to run leaves the evaluation open", async () => {
  const kernel = await open({ plugins: [own(`${SELECT} return { metrics: { score: 1 } };`)] });
  await create(kernel, JUDGE);
  const bare = await open({ dataDir: kernel.dataDir });
  await expect(bare.evaluations.close("prices")).rejects.toMatchObject({ code: "NOT_FOUND" });
  expect((await submit(kernel, "ann", "", JUDGE)).success).toBe(true);
});

test("an evaluator that does not declare holdout scores every row, and refuses a share above 0", async () => {
  const kernel = await open({ plugins: [own("return { metrics: { score: Number(said) } };", {})] });
  await expect(create(kernel, { ...JUDGE, holdout: 0.5 })).rejects.toThrow("does not declare holdout: true");
  expect(await create(kernel, JUDGE)).toMatchObject({ holdout: 0 });
  expect((await submit(kernel, "ann", "0.99996", JUDGE)).observations).toEqual({});
  await submit(kernel, "bob", "99.996", JUDGE);
  await submit(kernel, "cy", "1", JUDGE);
  // Rounding never makes a score perfect.
  expect((await kernel.evaluations.close("prices")).map(({ final }) => final.score)).toEqual([99.99, 1, 0.9999]);
});

test("an evaluator that declares holdout and never selects tells its caller nothing", async () => {
  const kernel = await open({ plugins: [own("return { metrics: { score: 1 } };")] });
  await create(kernel, JUDGE);
  expect(await submit(kernel, "ann", "", JUDGE)).toMatchObject({ metrics: {}, error: { code: "EVALUATION_FAILED" } });
  expect((await kernel.inspect.attempts())[0].detail).toContain("never called ctx.evaluation.select()");
});

test("what checkTargets throws goes to the operator, and nothing is stored", async () => {
  const check = `async checkTargets({ evaluation }) {
    if ((await evaluation.targets.labels.text()).includes("oops")) throw new Error("Line 2 says oops.");
  }`;
  const kernel = await open({ plugins: [own("", { holdout: true }, check)] });
  const targets = { labels: { name: "labels.csv", content: csv(IDS, () => "oops") } };
  const refusal = { code: "INVALID_INPUT", message: expect.stringContaining("Line 2 says oops.") };
  await expect(create(kernel, { ...JUDGE, targets })).rejects.toMatchObject(refusal);
  expect((await kernel.inspect.artifacts({ includePrivate: true })).items).toEqual([]);
  await create(kernel, JUDGE);
});

test("where nobody has the metric that the operator chose, all tie, and no other metric picks a winner", async () => {
  const kernel = await open();
  const evaluator = "eval.probability";
  const label = (id) => Number(id === FEEDBACK[0]);
  const targets = { labels: { name: "labels.csv", content: csv(IDS, label) } };
  const { id } = await create(kernel, { evaluator, targets, best: { metric: "roc_auc", goal: "max" } });
  await submit(
    kernel,
    "wrong",
    csv(IDS, (row) => 0.9 - 0.8 * label(row)),
    { evaluator },
  );
  await submit(
    kernel,
    "right",
    csv(IDS, (row) => 0.1 + 0.8 * label(row)),
    { evaluator },
  );
  const ranks = (board) => Object.fromEntries(board.map(({ userId, rank }) => [userId, rank]));
  expect(ranks(await kernel.evaluations.leaderboard(id))).toEqual({ right: 1, wrong: 2 });
  expect(ranks(await kernel.evaluations.close(id))).toEqual({ right: 1, wrong: 1 });
});

test("where the held-back rows leave the first metric undefined, the next one ranks", async () => {
  const kernel = await open();
  const evaluator = "eval.probability";
  const label = (id) => Number(id === FEEDBACK[0]);
  await create(kernel, { evaluator, targets: { labels: { name: "labels.csv", content: csv(IDS, label) } } });
  await submit(
    kernel,
    "wrong",
    csv(IDS, (id) => 0.9 - 0.8 * label(id)),
    { evaluator },
  );
  await submit(
    kernel,
    "right",
    csv(IDS, (id) => 0.1 + 0.8 * label(id)),
    { evaluator },
  );
  const board = await kernel.evaluations.close("prices");
  expect(Object.keys(board[0].final)).toEqual(["log_loss", "brier"]);
  expect(places(board)).toEqual(["1 right", "2 wrong"]);
});

test("an evaluator that is killed from outside at the close is tried again", async () => {
  const kernel = await open({ plugins: [own(`${SELECT} return { metrics: { score: 1 } };`)] });
  await create(kernel, JUDGE);
  await submit(kernel, "ann", "", JUDGE);
  const { send } = PluginProcess.prototype;
  const sending = vi.spyOn(PluginProcess.prototype, "send").mockImplementationOnce(function (...args) {
    const { handler } = args[0].task;
    vi.spyOn(handler, "request").mockImplementation(() => new Promise(() => this.confined.kill()));
    send.apply(this, args);
  });
  onTestFinished(() => sending.mockRestore());
  expect(await kernel.evaluations.close("prices")).toMatchObject([{ final: { score: 1 } }]);
  expect(sending).toHaveBeenCalledTimes(2);
});
