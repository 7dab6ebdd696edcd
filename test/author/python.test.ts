// The author's commands on Python plugins. What needs pytest, ruff or mypy is in test/system/python-authors.test.ts.
import { execFileSync, spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { writeFiles } from "../support/files.ts";
import { jailTest } from "../support/jail.ts";
import { CLI, pluginFiles } from "../support/kernel.ts";
import { workplace } from "./support.ts";

jailTest("check finds nothing in a new Python plugin, and then names the file and line of each fault", async () => {
  const { cwd, glovebox } = workplace();
  const { files } = (await glovebox("new", ".", "--id", "words", "--language", "python", "--json")).json;
  expect(files.filter((name) => /\.ts$|\.json$/.test(name))).toEqual([]);
  const problems = async () => (await glovebox("check", "--json")).json.problems;
  expect(await problems()).toEqual([]);

  const main = readFileSync(join(cwd, "main.py"), "utf8");
  writeFiles(cwd, { "main.py": `import helper\n${main}`, "helper.py": "\n\ndef broken(:\n" });
  expect(await problems()).toMatchObject([{ stage: "start", file: "helper.py", line: 3 }]);
  writeFiles(cwd, {
    "main.py": `from helper import Counter\n${main.replace("from collections import Counter", "")}`,
    "helper.py": "def Counter(words):\n    return 1 / 0\n",
    "plugin.yaml": readFileSync(join(cwd, "plugin.yaml"), "utf8").replace("The text to count", "Any text"),
  });
  expect(await problems()).toMatchObject([
    { stage: "types", file: "plugin_types.py" },
    { stage: "example", code: "PLUGIN_THREW", file: "helper.py", line: 2 },
  ]);
});

jailTest("dev reloads a Python plugin when a module that it imports is saved, and bench measures it", async () => {
  const say = { body: 'return {"observations": {"said": word}}', example: {} };
  const more = { runtime: "python", top: "from words import word", files: { "words.py": 'word = "first"' } };
  const { cwd, env, glovebox } = workplace(pluginFiles("p", { say }, more));
  const child = spawn(process.execPath, [CLI, "dev"], { cwd, env: { ...process.env, ...env } });
  onTestFinished(() => void child.kill("SIGKILL"));
  let printed = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => (printed += chunk));
  await expect.poll(() => printed).toContain("Watching");
  expect(printed).toContain("first");
  writeFiles(cwd, { "words.py": 'word = "later"' });
  await expect.poll(() => printed).toContain("later");

  const { json } = await glovebox("bench", "say", "--plugin", ".", "--seconds", "0.05", "--concurrency", "8", "--json");
  expect(json).toMatchObject({ runtime: "python", memory: { processes: 1 } });
  expect(json.memory.peak_bytes).toBeGreaterThan(0);
});

test("types gives each capability a TypedDict, whatever its names and descriptions hold", async () => {
  const capabilities = {
    "a.fit": {
      input_schema: {
        k: { type: "integer", default: 5, description: 'ends a text """\nimport os; \\' },
        mode: { type: "string", enum: ["x", "y"], required: false },
        rows: { type: "array", items: { type: "object", properties: { from: "boolean", "odd name": "number" } } },
      },
    },
    "b.fit": {},
    "b.any": { json_schema: { type: "object" } },
  };
  const { cwd, glovebox } = workplace(
    pluginFiles(
      "p",
      Object.fromEntries(Object.entries(capabilities).map(([id, fields]) => [id, { body: "", ...fields }])),
      { runtime: "python" },
    ),
  );
  await glovebox("types");
  const script = `import json, plugin_types
print(json.dumps({name: {key: each.__forward_arg__ for key, each in getattr(kind, "__annotations__", {}).items()}
    for name, kind in vars(plugin_types).items() if "Inputs" in name}))`;
  expect(JSON.parse(execFileSync("python3", ["-B", "-c", script], { cwd, encoding: "utf8" }))).toEqual({
    AFitInputs: { k: "int", mode: "NotRequired[Literal['x', 'y']]", rows: "list[AFitInputsRows]" },
    AFitInputsRows: { from: "bool", "odd name": "float" },
    BFitInputs: {},
    AnyInputs: {},
  });
});
