// Python plugins as their authors meet them, on Debian's Python with its scientific packages and pytest.
import { execFile } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect } from "vitest";
import { workplace } from "../author/support.ts";
import { folder, ROOT } from "../support/files.ts";
import { jailTest } from "../support/jail.ts";
import { open, plugin } from "../support/kernel.ts";

const PYTHON = "/usr/bin/python3";
const mypyCache = folder();
const penguins = (name) => readFileSync(join(ROOT, "examples/penguins/data", name), "utf8");

/** Gives what it printed, also if it failed. */
const printed = (program, args, cwd) =>
  promisify(execFile)(program, args, { cwd }).then(
    ({ stdout }) => stdout,
    ({ message, stdout }) => `FAILED ${message}${stdout}`,
  );

for (const type of readdirSync(join(ROOT, "templates"))) {
  jailTest(`a new ${type} in Python passes its own tests, ruff and strict mypy`, async () => {
    const { cwd, glovebox } = workplace();
    await glovebox("new", "Ann's plugin", "--type", type, "--language", "python");
    const dir = join(cwd, "Ann's plugin");
    expect(await printed(PYTHON, ["-B", "-m", "pytest", "-q", "Ann's plugin/tests"], cwd)).toMatch(/^\.{2,} +\[100%]/);
    expect(await printed("ruff", ["check", "-q", "."], dir)).toBe("");
    const cache = `--cache-dir=${mypyCache}`;
    expect(await printed("mypy", ["--strict", cache, "main.py"], dir)).toMatch(/^Success/);
  });
}

jailTest("the scikit-learn example is accepted on the rows that its evaluator held back", async () => {
  const { glovebox } = workplace();
  const contract = join(ROOT, "examples/scikit-learn/contract.yaml");
  const flags = ["--allow-path", join(ROOT, "examples/penguins"), "--trust", "example.marker", "--python", PYTHON];
  const { json } = await glovebox("run", contract, ...flags, "--json");
  expect(json.status).toBe("succeeded");
  expect(json.steps[1].observations).toEqual({ rows: 43, rows_held_back: 43 });
  expect(json.metrics.accuracy).toBeGreaterThanOrEqual(0.9);
});

jailTest("the guide's plugin gives the same file as the script that it starts from", async () => {
  const guide = readFileSync(join(ROOT, "docs/python.md"), "utf8");
  const [script, main, manifest, command] = [...guide.matchAll(/^```\w+\n(.*?)^```/gms)].map(([, code]) => code);
  const { cwd, glovebox } = workplace({
    ...{ "means/main.py": main, "means/plugin.yaml": manifest },
    "penguins.csv": penguins("train.csv"),
  });
  const words = command.trim().replaceAll("'", "").split(" ").slice(1);
  const { json } = await glovebox(...words, "--python", PYTHON, "--json");
  expect(`${json.logs.map(({ message }) => message).join("\n")}\n`).toBe(await printed(PYTHON, ["-c", script], cwd));
  const { stdout } = await glovebox("artifacts", "get", json.artifacts[0].id);
  expect(stdout).toBe(readFileSync(join(cwd, "means.csv"), "utf8"));
});

jailTest("numpy's numbers and arrays are results, and what JSON would damage in them is refused by path", async () => {
  const give = { body: 'return {"observations": {"value": eval(inputs["code"])}}', input_schema: { code: "string" } };
  const more = { runtime: "python", top: "import numpy as np, pandas as pd", dependencies: ["pypi:pandas"] };
  const kernel = await open({ plugins: [{ path: plugin("arrays", { give }, more), python: PYTHON }] });
  const sound = `[np.float32(0.5), np.longdouble(2), np.int8(3), np.bool_(1), np.eye(2), np.array(7), np.array(["a"]),
    {np.str_("k"): np.ma.array([1.0, 2], mask=[0, 1])}, pd.Timestamp("2020-01-02")]`;
  expect(JSON.stringify((await kernel.call("give", { code: sound })).observations.value)).toBe(
    '[0.5,2,3,true,[[1,0],[0,1]],7,["a"],{"k":[1,null]},"2020-01-02T00:00:00"]',
  );
  for (const [code, words] of [
    ["np.array([[1, 2], [np.nan, 4]])", "value[1][0] is NaN"],
    ["np.array([2**60 + 1])", "value[0] is an integer beyond"],
    ['np.array(["2020-01-02"], "datetime64[ns]")', "value is numpy's datetime64[ns]"],
    ["[pd.NaT]", "value[0] is a NaTType"],
    ["pd.Series([1])", ".to_dict()"],
  ]) {
    const { error } = await kernel.call("give", { code });
    expect(error).toEqual({ code: "INVALID_RESULT", message: expect.stringContaining(words) });
  }
});
