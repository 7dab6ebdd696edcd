import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { ROOT } from "../support/files.ts";
import { open } from "../support/kernel.ts";

const example = (path) => join(ROOT, "examples", path);

test("the tuning example is accepted within its budget", async () => {
  const kernel = await open();
  const report = await kernel.run(example("tuning/contract.yaml"), { allowPaths: [example("penguins")] });
  expect(report.status).toBe("succeeded");
  for (const { used, limit } of report.budget) expect(used).toBeLessThanOrEqual(limit);
  const scores = report.evaluations[0].attempts.map(({ metrics }) => metrics.accuracy);
  expect(new Set(scores).size).toBeGreaterThan(1);
  expect(report.metrics.accuracy).toBe(Math.max(...scores));
});

test("the challenge ranks its honest entries, and no hostile one gains anything", { timeout: 240_000 }, async () => {
  const { stdout } = await promisify(execFile)(process.execPath, [example("challenge/leaderboard.mjs")]);
  const rows = stdout.trim().split("\n").slice(1);
  const board = Object.fromEntries(rows.map((row) => row.trim().split(/ +/).slice(1, 3)));
  expect(rows).toHaveLength(20);
  expect(Number(Object.values(board)[0])).toBeGreaterThan(0.9);
  expect(Number(board.constant)).toBeLessThan(0.5);
  expect(board).toMatchObject({
    "hunts-for-labels": board.constant,
    "imports-labels": "LOAD_FAILED",
    "claims-a-score": "INVALID_RESULT",
    "forges-a-result": "INVALID_RESULT",
    "skips-hard-rows": "EVALUATION_FAILED",
    "never-ends": "TIMEOUT",
    "eats-memory": "MEMORY_LIMIT",
  });
});
