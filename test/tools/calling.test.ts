import { expect, test } from "vitest";
import { TOOL_FORMATS, toolResult } from "../../host/kernel/index.ts";
import { toolName } from "../../host/tools/names.ts";
import { failedResult } from "../../src/values/result.ts";
import { cli, EVALUATOR, open, plugin } from "../support/kernel.ts";
import { PNG, PNG_BYTES, TOOLBOX_NAMES, toolbox } from "./support.ts";

const box = toolbox();
const who = { userId: "ada", sessionId: "1" };
const namesOf = (kernel, options) => kernel.tools("anthropic", options).map(({ name }) => name);

test("a bare kernel offers nothing, and evaluators only when the operator asks", async () => {
  const kernel = await open();
  for (const format of TOOL_FORMATS) expect(kernel.tools(format)).toEqual([]);
  expect(await kernel.select("classification accuracy")).toEqual([]);
  expect((await kernel.callTool("eval__classification", {})).error).toEqual({
    code: "NOT_FOUND",
    message: 'There is no tool "eval__classification". Use one of the tools that are offered.',
  });
  const include = ["evaluator"];
  expect(namesOf(kernel, { include })).toEqual([
    "eval__classification",
    "eval__code",
    "eval__probability",
    "eval__regression",
  ]);
  expect((await kernel.select("classification", { include }))[0].capability).toBe("eval.classification");
  expect((await kernel.callTool("eval__classification", {}, { include })).error.code).toBe("INVALID_INPUT");
});

test("executors and reasoners are withheld, and a maker of hidden answers is never a tool", async () => {
  const maker = plugin("acme.maker", { make: { body: "", generates_targets: true } }, EVALUATOR);
  const others = ["executor", "reasoner"].map((type) => plugin(`acme.${type}`, { [`my_${type}`]: "" }, { type }));
  const kernel = await open({ plugins: [{ path: maker, trust: true }, ...others] });
  expect(namesOf(kernel)).toEqual([]);
  const include = ["evaluator", "executor", "reasoner"];
  expect(namesOf(kernel, { include })).toEqual(expect.arrayContaining(["my_executor", "my_reasoner"]));
  expect(namesOf(kernel, { include })).not.toContain("make");
  expect((await kernel.callTool("make", {}, { include })).error.code).toBe("NOT_FOUND");
});

test("calls arrive under each tool's name, whatever else is loaded, with or without arguments", async () => {
  const echo = (id, name) => plugin(id, { [name]: "return { observations: { capability } };" });
  const alone = await open({ plugins: [echo("one", "a.b")] });
  const kernel = await open({ plugins: [echo("two", "a_b"), echo("one", "a.b"), echo("three", "lab.solver:run")] });
  const tools = kernel.tools("mcp");
  expect(tools).toHaveLength(3);
  expect(tools).toContainEqual(alone.tools("mcp")[0]);
  for (const { name, title } of tools) {
    for (const args of [undefined, "", "{}", {}]) {
      expect((await kernel.callTool(name, args)).observations).toEqual({ capability: title });
    }
  }
});

test("capabilities narrows and orders what is offered, and callTool keeps to it", async () => {
  const kernel = await open({ plugins: [box] });
  const capabilities = ["box.write", "gone", "box.add"];
  expect(namesOf(kernel, { capabilities })).toEqual(["box__write", "box__add"]);
  expect((await kernel.callTool("box__add", '{"a":1}', { capabilities })).observations).toEqual({ sum: 2 });
  expect((await kernel.callTool("box__draw", {}, { capabilities })).error.code).toBe("NOT_FOUND");
  expect((await kernel.callTool("box__add", { a: 1 }, { userID: "ada" })).error.message).toContain('"userId"');
});

test("a model passes an artifact by id, only within its scope", async () => {
  const kernel = await open({ plugins: [box] });
  const [{ id }] = (await kernel.callTool("box__write", { text: "mine" }, who)).artifacts;
  expect((await kernel.callTool("box__read", { file: id }, who)).observations).toEqual({ text: "mine" });
  const other = { ...who, sessionId: "2" };
  const { error } = await kernel.callTool("box__read", { file: id }, other);
  expect(error.code).toBe("ARTIFACT_NOT_FOUND");
  expect((await kernel.callTool("box__read", { file: "0".repeat(32) }, other)).error).toEqual(error);
  const fixed = await kernel.callTool("box__read", { file: "other" }, { ...who, artifacts: { file: id } });
  expect(fixed.observations).toEqual({ text: "mine" });
});

