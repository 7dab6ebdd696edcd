// Verdicts on samples of code, one at a time, from a sealed `eval.code` that keeps its process.
// Unlike an attempt, a verdict is not counted, so only the operator can ask for one.
import { realpath, stat } from "node:fs/promises";
import { availableParallelism } from "node:os";
import { GloveboxError } from "../../src/errors.ts";
import type { Sample } from "../../src/formats/samples.ts";
import { quote } from "../../src/formats/wording.ts";
import type { CandidateFailure } from "../../src/sdk/candidate.ts";
import type { Producer } from "../../src/values/artifact.ts";
import type { JsonObject } from "../../src/values/json.ts";
import { scopeOf } from "../../src/values/scope.ts";
import { findPython } from "../jail/index.ts";
import type { Route } from "../registry/plugin.ts";
import { pythonOf } from "../services/context.ts";
import { Slots } from "../services/stores/shares.ts";
import { type ContentRef, recordOf } from "../store/index.ts";
import { randomId } from "../store/part.ts";
import type { SealedCalls } from "./sealed.ts";

export type SampleResult = CandidateFailure | "passed";

/** A sample's steps wait for each other, so one for each core would leave cores idle. */
export const SAMPLES_AT_ONCE = 2 * availableParallelism();
/** A candidate has a clock of its own, which leaves out waiting. This one is only against a fault of ours. */
const CALL_MS = 24 * 60 * 60 * 1000;

export interface Judge {
  taskIds: ReadonlySet<string>;
  tasksHash: string;
  evaluator: Producer & { capability: string };
  /** All else that a verdict depends on. */
  settings: JsonObject;
  /** The interpreter's path, if a task needs one. */
  python: string | undefined;
  /** Throws `INVALID_INPUT` for a task that it does not have. `where` starts the message. */
  require(sample: Sample, where: string): void;
  verdictOn(sample: Sample, signal: AbortSignal): Promise<SampleResult>;
  close(): Promise<void>;
}

interface JudgeOptions {
  tasks: { name: string; content: ContentRef; path: string | undefined };
  timeoutMs: number;
  python: string | undefined;
}

export async function openJudge(sealed: SealedCalls, route: Route, options: JudgeOptions): Promise<Judge> {
  const { capability } = route;
  const plugin = await route.plugin.prepare();
  const own = { ...plugin.settings };
  const process = sealed.open({ ...plugin, settings: own });
  const { path, ...file } = options.tasks;
  const tasks = recordOf(randomId(), { ...file, type: "dataset", visibility: "evaluator_private" });
  const evaluation = { id: "score", capability: capability.id, inputs: {}, rows: "all", holdout: 0 } as const;
  const facts = { evaluation: { ...evaluation, targets: { tasks } } };
  const call = { capability, operation: "execute", facts, scope: scopeOf({}), timeoutMs: CALL_MS } as const;
  const ask = (inputs: object, about: string, signal?: AbortSignal) =>
    process.run({ ...call, inputs: inputs as JsonObject, signal }, ({ error, observations }) => {
      if (!error) return observations;
      throw new GloveboxError(error.code === "PLUGIN_THREW" ? "INVALID_INPUT" : error.code, about + error.message);
    });

  try {
    const languages = new Map((await ask({ describe: true }, "")).tasks as [string, string][]);
    // Benchmarks come as Python packages, so the file may lie where candidates can read.
    if (path && (await stat(path)).isFile()) await sealed.environment.store.closeFiles([await realpath(path)]);
    const python = [...languages.values()].includes("python")
      ? await findPython(options.python ?? pythonOf(sealed.environment, plugin))
      : undefined;
    // Found once, so that every sample gets the same.
    Object.assign(own, { python: python?.executable });
    const { candidateMemoryMb, programOutputBytes } = sealed.environment.limits;
    const limits = { timeout_ms: options.timeoutMs, memory_mb: candidateMemoryMb, output_bytes: programOutputBytes };
    const slots = new Slots(SAMPLES_AT_ONCE);
    return {
      taskIds: new Set(languages.keys()),
      tasksHash: tasks.sha256,
      evaluator: { capability: capability.id, ...plugin.producer },
      settings: { ...limits, python: python?.version ?? null, node: sealed.environment.walls().engine.version },
      python: python?.executable,
      require({ taskId }, where) {
        if (languages.has(taskId)) return;
        const [example = ""] = languages.keys();
        const problem = `${where} names the task ${quote(taskId)}, which is not in ${tasks.name}`;
        throw new GloveboxError("INVALID_INPUT", `${problem}. Its ids look like ${quote(example)}.`);
      },
      async verdictOn(sample, signal) {
        const free = await slots.take("", signal);
        try {
          const about = `A sample of the task ${quote(sample.taskId)} could not be scored. `;
          return (await ask({ sample, timeout_ms: options.timeoutMs }, about, signal)).result as SampleResult;
        } finally {
          free();
        }
      },
      close: process.close,
    };
  } catch (error) {
    await process.close();
    throw error;
  }
}
