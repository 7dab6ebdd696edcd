#!/usr/bin/env node
import { Command, CommanderError } from "commander";
import { errorInfo, GloveboxError } from "../../src/errors.ts";
import { addArtifacts } from "./commands/artifacts.ts";
import { addBench } from "./commands/bench.ts";
import { addCall } from "./commands/call.ts";
import { addConsole } from "./commands/console.ts";
import { addEngine } from "./commands/engine.ts";
import { addPlugins } from "./commands/plugins.ts";
import { addRuns } from "./commands/runs.ts";
import { addStore } from "./commands/store.ts";
import { addTools } from "./commands/tools.ts";
import { Output } from "./output.ts";

const WRONG_COMMAND = ["INVALID_INPUT", "INVALID_MANIFEST", "INVALID_PACKAGE", "INVALID_CONTRACT"];

// Known before parsing, so that a command that does not parse fails in JSON too.
const output = new Output(process.argv.includes("--json"));

const program = new Command("glovebox")
  .description("Run plugins you don't trust on data you can't leak.")
  .option("--json", "print one JSON value on standard output")
  .option("--data-dir <dir>", "the data folder (default: GLOVEBOX_DATA_DIR, or else the user's)")
  .configureHelp({ showGlobalOptions: true })
  .configureOutput({ outputError() {} })
  .exitOverride();

for (const add of [addCall, addRuns, addArtifacts, addPlugins, addTools, addBench, addStore, addConsole, addEngine])
  add(program, output);

try {
  await program.parseAsync();
} catch (thrown) {
  if (!(thrown instanceof CommanderError)) {
    const error = errorInfo(thrown);
    output.failure(error, WRONG_COMMAND.includes(error.code) ? 2 : 1);
  } else if (thrown.exitCode !== 0) {
    const problem = thrown.code === "commander.help" ? "Name a command." : thrown.message.replace(/^error: /, "");
    output.failure(errorInfo(new GloveboxError("INVALID_INPUT", problem)), 2);
  }
}
