import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { direct, sandboxed } from "glovebox/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { folder } from "../support/files.ts";
import { open, plugin } from "../support/kernel.ts";

const dir = plugin(
  "p",
  {
    shout: {
      ...{
        aliases: ["yell"],
        input_schema: { end: { type: "string", default: "!" } },
        artifact_inputs: { text: "words" },
      },
      body: `const loud = (await ctx.resolvedArtifacts.text.text()).toUpperCase() + inputs.end;
        const artifacts = [{ name: "a.txt", content: loud }, { name: "b.txt", content: new Blob([loud]).stream(), parentNames: ["a.txt"] }];
        return { observations: { capability, user: ctx.userId, greeting }, artifacts };`,
    },
    outside: `const { text } = await ctx.llm.complete({ messages: [{ role: "user", content: "hi" }], maxTokens: 9 });
      return { observations: { text, orders: await ctx.api("orders", { n: 2 }), kept: await ctx.memory.get("k") } };`,
    read: { input_schema: { id: "string" }, body: "await ctx.readArtifact(inputs.id);" },
    fails: 'return { error: { code: "MINE", message: "No." } };',
    throws: 'throw Object.assign(new Error("Boom"), { code: "MINE" });',
    undeclared: "return { metrics: { n: 1 } };",
    bytes: "return { observations: { b: new Uint8Array(1) } };",
    fetches: 'return { observations: { text: await (await fetch("http://127.0.0.1:1/")).text() } };',
    queries: 'return { observations: { rows: await ctx.db.query("SELECT 1") } };',
  },
  {
    ...{ permissions: ["llm_call", "user_data_access"], api: ["orders"], assets: ["hello.txt"] },
    ...{ top: "let greeting;", files: { "hello.txt": "Hello" } },
    methods:
      'async start({ config, asset }) { greeting = new TextDecoder().decode(await asset("hello.txt")) + config.to; }',
  },
);
const { default: code } = await import(join(dir, "index.ts"));
const standIns = {
  config: { to: ", you" },
  api: { orders: ({ n }, { userId }) => `${n} of ${userId}` },
  llm: ({ messages, maxTokens }) => `${messages[0].content} ${maxTokens}`,
};

async function opened(opening) {
  const tested = await opening;
  onTestFinished(() => tested.close());
  return tested;
}

describe.each([
  ["directly", () => opened(direct(code, dir, standIns))],
  ["in the sandbox", () => opened(sandboxed(dir, { ...standIns, grants: ["llm_call", "user_data_access"] }))],
])("%s", (_, open) => {
  test("a call has its defaults, config, assets and artifacts, in its own scope", async () => {
    const tested = await open();
    const { observations, artifacts } = await tested.call("yell", {}, { userId: "ann", artifacts: { text: "hi" } });
    expect(observations).toEqual({ capability: "shout", user: "ann", greeting: "Hello, you" });
    const [a, b] = artifacts;
    expect([await a.text(), await b.text(), a.mediaType, a.size]).toEqual(["HI!", "HI!", "text/plain", 3]);
    expect(b.parents.toSorted()).toEqual([...a.parents, a.id].sort());
    expect((await tested.call("read", { id: a.id }, { userId: "ann" })).success).toBe(true);
    expect((await tested.call("read", { id: a.id }, { userId: "bob" })).error.code).toBe("ARTIFACT_NOT_FOUND");
  });

  test("stand-ins answer for the model and the application", async () => {
    const result = await (await open()).call("outside", {}, { userId: "ann", memory: { get: (key) => `${key}!` } });
    expect(result.error).toBeUndefined();
    expect(result.observations).toEqual({ text: "hi 9", orders: "2 of ann", kept: "k!" });
  });

  test("each kind of failure has the kernel's code", async () => {
    const tested = await open();
    const cases = [
      [["nothing"], { code: "NOT_FOUND" }],
      [["shout"], { code: "INVALID_INPUT" }],
      [["shout", { edn: "" }, { artifacts: { text: "" } }], { code: "INVALID_INPUT" }],
      [["shout", {}, { artifacts: { text: { content: "", kind: "table" } } }], { code: "INVALID_INPUT" }],
      [["fails"], { code: "PLUGIN_FAILED", pluginCode: "MINE", message: "No." }],
      [["throws"], { code: "PLUGIN_THREW", pluginCode: "MINE", message: "Boom" }],
      [["undeclared"], { code: "INVALID_RESULT" }],
      [["bytes"], { code: "INVALID_RESULT" }],
    ];
    for (const [args, error] of cases) expect(await tested.call(...args)).toMatchObject({ success: false, error });
  });
});

