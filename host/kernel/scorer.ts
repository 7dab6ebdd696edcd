import { setMaxListeners } from "node:events";
import { basename } from "node:path";
import * as z from "zod";
import { GloveboxError } from "../../src/errors.ts";
import { optionalFlag, optionalText, optionsOf, readOptions } from "../../src/formats/options.ts";
import { readSample } from "../../src/formats/samples.ts";
import { callback } from "../../src/formats/shape.ts";
import { scopeOf } from "../../src/values/scope.ts";
import { type Judge, openJudge, type SampleResult } from "../evaluations/judge.ts";
import type { Receipt } from "../evaluations/receipts/envelope.ts";
import { issueReceipt } from "../evaluations/receipts/statement.ts";
import { type Score, type ScoreProgress, scoreSamples } from "../evaluations/samples.ts";
import { pythonChoice } from "../jail/index.ts";
import { DEFAULT_TIMEOUT_MS } from "../services/candidates/runners.ts";
import { readUserFile } from "../store/files.ts";
import type { Core } from "./core.ts";

export type { SampleResult, Score, ScoreProgress };

export interface ScorerOptions {
  /** The path of a tasks file, or the tasks themselves. */
  tasks: string | object[];
  /** For one sample. Waiting for a core does not count. Default: 10,000. */
  timeoutMs?: number | undefined;
  /** An interpreter, or the folder of a virtualenv or conda environment. Default: the kernel's. */
  python?: string | undefined;
}

/** A `completion` follows the task's prompt. A `solution` is a whole program. */
export type CodeSample = { taskId: string | number } & ({ completion: string } | { solution: string });

export interface SampleVerdict {
  passed: boolean;
  result: SampleResult;
}

export interface ScoreOptions {
  /** Default: `[1]`. */
  k?: number[] | undefined;
  /** Whose samples they are, so that `forget` erases the verdicts. */
  userId?: string | undefined;
  receipt?: boolean | undefined;
  signal?: AbortSignal | undefined;
  onProgress?(progress: ScoreProgress): void;
  /** Gets each sample as a line of JSON with `passed` and `result`, in the file's order, once all are scored. */
  onResult?: ((line: string) => unknown) | undefined;
}

/** Hidden tests, and the processes that run samples against them. */
export interface Scorer {
  /** Any number may be asked for at once. It rejects for a fault that is not the sample's. */
  check(sample: CodeSample): Promise<SampleVerdict>;
  /** Scores a file of samples. One that was interrupted goes on where it was. */
  score(file: string, options?: ScoreOptions): Promise<Score & { receipt?: Receipt }>;
  /** Cancels what is in flight, and ends every process. */
  close(): Promise<void>;
}

const OPTIONS = optionsOf({
  tasks: z.union([z.string(), z.array(z.unknown())], "must be the path of a file, or a list of tasks."),
  timeoutMs: z.int32().positive().default(DEFAULT_TIMEOUT_MS),
  python: optionalText,
});
const SAMPLE = optionsOf({ taskId: z.union([z.string(), z.int()]), completion: optionalText, solution: optionalText });
const SCORE = optionsOf({
  k: z.array(z.int().positive()).min(1).max(100).default([1]),
  userId: optionalText,
  receipt: optionalFlag,
  signal: z.instanceof(AbortSignal).optional(),
  onProgress: callback,
  onResult: callback,
});

const verdictOf = (result: SampleResult): SampleVerdict => ({ passed: result === "passed", result });

/** @internal */
export async function openScorer(core: Core, options: ScorerOptions): Promise<Scorer> {
  const { tasks, timeoutMs, python } = readOptions(OPTIONS, options, "scorer()");
  const route = core.registry.resolve("eval.code");
  const isFile = typeof tasks === "string";
  // A copy, so that a file which changes meanwhile changes no verdict.
  const content = await core.store.content.stage(isFile ? readUserFile(tasks) : JSON.stringify(tasks, null, 1));
  const judge = await openJudge(core.sealed, route, {
    tasks: { name: isFile ? basename(tasks) : "tasks", content, path: isFile ? tasks : undefined },
    timeoutMs,
    python: python && pythonChoice(python),
  }).catch(async (error) => {
    await content.discard();
    throw error;
  });
  const closed = new AbortController();
  setMaxListeners(0, closed.signal);
  return {
    async check(given) {
      const { taskId, ...code } = readOptions(SAMPLE, given, "check()");
      const sample = readSample({ task_id: taskId, ...code }, "The sample");
      judge.require(sample, "The sample");
      return verdictOf(await judge.verdictOn(sample, closed.signal));
    },
    score: (file, given = {}) => scoreFile(core, judge, closed.signal, file, given),
    async close() {
      closed.abort(new GloveboxError("CANCELLED", "The scorer was closed."));
      await judge.close();
      await content.discard();
    },
  };
}

async function scoreFile({ store }: Core, judge: Judge, closed: AbortSignal, file: string, options: ScoreOptions) {
  const { k, receipt: wantsReceipt, ...who } = readOptions(SCORE, options, "score()");
  const { userId } = scopeOf(who.userId === undefined ? {} : { userId: who.userId });
  const { onProgress, onResult } = options;
  const name = basename(file);
  const activity = store.activeUsers.begin(userId, options.signal);
  const stopped = new AbortController();
  const stop = () => stopped.abort(new GloveboxError("CANCELLED", "Scoring was stopped. Run it again to go on."));
  for (const signal of [closed, activity.signal]) {
    if (signal?.aborted) stop();
    signal?.addEventListener("abort", stop, { signal: stopped.signal });
  }
  let content: Awaited<ReturnType<typeof store.content.stage>> | undefined;
  try {
    content = await store.content.stage(readUserFile(file));
    const score = await scoreSamples(store, judge, {
      ...{ name, content, k, userId, signal: stopped.signal, onProgress },
      onResult: onResult && (({ text, value }, result) => onResult(withVerdict(text, value, verdictOf(result)))),
    });
    if (!wantsReceipt) return score;
    const outcome = { tasks: score.tasks, samples: score.samples, pass_at: score.passAt };
    const results = [{ submitted: { samples: { name, sha256: content.sha256 } }, attempt: score.attempt, outcome }];
    const { evaluator, tasksHash, settings } = judge;
    const scored = { id: "score", evaluator, targets: { tasks: tasksHash }, settings: { k, ...settings }, results };
    return { ...score, receipt: await issueReceipt(store, { kind: "score" }, [scored]) };
  } finally {
    stop();
    activity.end();
    await content?.discard();
  }
}

/** The sample's own text is kept where it can be, since parsing rounds a long integer such as a seed. */
function withVerdict(text: string, fields: object, verdict: SampleVerdict): string {
  if ("passed" in fields || "result" in fields) return JSON.stringify({ ...fields, ...verdict });
  return `${text.replace(/[\r\n]/g, "").slice(0, -1)},${JSON.stringify(verdict).slice(1)}`;
}
