// Runs the command that was typed, and turns a failure into a message and an exit status.
import { CommanderError } from "commander";
import { errorInfo, GloveboxError } from "../../src/errors.ts";
import { findWalls, launchAhead } from "../jail/index.ts";
import { requireSqlite } from "../jail/platform.ts";
import { DEFAULT_RUNTIME, launchOptions } from "../runtimes/index.ts";
import { Output } from "./output.ts";

const WRONG_COMMAND = ["INVALID_INPUT", "INVALID_MANIFEST", "INVALID_PACKAGE", "INVALID_CONTRACT"];
/** These wait for a plugin as soon as their kernel is open. */
const CALLS_AT_ONCE = ["call", "run"];

// Known before parsing, so that a command that does not parse fails in JSON too.
const output = new Output(process.argv.includes("--json"));

async function execute(): Promise<void> {
  if (CALLS_AT_ONCE.includes(process.argv[2] ?? "")) {
    // The kernel's spare process takes as long to start as the kernel does to load. A failure is met again there.
    await findWalls()
      .then((walls) => launchAhead(walls, launchOptions(DEFAULT_RUNTIME, walls)))
      .catch(() => {});
  }
  requireSqlite();
  const { createProgram } = await import("./program.ts");
  await createProgram(output).parseAsync();
}

function report(thrown: unknown): void {
  if (!(thrown instanceof CommanderError)) {
    const error = errorInfo(thrown);
    output.failure(error, WRONG_COMMAND.includes(error.code) ? 2 : 1);
  } else if (thrown.exitCode !== 0) {
    const problem = thrown.code === "commander.help" ? "Name a command." : thrown.message.replace(/^error: /, "");
    output.failure(errorInfo(new GloveboxError("INVALID_INPUT", problem)), 2);
  }
}

execute().catch(report);
