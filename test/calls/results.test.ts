import { describe, expect } from "vitest";
import { EVERY_RUNTIME, testIn } from "../support/jail.ts";
import { codeFor, open, plugin } from "../support/kernel.ts";

const file = (more = "") => `{ "name": "a.txt", "content": "a", ${more} }`;

/** What `execute` returns, and a part of the message that refuses it. Where Python differs, its own comes last. */
const REFUSED = [
  ["42", "must return a"],
  ['{ "observation": {} }', "observations"],
  ['{ success: true, error: "x" }', "cannot also have an error", 'PluginResult(success=True, error="x")'],
  ["{ success: false }", "must have an error", "PluginResult(success=False)"],
  ['{ "metrics": { "other": 1 } }', "not declared"],
  ['{ "metrics": { "mean": 1, "MEAN": 2 } }', "MEAN"],
  ['{ "metrics": { "mean": "1" } }', "must be a number"],
  ["{ metrics: { mean: NaN } }", "metrics.mean", 'PluginResult(metrics={"mean": float("nan")})'],
  ["{ observations: { a: [new Map()] } }", "observations.a[0]", 'PluginResult(observations={"a": [set()]})'],
  ["{ observations: { a: 1n } }", "observations.a", 'PluginResult(observations={"a": 2**64 + 1})'],
  ["{ observations: { a: new Uint8Array(2) } }", "artifact", 'PluginResult(observations={"a": bytes(2)})'],
  [
    "(() => { const a = {}; a.self = a; return { observations: a }; })()",
    "observations.self",
    "(a := {}).update(self=a) or PluginResult(observations=a)",
  ],
  ["{ resourceUsage: { rows: -1 } }", "0 or more", 'PluginResult(resource_usage={"rows": -1})'],
  ["{ resourceUsage: { rows: true } }", "0 or more", 'PluginResult(resource_usage={"rows": True})'],
  [`{ "artifacts": [${file()}, ${file()}] }`, "Two artifacts are named"],
  ['{ "artifacts": [{ "name": "../a.txt", "content": "" }] }', "name"],
  ['{ "artifacts": [{ "name": "a.txt", "content": 5 }] }', "content"],
  [`{ "artifacts": [${file('"kind": "other"')}] }`, "artifact_outputs"],
  [`{ "artifacts": [${file('"type": "picture"')}] }`, "type"],
  [`{ "artifacts": [${file('"parentNames": ["b.txt"]')}, { "name": "b.txt", "content": "" }] }`, "no earlier artifact"],
];

describe.each(EVERY_RUNTIME)("%s", (runtime) => {
  const code = codeFor(runtime);
  const test = testIn(runtime);

  test("a result that breaks a rule is refused with its cause, and nothing of it is stored", async () => {
    const handlers = REFUSED.map(([value, , python = value], n) => [
      `c${n}`,
      { body: `return ${code(value, python)};`, metrics: ["mean"] },
    ]);
    const kernel = await open({ plugins: [plugin("rules", Object.fromEntries(handlers), { runtime })] });
    for (const [n, [value, words]] of REFUSED.entries()) {
      // A new user for each ten, since the eleventh failure would trip the plugin.
      const { error } = await kernel.call(`c${n}`, {}, { userId: `u${Math.floor(n / 10)}` });
      expect(error, value).toMatchObject({ code: "INVALID_RESULT", message: expect.stringContaining(words) });
    }
    expect((await kernel.inspect.artifacts()).items).toEqual([]);
  });

  test("a whole result comes back with the kernel's own lineage and defaults", async () => {
    const body = `
      console.warn("careful", { n: 1 });
      const parts = (async function* () { yield new Uint8Array([1]); yield new Uint8Array([2]); })();
      return { metrics: { mean: 2 }, observations: { when: new Date(0), gone: undefined }, resourceUsage: { rows: 3 }, artifacts: [
        { name: "data.json", type: "dataset", content: await ctx.resolvedArtifacts.table.bytes(), metadata: { v: 1 } },
        { name: "model", kind: "summary", content: parts, parentNames: ["data.json"] },
      ] };`;
    const python = `import logging
      logging.warning("careful { n: %d }", 1)
      when = "1970-01-01T00:00:00.000Z"
      return PluginResult(metrics={"mean": 2}, observations={"when": when}, resource_usage={"rows": 3}, artifacts=(
        PluginArtifact("data.json", ArtifactType.DATASET, await ctx.resolved_artifacts["table"].bytes(), {"v": 1}),
        PluginArtifact("model", kind="summary", content=iter([b"\\1", b"\\2"]), parent_names=("data.json",)),
      ))`;
    const make = {
      body: code(body, python),
      metrics: ["mean"],
      artifact_inputs: { table: { kind: "table" } },
      artifact_outputs: ["summary"],
    };
    const kernel = await open({ plugins: [plugin("maker", { make }, { runtime })] });
    const table = await kernel.artifacts.put({ name: "t.csv", kind: "table", content: "é,1" });
    const result = await kernel.call("make", {}, { artifacts: { table: table.id } });
    expect(result).toMatchObject({ success: true, metrics: { mean: 2 }, resourceUsage: { rows: 3 } });
    expect(result.observations).toEqual({ when: "1970-01-01T00:00:00.000Z" });
    expect(result.logs).toMatchObject([{ plugin: "maker", level: "warn", message: "careful { n: 1 }" }]);
    const [data, model] = result.artifacts;
    expect(data).toMatchObject({
      sha256: table.sha256,
      mediaType: "application/json",
      metadata: { v: 1 },
      parents: [table.id],
    });
    expect(model).toMatchObject({ type: "other", kind: "summary", visibility: "research", size: 2 });
    expect(model.parents.toSorted()).toEqual([table.id, data.id].sort());
    expect([...(await kernel.artifacts.read(model.id))]).toEqual([1, 2]);
  });

  test("output_schema checks the observations", async () => {
    const give = {
      input_schema: { value: "object" },
      output_schema: { n: "integer" },
      body: 'return { "observations": inputs["value"] };',
    };
    const kernel = await open({ plugins: [plugin("giver", { give }, { runtime })] });
    expect((await kernel.call("give", { value: { n: 1 } })).success).toBe(true);
    expect((await kernel.call("give", { value: { n: 1.5 } })).error.code).toBe("INVALID_RESULT");
  });

  test("ctx has the caller's context, its defaults, the operator's settings and the assets", async () => {
    const body = `const { query, userId, sessionId, runId, traceId, maxTokens, metadata, config } = ctx;
      ctx.progress(0.5, "half");
      return { observations: { query, userId, sessionId, runId, traceId, maxTokens, metadata, config, started } };`;
    const python = `ctx.progress(0.5, "half")
      return {"observations": dict(query=ctx.query, userId=ctx.user_id, sessionId=ctx.session_id, runId=ctx.run_id,
        traceId=ctx.trace_id, maxTokens=ctx.max_tokens, metadata=ctx.metadata, config=ctx.config, started=sys.started)}`;
    const path = plugin(
      "teller",
      { tell: code(body, python) },
      {
        ...{ runtime, assets: ["*.txt"], files: { "word.txt": "hello" }, top: code("let started;", "") },
        methods: code(
          'async start({ config, asset }) { started = config.greeting + new TextDecoder().decode(await asset("word.txt")); }',
          'def start(self, ctx): sys.started = ctx.config["greeting"] + ctx.asset("word.txt").decode()',
        ),
      },
    );
    const kernel = await open({ plugins: [{ path, config: { custom: { greeting: ">" } } }] });
    const always = { config: { greeting: ">" }, started: ">hello", runId: "" };
    const defaults = { query: "", userId: "", sessionId: "", traceId: "", maxTokens: 2048, metadata: {} };
    expect((await kernel.call("tell")).observations).toEqual({ ...always, ...defaults });
    const given = { query: "q", userId: "u", sessionId: "s", traceId: "t", maxTokens: 5, metadata: { a_b: [1] } };
    const progress = [];
    const result = await kernel.call("tell", {}, { ...given, onProgress: (...args) => progress.push(args) });
    expect(result.observations).toEqual({ ...always, ...given });
    expect(progress).toEqual([[0.5, "half"]]);
  });
});

