// The launch script and placed steps, through an executor that needs no cluster.
import { expect, vi } from "vitest";
import { GUESSER, holdout, part, project, score } from "../runs/support.ts";
import { folder } from "../support/files.ts";
import { jailTest } from "../support/jail.ts";
import { open } from "../support/kernel.ts";
import { executor, sh, textsOf } from "./support.ts";

/** It runs the script twice, and then says what a program of its own finds around it. */
const inline = () => ({
  path: executor(
    `{
      async submit({ launch }, key, ctx) {
        for (const _ of [1, 2]) await ctx.exec("bash", [launch.script], { unjailed: true });
        return key;
      },
      poll: () => "done",
      cancel() {},
      async collectOutputs(key, ctx) {
        const { stdout } = await ctx.exec("sh", ["-c", 'ls -A; ls -A "$HOME"; ls -A "$TMPDIR"'], { unjailed: true });
        return { observations: { around: stdout, workspace: (await ctx.files.list()).map(({ name }) => name) } };
      },
    }`,
    { permissions: ["system_call"], programs: ["bash", "sh"] },
  ),
  grants: ["system_call"],
  unjailed: true,
});

jailTest("a launched job runs once, and shares no folder with its executor's unjailed programs", async () => {
  const kernel = await open({ plugins: [inline()] });
  const result = await kernel.call("queue", sh("ls -A /tmp; echo ran >>log; touch /tmp/left", { outputs: ["log"] }));
  expect(result.observations).toEqual({ exit_code: 0, around: "", workspace: ["log"] });
  expect(await textsOf(kernel, result)).toEqual({ "stdout.txt": "", "stderr.txt": "", log: "ran\n" });
});

jailTest("a launched job may set a PATH that has none of the system's programs", async () => {
  const kernel = await open({ plugins: [inline()] });
  const job_spec = { command: ["/bin/sh", "-c", 'echo "$PATH"'], env: { PATH: "/opt/tools/bin" } };
  const result = await kernel.call("queue", { job_spec });
  expect(result.error).toBeUndefined();
  expect((await textsOf(kernel, result))["stdout.txt"]).toBe("/opt/tools/bin\n");
});

jailTest("an installed plugin's step can be placed, on any executor that runs the script", async () => {
  const kernel = await open({ plugins: [inline()] });
  await kernel.plugins.install(folder(GUESSER.files));
  await kernel.plugins.enable("guesser");
  const step = { capability: "guess", inputs: { right: 2 } };
  const steps = [
    { id: "here", ...step },
    { id: "there", ...step, executor: "queue" },
  ];
  const report = await kernel.run(project({ steps }));
  expect(report.error).toBeUndefined();
  const [here, there] = report.steps.map(({ artifacts: [{ sha256, producer }] }) => ({ sha256, producer }));
  expect(there).toEqual(here);
});

jailTest("a placed step sees the settings, the run and the artifacts that it sees at home", async () => {
  const reader = part("reader", {
    read: {
      artifact_inputs: { "a=b": { kind: "table" }, marks: { kind: "evaluation_result" } },
      body: `const seen = await Promise.all(Object.values(ctx.resolvedArtifacts).map(async (each) => {
          const { name, type, kind, mediaType, metadata, producer, sha256 } = each;
          return { name, type, kind, mediaType, metadata, producer, sha256, text: await each.text() };
        }));
        return { observations: { seen, config: ctx.config, runId: ctx.runId } };`,
    },
    make: {
      artifact_outputs: ["table"],
      body: `const said = { type: "dataset", kind: "table", mediaType: "text/x-mine", metadata: { rowCount: 2 } };
        return { artifacts: [{ name: "t", content: "1,2", ...said }] };`,
    },
  });
  const step = { capability: "read", artifacts: { "a=b": "make/t", marks: "score/evaluation_result.json" } };
  const steps = [
    { id: "make", capability: "make" },
    { id: "guess", capability: "guess", inputs: { right: 2 } },
    score("guess/p.csv"),
    { id: "here", ...step },
    { id: "there", ...step, executor: "queue" },
  ];
  const kernel = await open({ plugins: [inline()] });
  const report = await kernel.run(project({ evaluations: holdout(), steps }, [reader, GUESSER]), {
    plugins: [{ id: "reader", config: { custom: { someKey: [1] } } }],
  });
  expect(report.error).toBeUndefined();
  const [here, there] = report.steps.slice(3).map(({ observations }) => observations);
  expect(here).toMatchObject({
    config: { someKey: [1] },
    runId: report.runId,
    seen: [{ kind: "table", metadata: { rowCount: 2 } }, { kind: "evaluation_result" }],
  });
  expect(there).toEqual(here);
});

jailTest("a launched job is handed none of its node's devices, whose modes a job of root's could change", async () => {
  const kernel = await open({ plugins: [inline()] });
  const result = await kernel.call("queue", sh("stat -L -c %F /dev/stdin"));
  expect((await textsOf(kernel, result))["stdout.txt"]).toBe("regular empty file\n");
});

jailTest("a job that was given a folder is cancelled once that grant is revoked", async () => {
  const told = [];
  const path = executor(
    `{
      submit: (job, key) => key,
      poll: (key, ctx) => ctx.api("tell", "poll"),
      cancel: async (key, ctx) => void (await ctx.api("tell", "cancel")),
      collectOutputs: () => ({ exitCode: 0 }),
    }`,
    { permissions: ["user_data_access", "file_read"], api: ["tell"] },
  );
  const grants = ["user_data_access", { permission: "file_read", targets: [folder()] }];
  let state = "pending";
  const api = { tell: (method) => told.push(method) && state };
  const kernel = await open({ plugins: [{ path, grants, unjailed: true }], api });
  const pause = new AbortController();
  const steps = [{ id: "job", capability: "queue", inputs: sh("true") }];
  const running = kernel.run(project({ steps }), { pauseSignal: pause.signal });
  await vi.waitUntil(() => told.length > 1, { timeout: 30_000 });
  pause.abort();
  const { runId, status } = await running;
  expect(status).toBe("paused");
  await kernel.plugins.revoke("acme.queue", "file_read");
  state = "done";
  const { error } = await kernel.runs.resume(runId);
  expect(error).toMatchObject({ code: "PERMISSION_DENIED", message: expect.stringContaining("file_read") });
  expect(told.at(-1)).toBe("cancel");
});
