import { join } from "node:path";
import { afterAll, beforeAll } from "vitest";
import { Kernel } from "../../host/kernel/index.ts";
import { folder } from "../support/files.ts";
import { walls } from "../support/jail.ts";

export const lines = (records) => records.map((record) => `${JSON.stringify(record)}\n`).join("");

/** A task in HumanEval's form, whose `check` has these lines. */
export function task(id, body, prompt = "") {
  const test = `def check(candidate):\n${body.replace(/^/gm, "    ")}\n`;
  return { task_id: id, prompt, entry_point: "f", test };
}

/** One kernel and one scorer for a whole file. `result` gives the verdict on a whole program. */
export function sharedScorer(tasks, options = {}) {
  const shared = {
    result: async (taskId, solution) => (await shared.scorer.check({ taskId, solution })).result,
  };
  beforeAll(async () => {
    if (!walls.jail) return;
    shared.dataDir = join(folder(), "data");
    shared.kernel = await Kernel.open({ dataDir: shared.dataDir, ...options });
    shared.scorer = await shared.kernel.scorer({ tasks });
  });
  afterAll(() => shared.kernel?.close());
  return shared;
}