describe.each(EVERY_RUNTIME)("%s", (runtime) => {
  const code = codeFor(runtime);
  testIn(runtime)("a large artifact arrives whole, read at once, streamed slowly, or left halfway", async () => {
    const body = `const { file } = ctx.resolvedArtifacts;
      for await (const _ of file.stream()) break;
      async function* slowly() { for await (const chunk of file.stream()) { await new Promise((r) => setTimeout(r, 3)); yield chunk; } }
      return { artifacts: [{ name: "whole", content: await file.bytes() }, { name: "streamed", content: slowly() }] };`;
    const python = `file = ctx.resolved_artifacts["file"]
      async for _ in file.stream(): break
      async def slowly():
          async for chunk in file.stream(): await asyncio.sleep(0.003); yield chunk
      return {"artifacts": [{"name": "whole", "content": await file.bytes()}, {"name": "streamed", "content": slowly()}]}`;
    const kernel = await open({
      plugins: [plugin("copier", { copy: { body: code(body, python), artifact_inputs: { file: {} } } }, { runtime })],
    });
    // Every chunk differs from every other.
    const content = new Uint8Array(new Uint32Array(2_400_001).map((_, at) => at).buffer);
    const { id, sha256 } = await kernel.artifacts.put({ name: "large", content });
    const { artifacts, logs } = await kernel.call("copy", {}, { artifacts: { file: id } });
    expect(artifacts.map((each) => each.sha256)).toEqual([sha256, sha256]);
    expect(logs).toEqual([]);
  });
});

describe.each(["isolate", "worker"] as const)("%s", (runtime) => {
  testIn(runtime)("bytes() gives an artifact of any size, in a buffer that holds nothing else", async () => {
    const body = `const bytes = await ctx.resolvedArtifacts.file.bytes();
      return { observations: { size: bytes.buffer.byteLength }, artifacts: [{ name: "copy", content: bytes }] };`;
    const copy = { body, artifact_inputs: { file: {} } };
    const kernel = await open({ plugins: [plugin("copier", { copy }, { runtime })] });
    for (const size of [0, 1, 64, 65, 2 ** 20, 2 ** 20 + 1, 5 * 2 ** 20]) {
      const content = new Uint8Array(size).map((_, at) => at % 251);
      const { id, sha256 } = await kernel.artifacts.put({ name: "file", content });
      const result = await kernel.call("copy", {}, { artifacts: { file: id } });
      expect(result).toMatchObject({ observations: { size }, artifacts: [{ sha256 }] });
    }
  });
});
