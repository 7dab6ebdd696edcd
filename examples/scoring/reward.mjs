// A reward function for a training loop: node examples/scoring/reward.mjs
import { readFile } from "node:fs/promises";
import { fileURLToPath } from "node:url";
import { Kernel } from "glovebox";

const here = (name) => fileURLToPath(new URL(name, import.meta.url));

const kernel = await Kernel.open();
const scorer = await kernel.scorer({ tasks: here("tasks.jsonl"), timeoutMs: 3000 });

/** 1 for each sample that passes, and 0 for each that does not. It throws for a fault that is not a sample's. */
function rewards(batch) {
  return Promise.all(batch.map(async (sample) => Number((await scorer.check(sample)).passed)));
}

// A model would write these.
const lines = (await readFile(here("samples.jsonl"), "utf8")).trim().split("\n");
const batch = lines.map((line) => JSON.parse(line)).map(({ task_id, ...code }) => ({ taskId: task_id, ...code }));
console.log((await rewards(batch)).join(" "));

await scorer.close();
await kernel.close();
