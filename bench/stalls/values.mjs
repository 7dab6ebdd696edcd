// What a plugin sends, lists and ships. A case that should pass lies just under its limit, where it costs the most.
import assert from "node:assert/strict";
import { mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const times = (length, make) => Array.from({ length }, (_, n) => make(n));

const manifest = (more = "") => `id: bench.values
version: 1.0.0
sdk_version: 1
author: Glovebox
description: Sends large values.
entrypoint: index.ts
limits: { memory_mb: 1024, timeout_ms: 600000 }
permissions: [database_access, vector_store, user_data_access, file_read]
api: [rows]
capabilities:
  - { id: go, description: Does it. }
${more}`;

const files = (body, more) => ({
  "plugin.yaml": manifest(more),
  "index.ts": `import { definePlugin } from "glovebox/sdk";
const times = ${times};
export default definePlugin({ async execute(_, inputs, ctx) { ${body}; return {}; } });`,
});

/** `code` is the error that each call must end with, if any. */
const calling =
  (body, code, calls = 1) =>
  async ({ kernel }) => {
    const source = { files: files(body) };
    const plugin = await kernel.plugins.load(source, {
      grants: ["database_access", "vector_store", "user_data_access"],
    });
    return async () => {
      for (let left = calls; left > 0; left--) {
        const { error } = await plugin.call("go", {}, { userId: "sender" });
        assert.equal(error?.code, code, error?.message);
      }
      await plugin.unload();
    };
  };

const returning = (value, code) => calling(`return { observations: { value: ${value} } };`, code);
const REFUSED = "LIMIT_EXCEEDED";

const loading =
  (more, isRefused) =>
  ({ kernel }) => {
    const source = { files: files("", more) };
    return async () => {
      const loaded = kernel.plugins.load(source);
      await (isRefused ? assert.rejects(loaded, { code: "INVALID_MANIFEST" }) : (await loaded).unload());
    };
  };

const running =
  (steps, body, check) =>
  ({ kernel, scratch }) => {
    const folder = mkdtempSync(join(scratch, "run-"));
    mkdirSync(join(folder, "plugin"));
    for (const [name, text] of Object.entries(files(body))) writeFileSync(join(folder, "plugin", name), text);
    writeFileSync(join(folder, "run.yaml"), `name: long\nplugins: [plugin]\nsteps:\n${steps.join("\n")}`);
    return () => check(kernel.run(join(folder, "run.yaml")));
  };

const stepsOf = (count, capability = "go") => times(count, (n) => `  - { id: s${n}, capability: ${capability} }`);
const fails = (run) => run.then(({ error }) => assert.equal(error.code, "PLUGIN_THREW"));
const succeeds = (run) => run.then(({ status, error }) => assert.equal(status, "succeeded", error?.message));
const rowsOf = (count) => times(count, (id) => ({ id, name: `row ${id}`, x: id / 7, ok: true }));

let answer;
export const API = { rows: () => answer };

const answering = (count, code) => (given) => {
  answer = rowsOf(count);
  return calling('await ctx.api("rows");', code)(given);
};

export const VALUE_CASES = {
  "empties-15mb": returning("new Array(5_000_000).fill({})", REFUSED),
  empties: returning("new Array(499_000).fill({})"),
  rows: returning('times(95_000, (id) => ({ id, name: "row " + id, x: id / 7, ok: true }))'),
  string: returning('"x".repeat(15_000_000)'),
  escapes: returning(`'"'.repeat(7_500_000)`),
  numbers: returning("times(990_000, (n) => (n % 1000) / 8 + 0.1)"),
  "short-strings": returning('times(249_000, (n) => "s" + n)'),
  "same-strings": returning('times(990_000, (n) => "s" + (n % 1000))'),
  keys: returning('Object.fromEntries(times(64_000, (n) => ["k" + n, 1]))'),
  "number-keys": returning("times(57_000, () => ({ 34: 1 }))"),
  layouts: returning('times(640, (n) => Object.fromEntries(times(100, (m) => ["k" + n + "_" + m, 1])))'),
  "long-keys": returning('Object.fromEntries(times(120, (n) => ["x".repeat(16_400) + (1000 + n), 1]))'),

  arguments: calling(
    "await Promise.all(times(8, () => ctx.readArtifact(new Array(490_000).fill({}))));",
    "ARTIFACT_NOT_FOUND",
  ),
  "sql-parameters": calling(
    'await ctx.db.query("SELECT 1 IN (" + times(32_000, () => "?") + ")", times(32_000, () => new Uint8Array(1)));',
  ),
  "sql-rows": calling(
    'await ctx.db.query("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 200000) SELECT i, hex(zeroblob(25)) AS t FROM n");',
  ),
  vectors: calling(
    "await ctx.vectors.upsert(times(500, (n) => ({ id: String(n), vector: times(1536, Math.random) })));",
  ),

  artifacts: calling('return { artifacts: times(1000, (n) => ({ name: "a" + n, content: String(n) })) };'),
  metadata: calling(
    'const metadata = { text: "x".repeat(63_000) }; return { artifacts: times(200, (n) => ({ name: "a" + n, content: "", metadata })) };',
    undefined,
    18,
  ),
  "metadata-parts": calling(
    'const metadata = { list: new Array(2400).fill({}) }; return { artifacts: times(200, (n) => ({ name: "a" + n, content: "", metadata })) };',
  ),
  // It lists what `metadata` has stored.
  graph: calling("await ctx.artifactGraph();", REFUSED),

  "manifest-1mib": loading(`tags: [${"a,".repeat(500_000)}]`, true),
  manifest: loading(times(4_000, (n) => `  - { id: c${n}, description: ${"word ".repeat(44)}}`).join("\n")),

  // Their first step fails, which ends the run.
  contract: running(stepsOf(10_000), "throw new Error()", fails),
  sweep: running([`  - { id: s, capability: go, for_each: [${"{},".repeat(99_000)}] }`], "throw new Error()", fails),
  "contract-faults": running(stepsOf(10_000, "absent"), "", (run) => assert.rejects(run, { code: "INVALID_CONTRACT" })),
  "large-step": running(stepsOf(1), 'return { observations: { value: "x".repeat(15_000_000) } };', succeeds),
  report: running(stepsOf(500), "return { observations: { value: times(5000, Math.random) } };", succeeds),

  api: answering(95_000),
  "api-refused": answering(250_000, REFUSED),
  async "tool-text"({ kernel }) {
    // Only a plugin that has names is a tool.
    const { id } = await kernel.plugins.install({ files: files("") });
    await kernel.plugins.enable(id);
    const text = JSON.stringify({ value: new Array(5_000_000).fill({}) });
    return async () => {
      assert.equal((await kernel.callTool("go", text)).error?.code, REFUSED);
      await kernel.plugins.remove(id);
    };
  },
  async "file-list"({ kernel, scratch }) {
    const folder = mkdtempSync(join(scratch, "files-"));
    for (let n = 0; n < 200_000; n++) writeFileSync(join(folder, `${n}`), "");
    const grants = [{ permission: "file_read", targets: [folder] }];
    const plugin = await kernel.plugins.load({ files: files(`await ctx.files.list("${folder}");`) }, { grants });
    return async () => {
      assert.equal((await plugin.call("go", {}, { userId: "sender" })).error, undefined);
      await plugin.unload();
    };
  },
};