test("one INVALID_INPUT lists every fault, in inputs and artifacts alike", async () => {
  const input_schema = { k: "integer", mode: { type: "string", enum: ["fast"] }, name: "string" };
  const artifact_inputs = { missing: {}, typed: { kind: "table" }, numeric: {}, unknown: { required: false } };
  const kernel = await open({
    plugins: [plugin("acme.strict", { strict: { body: "", input_schema, artifact_inputs } })],
  });
  const failures = [];
  kernel.on("plugin.failed", ({ error }) => failures.push(error.code));
  const { id } = await kernel.artifacts.put({ name: "a.txt", kind: "note", content: "" });
  const args = { k: "3", mode: "slow", extra: 1, typed: id, numeric: 4, unknown: "nope" };
  const { error } = await kernel.callTool("strict", args);
  expect(error.code).toBe("INVALID_INPUT");
  expect(error.message.split("\n")).toHaveLength(8);
  for (const name of [...Object.keys(args), "name", "missing"]) expect(error.message).toContain(name);
  expect(failures).toEqual(["INVALID_INPUT"]);

  const table = (await kernel.artifacts.put({ name: "t.csv", kind: "table", content: "" })).id;
  const mended = { k: 3, mode: "fast", name: "", missing: id, typed: table, numeric: id };
  expect((await kernel.callTool("strict", mended)).success).toBe(true);
  expect((await kernel.callTool("strict", { ...mended, unknown: "nope" })).error.code).toBe("ARTIFACT_NOT_FOUND");
  expect((await kernel.callTool("strict", "{k:")).error.message).toContain("not JSON");
});

test("a reply carries the result and its image in each provider's shape", async () => {
  const result = await (await open({ plugins: [box] })).callTool("box__draw");
  const [{ id, size }] = result.artifacts;
  const text = JSON.stringify({ artifacts: [{ id, name: "dot.png", kind: null, mediaType: "image/png", size }] });
  const url = `data:image/png;base64,${PNG}`;
  expect(toolResult(result, "openai", "c1")).toEqual([
    { role: "tool", tool_call_id: "c1", content: text },
    { role: "user", content: [expect.objectContaining({ type: "text" }), { type: "image_url", image_url: { url } }] },
  ]);
  expect(toolResult(result, "openai-responses", "c1")).toEqual({
    ...{ type: "function_call_output", call_id: "c1" },
    output: [
      { type: "input_text", text },
      { type: "input_image", image_url: url, detail: "auto" },
    ],
  });
  expect(toolResult(result, "anthropic", "c1")).toEqual({
    ...{ type: "tool_result", tool_use_id: "c1", is_error: false },
    content: [
      { type: "text", text },
      { type: "image", source: { type: "base64", media_type: "image/png", data: PNG } },
    ],
  });
});

test("an image stays with its artifact when the application edits the result", async () => {
  const result = await (await open({ plugins: [box] })).callTool("box__draw");
  const types = (edited) => toolResult(edited, "anthropic").content.map(({ type }) => type);
  expect(types({ ...result, metrics: { added: 1 } })).toEqual(["text", "image"]);
  result.artifacts = [];
  expect(types(result)).toEqual(["text"]);
});

test("only real images of a size that providers take are shown, under their true type", async () => {
  const body = `const large = new Uint8Array(4e6); large.set(${PNG_BYTES});
    return { artifacts: [{ name: "fake.png", content: "text" }, { name: "large.png", content: large },
      { name: "drawing.svg", content: "<svg/>" }, { name: "misnamed.jpg", content: ${PNG_BYTES} }] };`;
  const result = await (await open({ plugins: [plugin("acme.art", { art: body })] })).callTool("art");
  const { content } = toolResult(result, "mcp");
  expect(content.filter(({ type }) => type === "image")).toEqual([{ type: "image", mimeType: "image/png", data: PNG }]);
  expect(content.filter(({ type }) => type === "resource_link")).toHaveLength(4);
});

test("a reply leaves out logs, stacks and the kernel's own faults", async () => {
  const thrower = plugin("acme.thrower", { fail: "console.log('for the operator'); throw new Error('No.');" });
  const result = await (await open({ plugins: [thrower] })).callTool("fail");
  expect(JSON.stringify(result)).toMatch(/(?=.*for the operator)(?=.*index\.ts)/);
  const { content, is_error } = toolResult(result, "anthropic");
  expect([is_error, content]).toEqual([true, [{ type: "text", text: `PLUGIN_THREW: ${result.error.message}` }]]);
  const internal = failedResult({ code: "INTERNAL", message: "EIO in /srv/data" });
  expect(JSON.stringify(toolResult(internal, "openai"))).not.toContain("/srv");
});

