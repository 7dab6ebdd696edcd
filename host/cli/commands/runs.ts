import type { Command } from "commander";
import type { Kernel, RunReport } from "../../kernel/index.ts";
import { amounts, describeLog, describeReport, stepLine } from "../describe.ts";
import { type PluginFlags, pluginEntries, repeatable, withExamples, withPluginFlags } from "../flags.ts";
import { interruption, withKernel } from "../open.ts";
import { type Output, styled } from "../output.ts";

export function addRuns(program: Command, output: Output): void {
  const run = program
    .command("run <contract>")
    .description("run a contract")
    .option("--allow-path <dir>", "let the contract read in this folder too", repeatable);
  withExamples(withPluginFlags(run), "run examples/penguins/contract.yaml", "run contract.yaml --trust acme.marker");
  run.action((contract: string, flags: PluginFlags & { allowPath?: string[] }) =>
    withKernel(run, output, {}, async (kernel) => {
      if (!output.isJson) kernel.on("plugin.log", (line) => describeLog(output, line));
      const report = await kernel.run(contract, {
        plugins: pluginEntries(flags),
        allowPaths: flags.allowPath,
        signal: interruption(),
        onStep: (step) => output.note(...stepLine(step)),
      });
      await printReport(kernel, output, report);
      if (report.status !== "succeeded") process.exitCode = 1;
    }),
  );

  const runs = withExamples(program.command("runs").description("list and read past runs"), "runs list");
  const list = withExamples(runs.command("list").description("list runs, newest first"), "runs list --json");
  list.action(() =>
    withKernel(list, output, { engine: false }, async (kernel) => {
      const all = await kernel.runs.list();
      const rows = all.map(({ runId, name, status, startedAt, metrics }) => [
        runId,
        name,
        status,
        startedAt,
        amounts(metrics),
      ]);
      output.result(all, () => output.table(["ID", "NAME", "STATUS", "STARTED", "TRUSTED SCORE"], rows));
    }),
  );

  const show = runs
    .command("show <id>")
    .description("show a run's report")
    .option("--private", "add what its evaluators said, which may quote the targets");
  withExamples(show, "runs show ID", "runs show ID --private").action((id: string, flags: { private?: boolean }) =>
    withKernel(show, output, { engine: false }, async (kernel) => {
      const report = await kernel.runs.show(id);
      const attempts = flags.private ? await kernel.inspect.attempts({ runId: id }) : undefined;
      await printReport(kernel, output, attempts ? Object.assign(report, { attempts }) : report);
      for (const { evaluationId, time, detail } of output.isJson ? [] : (attempts ?? [])) {
        if (detail)
          output.line("\n", styled("yellow", `Private, from the attempt at ${evaluationId} (${time}):`), `\n${detail}`);
      }
    }),
  );
}

async function printReport(kernel: Kernel, output: Output, report: RunReport): Promise<void> {
  const artifacts = output.isJson ? [] : await kernel.artifacts.list({ runId: report.runId });
  output.result(report, () => describeReport(output, report, artifacts));
}
