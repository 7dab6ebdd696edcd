import { once } from "node:events";
import { statSync } from "node:fs";
import { createInterface } from "node:readline";
import { errorInfo, GloveboxError } from "../../../src/errors.ts";
import { describeResult } from "../describe.ts";
import { readInputFlag } from "../flags.ts";
import { type Output, styled } from "../output.ts";
import { type CheckReport, check, describeCheck } from "./check.ts";
import { examine } from "./examine.ts";
import type { Trial, TrialOptions } from "./trial.ts";
import { writeTypes } from "./types.ts";
import { watchFolder } from "./watch.ts";

/** Checks a folder on every save, and makes the calls that are typed, until `signal`. Gives the last check. */
export async function develop(dir: string, options: TrialOptions, output: Output): Promise<CheckReport | undefined> {
  if (!statSync(dir, { throwIfNoEntry: false })?.isDirectory()) {
    throw new GloveboxError("INVALID_PACKAGE", `${dir} is not a folder. Start a plugin with: glovebox new ${dir}`);
  }
  const { scratch, signal } = options;
  let serving: Trial | undefined;
  let last: CheckReport | undefined;
  let seen: string | undefined;

  /** An editor's swap file, a test or a log in the folder changes nothing that runs. */
  function isNews(state: object): boolean {
    const before = seen;
    seen = JSON.stringify(state);
    return seen !== before;
  }

  async function reload(): Promise<void> {
    const examined = await examine(dir, scratch.packages).catch((error: unknown) => {
      if (isNews(errorInfo(error))) throw error;
    });
    if (!examined) return;
    const stale = examined.problems.findIndex(({ stage }) => stage === "types");
    if (examined.manifest && stale >= 0) {
      output.note(`Renewed ${writeTypes(dir, examined.manifest)}`);
      examined.problems.splice(stale, 1);
    }
    if (!isNews([examined.digest, examined.problems])) return;
    const { report, trial } = await check(examined, options);
    last = report;
    const old = serving;
    serving = trial ?? old;
    describeCheck(output, report, { withResults: true });
    if (trial) await old?.close();
    else if (old) output.line(styled("yellow", "The last version that started goes on serving."));
  }

  async function call(line: string): Promise<void> {
    const [, name, inputs] = /^\s*(\S+)\s*(.*)$/.exec(line) ?? [];
    if (name === undefined) return;
    if (!serving) throw new GloveboxError("UNAVAILABLE", "No version has started yet. Fix the problems above.");
    describeResult(output, await serving.call(name, inputs ? await readInputFlag(inputs, "The input") : undefined));
  }

  // One job at a time, so that no call meets a version that is being closed.
  let queue = Promise.resolve();
  const enqueue = (job: () => Promise<void>) => {
    queue = queue.then(() => (signal.aborted ? undefined : job())).catch((error) => output.error(errorInfo(error)));
  };
  let isDue = false;
  const stopWatching = watchFolder(dir, () => {
    if (isDue) return;
    isDue = true;
    enqueue(() => {
      isDue = false;
      return reload();
    });
  });
  try {
    // A wrong flag or folder ends the command. Only later failures are lived with.
    const first = reload();
    queue = first.catch(() => {});
    await first;
    output.note(styled("dim", `Watching ${dir}. To make a call, type: CAPABILITY [JSON]. Ctrl-C ends it.`));
    const typed = createInterface({ input: process.stdin, signal });
    typed.on("line", (line) => enqueue(() => call(line)));
    if (!signal.aborted) await once(signal, "abort");
    return last;
  } finally {
    stopWatching();
    await queue;
    await serving?.close();
  }
}
