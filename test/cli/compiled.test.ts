import { execFileSync } from "node:child_process";
import { readdirSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { folder } from "../support/files.ts";
import { CLI } from "../support/kernel.ts";

const help = (cache) =>
  execFileSync(process.execPath, [CLI, "--help"], { env: { ...process.env, GLOVEBOX_CACHE_DIR: cache } }).toString();

test("the command line uses its compiled code again, and replaces a file that was cut short", () => {
  const cache = folder();
  const first = help(cache);
  expect(first).toContain("Usage: glovebox");
  const [name] = readdirSync(join(cache, "code"));
  const file = join(cache, "code", name);
  const { ino } = statSync(file);
  expect(help(cache)).toBe(first);
  expect(statSync(file).ino).toBe(ino);

  truncateSync(file, 1000);
  expect(help(cache)).toBe(first);
  expect(statSync(file).size).toBeGreaterThan(1000);
});

test("the command line works where it can keep no code", () => {
  const cache = join(folder(), "file");
  writeFileSync(cache, "");
  expect(help(cache)).toContain("Usage: glovebox");
});
