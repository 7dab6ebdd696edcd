import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { folder, ROOT } from "../support/files.ts";

test("the main job scores the penguins, and every try for the labels is refused", async () => {
  const env = { ...process.env, GLOVEBOX_DATA_DIR: join(folder(), "data") };
  const { stdout, stderr } = await promisify(execFile)(process.execPath, ["examples/penguins/start.mjs"], {
    cwd: ROOT,
    env,
  });
  expect(stdout).toMatch(/Trusted score: accuracy 0\.9884/);
  expect(stdout).toMatch(/predictions\.csv.*sha256:[0-9a-f]{64}/);
  expect(stdout).toContain("(final, from all 86 rows)");
  expect(`${stdout}${stderr}`.match(/✓ (predict|score|snoop) /g)).toEqual(["✓ predict ", "✓ score ", "✓ snoop "]);
  expect(stdout).toContain("Verdict: succeeded");
  expect(stdout.match(/^ {2}refused /gm)).toHaveLength(7);
  expect(stdout).not.toContain("ALLOWED");
});
