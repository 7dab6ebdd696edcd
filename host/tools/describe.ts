import { GloveboxError } from "../../src/errors.ts";
import type { Capability, Manifest } from "../../src/formats/manifest.ts";
import { quote, suggest } from "../../src/formats/wording.ts";
import type { AnthropicTool, OpenAiTool, PermissionType, PluginMetadata } from "../../src/metadata/index.ts";
import { type ObjectSchema, toObjectSchema } from "../../src/metadata/schema-property.ts";
import { cut } from "../../src/values/text.ts";
import { metadataOf } from "./metadata.ts";
import { RESERVED_KEY } from "./names.ts";

export const TOOL_FORMATS = ["openai", "openai-responses", "anthropic", "mcp"] as const;
export type ToolFormat = (typeof TOOL_FORMATS)[number];

export type OpenAiResponsesTool = {
  type: "function";
  name: string;
  description: string;
  parameters: ObjectSchema;
  strict: false;
};

export type McpTool = {
  name: string;
  title: string;
  description: string;
  inputSchema: ObjectSchema;
  outputSchema?: ObjectSchema;
  annotations: { readOnlyHint: boolean; openWorldHint: boolean };
};

export interface ToolDescriptors {
  openai: OpenAiTool;
  "openai-responses": OpenAiResponsesTool;
  anthropic: AnthropicTool;
  mcp: McpTool;
}

type Writer<Tool> = (metadata: PluginMetadata, manifest: Manifest, capability: Capability) => Tool;

const WRITERS: { [Format in ToolFormat]: Writer<ToolDescriptors[Format]> } = {
  openai: toOpenAi,
  // Responses is strict unless told otherwise, and strict mode has no optional inputs or open objects.
  "openai-responses": (metadata) => ({ type: "function", ...toOpenAi(metadata).function, strict: false }),
  anthropic: (metadata) => metadata.toAnthropicTool(),
  mcp: toMcp,
};

/** A capability as a tool, in one provider's format. */
export function describeTool<Format extends ToolFormat>(
  manifest: Manifest,
  capability: Capability,
  format: Format,
  folder?: string,
): ToolDescriptors[Format] {
  checkToolFormat(format);
  return WRITERS[format](metadataOf(manifest, capability, folder), manifest, capability);
}

export function checkToolFormat(format: unknown): asserts format is ToolFormat {
  if (TOOL_FORMATS.some((known) => known === format)) return;
  throw new GloveboxError(
    "INVALID_INPUT",
    `There is no tool format ${quote(format)}. ${suggest(format, TOOL_FORMATS)}`,
  );
}

// Some OpenAI deployments refuse a whole request over one longer description.
const MAX_OPENAI_DESCRIPTION = 1024;

function toOpenAi(metadata: PluginMetadata): OpenAiTool {
  const tool = metadata.toToolDescriptor();
  const { description, parameters } = tool.function;
  if (description.length > MAX_OPENAI_DESCRIPTION) {
    // The schema's own description has no such limit, so the model still reads all of it.
    parameters.description = [description, parameters.description ?? []].flat().join("\n");
    tool.function.description = cut(description, MAX_OPENAI_DESCRIPTION);
  }
  return tool;
}

const REACHES_OUT: readonly PermissionType[] = [
  "network_access",
  "system_call",
  "user_data_access",
  "llm_call",
  "plugin_call",
];

function toMcp(metadata: PluginMetadata, { type, permissions }: Manifest, capability: Capability): McpTool {
  const { name, description, input_schema: inputSchema } = metadata.toAnthropicTool();
  // Its digest pins what a wrapped server says of a tool, and the client gets just that.
  if (capability.tool) return { ...structuredClone(capability.tool), name, inputSchema } as McpTool;
  const outputs = metadata.outputSchema.filter((property) => property.name !== RESERVED_KEY);
  return {
    name,
    title: capability.id,
    description,
    inputSchema,
    ...(metadata.outputSchema.length > 0 && { outputSchema: toObjectSchema(outputs) }),
    // Clients skip their prompts on these hints, so they follow what the kernel enforces and not what a plugin claims.
    annotations: {
      readOnlyHint: type !== "action" && type !== "evaluator" && permissions.every((each) => each === "file_read"),
      openWorldHint: permissions.some((each) => REACHES_OUT.includes(each)),
    },
  };
}