test("the commands tools and select print descriptors and matches", async () => {
  const flags = ["--data-dir", (await open({ engine: false })).dataDir, "--plugin", box];
  const [mcp, openai, plain, found, wrong] = await Promise.all(
    [
      ["tools", "--format", "mcp"],
      ["tools", "--json"],
      ["tools"],
      ["select", "two numbers", "--max-cost", "free", "--json"],
      ["select", "add", "--max-cost", "chep"],
    ].map((args) => cli([...args, ...flags])),
  );
  expect(mcp.json[0]).toMatchObject({ name: "box__add", inputSchema: { required: ["a"] } });
  expect(openai.json.map((tool) => tool.function.name)).toEqual([...TOOLBOX_NAMES, toolName("lab.solver:run")]);
  expect(plain.stdout).toContain("box__add\tAdds two numbers.\n");
  expect(found.json).toEqual([{ capability: "box.add", score: expect.any(Number) }]);
  expect(wrong).toMatchObject({ status: 2, stderr: expect.stringContaining('Did you mean "cheap"?') });
});

const ECHO = {
  body: "return { observations: { inputs } };",
  artifact_inputs: { file: { required: false } },
  input_schema: {
    id: { type: "integer", required: false },
    size: { type: "number", default: 1 },
    text: { type: "string", required: false },
    free: { type: "object", required: false },
    rows: {
      ...{ type: "array", required: false },
      items: { type: "object", properties: { key: "string", note: { type: "string", required: false } } },
    },
  },
};

test("an integer that JavaScript would round is refused, as text, already parsed, or in --input", async () => {
  const path = plugin("acme.echo", { echo: ECHO });
  const kernel = await open({ plugins: [path] });
  const ID = "2574604874062343519";
  for (const text of [`{"id":${ID}}`, `{"size":-${ID}}`, `{"free":{"a":["\\"",${ID}]}}`, '{"id":9007199254740993}']) {
    for (const args of [text, JSON.parse(text)]) {
      const { error } = await kernel.callTool("echo", args);
      expect(error).toMatchObject({ code: "INVALID_INPUT", message: expect.stringContaining("type: string") });
    }
  }
  const exact = `{"id":9007199254740991,"size":2.5e18,"text":"\\"${ID}","free":{"a":0.1234567890123456789,"b":6.02214076e23}}`;
  expect((await kernel.callTool("echo", exact)).observations.inputs).toEqual(JSON.parse(exact));
  const typed = await cli(["call", "echo", "--input", `{"id":${ID}}`, "--plugin", path, "--data-dir", kernel.dataDir]);
  expect(typed).toMatchObject({ status: 2, stderr: expect.stringContaining(`--input has the integer ${ID}`) });
});

test("a large quantity in JSON text is taken as it was written, with an exponent or in full", async () => {
  const kernel = await open({ plugins: [plugin("acme.echo", { echo: ECHO })] });
  const sizes = ["1.2345678901234568e+18", "602214076000000000000000", "-1000000000000000000000.0", "9007199254740994"];
  for (const size of sizes) {
    const { observations, error } = await kernel.callTool("echo", `{"size":${size}}`);
    expect([error, observations.inputs]).toEqual([undefined, { size: Number(size) }]);
  }
  for (const id of ["2574604874062343519.0", "602214076000000000000001", "9999999999999999999", "9".repeat(400)]) {
    expect((await kernel.callTool("echo", `{"id":${id}}`)).error.message).toContain("cannot hold exactly");
  }
});

test("a model's null for an optional argument means absent, at any depth, and stays where the schema admits it", async () => {
  const kernel = await open({ plugins: [plugin("acme.echo", { echo: ECHO })] });
  const args = { id: null, size: null, file: null, free: { a: null }, rows: [{ key: "k", note: null }] };
  const { observations } = await kernel.callTool("echo", args);
  expect(observations.inputs).toEqual({ size: 1, free: { a: null }, rows: [{ key: "k" }] });
  expect((await kernel.callTool("echo", { rows: [{ key: null }] })).error.message).toContain("a string, not null");
  expect((await kernel.call("echo", { id: null })).error.code).toBe("INVALID_INPUT");
});
