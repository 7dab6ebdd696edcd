import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { folder, ROOT } from "../support/files.ts";
import { jailTest } from "../support/jail.ts";
import { CLI } from "../support/kernel.ts";

const read = (file) => readFileSync(join(ROOT, file), "utf8");
const blocks = (language) =>
  [...read("README.md").matchAll(new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\``, "gms"))].map(([, text]) => text);
const env = { ...process.env, GLOVEBOX_DATA_DIR: join(folder(), "data"), CLI, NO_COLOR: "1", FORCE_COLOR: undefined };
const run = (program, args) => promisify(execFile)(program, args, { cwd: ROOT, env });

test("the README's programs print what their comments say", async () => {
  expect(blocks("js")).not.toEqual([]);
  for (const program of blocks("js")) {
    const { stdout } = await run(process.execPath, ["--input-type=module", "--eval", program]);
    expect(stdout).toBe([...program.matchAll(/console\.log.*; \/\/ (.*\n)/g)].map(([, line]) => line).join(""));
  }
});

test("the README's plugin is the one that its programs call", () => {
  expect(blocks("ts")).toEqual([read("examples/stats/index.ts")]);
});

// `doctor` fails where a wall is missing.
jailTest("the README's commands succeed", async () => {
  const commands = blocks("console").flatMap((text) => text.match(/(?<=^\$ ).*/gm));
  expect(commands.length).toBeGreaterThan(3);
  for (const command of commands)
    await run("sh", ["-c", `glovebox() { "$0" "$CLI" "$@"; }; ${command}`, process.execPath]);
});
