// The launch script and placed steps, through an executor that needs no cluster.
import { expect } from "vitest";
import { GUESSER, project } from "../runs/support.ts";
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
