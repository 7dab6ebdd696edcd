// Runs the command that was typed, and turns a failure into a message and an exit status.
import { CommanderError } from "commander";
import { errorInfo, GloveboxError } from "../../src/errors.ts";
import { Output } from "./output.ts";
import { createProgram } from "./program.ts";

const WRONG_COMMAND = ["INVALID_INPUT", "INVALID_MANIFEST", "INVALID_PACKAGE", "INVALID_CONTRACT"];

// Known before parsing, so that a command that does not parse fails in JSON too.
const output = new Output(process.argv.includes("--json"));

function report(thrown: unknown): void {
  if (!(thrown instanceof CommanderError)) {
    const error = errorInfo(thrown);
    output.failure(error, WRONG_COMMAND.includes(error.code) ? 2 : 1);
  } else if (thrown.exitCode !== 0) {
    const problem = thrown.code === "commander.help" ? "Name a command." : thrown.message.replace(/^error: /, "");
    output.failure(errorInfo(new GloveboxError("INVALID_INPUT", problem)), 2);
  }
}

createProgram(output).parseAsync().catch(report);
