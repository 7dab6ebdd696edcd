// A wrapped MCP server as a plugin. Nobody writes its manifest: the kernel makes it from what the server lists.
import * as z from "zod";
import { GloveboxError } from "../errors.ts";
import { type Limits, limitExceeded } from "../limits.ts";
import type { JsonObject } from "../values/json.ts";
import { escaped } from "../values/text.ts";
import type { ToolFields } from "./capability.ts";
import { readJsonSchema } from "./json-schema.ts";
import type { Capability, Manifest } from "./manifest.ts";
import { canonical } from "./schema.ts";
import { data } from "./shape.ts";
import { quote } from "./wording.ts";

/** A tool as its server defines it. */
export type ToolDefinition = ToolFields & { inputSchema: JsonObject };

const MAX_NAME_LENGTH = 128;
const objectSchema = z.looseObject({
  type: z.literal("object"),
  properties: z.record(z.string(), z.union([data, z.boolean()])).optional(),
  required: z.array(z.string()).optional(),
});
const hint = z.boolean().optional();
// Clients refuse a whole list, with every other plugin's tools, over one definition of another form.
const TOOL = z.object({
  name: z.string().min(1).max(MAX_NAME_LENGTH),
  title: z.string().optional(),
  description: z.string().optional(),
  inputSchema: objectSchema,
  outputSchema: objectSchema.optional(),
  annotations: z
    .looseObject({
      ...{ title: z.string().optional(), readOnlyHint: hint, destructiveHint: hint },
      ...{ idempotentHint: hint, openWorldHint: hint },
    })
    .optional(),
});

/** Keeps the fields that clients are given, as the server wrote them. Throws `LOAD_FAILED` for a faulty definition. */
export function readTools(listed: unknown[], limits: Limits): ToolDefinition[] {
  if (JSON.stringify(listed).length > limits.documentBytes) {
    throw limitExceeded("Its tools' definitions are too large", limits, "documentBytes");
  }
  const tools = new Map<string, ToolDefinition>();
  for (const given of listed) {
    const fields = Object.entries(Object(given)).filter(
      ([key, value]) => Object.hasOwn(TOOL.shape, key) && value !== null,
    );
    const tool = Object.fromEntries(fields) as ToolDefinition;
    // Many servers leave this out for a tool that takes nothing.
    tool.inputSchema = { type: "object", ...tool.inputSchema };
    const issue = TOOL.safeParse(tool).error?.issues[0];
    const fault = issue ? `${issue.path.join(".")}: ${issue.message}` : tools.has(tool.name) && "it is listed twice";
    if (fault) throw new GloveboxError("LOAD_FAILED", `Its tool ${quote(tool.name)} is not valid MCP (${fault}).`);
    // The official client compiles each one as it lists them, and fails if it cannot.
    if (tool.outputSchema && readJsonSchema(tool.outputSchema).faults.length > 0) delete tool.outputSchema;
    tools.set(tool.name, tool);
  }
  return [...tools.values()];
}

/** What the digest is the hash of. The operator's other decisions are no part of it. */
export function pinnedText({ files, command }: NonNullable<Manifest["server"]>, tools: ToolDefinition[]): string {
  return canonical({ files, command, tools: tools.toSorted((a, b) => (a.name < b.name ? -1 : 1)) });
}

/** The manifest with these tools as its capabilities, less those that the operator has left out. */
export function withTools(manifest: Manifest, tools: ToolDefinition[]): Manifest {
  const only = manifest.server?.only;
  const offered = tools.filter(({ name }) => !only || only.includes(name));
  const capabilities = offered.map(({ inputSchema, ...tool }): Capability => {
    const id = `${manifest.id}.${tool.name.replace(/[^\w.:-]/g, "_")}`;
    return {
      ...{ id, description: tool.description?.trim() || tool.title?.trim() || id, jsonSchema: inputSchema, tool },
      ...{ aliases: [], inputSchema: [], inputGuidance: "", artifactInputs: {}, artifactOutputs: [], metrics: [] },
      ...{ usage: [], diagnostics: [], failureCodes: {}, generatesTargets: false },
    };
  });
  const ids = new Set<string>();
  const twin = capabilities.find(({ id }) => ids.size === ids.add(id).size);
  if (twin) throw new GloveboxError("LOAD_FAILED", `Two of its tools would be ${twin.id}. Choose one with --tool.`);
  return { ...manifest, capabilities };
}

export function toolsOf({ capabilities }: Pick<Manifest, "capabilities">): ToolDefinition[] {
  return capabilities.flatMap(({ tool, jsonSchema = {} }) => (tool ? [{ ...tool, inputSchema: jsonSchema }] : []));
}

/** One field of a tool that two lists define differently. `before` and `after` are JSON, and the server's words. */
export interface ToolChange {
  tool: string;
  field: string;
  before: string;
  after: string;
}

/** JSON with invisible characters as escapes. A model reads them, so the operator must see them too. */
function spelledOut(value: unknown): string {
  return canonical(value ?? null).replace(/\p{Default_Ignorable_Code_Point}/gu, escaped);
}

/** A tool that only one list has is no change: none is offered that was not pinned. */
export function changedTools(pinned: ToolDefinition[], listed: ToolDefinition[]): ToolChange[] {
  const byName = new Map(listed.map((tool) => [tool.name, tool]));
  return pinned.flatMap((old) => {
    const next = byName.get(old.name) ?? old;
    return (Object.keys(TOOL.shape) as (keyof ToolDefinition)[])
      .map((field) => ({
        tool: old.name,
        field,
        before: spelledOut(old[field]),
        after: spelledOut(next[field]),
      }))
      .filter(({ before, after }) => before !== after);
  });
}

/** `wanted`, unless other code has it: then with a count after it, as in `1.2.0+2`. Known code keeps its version. */
export function freeVersion(wanted: string, digest: string, installed: { version: string; digest: string }[]): string {
  const [base = wanted] = wanted.split("+");
  let version = base;
  for (let count = 2; installed.some((each) => each.version === version); count++) version = `${base}+${count}`;
  return installed.find((each) => each.digest === digest)?.version ?? version;
}
