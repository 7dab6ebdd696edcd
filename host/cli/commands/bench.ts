import { type Command, InvalidArgumentError } from "commander";
import {
  artifactFiles,
  type PluginFlags,
  pluginEntries,
  readInputFlag,
  refuseTenant,
  repeatable,
  withExamples,
  withPluginFlags,
} from "../flags.ts";
import { ensureEngine, interruption } from "../open.ts";
import type { Output } from "../output.ts";

interface Flags extends PluginFlags {
  input?: string;
  artifact?: string[];
  seconds: number;
  concurrency?: number[];
  allowRepeats?: boolean;
}

const MAX_SECONDS = 600;
const MAX_CONCURRENCY = 1024;

export function addBench(program: Command, output: Output): void {
  const command = program
    .command("bench <capability>")
    .description("measure a capability's cold start, latency, throughput and memory")
    .option("--input <json|@file>", "its inputs (default: its example)")
    .option("--artifact <name=file>", "store a file, and pass it as an artifact input", repeatable)
    .option("--seconds <n>", "how long each measurement lasts", readSeconds, 1)
    .option("--concurrency <n,…>", "the numbers of calls in flight (default: 1,4,16,64)", readConcurrency)
    .option("--allow-repeats", "call an action, an evaluator or a paid plugin, up to thousands of times");
  withExamples(
    withPluginFlags(command),
    "bench stats.describe --plugin ./stats --artifact table=penguins.csv",
    `bench text.slug --plugin ./text --input '{"title":"Hello"}' --concurrency 1,8 --json`,
  );

  command.action(async (capability: string, flags: Flags) => {
    refuseTenant(command);
    const inputs = flags.input === undefined ? undefined : await readInputFlag(flags.input);
    const files = artifactFiles(flags.artifact);
    const kernel = { plugins: pluginEntries(flags), python: flags.python, dataDir: command.optsWithGlobals().dataDir };
    const [{ measure }, { describeMeasures }] = await Promise.all([
      import("../bench/measure.ts"),
      import("../bench/describe.ts"),
      ensureEngine(output),
    ]);
    const outcome = await measure(kernel, {
      ...{ capability, inputs, files },
      phaseMs: flags.seconds * 1000,
      concurrency: flags.concurrency,
      allowRepeats: flags.allowRepeats === true,
      signal: interruption(),
      note: (line) => output.note(line),
    });
    if ("error" in outcome) output.failure(outcome.error, 1);
    else output.result(outcome, () => describeMeasures(output, outcome));
  });
}

function readSeconds(value: string): number {
  const seconds = Number(value);
  if (seconds > 0 && seconds <= MAX_SECONDS) return seconds;
  throw new InvalidArgumentError(`Give a number above 0, and at most ${MAX_SECONDS}.`);
}

function readConcurrency(value: string): number[] {
  const levels = value.split(",").map(Number);
  if (levels.every((level) => Number.isInteger(level) && level >= 1 && level <= MAX_CONCURRENCY)) {
    return [...new Set(levels)].sort((a, b) => a - b);
  }
  throw new InvalidArgumentError(`Give whole numbers from 1 to ${MAX_CONCURRENCY}, such as 1,8,64.`);
}
