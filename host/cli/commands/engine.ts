import { resolve } from "node:path";
import type { Command } from "commander";
import { messageOf } from "../../../src/errors.ts";
import { configuredPython } from "../../../src/formats/config.ts";
import { pythonChoice } from "../../jail/index.ts";
import { setupEngine, setupPython } from "../../jail/setup.ts";
import { readConfig } from "../../kernel/core.ts";
import { diagnose } from "../../kernel/doctor.ts";
import { defaultDataDir } from "../../store/layout.ts";
import { mark } from "../describe.ts";
import { withExamples, withPythonFlag } from "../flags.ts";
import { type Output, styled } from "../output.ts";

export function addEngine(program: Command, output: Output): void {
  const setup = program
    .command("setup")
    .description("install the engine that plugin processes run on, and a Python if there is none");
  withExamples(setup, "setup").action(async () => {
    const { engine, jail, jailProblem } = await setupEngine((line) => output.note(line));
    // Other plugins need no Python, so a failure is reported and does not end the set-up.
    const { python, pythonProblem } = await setupPython((line) => output.note(line)).then(
      ({ version, executable }) => ({ python: { version, executable }, pythonProblem: undefined }),
      (error) => ({ python: undefined, pythonProblem: messageOf(error) }),
    );
    output.result({ engine, jail: jail !== undefined, jailProblem, python, pythonProblem }, () => {
      output.line(mark(true), ` Engine: Node ${engine.version} at ${engine.node}`);
      output.line(mark(jail !== undefined), ` Jail: ${jailProblem ?? "bubblewrap"}`);
      output.line(
        mark(python !== undefined),
        ` Python: ${pythonProblem ?? `${python?.version} at ${python?.executable}`}`,
      );
    });
  });

  const check = program.command("doctor").description("try each wall, and say how to get a missing one");
  withExamples(withPythonFlag(check), "doctor", "doctor --python .venv --json").action(async () => {
    const { python, dataDir = defaultDataDir() } = check.optsWithGlobals();
    const report = await diagnose(
      python ? pythonChoice(python) : configuredPython(await readConfig(dataDir), resolve(dataDir)),
    );
    const fallen = report.walls.find(({ stands }) => !stands);
    const error = fallen && {
      code: fallen.name === "jail" ? "JAIL_MISSING" : "ENGINE_MISSING",
      message: fallen.detail,
    };
    output.result({ ...report, error }, () => {
      for (const { name, stands, detail, mend } of report.walls) {
        output.line(mark(stands), " ", styled("bold", name), `: ${detail}`, mend ? `\n  ${mend}` : "");
      }
    });
    if (!report.ok) process.exitCode = 1;
  });
}
