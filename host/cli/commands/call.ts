import type { Command } from "commander";
import { whoOf } from "../../../src/values/scope.ts";
import { describeLog, describeResult } from "../describe.ts";
import {
  artifactFiles,
  type PluginFlags,
  pluginEntries,
  readInputFlag,
  repeatable,
  storeFiles,
  withExamples,
  withPluginFlags,
} from "../flags.ts";
import { interruption, withKernel } from "../open.ts";
import type { Output } from "../output.ts";

interface Flags extends PluginFlags {
  input?: string;
  artifact?: string[];
  user?: string;
  session?: string;
}

export function addCall(program: Command, output: Output): void {
  const command = program
    .command("call <capability>")
    .description("call one capability")
    .option("--input <json|@file>", "its inputs")
    .option("--artifact <name=file>", "store a file, and pass it as an artifact input", repeatable)
    .option("--user <id>", "call as this user")
    .option("--session <id>", "call in this session");
  withExamples(
    withPluginFlags(command),
    `call stats.describe --plugin ./stats --input '{"column":"mass"}' --artifact table=penguins.csv`,
  );

  command.action(async (capability: string, flags: Flags) => {
    const inputs = await readInputFlag(flags.input);
    const who = whoOf(flags.user, flags.session);
    await withKernel(command, output, { plugins: pluginEntries(flags) }, async (kernel) => {
      const artifacts = await storeFiles(kernel.artifacts, artifactFiles(flags.artifact), who);
      if (!output.isJson) kernel.on("plugin.log", (line) => describeLog(output, line));
      const options = { ...who, artifacts, signal: interruption() };
      const result = await kernel.call(capability, inputs, options);
      output.result(result, () => describeResult(output, result));
      if (!result.success) process.exitCode = 1;
    });
  });
}
