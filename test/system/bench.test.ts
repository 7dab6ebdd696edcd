import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { judge } from "../../bench/harness/match.mjs";
import { asker } from "../../bench/harness/questions.mjs";
import { writePage } from "../../bench/report/page.mjs";
import { CALLS } from "../../bench/rows/calls.mjs";
import { COSTS } from "../../bench/rows/costs.mjs";
import { folder, ROOT } from "../support/files.ts";

function bench(...args) {
  return new Promise((resolve) => {
    const child = execFile(process.execPath, [join(ROOT, "scripts", "bench.mjs"), ...args], (_error, stdout, stderr) =>
      resolve({ status: child.exitCode, stdout, stderr }),
    );
  });
}

test.runIf(process.platform === "linux")("every entrant of every row answers rightly, and is reported", async () => {
  const out = folder({ "performance.md": readFileSync(join(ROOT, "docs", "performance.md")) });
  const { status, stdout, stderr } = await bench("--quick", "--json", "--out", out);
  expect(status, stderr).toBe(0);

  const report = JSON.parse(stdout);
  expect(JSON.parse(readFileSync(join(out, "results.json"), "utf8"))).toEqual(report);
  expect(report.rows.map((row) => [row.name, row.results.map((result) => result.name)])).toEqual(
    [...CALLS, ...COSTS].map((row) => [row.name, Object.keys(row.entrants)]),
  );
  for (const { name, results, goals } of report.rows) {
    for (const result of results) expect(result.median, `${name}: ${result.name}`).toBeTypeOf("number");
    for (const goal of goals) expect(goal.value, `${name}: ${goal.title}`).toBeTypeOf("number");
  }

  const chart = readFileSync(join(out, "chart.svg"), "utf8");
  expect(chart).toMatch(/^<svg.*One call at a time/s);
  const written = () => {
    writePage(out, report, chart);
    return readFileSync(join(out, "performance.md"), "utf8");
  };
  expect(written()).toContain(report.machine.cpu);
  expect(written().match(/^\| One call at a time +\|/gm)).toHaveLength(1);
});

test("a wrong answer fails, and so does an earlier call's", async () => {
  await expect(asker(({ n }) => ({ n, count: 17_983 }), { job: "primes" })()).rejects.toThrow("Wrong answer");
  const cut = (inputs) => ({ ...inputs, rows: inputs.rows.slice(1) });
  await expect(asker(cut, { job: "json", bytes: 1024 })()).rejects.toThrow("Wrong answer");
  const answers = [];
  const cached = asker((inputs) => answers.push(inputs) && answers[0], { job: "echo" });
  await cached();
  await expect(cached()).rejects.toThrow("Wrong answer");
});

test("a goal is judged in its own direction, and never holds without its figures", () => {
  const results = [
    { name: "glovebox", median: 50 },
    { name: "peer", median: 100 },
    { name: "broken", error: "It ended." },
  ];
  const verdict = (goal) => judge({ against: "peer", ...goal }, results);
  expect(verdict({ must: 0.6, aim: 0.3 })).toMatchObject({ value: 0.5, holds: true, aim_holds: false });
  expect(verdict({ must: 3, isFloor: true })).toMatchObject({ value: 0.5, holds: false });
  expect(verdict({ must: 1.5, isFloor: true, isSpeed: true })).toMatchObject({ value: 2, holds: true });
  expect(verdict({ must: 25, against: undefined })).toMatchObject({ value: 50, holds: false });
  expect(verdict({ must: 1, against: "broken" })).toMatchObject({ value: null, holds: false });
});

test("figures of a partial run cannot be written into the manual", async () => {
  const { status, stderr } = await bench("call", "--write-docs");
  expect(status).toBe(2);
  expect(stderr).toContain("--write-docs takes a whole run");
});
