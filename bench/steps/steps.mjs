// What a step costs in a run of 10,000, beside one of 1,000: node bench/steps/steps.mjs [ROUNDS]
// Each step stores one artifact of its own, under a budget. Each run has a new data folder, and only the time from
// its creation to its report counts, so that start-up does not flatter the longer run.
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Kernel } from "../../dist/index.js";

const GOAL = 1.5;
const rounds = Number(process.argv[2] ?? 3);
const folder = mkdtempSync(join(tmpdir(), "glovebox-steps-"));

const capability = {
  id: "count",
  description: "Writes a number.",
  input_schema: { n: "integer" },
  counts_as: "experiment",
};
const about = { id: "counter", version: "1.0.0", sdk_version: 1, author: "Glovebox", description: "Counts." };
mkdirSync(join(folder, "counter"));
writeFileSync(
  join(folder, "counter/plugin.json"),
  JSON.stringify({ ...about, entrypoint: "index.js", capabilities: [capability] }),
);
writeFileSync(
  join(folder, "counter/index.js"),
  'export default { execute: (_, { n }) => ({ artifacts: [{ name: "n.txt", content: String(n) }] }) };',
);

async function millisecondsAStep(count) {
  const file = join(folder, "contract.json");
  const steps = [{ id: "count", capability: "count", for_each: Array.from({ length: count }, (_, n) => ({ n })) }];
  writeFileSync(file, JSON.stringify({ name: "steps", plugins: ["counter"], budget: { experiment: count }, steps }));
  const kernel = await Kernel.open({ dataDir: mkdtempSync(join(folder, "data-")) });
  try {
    let startedAt;
    let cpuAtStart;
    const onStart = () => {
      startedAt = performance.now();
      cpuAtStart = process.cpuUsage();
    };
    const report = await kernel.run(file, { onStart });
    const elapsed = performance.now() - startedAt;
    const { user, system } = process.cpuUsage(cpuAtStart);
    if (report.status !== "succeeded" || report.steps.length !== count) throw new Error(report.error?.message);
    return { wall: elapsed / count, cpu: (user + system) / 1000 / count };
  } finally {
    await kernel.close();
  }
}

const shown = ({ wall, cpu }) => `${wall.toFixed(2)} ms a step, with ${cpu.toFixed(2)} ms of the kernel's CPU`;

try {
  await millisecondsAStep(300);
  const ratios = [];
  for (let round = 0; round < rounds; round++) {
    const [short, long] = [await millisecondsAStep(1000), await millisecondsAStep(10_000)];
    ratios.push(long.wall / short.wall);
    console.log(`1,000 steps: ${shown(short)}. 10,000 steps: ${shown(long)}.`);
  }
  const median = ratios.sort((a, b) => a - b)[Math.floor(rounds / 2)];
  console.log(`Median ratio: ${median.toFixed(2)}. The goal is at most ${GOAL}.`);
  if (median > GOAL) process.exitCode = 1;
} finally {
  rmSync(folder, { recursive: true });
}
