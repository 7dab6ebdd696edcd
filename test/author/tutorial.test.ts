import { execFile } from "node:child_process";
import { mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { ROOT, writeFiles } from "../support/files.ts";
import { CLI } from "../support/kernel.ts";
import { typeErrors, workplace } from "./support.ts";

const page = readFileSync(join(ROOT, "docs/tutorial.md"), "utf8");
const patternOf = (line) => new RegExp(`^${line.replace(/[.*+?^${}()|[\]\\]/g, "\\$&").replaceAll("…", ".*")}$`, "m");

test("the tutorial's commands print what it says, and its code compiles", async () => {
  let { cwd, env } = workplace();
  // The real npm install is tried in test/system/package.test.ts.
  mkdirSync(join(cwd, "node_modules"));
  symlinkSync(ROOT, join(cwd, "node_modules/glovebox"));
  for (const name of ["vitest", ".bin"]) symlinkSync(join(ROOT, "node_modules", name), join(cwd, "node_modules", name));
  const prelude = 'npx() { shift; "$0" "$CLI" "$@"; }; npm() { [ "$1" = install ] || command npm "$@"; }';
  env = { ...process.env, ...env, CLI, NO_COLOR: "1", FORCE_COLOR: undefined };

  let commands = 0;
  for (const [, file, text] of page.matchAll(/^```\w+(?: title="([^"]+)")?\n(.*?)^```/gms)) {
    if (file) writeFiles(cwd, { [file]: text });
    for (const step of file ? [] : text.split(/^\$ /m).slice(1)) {
      const [command, ...lines] = step.trimEnd().split("\n");
      const { stdout } = await promisify(execFile)("sh", ["-c", `${prelude}; ${command}`, process.execPath], {
        cwd,
        env,
      });
      for (const line of lines) expect(stdout, command).toMatch(patternOf(line));
      if (command.startsWith("cd ")) cwd = join(cwd, command.slice(3));
      commands++;
    }
  }
  expect(commands).toBe(page.match(/^\$ /gm).length);
  expect(await typeErrors(cwd)).toEqual([]);
}, 180_000);
