import { fstatSync } from "node:fs";
import { rounded } from "../../src/figures.ts";
import type { RunOptions } from "../kernel/index.ts";
import { stepLine } from "./describe.ts";
import { type Output, styled } from "./output.ts";

const QUIET_MS = 1000;

interface Progress extends Pick<RunOptions, "onStart" | "onProgress" | "onStep"> {
  /** The steps that the report's reader has seen already, since both outputs go to one terminal or file. */
  onScreen: Set<string>;
}

/** A line for each finished step, and at most one a second about those that take longer. All on standard error. */
export function liveProgress(output: Output): Progress {
  const [stdout, stderr] = [fstatSync(1), fstatSync(2)];
  const onScreen = new Set<string>();
  const running = new Map<string, string>();
  let shown = "";
  setInterval(() => {
    const [first] = running;
    const line = first ? `… ${first[0]}${first[1]}${running.size > 1 ? `, and ${running.size - 1} more` : ""}` : "";
    if (line && line !== shown) output.note(styled("dim", line));
    shown = line;
  }, QUIET_MS).unref();
  return {
    onScreen,
    onStart: (runId) => output.note(styled("dim", `Run ${runId}`)),
    onProgress({ step, fraction, message }) {
      // On one line, so that a plugin cannot pass its text off as a step's result.
      const said = message && ` ${message.replace(/\s+/g, " ")}`;
      running.set(step, fraction > 0 || message ? `  ${rounded(fraction * 100)}%${said}` : "");
    },
    onStep(step) {
      running.delete(step.id);
      output.note(...stepLine(step));
      if (stdout.dev === stderr.dev && stdout.ino === stderr.ino) onScreen.add(step.id);
    },
  };
}
