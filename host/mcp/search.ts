// Two tools that stand for a whole catalogue, so that it takes no room in the model's context.
import type { CallToolResult, ServerContext, Tool } from "@modelcontextprotocol/server";
import { errorInfo, GloveboxError } from "../../src/errors.ts";
import { withoutOptionalNulls } from "../../src/formats/json.ts";
import { compileInputs, type Property } from "../../src/formats/schema.ts";
import { quote } from "../../src/formats/wording.ts";
import { COST_TIERS, type CostTier } from "../../src/metadata/enums.ts";
import { SchemaProperty, type SchemaPropertyFields, toObjectSchema } from "../../src/metadata/schema-property.ts";
import type { JsonObject } from "../../src/values/json.ts";
import { callTool, runCode, toolError } from "./call.ts";
import type { Session } from "./session.ts";

const SEARCH_INPUTS = [
  { name: "query", type: "string", description: "A few words for what the tool should do.", required: true },
  { name: "limit", type: "integer", description: "The most tools to give.", required: false, default: 5 },
  {
    name: "max_cost",
    type: "string",
    description: "The dearest tier to allow.",
    required: false,
    enum: [...COST_TIERS],
  },
] satisfies Property[];

const CALL_INPUTS = [
  { name: "name", type: "string", description: "A name that search_tools gave.", required: true },
  { name: "arguments", type: "object", description: "As that tool's inputSchema says.", required: false },
] satisfies Property[];

const CODE_INPUTS = [
  { name: "code", type: "string", description: "The body of an async TypeScript function.", required: true },
] satisfies Property[];

const RUN_CODE = `Runs a script that calls the tools that search_tools found, as \`await tools.NAME(args)\`. Only what it \
returns and logs comes back, so filter large results and pass them from tool to tool inside the script. It has no \
imports, network or files, and keeps nothing from one script to the next. Example:
const { rows } = await tools.orders__list({ year: 2025 });
return rows.filter((row) => row.late).length;`;

function schemaOf(inputs: SchemaPropertyFields[]): Tool["inputSchema"] {
  // OpenAI refuses an object with no `properties`.
  const filled = inputs.map((input) => (input.type === "object" ? { ...input, properties: {} } : input));
  return toObjectSchema(filled.map((input) => new SchemaProperty(input)));
}

function searchTool(gives: string): Tool {
  return {
    name: "search_tools",
    description: `Finds tools by keywords, and gives their ${gives}.`,
    inputSchema: schemaOf(SEARCH_INPUTS),
    annotations: { readOnlyHint: true, openWorldHint: false },
  };
}

function actingTool(name: string, description: string, inputs: SchemaPropertyFields[]): Tool {
  return {
    name,
    description,
    inputSchema: schemaOf(inputs),
    annotations: { readOnlyHint: false, openWorldHint: true },
  };
}

export const SEARCH_TOOLS = {
  call_tool: [
    searchTool("names and input schemas. Run one with call_tool"),
    actingTool("call_tool", "Runs a tool that search_tools found.", CALL_INPUTS),
  ],
  run_code: [
    searchTool("TypeScript declarations. Call them with run_code"),
    actingTool("run_code", RUN_CODE, CODE_INPUTS),
  ],
};

export async function callSearchTool(
  session: Session,
  name: string,
  args: unknown,
  context: ServerContext,
): Promise<CallToolResult> {
  try {
    if (name === "search_tools") return await search(session, checked(SEARCH_INPUTS, args));
    const { through } = session.options;
    if (name !== through) {
      throw new GloveboxError("NOT_FOUND", `There is no tool ${quote(name)}. Use search_tools, and then ${through}.`);
    }
    if (name === "run_code") return await runCode(session, checked(CODE_INPUTS, args).code as string, context);
    const inputs = checked(CALL_INPUTS, args);
    return await callTool(session, inputs.name as string, inputs.arguments, context);
  } catch (error) {
    return toolError(errorInfo(error));
  }
}

async function search({ kernel, who, options }: Session, inputs: JsonObject): Promise<CallToolResult> {
  const { query, limit: topK, max_cost: maxCost } = inputs as { query: string; limit: number; max_cost?: CostTier };
  const { files: _files, ...offer } = options.tools;
  const found = await kernel.select(query, { ...offer, ...who, topK, maxCost });
  const shown = { ...options.tools, capabilities: found.map(({ capability }) => capability) };
  if (options.through === "run_code") {
    const text = found.length > 0 ? kernel.declarations(shown) : "No tool matches. Try other words.";
    return { content: [{ type: "text", text }] };
  }
  const tools = kernel.tools("mcp", shown);
  return { content: [{ type: "text", text: JSON.stringify({ tools }) }], structuredContent: { tools } };
}

function checked(properties: Property[], args: unknown): JsonObject {
  const outcome = compileInputs(properties)(
    withoutOptionalNulls(args, { type: "object", description: "", properties }),
  );
  if ("faults" in outcome) throw new GloveboxError("INVALID_INPUT", outcome.faults.join("\n"));
  return outcome.value;
}
