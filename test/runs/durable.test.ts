import { rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { Store } from "../../host/store/index.ts";
import { cli, EVALUATOR, open } from "../support/kernel.ts";
import { CANARY, driver, GUESSER, holdout, part, project, reasoner, score } from "./support.ts";

/** It waits until the run has an artifact called `go`, which `release` adds. */
const HOLD = `console.log("holding");
  while (!(await ctx.artifactGraph()).some(({ name }) => name === "go")) await new Promise((wake) => setTimeout(wake, 10));`;
const release = (kernel, runId) => kernel.artifacts.put({ name: "go", content: "" }, { runId });
const holder = (more = {}, fields = {}) => part("holder", { hold: { body: HOLD, ...fields } }, more);
const CONTRACT = {
  evaluations: holdout(),
  steps: [
    { id: "guess", capability: "guess", inputs: { right: 3 } },
    { id: "hold", capability: "hold", after: ["guess"] },
    { ...score("guess/p.csv"), after: ["hold"] },
  ],
};

/** A run in another process, with its second step under way. */
async function begun(parts = [holder()], contract = {}, flags = []) {
  const kernel = await open();
  const where = ["--data-dir", kernel.dataDir];
  const file = project({ ...CONTRACT, ...contract }, [GUESSER, ...parts]);
  const child = driver(["run", file, ...where, ...flags]);
  const runId = await child.runId();
  await child.said(/holding/);
  return { kernel, where, file, child, runId };
}

test("a killed run is interrupted, and goes on from what it stored, with its folder gone", async () => {
  const { kernel, file, child, runId } = await begun([holder({}, { counts_as: "experiment" })], {
    budget: { experiment: 2 },
  });
  await expect(kernel.runs.resume(runId)).rejects.toMatchObject({ code: "CONFLICT" });
  await child.kill();
  const before = await kernel.runs.show(runId);
  expect(before).toMatchObject({ status: "interrupted", steps: [{ id: "guess" }], unfinished: [{ id: "hold" }] });

  rmSync(dirname(file), { recursive: true });
  await release(kernel, runId);
  const other = await open({ dataDir: kernel.dataDir });
  const outcomes = await Promise.allSettled([kernel.runs.resume(runId), other.runs.resume(runId)]);
  expect(outcomes.flatMap(({ reason }) => reason?.code ?? [])).toEqual(["CONFLICT"]);
  const after = await kernel.runs.show(runId);
  // The lost try at `hold` stays spent.
  expect(after).toMatchObject({
    status: "succeeded",
    metrics: { accuracy: 0.75 },
    usage: { experiment: 2, actions: 4 },
  });
  expect(after.steps[0]).toEqual(before.steps[0]);
  expect(await kernel.verify()).toEqual({ ok: true, problems: [] });
  await kernel.prune({ olderThan: 0 });
  expect(await kernel.verify()).toEqual({ ok: true, problems: [] });
});

test("Ctrl-C pauses, and runs resume finishes", async () => {
  const { kernel, where, child, runId } = await begun();
  expect((await child.kill("SIGINT")).stderr).toContain(`glovebox runs resume ${runId}`);
  expect((await kernel.runs.show(runId)).status).toBe("paused");
  await release(kernel, runId);
  const { status, json } = await cli(["runs", "resume", runId, "--json", ...where]);
  expect([status, json.status, json.steps.length]).toEqual([0, "succeeded", 3]);
});

test.each([
  ["pause", "paused"],
  ["cancel", "cancelled"],
])("runs %s works from another terminal", async (command, status) => {
  const { kernel, where, child, runId } = await begun();
  expect((await cli(["runs", command, runId, "--json", ...where])).json.status).toBe(status);
  expect((await child.ended).stdout).toContain(status);
  expect((await kernel.runs.cancel(runId)).status).toBe("cancelled");
  await expect(kernel.runs.resume(runId)).rejects.toMatchObject({ code: "CONFLICT" });
});

test("a pause lets a step that has spent budget finish, so that it is paid for once", async () => {
  const { kernel, child, runId } = await begun([holder({}, { counts_as: "experiment" })], {
    budget: { experiment: 1 },
  });
  const ended = child.kill("SIGINT");
  await child.said(/Pausing/);
  await release(kernel, runId);
  await ended;
  expect(await kernel.runs.show(runId)).toMatchObject({ status: "paused", stepCount: 2 });
  expect(await kernel.runs.resume(runId)).toMatchObject({ status: "succeeded", usage: { experiment: 1 } });
});

test("closing the kernel pauses its runs, and a signal cancels one", async () => {
  const file = project(CONTRACT, [GUESSER, holder()]);
  const kernel = await open();
  const controller = new AbortController();
  const off = kernel.on("plugin.log", () => controller.abort());
  expect((await kernel.run(file, { signal: controller.signal })).status).toBe("cancelled");
  off();
  kernel.on("plugin.log", () => void kernel.close());
  expect(await kernel.run(file)).toMatchObject({ status: "paused", stepCount: 1 });
});

test.each([
  ["rerun", 1],
  ["skip", 0],
])("a begun action step waits for the operator's word: %s", async (ruling, runs) => {
  const { kernel, child, runId } = await begun([holder({ type: "action" })]);
  await child.kill();
  await release(kernel, runId);
  let ran = 0;
  kernel.on("plugin.log", () => void ran++);
  await expect(kernel.runs.resume(runId)).rejects.toThrow("--rerun 'hold'");
  await expect(kernel.runs.resume(runId, { [ruling]: ["guess"] })).rejects.toMatchObject({ code: "INVALID_INPUT" });
  expect((await kernel.runs.show(runId)).status).toBe("interrupted");
  expect((await kernel.runs.resume(runId, { [ruling]: ["hold"] })).status).toBe("succeeded");
  expect(ran).toBe(runs);
});

test.each([
  ["keeps a grant", false, undefined],
  ["honours a revocation", true, "PERMISSION_DENIED"],
])("a resumed run %s", async (_what, isRevoked, code) => {
  const fields = { permissions: ["user_data_access"], api: ["ping"] };
  const asker = part("holder", { hold: `${HOLD}\nawait ctx.api("ping", {});` }, fields);
  const { kernel, where, child, runId } = await begun([asker], {}, ["--grant", "holder=user_data_access"]);
  await child.kill();
  if (isRevoked) {
    const { status, json } = await cli(["plugins", "revoke", "holder", "user_data_access", "--json", ...where]);
    expect([status, json.grants]).toEqual([0, []]);
  }
  await release(kernel, runId);
  const later = await open({ dataDir: kernel.dataDir, api: { ping: () => "pong" } });
  expect((await later.runs.resume(runId)).error?.code).toBe(code);
});

test("a run under way loses a grant that it was given by flag, once that is revoked", async () => {
  const write = 'await ctx.files.write("note", "");';
  const writer = part("holder", { hold: `${write}\n${HOLD}\n${write}` }, { permissions: ["file_write"] });
  const { kernel, child, runId } = await begun([writer], {}, ["--grant", "holder=file_write"]);
  await kernel.plugins.revoke("holder", "file_write");
  await release(kernel, runId);
  await child.ended;
  expect((await kernel.runs.show(runId)).error?.code).toBe("PERMISSION_DENIED");
});

test("a resumed run does not regain trust that was withdrawn", async () => {
  const kernel = await open();
  const judge = part("judge", { mark: { body: "return { metrics: { score: 1 } };", metrics: ["score"] } }, EVALUATOR);
  const step = (id) => ({ id, capability: "mark", inputs: { evaluation_id: "holdout" } });
  const file = project({ evaluations: holdout({ evaluator: "mark" }), steps: [step("a"), step("b")] }, [judge]);
  const pause = new AbortController();
  const plugins = [{ id: "judge", trust: true }];
  const { runId, metrics } = await kernel.run(file, {
    plugins,
    pauseSignal: pause.signal,
    onStep: () => pause.abort(),
  });
  expect(metrics).toEqual({ score: 1 });
  await kernel.plugins.trust("judge", { off: true });
  await expect(kernel.runs.resume(runId)).rejects.toMatchObject({ code: "NOT_TRUSTED" });
});

test("a run under way loses trust that it was given by flag, once that is withdrawn", async () => {
  const judge = part("judge", { mark: { body: "return { metrics: { score: 1 } };", metrics: ["score"] } }, EVALUATOR);
  const mark = { capability: "mark", inputs: { evaluation_id: "holdout" } };
  const steps = [
    { id: "before", ...mark },
    { id: "hold", capability: "hold", after: ["before"] },
    { id: "later", ...mark, after: ["hold"] },
  ];
  const contract = { evaluations: holdout({ evaluator: "mark" }), steps };
  const { kernel, child, runId } = await begun([holder(), judge], contract, ["--trust", "judge"]);
  await kernel.plugins.trust("judge", { off: true });
  await release(kernel, runId);
  await child.ended;
  const report = await kernel.runs.show(runId);
  expect(report.steps.map(({ error }) => error?.code)).toEqual([undefined, undefined, "NOT_TRUSTED"]);
});

test("a secret given for a run is not stored with it, and must be given again", async () => {
  const kernel = await open();
  const secrets = { KEY: { hosts: ["api.example.com"], header: "x-key" } };
  const file = project(CONTRACT, [
    GUESSER,
    holder({ permissions: ["network_access"], network: ["api.example.com"], secrets }),
  ]);
  const plugins = [{ path: join(dirname(file), "holder"), secrets: { KEY: "s3cret-value" } }];
  const pause = new AbortController();
  const { runId } = await kernel.run(file, { plugins, pauseSignal: pause.signal, onStep: () => pause.abort() });
  const store = await Store.open(kernel.dataDir);
  expect(JSON.stringify(store.runs.contract(runId))).not.toContain("s3cret-value");
  await store.close();
  await release(kernel, runId);
  await expect(kernel.runs.resume(runId)).rejects.toThrow("--secret holder=KEY=ENV_VAR");
  expect((await kernel.runs.resume(runId, { plugins })).status).toBe("succeeded");
});

test("a reasoner that probes for the labels is stopped at max_calls, across pauses and crashes", async () => {
  const kernel = await open();
  const prober = reasoner(`console.log("view", JSON.stringify([view, await ctx.artifactGraph()]));
    // It stalls in its third and fifth probes until the test has stopped it there.
    const gate = { 5: "first", 9: "second" }[view.steps.length];
    while (gate && !(await ctx.artifactGraph()).some(({ name }) => name === gate)) {
      console.log("at the " + gate);
      await new Promise((wake) => setTimeout(wake, 100));
    }
    const made = view.steps.at(-1)?.capability === "guess" && view.steps.at(-1).artifacts[0];
    if (!made) return { capability: "guess", inputs: { right: (view.steps.length / 2) % 4 } };
    return { capability: "eval.classification", inputs: { evaluation_id: "holdout" }, artifacts: { predictions: made.id } };`);
  const settings = { plugin: "thinker", capabilities: ["guess", "eval.classification"], max_steps: 14 };
  const file = project({ evaluations: holdout({ max_calls: 5 }), reasoner: settings }, [GUESSER, prober]);
  const where = ["--data-dir", kernel.dataDir];
  let child = driver(["run", file, ...where]);
  const runId = await child.runId();
  let shown = "";
  for (const [gate, signal] of [
    ["first", "SIGINT"],
    ["second", "SIGKILL"],
  ]) {
    await child.said(new RegExp(`at the ${gate}`));
    shown += (await child.kill(signal)).stderr;
    await kernel.artifacts.put({ name: gate, content: "" }, { runId });
    child = driver(["runs", "resume", runId, ...where]);
  }
  shown += (await child.ended).stderr;

  const { steps, usage } = await kernel.runs.show(runId);
  const probes = steps.filter(({ capability }) => capability !== "guess").map(({ error }) => error?.code ?? "scored");
  expect(probes).toEqual([...Array(5).fill("scored"), "BUDGET_EXCEEDED", "BUDGET_EXCEEDED"]);
  expect([usage.evaluations, (await kernel.evaluations.results("holdout", { runId })).length]).toEqual([5, 5]);
  const { items } = await kernel.inspect.artifacts({ runId, includePrivate: true });
  const labels = items.find(({ visibility }) => visibility !== "research");
  expect(Buffer.from(await kernel.inspect.read(labels.id, { includePrivate: true })).toString()).toContain(CANARY);
  expect(shown).toContain('"callsLeft":0');
  for (const secret of [CANARY, labels.id, labels.sha256, labels.name]) expect(shown).not.toContain(secret);
});
