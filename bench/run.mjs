// The benchmark. scripts/bench.mjs starts it on the engine's Node; docs/performance.md gives the method.
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buildJobs, scratch, writeFolder } from "./harness/jobs.mjs";
import { runRow } from "./harness/match.mjs";
import { readOptions } from "./options.mjs";
import { describeMachine, describeVersions } from "./report/machine.mjs";
import { writePage } from "./report/page.mjs";
import { conditions, goalTable, rowTable } from "./report/tables.mjs";

const BUSY = 0.15;

const options = readOptions();
const print = (text) => (options.isJson ? console.error : console.log)(`${text}\n`);

process.env.BENCH_SCRATCH = mkdtempSync(join(tmpdir(), "glovebox-bench-"));
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));
process.on("exit", () => rmSync(scratch(), { recursive: true, force: true, maxRetries: 3 }));

const report = {
  date: new Date().toISOString().slice(0, 10),
  ...{ quick: options.isQuick, rounds: options.rounds, round_ms: options.roundMs },
  machine: await describeMachine(),
  versions: describeVersions(),
  rows: [],
};
print(conditions(report));
if (options.isQuick)
  print("A quick run has no warm-up, and smaller sizes than its titles say. Its figures mean nothing.");
if (report.machine.busy_before > BUSY) {
  print("Something else is using this machine, so the figures will not be fair.");
  if (options.writesDocs) {
    console.error("--write-docs needs a quiet machine. Stop the other work, and try again.");
    process.exit(1);
  }
}

await buildJobs();
for (const row of options.rows) {
  const startedAt = performance.now();
  const outcome = await runRow(row, options);
  report.rows.push({ ...outcome, seconds: (performance.now() - startedAt) / 1000 });
  print(rowTable(outcome));
}
const failed = report.rows.filter((row) => row.results.some((result) => result.error)).map((row) => row.name);
const isWhole = failed.length === 0;
for (const file of options.scripts) {
  print(`**bench/${file}**`);
  const stdio = ["ignore", options.isJson ? 2 : 1, 2];
  // One round of steps, which is 11,000 durable writes already.
  const args = [join(import.meta.dirname, file), ...(file.startsWith("steps") ? ["1"] : [])];
  if (spawnSync(process.execPath, args, { stdio }).status !== 0) failed.push(file);
  print("");
}
print(goalTable(report));

// Loaded only now, so that this process has no garbage to collect during a round.
const chart = (await import("./report/chart.mjs")).drawChart(report);
const json = JSON.stringify(report, null, 2);
rmSync(join(options.out, "chart.svg"), { force: true });
writeFolder(options.out, { "results.json": json, ...(chart && { "chart.svg": chart }) });
if (options.isJson) console.log(json);
console.error(`The results are in ${options.out}.`);

if (failed.length > 0) console.error(`These failed: ${failed.join(", ")}.`);
if (isWhole && options.writesDocs) writePage(join(import.meta.dirname, "..", "docs"), report, chart);
const misses = options.checks && report.rows.some((row) => row.goals.some((goal) => !goal.holds));
if (failed.length > 0 || misses) process.exitCode = 1;