test("a direct call reaches only stand-ins, and leaves the global fetch as it was", async () => {
  const real = globalThis.fetch;
  const bare = await opened(direct(code, dir));
  for (const name of ["fetches", "queries"]) expect((await bare.call(name)).error.message).toMatch(/has no stand-in/);
  const answering = (text) => opened(direct(code, dir, { ctx: { fetch: async () => new Response(text) } }));
  const both = await Promise.all(["a", "b"].map(async (text) => (await answering(text)).call("fetches")));
  expect(both.map(({ observations }) => observations.text)).toEqual(["a", "b"]);
  const withRows = await opened(direct(code, dir, { ctx: { db: { query: async () => [{ n: 1 }] } } }));
  expect((await withRows.call("queries")).observations).toEqual({ rows: [{ n: 1 }] });
  expect(globalThis.fetch).toBe(real);
});

test("the sandbox grants nothing by itself, and leaves no file behind", async () => {
  const [temporary, data] = [folder(), join(folder(), "data")];
  vi.stubEnv("TMPDIR", temporary).stubEnv("GLOVEBOX_DATA_DIR", data);
  onTestFinished(() => void vi.unstubAllEnvs());
  const tested = await sandboxed(dir, standIns);
  expect((await tested.call("outside")).error.code).toBe("PERMISSION_DENIED");
  expect(readdirSync(temporary)).not.toEqual([]);
  await tested.close();
  expect([readdirSync(temporary), existsSync(data)]).toEqual([[], false]);
});

test("the sandbox keeps a file of labels closed, as the user's own kernel does", async () => {
  const home = folder({ "labels.csv": "id,label\n1,canary\n2,b\n", "open.txt": "open" });
  const kernel = await open();
  const labels = { path: join(home, "labels.csv") };
  await kernel.evaluations.create({ id: "e", evaluator: "eval.classification", targets: { labels }, holdout: 0 });
  vi.stubEnv("GLOVEBOX_DATA_DIR", kernel.dataDir);
  onTestFinished(() => void vi.unstubAllEnvs());
  const read = {
    input_schema: { path: "string" },
    body: "return { observations: { text: await ctx.files.readText(inputs.path) } };",
  };
  const tested = await sandboxed(plugin("reader", { read }, { permissions: ["file_read"] }), {
    grants: [{ permission: "file_read", targets: [home] }],
  });
  onTestFinished(() => tested.close());
  expect((await tested.call("read", { path: join(home, "open.txt") })).observations).toEqual({ text: "open" });
  expect((await tested.call("read", labels)).error.message).toContain("is closed to every plugin");
});

test("a direct start() and stop() do not reach the real fetch either", async () => {
  const outcomes = [];
  const tryFetch = async () => void outcomes.push(await fetch("data:,reached").then(Boolean, ({ code }) => code));
  await tryFetch();
  await (await direct({ start: tryFetch, stop: tryFetch }, dir)).close();
  expect(outcomes).toEqual([true, "UNAVAILABLE", "UNAVAILABLE"]);
});

test("a direct start() that fails is reported, even if stop() then fails too", async () => {
  const failing = (message) => () => Promise.reject(new Error(message));
  const opening = direct({ start: failing("no model"), stop: failing("nothing to close") }, dir);
  await expect(opening).rejects.toMatchObject({ code: "LOAD_FAILED", message: expect.stringContaining("no model") });
});
