// Scores a file of samples in three passes: check, judge, and count. It holds only a few samples at a time.
import { setMaxListeners } from "node:events";
import { GloveboxError } from "../../src/errors.ts";
import { type FileRecord, readRecords, readSample, type Sample } from "../../src/formats/samples.ts";
import { quote } from "../../src/formats/wording.ts";
import type { ContentRef, Store } from "../store/index.ts";
import { hashOf } from "../store/part.ts";
import { type Judge, SAMPLES_AT_ONCE, type SampleResult } from "./judge.ts";

/** A crash loses at most this much work. */
const SAVE_EVERY_MS = 1000;

export interface ScoreProgress {
  done: number;
  total: number;
  /** Of those that are done, how many were before an interruption. */
  resumed: number;
}

export interface Scoring {
  name: string;
  content: ContentRef;
  k: number[];
  userId: string;
  signal: AbortSignal;
  onProgress?: ((progress: ScoreProgress) => void) | undefined;
  /** Gets each sample in the file's order, once all have a verdict. */
  onResult?: ((sample: FileRecord, result: SampleResult) => unknown) | undefined;
}

export interface Score {
  tasks: number;
  samples: number;
  passAt: Record<string, number>;
  /** The tasks with no sample, which count as failed. */
  missing: string[];
  /** Its number among the scores on these tasks. */
  attempt: number;
}

/** The chance that some of `k` samples passes, if `passed` of all did (Chen et al., 2021, equation 1). */
export function passAtK(samples: number, passed: number, k: number): number {
  if (k === 1) return passed / samples;
  let allFail = 1;
  for (let drawn = 0; drawn < k && allFail > 0; drawn++) allFail *= (samples - passed - drawn) / (samples - drawn);
  return 1 - allFail;
}

export async function scoreSamples(store: Store, judge: Judge, scoring: Scoring): Promise<Score> {
  const { name, content, k, userId, signal, onProgress, onResult } = scoring;
  async function* everySample(): AsyncGenerator<{ index: number; record: FileRecord; sample: Sample }> {
    let index = 0;
    for await (const record of readRecords(store.content.stream(content), name)) {
      signal.throwIfAborted();
      const sample = readSample(record.value, `${name}, ${record.where},`);
      judge.require(sample, `${name}, ${record.where},`);
      yield { index: index++, record, sample };
    }
  }

  const counts = new Map<string, { samples: number; passed: number }>();
  const progress = { done: 0, total: 0, resumed: 0 };
  for await (const { sample } of everySample()) {
    const count = counts.get(sample.taskId) ?? { samples: 0, passed: 0 };
    counts.set(sample.taskId, count);
    count.samples++;
    progress.total++;
  }
  for (const [id, { samples }] of counts) {
    if (samples >= Math.max(...k)) continue;
    const problem = `pass@${Math.max(...k)} needs that many samples of each task, and ${quote(id)} has ${samples}`;
    throw new GloveboxError("INVALID_INPUT", `${problem}. Lower k, or add samples.`);
  }

  const key = hashOf([content.sha256, judge.evaluator.digest, judge.settings, judge.python]);
  const { id, attempt } = await store.write(() => store.scores.begin(userId, judge.tasksHash, key));
  const unsaved: [number, SampleResult][] = [];
  let savedAt = performance.now();
  const save = () => {
    const verdicts = unsaved.splice(0);
    savedAt = performance.now();
    return store.write(() => store.scores.add(id, verdicts));
  };
  const failed = new AbortController();
  const stop = () => failed.abort(signal.reason);
  setMaxListeners(0, failed.signal);
  signal.addEventListener("abort", stop);
  const [waiting, earlier] = [everySample(), store.scores.reader(id)];
  const work = async () => {
    for await (const { index, sample } of waiting) {
      if (earlier(index)) progress.resumed++;
      else unsaved.push([index, await judge.verdictOn(sample, failed.signal)]);
      progress.done++;
      onProgress?.({ ...progress });
      if (performance.now() - savedAt > SAVE_EVERY_MS) await save();
    }
  };
  await Promise.all(Array.from({ length: SAMPLES_AT_ONCE }, () => work().catch((error) => failed.abort(error))));
  signal.removeEventListener("abort", stop);
  await save();
  failed.signal.throwIfAborted();

  const stored = store.scores.reader(id);
  for await (const { index, record, sample } of everySample()) {
    const result = stored(index) as SampleResult | undefined;
    if (!result) throw new GloveboxError("CONFLICT", "Verdicts were pruned while this score ran. Run it again.");
    if (result === "passed") (counts.get(sample.taskId) as { passed: number }).passed++;
    await onResult?.(record, result);
  }
  await store.write(() => store.scores.finish(id));

  const tasks = judge.taskIds.size;
  const mean = (each: number) =>
    [...counts.values()].reduce((sum, { samples, passed }) => sum + passAtK(samples, passed, each), 0) / tasks;
  const missing = [...judge.taskIds].filter((task) => !counts.has(task));
  const passAt = Object.fromEntries(k.map((each) => [each, mean(each)]));
  return { tasks, samples: progress.total, passAt, missing, attempt };
}
