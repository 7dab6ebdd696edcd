import { expect, test, vi } from "vitest";
import { holdout, part, project, score } from "../runs/support.ts";
import { testClock } from "../support/clock.ts";
import { open } from "../support/kernel.ts";
import { executor, jobFolders, LOCAL, sh, textsOf } from "./support.ts";

const soon = (check) => vi.waitUntil(check, { timeout: 30_000 });

/** An executor whose scheduler is the application: `scheduler.calls` has every method that it was asked. */
async function scheduled(options = {}) {
  const scheduler = { calls: [], state: "running" };
  const path = executor(
    `{
      submit: async (job, key, ctx) => (await ctx.api("tell", ["submit", key]), { key, input: job.inputs[0] }),
      poll: (handle, ctx) => ctx.api("tell", ["poll", handle.key]),
      cancel: async (handle, ctx) => void (await ctx.api("tell", ["cancel", handle.key])),
      async collectOutputs({ input }, ctx) {
        await ctx.files.write("out", input ? (await ctx.files.readText(input)).toUpperCase() : "");
        return { exitCode: 0, stdout: "said", observations: { node: 7 } };
      },
      collectUsage: () => ({ node_seconds: 2 }),
      cleanup: async (handle, ctx) => void (await ctx.api("tell", ["cleanup", handle.key])),
    }`,
    { permissions: ["user_data_access"], api: ["tell"] },
  );
  const tell = (call) => {
    scheduler.calls.push(call);
    if (call[0] === scheduler.failing) throw new Error("The scheduler is down.");
    return scheduler.state;
  };
  const kernel = await open({ plugins: [{ path, grants: ["user_data_access"], ...options }], api: { tell } });
  const count = (method) => scheduler.calls.filter(([each]) => each === method).length;
  return { kernel, scheduler, count };
}

const ONE_JOB = { steps: [{ id: "job", capability: "queue", inputs: sh("true", { outputs: ["out"] }) }] };

test("each method is a call of its own, so a job outlasts a call's deadline", async () => {
  const clock = testClock();
  const { kernel, scheduler, count } = await scheduled({ config: { timeoutMs: 60_000 } });
  const { id } = await kernel.artifacts.put({ name: "a", content: "abc" });
  const call = kernel.call("queue", sh("true", { outputs: ["out"] }), { artifacts: { "in.txt": id } });
  // In steps, so that the deadline passes for the job and for no single poll.
  for (let step = 0; step < 4; step++) {
    const polls = count("poll");
    await soon(() => count("poll") > polls);
    clock.skip(20_000);
  }
  const polls = count("poll");
  await soon(() => count("poll") > polls);
  scheduler.state = "done";
  const result = await call;
  expect(result).toMatchObject({
    success: true,
    observations: { exit_code: 0, node: 7 },
    resourceUsage: { node_seconds: 2 },
  });
  expect(await textsOf(kernel, result)).toEqual({ "stdout.txt": "said", "stderr.txt": "", out: "ABC" });
  expect([count("submit"), count("cancel"), count("cleanup")]).toEqual([1, 0, 1]);
});

test("a pause leaves a submitted job alone, and a resume picks it up by its stored handle", async () => {
  const { kernel, scheduler, count } = await scheduled();
  const pause = new AbortController();
  const running = kernel.run(project(ONE_JOB), { pauseSignal: pause.signal });
  await soon(() => count("poll") > 0);
  pause.abort();
  const { runId, status } = await running;
  expect([status, count("cancel"), count("cleanup")]).toEqual(["paused", 0, 0]);
  scheduler.state = "done";
  expect((await kernel.runs.resume(runId)).status).toBe("succeeded");
  expect(count("submit")).toBe(1);
  expect(new Set(scheduler.calls.map(([, key]) => key)).size).toBe(1);
  expect(jobFolders(kernel.dataDir)).toEqual([]);
});

test.each(["running", "paused"])("cancelling a %s run cancels its job", async (status) => {
  const { kernel, count } = await scheduled();
  const pause = new AbortController();
  const running = kernel.run(project(ONE_JOB), { pauseSignal: pause.signal });
  await soon(() => count("poll") > 0);
  if (status === "paused") pause.abort() ?? (await running);
  const [{ runId }] = await kernel.runs.list();
  expect((await kernel.runs.cancel(runId)).status).toBe("cancelled");
  await running;
  expect([count("cancel"), count("cleanup")]).toEqual([1, 1]);
});

test.each(["running", "paused"])("cancelling a %s run says so if its job could not be cancelled", async (status) => {
  const { kernel, scheduler, count } = await scheduled();
  const pause = new AbortController();
  const running = kernel.run(project(ONE_JOB), { pauseSignal: pause.signal });
  await soon(() => count("poll") > 0);
  if (status === "paused") pause.abort() ?? (await running);
  scheduler.failing = "cancel";
  const [{ runId }] = await kernel.runs.list();
  await expect(kernel.runs.cancel(runId)).rejects.toThrow(/1 of its jobs could not be cancelled.*acme\.queue/s);
  await running;
  expect((await kernel.runs.show(runId)).status).toBe("cancelled");
});

