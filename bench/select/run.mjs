// How often `select` finds the right tool, and how its time grows with the catalogue. Build first.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Kernel } from "../../dist/index.js";
import { HELD_OUT, misses, QUERIES, TOOLS, writePlugins } from "./catalogue.mjs";

const MATCHES = 20;
const QUERY = "glacier moraine";
const [ROUNDS, CALLS] = [41, 200];

const dir = mkdtempSync(join(tmpdir(), "glovebox-select-"));
const kernels = [];

async function open(name, rows) {
  const plugins = [writePlugins(join(dir, name), rows)];
  kernels.push(await Kernel.open({ dataDir: join(dir, `${name}-data`), plugins, engine: false }));
  return kernels.at(-1);
}

/** Copies of the 100 tools, each with words of its own, of which just 20 match the query. */
function catalogue(size) {
  return Array.from({ length: size }, (_, index) => {
    const tool = TOOLS[index % TOOLS.length];
    const description = `${tool.description} Model m${index}.${index < MATCHES ? ` For a ${QUERY}.` : ""}`;
    return { ...tool, capability: `${tool.capability}.n${index}`, description };
  });
}

try {
  const kernel = await open("labelled", TOOLS);
  for (const [name, queries] of Object.entries({ "Tuning queries": QUERIES, "Held-out queries": HELD_OUT })) {
    const [notFirst, missed] = [await misses(kernel, 1, queries), await misses(kernel, 3, queries)];
    const { length } = queries;
    console.log(
      `${name}: first for ${length - notFirst.length}, top three for ${length - missed.length}, of ${length}`,
    );
    for (const { query, capability, found } of missed) {
      console.log(`  missed "${query}": wanted ${capability}, got ${found.join(", ") || "nothing"}`);
    }
  }

  const sides = [];
  for (const size of [1_000, 10_000]) {
    const kernel = await open(`size-${size}`, catalogue(size));
    const startedAt = performance.now();
    const found = await kernel.select(QUERY, { topK: size });
    if (found.length !== MATCHES) throw new Error(`${found.length} tools match, not ${MATCHES}.`);
    sides.push({ size, kernel, indexMs: performance.now() - startedAt, times: [] });
  }
  // The sides take turns, so that the machine's load falls on both alike.
  for (let round = 0; round < ROUNDS; round++) {
    for (const { kernel, times } of sides) {
      const startedAt = performance.now();
      for (let call = 0; call < CALLS; call++) await kernel.select(QUERY);
      times.push((performance.now() - startedAt) / CALLS);
    }
  }
  const [small, large] = sides.map(({ size, indexMs, times }) => {
    const median = times.sort((a, b) => a - b)[ROUNDS >> 1];
    console.log(`${size} capabilities: ${(median * 1000).toFixed(0)} µs a query, ${indexMs.toFixed(0)} ms to index`);
    return median;
  });
  console.log(`Ratio: ${(large / small).toFixed(2)} (goal: at most 2)`);
} finally {
  await Promise.all(kernels.map((kernel) => kernel.close()));
  rmSync(dir, { recursive: true, force: true });
}
