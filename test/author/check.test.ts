import { readdirSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { folder, writeFiles } from "../support/files.ts";
import { cli, pluginFiles } from "../support/kernel.ts";
import { workplace } from "./support.ts";

const lineOf = (text, part) => text.split("\n").findIndex((line) => line.includes(part)) + 1;
const places = ({ problems }) => problems.map(({ stage, file, line }) => `${stage} ${file}:${line}`);

test("a faulty manifest does not hide the faults of the code", async () => {
  const files = pluginFiles("p", { a: "" }, { autor: "x", version: "1", top: 'import "./absent.ts";\nimport "nope";' });
  const { status, json } = await workplace(files).glovebox("check", "--json");
  expect(places(json)).toEqual([
    `manifest plugin.yaml:${lineOf(files["plugin.yaml"], "version")}`,
    `manifest plugin.yaml:${lineOf(files["plugin.yaml"], "autor")}`,
    "bundle index.ts:2",
    "bundle index.ts:3",
  ]);
  expect([status, json.ok, json.error.code]).toEqual([2, false, "INVALID_MANIFEST"]);
});

test("a failed start is shown at its own line", async () => {
  const files = pluginFiles("p", { a: "" }, { methods: 'start() {\nthrow new Error("no model"); }' });
  const { status, stdout } = await workplace(files).glovebox("check", ".");
  expect(stdout).toMatch(new RegExp(`^index.ts:${lineOf(files["index.ts"], "no model")}: .*no model`));
  expect(status).toBe(1);
});

test("every example runs, however many fail, and nothing is stored", async () => {
  const throwing = Array.from({ length: 14 }, (_, n) => [
    `t${n}`,
    { example: {}, body: `throw new Error("boom${n}.");` },
  ]);
  const files = pluginFiles("p", {
    ...Object.fromEntries(throwing),
    undeclared: { example: { n: 7 }, input_schema: { n: "integer" }, body: "return { metrics: { n: 1 } };" },
    good: { example: {}, body: 'return { artifacts: [{ name: "a.txt", content: "a" }] };' },
  });
  const { cwd, env, hasData } = workplace(files);
  const TMPDIR = folder();
  const { status, json } = await cli(["check", "--json"], { cwd, env: { ...env, TMPDIR } });
  expect(places(json)).toEqual([
    ...throwing.map((_, n) => `example index.ts:${lineOf(files["index.ts"], `boom${n}.`)}`),
    `example plugin.yaml:${lineOf(files["plugin.yaml"], "n: 7") - 1}`,
  ]);
  expect(json.examples.at(-1)).toMatchObject({ capability: "good", status: "passed" });
  expect([status, hasData(), readdirSync(TMPDIR), readdirSync(cwd).sort()]).toEqual([
    1,
    false,
    [],
    Object.keys(files).sort(),
  ]);
});

test("check grants nothing, and says which flag would let an example run", async () => {
  const capabilities = {
    writes: { example: {}, body: 'await ctx.files.write("a", "a");' },
    reads: { example: {}, artifact_inputs: { table: {} }, body: "await ctx.resolvedArtifacts.table.text();" },
    bare: "",
  };
  const { glovebox } = workplace(pluginFiles("p", capabilities, { permissions: ["file_write"] }));
  const { status, json } = await glovebox("check", "--json");
  expect([status, ...json.examples.map(({ reason }) => reason)]).toEqual([
    ...[0, "it needs --grant p=file_write", "it needs --artifact table=FILE", "it has no example"],
  ]);
  const given = await glovebox("check", "--json", "--grant", "p=file_write", "--artifact", "table=index.ts");
  expect(given.json.examples.map(({ status }) => status)).toEqual(["passed", "passed", "skipped"]);
});

test("using a permission that the manifest does not declare is a problem", async () => {
  const files = pluginFiles("p", { a: { example: {}, body: 'await ctx.files.write("a", "a");' } });
  const { json } = await workplace(files).glovebox("check", "--json");
  expect(json.problems).toMatchObject([{ stage: "example", code: "PERMISSION_DENIED" }]);
});

test("a manifest with a BOM and CRLF checks as a clean one does, and so does its ZIP", async () => {
  const files = pluginFiles("p", { a: { example: {}, body: "" } });
  const { glovebox } = workplace({ ...files, "plugin.yaml": `\ufeff${files["plugin.yaml"].replaceAll("\n", "\r\n")}` });
  const { digest } = (await glovebox("pack", ".", "-o", "p.zip", "--json")).json;
  for (const path of [".", "p.zip"]) {
    expect((await glovebox("check", path, "--json")).json).toMatchObject({ ok: true, digest, problems: [] });
  }
});

test("check keeps the user's data folder, and a contract's targets, closed as a call does", async () => {
  const reading = (name) => ({
    example: {},
    body: `return { observations: { text: await ctx.files.readText(${JSON.stringify(join(home, name))}) } };`,
  });
  const labels = "id,y\n1,CANARY\n";
  const home = realpathSync(folder({ "open.txt": "CANARY", "labels.csv": labels, "guess.csv": "id,y\n1,a\n" }));
  writeFiles(home, {
    "data/config.yaml": "# CANARY\nlimits: {}\n",
    "contract.json": JSON.stringify({
      name: "c",
      artifacts: { guess: "guess.csv" },
      evaluations: { e: { evaluator: "eval.classification", targets: { labels: "labels.csv" } } },
      steps: [
        {
          id: "s",
          capability: "eval.classification",
          inputs: { evaluation_id: "e" },
          artifacts: { predictions: "guess" },
        },
      ],
    }),
  });
  const capabilities = { open: reading("open.txt"), data: reading("data/config.yaml"), target: reading("labels.csv") };
  const { glovebox } = workplace(pluginFiles("p", capabilities, { permissions: ["file_read"] }));
  const dataDir = ["--data-dir", join(home, "data")];
  expect((await glovebox("run", join(home, "contract.json"), ...dataDir)).status).toBe(0);
  const { json } = await glovebox("check", "--json", "--grant", `p=file_read=${home}`, ...dataDir);
  expect(json.examples.map(({ result }) => result.error?.code ?? result.observations.text)).toEqual([
    ...["CANARY", "PERMISSION_DENIED", "PERMISSION_DENIED"],
  ]);
});

test("check bundles nothing from a data folder that lies in the plugin's folder", async () => {
  const top = 'import text from "./data/config.yaml" with { type: "text" };';
  const files = pluginFiles("p", { a: { example: {}, body: "return { observations: { text } };" } }, { top });
  const { glovebox } = workplace({ ...files, "data/config.yaml": "# CANARY\nlimits: {}\n" });
  expect((await glovebox("check", "--json")).stdout).toContain("CANARY");
  const { json, stdout } = await glovebox("check", "--json", "--data-dir", "data");
  expect(json.problems).toMatchObject([{ stage: "bundle" }]);
  expect(stdout).not.toContain("CANARY");
});

test("an --artifact that no capability takes is refused, with the nearest name", async () => {
  const files = pluginFiles("p", { a: { example: {}, artifact_inputs: { table: {} }, body: "" } });
  const { status, json } = await workplace(files).glovebox("check", "--json", "--artifact", "tabel=index.ts");
  expect([status, json.error.message]).toEqual([2, expect.stringContaining('Did you mean "table"?')]);
});
