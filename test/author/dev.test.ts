import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, renameSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { writeFiles } from "../support/files.ts";
import { CLI, pluginFiles } from "../support/kernel.ts";
import { workplace } from "./support.ts";

test("dev reloads on every kind of save, and serves the last good version meanwhile", async () => {
  const version = (top, input_schema = { who: "string" }) => {
    const body = 'console.log("called"); return { observations: { said: word() + " " + inputs.who } };';
    return pluginFiles("p", { say: { input_schema, example: { who: "example" }, body } }, { top });
  };
  const { cwd, env, glovebox, hasData } = workplace(version('const word = () => "one";'));
  await glovebox("types");
  const child = spawn(process.execPath, [CLI, "dev"], { cwd, env: { ...process.env, ...env } });
  onTestFinished(() => void child.kill("SIGKILL"));
  let printed = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => (printed += chunk));
  const sees = async (...patterns) => {
    for (const pattern of patterns) await expect.poll(() => printed, { timeout: 30_000 }).toMatch(pattern);
    printed = "";
  };
  const saveByRename = (name, content) => {
    writeFiles(cwd, { [`${name}.tmp`]: content });
    renameSync(join(cwd, `${name}.tmp`), join(cwd, name));
  };
  await sees("one example", /\[p \w+ \w+\] called/, "Watching");

  for (const word of ["two", "three"]) {
    saveByRename("index.ts", version(`const word = () => "${word}";`)["index.ts"]);
    await sees(`${word} example`);
  }

  saveByRename("index.ts", version("const word = ;")["index.ts"]);
  await sees(/^index.ts:2: /m, "goes on serving");
  child.stdin.write('say {"who":"Ann"}\n');
  await sees("three Ann");

  writeFiles(cwd, {
    "lib/word.ts": 'export const word = () => "four";',
    ...version('import { word } from "./lib/word.ts";'),
  });
  await sees("four example");
  writeFiles(cwd, { "lib/word.ts": '\nexport function word() { throw new Error("five"); }' });
  await sees(/at word \(lib\/word.ts:2:/);

  saveByRename("plugin.yaml", version("", { who: "string", loud: { type: "boolean", default: false } })["plugin.yaml"]);
  await sees("Renewed", "has 1 problem");
  expect(readFileSync(join(cwd, "plugin.types.ts"), "utf8")).toContain("loud: boolean");

  child.kill("SIGINT");
  expect(await once(child, "exit")).toEqual([0, null]);
  expect(hasData()).toBe(false);
}, 120_000);
