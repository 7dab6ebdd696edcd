// What an operator does to a run from outside its driver.
import { setTimeout as sleep } from "node:timers/promises";
import { GloveboxError } from "../../src/errors.ts";
import { listOf, quote } from "../../src/formats/wording.ts";
import type { RunRequest, Store, StoredRun } from "../store/index.ts";
import { atOnce } from "../store/turns.ts";
import { isBegun, type RunRecord } from "./record.ts";

const POLL_MS = 25;

/** The operator's word on `action` steps that began and did not finish. */
export interface Rulings {
  /** Run these again. */
  rerun?: string[];
  /** These did their work: count them as done, with no outputs. */
  skip?: string[];
}

export function requireResumable(store: Store, { id, status }: StoredRun, { rerun = [], skip = [] }: Rulings): void {
  if (status !== "paused" && status !== "interrupted") {
    const problem = status === "running" ? "is running, and has a driver already" : `has ended (${status})`;
    throw new GloveboxError("CONFLICT", `The run ${id} ${problem}. See: glovebox runs show ${id}`);
  }
  const doubtful = [...store.runs.state.steps<object>(id)].flatMap(([step, state]) =>
    isBegun(state) && state.isAction && state.saved === undefined ? [step] : [],
  );
  const ruled = [...rerun, ...skip];
  const stray = ruled.find((step, index) => !doubtful.includes(step) || ruled.indexOf(step) < index);
  if (stray !== undefined) {
    const problem = `${quote(stray)} is named twice, or is not an unfinished action step`;
    throw new GloveboxError("INVALID_INPUT", `${problem}. Those are: ${listOf(doubtful) || "none"}.`);
  }
  const open = doubtful.filter((step) => !ruled.includes(step));
  if (open.length === 0) return;
  throw new GloveboxError(
    "CONFLICT",
    `The step ${listOf(open)} of an action plugin had begun, and may have changed the world. Check whether it did.\n` +
      `Then resume with --rerun '${open[0]}' to run it again, or --skip '${open[0]}' to count it as done.`,
  );
}

export function skipSteps(record: RunRecord, ids: string[]): void {
  for (const [id, { capability, position }] of [...record.begun].filter(([id]) => ids.includes(id))) {
    const empty = { inputs: {}, metrics: {}, artifacts: [], resourceUsage: {}, logs: [], durationMs: 0 };
    const outcome = { success: true, trusted: false, observations: { skipped: true } };
    const finishing = record.finish({
      id,
      position,
      result: { id, capability, ...empty, ...outcome, endedAt: new Date().toISOString() },
    });
    atOnce(finishing);
  }
}

/** Settles once the run has stopped. A run that ends by itself meanwhile keeps its own verdict. */
export async function stopRun(store: Store, id: string, request: RunRequest): Promise<StoredRun> {
  const wanted = request === "pause" ? "paused" : "cancelled";
  for (let hasAsked = false; ; hasAsked = true) {
    const run = await store.write(() => {
      const now = store.runs.get(id);
      if (now.status === wanted || (hasAsked && now.endedAt !== undefined)) return now;
      if (now.status === "running") {
        store.runs.state.ask(id, request);
        return now;
      }
      if (request === "pause") return store.runs.update(id, { status: wanted });
      // With no driver nothing is scored, so the report goes on saying that its score is feedback.
      for (const evaluation of store.evaluations.list(id)) store.evaluations.close(evaluation);
      return store.runs.update(id, { status: wanted, error: { code: "CANCELLED", message: "The run was cancelled." } });
    });
    if (run.status !== "running") return run;
    await sleep(POLL_MS);
  }
}
