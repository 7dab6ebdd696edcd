// `eval.code`. `kernel.scorer` runs this same code, and asks it for one verdict at a time.
import {
  type Artifact,
  type EvaluationContext,
  type PluginResult,
  readRecords,
  readSample,
  type Sample,
} from "glovebox/sdk";
import { judge } from "./judge.ts";
import { chunksOf, readTasks, type Task } from "./tasks.ts";

const SAMPLES_AT_ONCE = 8;

export interface CodeInputs {
  timeout_ms?: number;
  /** The manifest declares neither of these, so only a scorer can give them, and never an evaluation. */
  describe?: true;
  sample?: Sample;
}

/** A process only ever has one evaluation. */
let reading: Promise<Map<string, Task>> | undefined;

function tasksOf({ targets: { tasks } }: EvaluationContext): Promise<Map<string, Task>> {
  if (!tasks) throw new Error('Give the evaluation a target named "tasks".');
  reading ??= readTasks(tasks);
  return reading;
}

export async function checkTasks(evaluation: EvaluationContext): Promise<void> {
  if (Number(evaluation.inputs.timeout_ms) < 1) throw new Error("timeout_ms must be 1 or more.");
  evaluation.select((await tasksOf(evaluation)).keys());
}

export async function scoreCode(
  evaluation: EvaluationContext,
  { describe, sample, timeout_ms: timeoutMs }: CodeInputs,
  file: Artifact | undefined,
): Promise<PluginResult> {
  const tasks = await tasksOf(evaluation);
  const verdictOn = (each: Sample) => judge(evaluation, tasks.get(each.taskId) as Task, each, timeoutMs);
  if (sample) return { observations: { result: await verdictOn(sample) } };
  if (describe) return { observations: { tasks: Array.from(tasks, ([id, { language }]) => [id, language]) } };
  if (!file) return { error: 'Give the call an artifact named "samples".' };

  // Every sample is checked first, so that no failure depends on which tasks are held back.
  try {
    for await (const { taskId } of samplesIn(file)) {
      if (!tasks.has(taskId)) return { error: { code: "UNKNOWN_TASK", message: `There is no task ${taskId}.` } };
    }
  } catch (error) {
    if ((error as { code?: string }).code !== "INVALID_INPUT") throw error;
    return { error: { code: "BAD_SAMPLES", message: (error as Error).message } };
  }

  const counts = new Map(evaluation.select(tasks.keys()).map((id) => [id, { samples: 0, passed: 0 }]));
  const samples = samplesIn(file);
  const work = async () => {
    for await (const each of samples) {
      const count = counts.get(each.taskId);
      if (!count) continue;
      count.samples++;
      if ((await verdictOn(each)) === "passed") count.passed++;
    }
  };
  await Promise.all(Array.from({ length: SAMPLES_AT_ONCE }, work));
  const total = [...counts.values()].reduce((sum, { samples, passed }) => sum + (samples && passed / samples), 0);
  return { metrics: { pass_at_1: total / counts.size } };
}

async function* samplesIn(file: Artifact): AsyncGenerator<Sample> {
  for await (const { where, value } of readRecords(chunksOf(file), file.name)) {
    yield readSample(value, `${file.name}, ${where},`);
  }
}
