import { once } from "node:events";
import { constants, createWriteStream, type WriteStream } from "node:fs";
import { access, stat } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import { finished } from "node:stream/promises";
import { type Command, InvalidArgumentError } from "commander";
import { GloveboxError, messageOf } from "../../../src/errors.ts";
import { exact, rounded } from "../../../src/figures.ts";
import { quote } from "../../../src/formats/wording.ts";
import type { ScoreProgress } from "../../kernel/index.ts";
import { withExamples } from "../flags.ts";
import { interruption, withKernel } from "../open.ts";
import { type Output, styled } from "../output.ts";
import { saveReceipt, withReceiptFlag } from "./receipts.ts";

const PROGRESS_EVERY_MS = 1000;

interface Flags {
  k?: number[];
  timeout?: number;
  python?: string;
  output?: string;
  receipt?: string;
}

export function addScore(program: Command, output: Output): void {
  const command = program
    .command("score <tasks> <samples>")
    .description("score samples of code on hidden tests")
    .option("--k <k,…>", "report pass@k for each of these (default: 1)", readKs)
    .option("--timeout <seconds>", "the time that one sample may use (default: 10)", readMs)
    .option("--python <path>", "the Python to use: an interpreter, or a virtualenv or conda folder")
    .option("-o, --output <file>", "write each sample with its verdict");
  withExamples(withReceiptFlag(command), "score HumanEval.jsonl.gz samples.jsonl --k 1,10 -o results.jsonl");

  command.action(async (tasksFile: string, samplesFile: string, flags: Flags) => {
    for (const file of [flags.output, flags.receipt]) if (file) await requireWritable(file, [tasksFile, samplesFile]);
    if (flags.output && flags.receipt && resolve(flags.output) === resolve(flags.receipt)) {
      throw new GloveboxError("INVALID_INPUT", "--output and --receipt name the same file. Give each its own.");
    }
    const signal = interruption();
    await withKernel(command, output, {}, async (kernel) => {
      const scorer = await kernel.scorer({ tasks: tasksFile, timeoutMs: flags.timeout, python: flags.python });
      const results = flags.output === undefined ? undefined : new Lines(flags.output);
      const options = { k: flags.k, receipt: !!flags.receipt, signal, onProgress: progressOn(output) };
      const { tasks, samples, passAt, missing, receipt } = await scorer
        .score(samplesFile, { ...options, onResult: results?.write })
        .finally(scorer.close);
      await results?.end();
      if (flags.receipt && receipt) await saveReceipt(flags.receipt, receipt);
      if (missing.length > 0) {
        const some = `${missing.slice(0, 3).map(quote).join(", ")}${missing.length > 3 ? ", …" : ""}`;
        const warning = `Warning: no sample for ${exact(missing.length)} of ${exact(tasks)} tasks (${some}).`;
        output.note(styled("yellow", `${warning} They count as failed.`));
      }
      output.result({ tasks, samples, passAt }, () => {
        const scores = Object.entries(passAt).map(([k, share]) => [`pass@${k}`, rounded(share)]);
        output.table([], [["tasks", exact(tasks)], ["samples", exact(samples)], ...scores]);
      });
    });
  });
}

function readKs(text: string): number[] {
  const ks = text.split(",").map((each) => each.trim());
  if (ks.every((k) => /^[1-9]\d{0,8}$/.test(k))) return ks.map(Number);
  throw new InvalidArgumentError("Give whole numbers from 1 up, such as 1,10,100.");
}

function readMs(text: string): number {
  const ms = Math.round(Number(text) * 1000);
  if (ms >= 1 && ms <= 86_400_000) return ms;
  throw new InvalidArgumentError("Give a number of seconds from 0.001 to 86400.");
}

/** Asked first, so that a wrong path does not show only after hours of scoring. */
async function requireWritable(file: string, inputs: string[]): Promise<void> {
  const [own, ...others] = await Promise.all([file, ...inputs].map((path) => stat(path).catch(() => undefined)));
  try {
    if (own?.isDirectory()) throw new Error("it is a folder");
    if (own?.isFile() && others.some((other) => other?.dev === own.dev && other.ino === own.ino)) {
      throw new Error("it is one of the inputs");
    }
    await access(own ? file : dirname(resolve(file)), constants.W_OK);
  } catch (cause) {
    throw new GloveboxError("INVALID_INPUT", `${file} cannot be written: ${messageOf(cause)}. Choose another path.`);
  }
}

function progressOn(output: Output): (progress: ScoreProgress) => void {
  let shownAt = performance.now();
  let hasResumed = false;
  return ({ done, total, resumed }) => {
    if (resumed > 0 && !hasResumed) output.note(styled("dim", "Going on with a score that was interrupted."));
    hasResumed ||= resumed > 0;
    if (performance.now() - shownAt < PROGRESS_EVERY_MS) return;
    shownAt = performance.now();
    output.note(styled("dim", `… ${exact(done)} of ${exact(total)} samples`));
  };
}

/** The file is made at its first line, so a score that fails leaves earlier results as they were. */
class Lines {
  readonly #file: string;
  #stream: WriteStream | undefined;

  constructor(file: string) {
    this.#file = file;
  }

  readonly write = async (line: string): Promise<void> => {
    const stream = this.#open();
    if (stream.errored) throw stream.errored;
    if (!stream.write(`${line}\n`)) await once(stream, "drain");
  };

  end(): Promise<void> {
    return finished(this.#open().end());
  }

  #open(): WriteStream {
    this.#stream ??= createWriteStream(this.#file).on("error", () => {});
    return this.#stream;
  }
}
