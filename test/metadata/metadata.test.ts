import { expect, test } from "vitest";
import {
  CostTier,
  PermissionType,
  PluginMetadata,
  PluginPriority,
  PluginStatus,
  SchemaProperty,
} from "../../src/metadata/index.ts";

const PING = { name: "ping", version: "1.0.0", author: "me", description: "Health check." };
const topK = new SchemaProperty({
  name: "top_k",
  type: "integer",
  description: "Max results",
  required: false,
  default: 5,
});
const search = new PluginMetadata({
  name: "web_search",
  version: "1.2.0",
  author: "acme",
  description: "Searches the web and returns ranked results.",
  capabilities: ["search", "retrieval"],
  tags: ["web", "search"],
  useCases: ["Find recent news", "Look up facts"],
  costTier: CostTier.CHEAP,
  costPerCallUsd: 0.0005,
  inputSchema: [new SchemaProperty({ name: "query", type: "string", description: "Search query" }), topK],
  permissions: [PermissionType.NETWORK_ACCESS],
});

test("each named value is its name in lower case, and priorities are numbers", () => {
  const entries = [PluginStatus, PermissionType, CostTier].map(Object.entries);
  expect(entries.map(({ length }) => length)).toEqual([7, 9, 4]);
  for (const [name, value] of entries.flat()) expect(value).toBe(name.toLowerCase());
  expect(PluginPriority).toEqual({ CRITICAL: 1000, HIGH: 100, NORMAL: 50, LOW: 10, BACKGROUND: 1 });
});

test("a property's JSON Schema has only what is set, falsy defaults included", () => {
  expect(topK.toJsonSchema()).toStrictEqual({ type: "integer", description: "Max results", default: 5 });
  expect(
    new SchemaProperty({ name: "a", type: "boolean", description: "", default: false }).toJsonSchema().default,
  ).toBe(false);
});

test("minimal metadata gets the defaults", () => {
  const ping = new PluginMetadata(PING);
  expect(ping).toMatchObject({
    costTier: "free",
    license: "MIT",
    minSystemVersion: "1.0.0",
    maxSystemVersion: "999.0.0",
  });
  expect(ping.createdAt).toBeInstanceOf(Date);
  expect(ping.toAnthropicTool().description).toBe("Health check.");
});

test("OpenAI and Anthropic get the same tool in their own shapes", () => {
  const name = "web_search";
  const description =
    "Searches the web and returns ranked results. | Use cases: Find recent news; Look up facts | Cost: cheap (~$0.0005/call)";
  const properties = {
    query: { type: "string", description: "Search query" },
    top_k: { type: "integer", description: "Max results", default: 5 },
  };
  const schema = { type: "object", properties, required: ["query"] };
  expect(search.toToolDescriptor()).toStrictEqual({
    type: "function",
    function: { name, description, parameters: schema },
  });
  expect(search.toAnthropicTool()).toStrictEqual({ name, description, input_schema: schema });
});

test.each([
  [{ version: "v1" }, /^Invalid semantic version: 'v1'$/],
  [{ version: "2.0.0-beta" }, "Invalid semantic version"],
  [{ name: " " }, "name cannot be empty"],
  [{ author: "" }, "author cannot be empty"],
  [{ description: "\n" }, "description cannot be empty"],
  [{ costTier: "cheep" }, 'Did you mean "cheap"?'],
  [{ use_cases: [] }, 'Did you mean "useCases"?'],
  [{ tags: "web" }, "must be an array"],
  [{ createdAt: "soon" }, "ISO text"],
])("metadata with %j is refused", (fields, message) => {
  expect(() => new PluginMetadata({ ...PING, ...fields })).toThrow(message);
});

test("versions compare as numbers, with both ends included", () => {
  const bounded = new PluginMetadata({ ...PING, minSystemVersion: "1.2.0", maxSystemVersion: "1.10.0" });
  const versions = ["1.1.9", "1.2", "1.9.0", "1.10.0", "1.10.1"];
  expect(versions.map((version) => bounded.isCompatibleWith(version))).toEqual([false, true, true, true, false]);
  expect(search.isCompatibleWith("1.0.0")).toBe(true);
});

test("a round trip through a dict loses nothing", () => {
  const rows = {
    name: "rows",
    type: "object",
    description: "",
    properties: { rowCount: { type: "integer", required: true } },
  };
  const full = new PluginMetadata({
    ...search,
    outputSchema: [rows],
    inputGuidance: "Be brief.",
    example: { top_k: 1 },
  });
  const dict = JSON.parse(JSON.stringify(full.toDict()));
  expect(dict).toMatchObject({
    cost_tier: "cheap",
    cost_per_call_usd: 0.0005,
    created_at: full.createdAt.toISOString(),
  });
  expect(PluginMetadata.fromDict(dict)).toStrictEqual(full);
});
