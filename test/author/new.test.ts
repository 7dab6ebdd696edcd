import { execFile } from "node:child_process";
import { readdirSync, readFileSync, realpathSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { ROOT } from "../support/files.ts";
import { jailTest } from "../support/jail.ts";
import { CLI, cli } from "../support/kernel.ts";
import { typeErrors, workplace } from "./support.ts";

const TYPES = readdirSync(join(ROOT, "templates"));

for (const type of TYPES) {
  const testOf = type === "executor" ? jailTest : test;
  testOf(`the commands that come with a new ${type} work before any npm install`, async () => {
    const { cwd, env, glovebox } = workplace();
    const { json } = await glovebox("new", "Ann's 1st plugin", "--type", type, "--json");
    expect(json.id).toBe("ann-s-1st-plugin");
    expect(json.next.at(-1)).toMatch(/^glovebox run /);
    for (const command of [...json.next, `glovebox check "Ann's 1st plugin"`]) {
      const script = `glovebox() { "$0" "$CLI" "$@"; }; ${command}`;
      const options = { cwd, env: { ...process.env, ...env, CLI } };
      await promisify(execFile)("sh", ["-c", script, process.execPath], options);
    }
  });
}

test("every template compiles, with its tests", async () => {
  const { cwd, glovebox } = workplace();
  await Promise.all(TYPES.map((type) => glovebox("new", type, "--type", type)));
  expect(readdirSync(cwd)).toEqual(TYPES);
  expect(await typeErrors(cwd)).toEqual([]);
});

test("a new plugin depends on this very Glovebox, and not on a name in a registry", async () => {
  const { cwd, glovebox } = workplace();
  await glovebox("new", "a/b");
  const { glovebox: spec } = JSON.parse(readFileSync(join(cwd, "a/b/package.json"), "utf8")).devDependencies;
  expect(spec).toMatch(/^file:/);
  expect(realpathSync(join(cwd, "a/b", spec.slice(5)))).toBe(realpathSync(ROOT));
});

test("new overwrites nothing", async () => {
  const { cwd, glovebox } = workplace({ "a/index.ts": "mine", "b/README.md": "mine", "c/plugin.json": "{}", d: "" });
  symlinkSync(join(cwd, "elsewhere"), join(cwd, "b/tsconfig.json"));
  for (const [dir, file] of Object.entries({ a: "index.ts", c: "plugin.json" })) {
    const { error } = (await glovebox("new", dir, "--json")).json;
    expect(error).toEqual({ code: "CONFLICT", message: expect.stringContaining(file) });
    expect(readdirSync(join(cwd, dir))).toEqual([file]);
  }
  expect((await glovebox("new", "b", "--json")).json.kept).toEqual(["tsconfig.json", "README.md"]);
  expect((await glovebox("new", "d", "--json")).json.error.code).toBe("INVALID_INPUT");
  for (const file of ["a/index.ts", "b/README.md"]) expect(readFileSync(join(cwd, file), "utf8")).toBe("mine");
  expect(readdirSync(cwd)).toEqual(["a", "b", "c", "d"]);
});

test("any folder's name gives a sound id, and a wrong --id makes nothing", async () => {
  const { cwd, glovebox } = workplace();
  for (const id of ["a b", "glovebox.mine"]) expect((await glovebox("new", "x", "--id", id)).status).not.toBe(0);
  expect(readdirSync(cwd)).toEqual([]);
  for (const [dir, id] of Object.entries({ 2048: "plugin-2048", null: "null", Café: "cafe", 字: "plugin" })) {
    expect((await glovebox("new", dir, "--json")).json.id).toBe(id);
  }
});

test("under npx, the commands that new suggests begin with npx", async () => {
  const { cwd, env } = workplace();
  const npx = { npm_lifecycle_event: "npx", npm_lifecycle_script: "glovebox" };
  const { stdout } = await cli(["new", "words"], { cwd, env: { ...env, ...npx } });
  expect(stdout).toContain("\n  npx glovebox call words.count ");
});
