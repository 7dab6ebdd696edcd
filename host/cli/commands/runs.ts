import type { Command } from "commander";
import { messageOf } from "../../../src/errors.ts";
import { everyAttempt } from "../../kernel/attempt-lists.ts";
import type { Kernel, ResumeOptions, RunReport } from "../../kernel/index.ts";
import type { InspectedAttempt } from "../../kernel/inspect.ts";
import { describeLog, describeReport, runScore } from "../describe.ts";
import { type PluginFlags, pluginEntries, repeatable, withExamples, withPluginFlags } from "../flags.ts";
import { hasEngine, interruption, withKernel } from "../open.ts";
import { type Output, styled } from "../output.ts";
import { liveProgress } from "../progress.ts";
import { saveReceipt, withReceiptFlag } from "./receipts.ts";

type RunFlags = PluginFlags & { receipt?: string };

const STOPS = [
  ["pause", "stop a run so that it can be resumed"],
  ["cancel", "end a run for good"],
] as const;

export function addRuns(program: Command, output: Output): void {
  const run = program
    .command("run <contract>")
    .description("run the steps of a contract, under its budget")
    .option("--allow-path <dir>", "let the contract read in this folder too", repeatable);
  withExamples(
    withPluginFlags(withReceiptFlag(run)),
    "run examples/penguins/contract.yaml",
    "run contract.yaml --trust acme.marker",
  );
  run.action((contract: string, flags: RunFlags & { allowPath?: string[] }) =>
    driveRun(run, output, flags, (kernel, options) =>
      kernel.run(contract, { ...options, allowPaths: flags.allowPath }),
    ),
  );

  const runs = withExamples(program.command("runs").description("list, read, pause and resume runs"), "runs list");
  const resume = runs
    .command("resume <id>")
    .description("go on with a paused or interrupted run")
    .option("--rerun <step>", "run an unfinished action step again", repeatable)
    .option("--skip <step>", "count an unfinished action step as done", repeatable);
  withExamples(withPluginFlags(withReceiptFlag(resume)), "runs resume ID", "runs resume ID --rerun notify");
  resume.action((id: string, { rerun, skip, ...flags }: RunFlags & { rerun?: string[]; skip?: string[] }) =>
    driveRun(resume, output, flags, (kernel, options) => kernel.runs.resume(id, { ...options, rerun, skip })),
  );

  for (const [name, description] of STOPS) {
    const stop = withExamples(runs.command(`${name} <id>`).description(description), `runs ${name} ID`);
    stop.action(async (id: string) =>
      // Only an executor can take a run's jobs off its queue. But no engine is set up just to end a run.
      withKernel(stop, output, { engine: name === "cancel" && (await hasEngine()) }, async (kernel) => {
        const summary = await kernel.runs[name](id);
        output.result(summary, () => output.line(`Run ${id}: ${summary.status}`));
      }),
    );
  }

  const list = withExamples(runs.command("list").description("list runs, newest first"), "runs list --json");
  list.action(() =>
    withKernel(list, output, { engine: false }, async (kernel) => {
      const all = await kernel.runs.list();
      const rows = all.map((run) => [run.runId, run.name, run.status, run.startedAt, runScore(run)]);
      output.result(all, () => output.table(["ID", "NAME", "STATUS", "STARTED", "TRUSTED SCORE"], rows));
    }),
  );

  const show = runs
    .command("show <id>")
    .description("show a run's report")
    .option("--private", "add what its evaluators said, which may quote the targets");
  withExamples(withReceiptFlag(show), "runs show ID", "runs show ID --private");
  show.action((id: string, flags: { private?: boolean; receipt?: string }) =>
    withKernel(show, output, { engine: false }, async (kernel) => {
      const report = await kernel.runs.show(id);
      if (flags.receipt !== undefined) await saveReceipt(flags.receipt, await kernel.receipts.run(id));
      const attempts = flags.private ? await attemptsOf(kernel, id, report) : undefined;
      await printReport(kernel, output, attempts ? Object.assign(report, { attempts }) : report);
      for (const { evaluationId, time, detail } of output.isJson ? [] : (attempts ?? [])) {
        if (detail)
          output.line("\n", styled("yellow", `Private, from the attempt at ${evaluationId} (${time}):`), `\n${detail}`);
      }
    }),
  );
}

function driveRun(
  command: Command,
  output: Output,
  flags: RunFlags,
  start: (kernel: Kernel, options: Omit<ResumeOptions, "rerun" | "skip">) => Promise<RunReport>,
): Promise<void> {
  return withKernel(command, output, {}, async (kernel) => {
    if (!output.isJson) kernel.on("plugin.log", (line) => describeLog(output, line));
    const pauseSignal = interruption();
    pauseSignal.addEventListener("abort", () => output.note("Pausing. Press Ctrl-C again to stop at once."));
    const { onScreen, ...progress } = liveProgress(output);
    const report = await start(kernel, { plugins: pluginEntries(flags), pauseSignal, ...progress });
    await printReport(kernel, output, report, onScreen);
    if (report.status !== "succeeded") process.exitCode = 1;
    try {
      if (flags.receipt !== undefined) await saveReceipt(flags.receipt, await kernel.receipts.run(report.runId));
    } catch (error) {
      // The report is the one value on standard output.
      output.note(messageOf(error), ` Ask again with: glovebox runs show ${report.runId} --receipt FILE`);
      process.exitCode = 1;
    }
  });
}

async function printReport(
  kernel: Kernel,
  output: Output,
  report: RunReport,
  onScreen = new Set<string>(),
): Promise<void> {
  const artifacts = output.isJson ? [] : await kernel.artifacts.list({ runId: report.runId });
  const steps = report.steps.filter(({ id }) => !onScreen.has(id));
  output.result(report, () => describeReport(output, { ...report, steps }, artifacts));
}

async function attemptsOf({ inspect }: Kernel, runId: string, { evaluations }: RunReport): Promise<InspectedAttempt[]> {
  const all: InspectedAttempt[] = [];
  for (const { id: evaluationId } of evaluations.filter(({ attempts }) => attempts.length > 0)) {
    for await (const each of everyAttempt((range) => inspect.attempts({ runId, evaluationId, ...range })))
      all.push(each);
  }
  return all;
}
