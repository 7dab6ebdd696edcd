// Samples a second, beside a fresh interpreter for each with no sandbox: node bench/score/score.mjs [TASKS] [PYTHON]
// TASKS is HumanEval's file or MBPP's, whose own solutions are the samples. Without it, the tasks are made here.
// Glovebox is the whole command, with its start and a new data folder. Both sides use every core.
import { execFileSync, spawnSync } from "node:child_process";
import { createReadStream, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { availableParallelism, tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { readRecords } from "../../dist/sdk.js";

const [GOAL, AIM, SAMPLES, PEER_SAMPLES, ROUNDS] = [2, 4, 3000, 300, 3];
const CLI = fileURLToPath(new URL("../../dist/cli.js", import.meta.url));
const [given, python = "/usr/bin/python3"] = process.argv.slice(2);
const folder = mkdtempSync(join(tmpdir(), "glovebox-score-"));
process.on("exit", () => rmSync(folder, { recursive: true, force: true }));

/** Each worker starts one interpreter after another, and gives it the sample and its test as one program. */
const FRESH = `
import json, os, subprocess, sys
from concurrent.futures import ThreadPoolExecutor
run = lambda program: subprocess.run([sys.executable, "-c", program], stdout=subprocess.DEVNULL).returncode
with ThreadPoolExecutor(int(sys.argv[2])) as pool:
    sys.exit(any(list(pool.map(run, json.load(open(sys.argv[1]))))))`;

/** Like HumanEval's: a short function, ten calls, and an import of typing in one task of eight. */
function ownTask(n) {
  const lists = Array.from({ length: 10 }, (_, size) => Array.from({ length: size }, (_, at) => (at * n) % 17));
  const sums = (list) => list.map((_, at) => list.slice(0, at + 1).reduce((sum, each) => sum + each, n));
  const asserts = lists.map((list) => `    assert candidate([${list}]) == [${sums(list)}]\n`);
  return {
    task_id: `own/${n}`,
    prompt: `${n % 8 ? "" : "from typing import List\n"}def sums(numbers):\n    """Running sums, from ${n}."""\n`,
    canonical_solution: `    return [${n} + sum(numbers[: at + 1]) for at in range(len(numbers))]\n`,
    entry_point: "sums",
    test: `def check(candidate):\n${asserts.join("")}`,
  };
}

function save(name, text) {
  writeFileSync(join(folder, name), text);
  return join(folder, name);
}

const tasksFile = given ?? save("tasks.json", JSON.stringify(Array.from({ length: 150 }, (_, n) => ownTask(n))));
const tasks = [];
for await (const { value } of readRecords(createReadStream(tasksFile), tasksFile)) tasks.push(value);
const all = Array.from({ length: Math.ceil(SAMPLES / tasks.length) }, () => tasks).flat();
const samples = all.map(({ task_id, canonical_solution, code }) => ({
  task_id,
  completion: canonical_solution ?? code,
}));
// The peer has no start of its own to spread, so fewer passes over the tasks show its rate.
const programs = all
  .slice(0, tasks.length * Math.ceil(PEER_SAMPLES / tasks.length))
  .map((task) =>
    task.test_list
      ? [...(task.test_imports ?? []), task.code, ...task.test_list].join("\n")
      : `${task.prompt}${task.canonical_solution}\n${task.test}\ncheck(${task.entry_point})`,
  );
const samplesFile = save("samples.jsonl", samples.map((sample) => JSON.stringify(sample)).join("\n"));
const programsFile = save("programs.json", JSON.stringify(programs));

const ENTRANTS = {
  glovebox() {
    const flags = ["--python", python, "--json", "--data-dir", mkdtempSync(join(folder, "data-"))];
    const args = [CLI, "score", tasksFile, samplesFile, ...flags];
    const { stdout } = spawnSync(process.execPath, args, { encoding: "utf8" });
    if (JSON.parse(stdout).pass_at?.[1] !== 1) throw new Error(`Not every sample passed: ${stdout}`);
    return samples.length;
  },
  "fresh interpreter"() {
    execFileSync(python, ["-c", FRESH, programsFile, String(availableParallelism())]);
    return programs.length;
  },
};

/** Of the whole machine, since a jail's processes are not all waited for. */
function busyMs() {
  const [user, nice, system, , , irq, softirq] = readFileSync("/proc/stat", "latin1").match(/\d+/g).map(Number);
  return 10 * (user + nice + system + irq + softirq);
}

const rounds = new Map(Object.keys(ENTRANTS).map((name) => [name, []]));
for (let round = 0; round < ROUNDS; round++) {
  for (const [name, run] of Object.entries(ENTRANTS)) {
    const [startedAt, busyAtStart] = [performance.now(), busyMs()];
    const count = run();
    const rate = (1000 * count) / (performance.now() - startedAt);
    rounds.get(name).push({ rate, cpuMs: (busyMs() - busyAtStart) / count });
  }
}

console.log(`${all.length} samples of ${tasks.length} tasks, on ${availableParallelism()} cores, with ${python}\n`);
console.log("| Entrant | Samples a second | CPU a sample |\n| --- | --- | --- |");
const [ours, theirs] = [...rounds].map(([name, each]) => {
  const { rate, cpuMs } = each.sort((a, b) => a.rate - b.rate)[ROUNDS >> 1];
  console.log(`| ${name} | ${rate.toFixed(0)} | ${cpuMs.toFixed(1)} ms |`);
  return rate;
});
console.log(`\n${(ours / theirs).toFixed(2)}× as many. The goal is ${GOAL}×, and the aim ${AIM}×.`);
if (ours < GOAL * theirs) process.exitCode = 1;
