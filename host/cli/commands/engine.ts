import type { Command } from "commander";
import { doctor, setupEngine } from "../../jail/index.ts";
import { mark } from "../describe.ts";
import { withExamples } from "../flags.ts";
import { type Output, styled } from "../output.ts";

export function addEngine(program: Command, output: Output): void {
  const setup = program.command("setup").description("install the engine that plugin processes run on");
  withExamples(setup, "setup").action(async () => {
    const { engine, jail, jailProblem } = await setupEngine((line) => output.note(line));
    output.result({ engine, jail: jail !== undefined, jailProblem }, () => {
      output.line(mark(true), ` Engine: Node ${engine.version} at ${engine.node}`);
      output.line(mark(jail !== undefined), ` Jail: ${jailProblem ?? "bubblewrap"}`);
    });
  });

  const check = program.command("doctor").description("try each wall, and say how to get a missing one");
  withExamples(check, "doctor", "doctor --json").action(async () => {
    const report = await doctor();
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
