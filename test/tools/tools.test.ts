import fc from "fast-check";
import { expect, test } from "vitest";
import { readArguments } from "../../host/tools/arguments.ts";
import { describeTool, TOOL_FORMATS } from "../../host/tools/describe.ts";
import { toolName } from "../../host/tools/names.ts";
import { DEFAULT_LIMITS } from "../../src/limits.ts";
import { EVALUATOR, manifestWith, refusal } from "../formats/support.ts";

function tool(format, capability, plugin = {}) {
  const manifest = manifestWith(plugin, capability);
  return describeTool(manifest, manifest.capabilities[0], format);
}
const schemaOf = (tool) => tool.function?.parameters ?? tool.parameters ?? tool.input_schema ?? tool.inputSchema;

test("tool names are readable, and stay as they are", () => {
  expect(["web_search", "web-search", "a.b", "a_b"].map(toolName)).toEqual(["web_search", "web-search", "a__b", "a_b"]);
  expect(toolName("lab.solver:run")).toMatch(/^lab_solver_run--[\da-f]{16}$/);
});

test("tool names are valid and distinct, even for an id that copies another's tool name", () => {
  const tail = fc.string({ unit: fc.constantFrom(..."a._:-"), maxLength: 5 });
  const id = fc.tuple(fc.constantFrom("a", "a".repeat(62), "a".repeat(100)), tail).map((parts) => parts.join(""));
  fc.assert(
    fc.property(fc.array(id, { minLength: 100, maxLength: 100 }), (chosen) => {
      const ids = [...new Set([...chosen, ...chosen.map(toolName)])];
      const names = ids.map(toolName);
      expect(names.filter((name) => !/^[a-zA-Z0-9_-]{1,64}$/.test(name))).toEqual([]);
      expect(new Set(names).size).toBe(ids.length);
    }),
    { seed: 1, numRuns: 30 },
  );
});

test.each(TOOL_FORMATS)("in %s, a tool with no inputs has an object schema", (format) => {
  expect(schemaOf(tool(format, {}))).toStrictEqual({ type: "object", properties: {}, required: [] });
});

test.each(TOOL_FORMATS)(
  "in %s, every array has items, every object properties, and artifacts are strings",
  (format) => {
    const row = { type: "object", properties: { cells: "array", n: { type: "integer", default: 1 } } };
    const input_schema = { any: "object", rows: { type: "array", items: row, required: false } };
    expect(schemaOf(tool(format, { input_schema, artifact_inputs: { table: "table" } }))).toStrictEqual({
      type: "object",
      properties: {
        any: { type: "object", description: "", properties: {} },
        rows: {
          type: "array",
          description: "",
          items: {
            type: "object",
            properties: { cells: { type: "array", items: {} }, n: { type: "integer", default: 1 } },
            required: ["cells"],
          },
        },
        table: { type: "string", description: "The id of an artifact of kind table." },
      },
      required: ["any", "table"],
    });
  },
);

test("the description carries the guidance and the example", () => {
  const capability = { input_schema: { k: "integer" }, input_guidance: "k is odd.", example: { k: 3 } };
  expect(tool("openai-responses", capability)).toMatchObject({
    type: "function",
    name: "stats__describe",
    description: 'Describes a column. | Inputs: k is odd. | Example: {"k":3}',
    strict: false,
  });
});

test("a long description fits OpenAI's limit, and still reaches the model", () => {
  const { description, parameters } = tool("openai", { input_guidance: `${"word ".repeat(300)}end` }).function;
  expect(description.length).toBeLessThanOrEqual(1024);
  expect(parameters.description).toMatch(/word end$/);
});

test("MCP gets the output schema, and hints that follow the permissions", () => {
  const pure = tool("mcp", { output_schema: { mean: "number" } });
  expect(pure.outputSchema.required).toEqual(["mean"]);
  expect(pure.annotations).toEqual({ readOnlyHint: true, openWorldHint: false });
  expect(tool("mcp", {}, { permissions: ["network_access"] }).annotations).toEqual({
    readOnlyHint: false,
    openWorldHint: true,
  });
  expect(tool("mcp", {}, { type: "action" }).annotations.readOnlyHint).toBe(false);
});

test("an evaluator takes only evaluation_id and artifacts", () => {
  const capability = { input_schema: { threshold: "number" }, artifact_inputs: { predictions: {} } };
  expect(Object.keys(tool("anthropic", capability, EVALUATOR).input_schema.properties)).toEqual([
    "evaluation_id",
    "predictions",
  ]);
});

test("an unknown format is refused", () => {
  expect(refusal("INVALID_INPUT", () => tool("antropic", {}))).toContain('Did you mean "anthropic"?');
});

test("an input whose name a provider would refuse gets a valid one, and arrives under its own", () => {
  const manifest = manifestWith({}, { input_schema: { "größe [cm]": "integer" }, artifact_inputs: { 表: {} } });
  const [capability] = manifest.capabilities;
  const [size, table] = describeTool(manifest, capability, "anthropic").input_schema.required;
  for (const name of [size, table]) expect(name).toMatch(/^[a-zA-Z0-9_.-]{1,64}$/);
  expect(readArguments(capability, JSON.stringify({ [size]: 3, [table]: "id1" }), DEFAULT_LIMITS)).toEqual({
    inputs: { "größe [cm]": 3 },
    artifacts: { 表: "id1" },
  });
});

test("arguments may be absent, and faulty ones get the cause", () => {
  const [capability] = manifestWith({}, { artifact_inputs: { table: {} } }).capabilities;
  for (const args of [undefined, null, "", "{}"])
    expect(readArguments(capability, args, DEFAULT_LIMITS)).toEqual({ inputs: {}, artifacts: {} });
  expect(refusal("INVALID_INPUT", () => readArguments(capability, "{", DEFAULT_LIMITS))).toContain("not JSON");
  expect(refusal("INVALID_INPUT", () => readArguments(capability, [], DEFAULT_LIMITS))).toContain("must be an object");
});