test("a resumed step that is refused cancels the job that it had submitted", async () => {
  const { kernel, count } = await scheduled();
  const pause = new AbortController();
  const running = kernel.run(project(ONE_JOB), { pauseSignal: pause.signal });
  await soon(() => count("poll") > 0);
  pause.abort();
  const { runId } = await running;
  kernel.on("call.before", () => Promise.reject(new Error("Not now.")));
  const { status } = await kernel.runs.resume(runId);
  expect([status, count("submit"), count("cancel"), count("cleanup")]).toEqual(["failed", 1, 1, 1]);
});

test("a poll that gives no state fails the job, and cancels it", async () => {
  const { kernel, scheduler, count } = await scheduled();
  scheduler.state = "finished";
  const { error } = await kernel.call("queue", sh("true"));
  expect(error).toMatchObject({ code: "INVALID_RESULT", message: expect.stringContaining('"done"') });
  expect(count("cancel")).toBe(1);
});

test("closing the kernel ends a plain call that waits for its job", async () => {
  const { kernel, count } = await scheduled();
  const call = kernel.call("queue", sh("true"));
  await soon(() => count("poll") > 0);
  await kernel.close();
  expect((await call).success).toBe(false);
});

test("an executor that lacks a method does not load, and one cannot pose as the kernel", async () => {
  const lacking = await open({ plugins: [executor("{ submit() {}, poll() {} }")] });
  expect((await lacking.call("queue", sh("true"))).error).toMatchObject({
    code: "LOAD_FAILED",
    message: expect.stringContaining("cancel(), collectOutputs()"),
  });
  const posing = await open({
    plugins: [executor('{ executeJob: () => ({ error: { code: "BUDGET_EXCEEDED", message: "no" } }) }')],
  });
  expect((await posing.call("queue", sh("true"))).error).toMatchObject({
    code: "PLUGIN_FAILED",
    pluginCode: "BUDGET_EXCEEDED",
  });
});

test("a contract is refused before its first step for a wrong job spec or a step that cannot be placed", async () => {
  const kernel = await open({ plugins: [LOCAL] });
  const worker = part("worker", { work: "" });
  const on = (step, executor = "executor.slurm") => ({ id: "s", ...step, executor });
  const wrong = [
    [{ id: "s", capability: "executor.local", inputs: { job_spec: { command: "ls" } } }, /job_spec.command/],
    [on(score("table")), /always run at home/],
    [on({ capability: "executor.local", inputs: sh("true") }), /is an executor itself/],
    [on({ capability: "work" }, "work"), /not of type executor/],
    [{ id: "s", capability: "work", resources: { cpus: 2 } }, /only beside executor/],
  ];
  for (const [step, message] of wrong) {
    const file = project({ artifacts: { table: "t.csv" }, evaluations: holdout(), steps: [step] }, [worker], {
      "t.csv": "id,label",
    });
    await expect(kernel.run(file)).rejects.toMatchObject({
      code: "INVALID_CONTRACT",
      message: expect.stringMatching(message),
    });
  }
  const report = await kernel.run(project({ steps: [on({ capability: "work" })] }, [worker]));
  expect(report.error).toMatchObject({
    code: "PERMISSION_DENIED",
    message: expect.stringContaining("plugins unjail glovebox.slurm"),
  });
});

/** Its scheduler takes the job, but the first few answers to `submit` are lost. */
async function losing(answers) {
  const calls = [];
  const path = executor(
    `{
      async submit(job, key, ctx) {
        if ((await ctx.api("tell", "submit")) <= ${answers}) throw new Error("Socket timed out");
        return key;
      },
      poll: () => "done",
      cancel: async (key, ctx) => void (await ctx.api("tell", "cancel")),
      collectOutputs: () => ({ exitCode: 0 }),
    }`,
    { permissions: ["user_data_access"], api: ["tell"] },
  );
  const api = { tell: (method) => calls.push(method) };
  const kernel = await open({ plugins: [{ path, grants: ["user_data_access"] }], api });
  return { calls, result: await kernel.call("queue", sh("true")) };
}

test("a job whose submit lost its answer is found again, and is cancelled if the call gives up", async () => {
  const [once, often] = await Promise.all([losing(1), losing(4)]);
  expect([once.result.error, once.calls]).toEqual([undefined, ["submit", "submit"]]);
  expect([often.result.error.code, often.calls.at(-1)]).toEqual(["PLUGIN_THREW", "cancel"]);
});
