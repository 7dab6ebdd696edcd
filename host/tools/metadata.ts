import type { ArtifactInput, Capability, Manifest } from "../../src/formats/manifest.ts";
import type { Property, ValueSchema } from "../../src/formats/schema.ts";
import { KiB, MiB } from "../../src/limits.ts";
import { PluginMetadata, type SchemaPropertyFields } from "../../src/metadata/index.ts";
import type { JsonObject } from "../../src/values/json.ts";
import { cut } from "../../src/values/text.ts";
import { argumentName, toolName } from "./names.ts";

const EVALUATION_ID: Property = {
  name: "evaluation_id",
  type: "string",
  description: "The id of the evaluation to attempt.",
  required: true,
};

/** A capability as a model sees it. `folder` is where its files may come from. */
export function metadataOf(manifest: Manifest, capability: Capability, folder?: string): PluginMetadata {
  // The evaluation fixes an evaluator's inputs, and its observations stay private.
  const {
    inputSchema = [],
    jsonSchema,
    outputSchema,
    inputGuidance,
    example,
  }: Partial<Capability> = manifest.type === "evaluator" ? { inputSchema: [EVALUATION_ID] } : capability;
  const artifacts = Object.entries(capability.artifactInputs).map((entry) => artifactProperty(entry, folder));
  const inputs = [...inputSchema, ...artifacts];
  // A JSON Schema goes to the model unchanged, with its own names.
  const shown = jsonSchema ? String : argumentName;
  const deprecation = manifest.deprecated ? ` | Deprecated: ${sharedText(manifest, [manifest.deprecated]).join()}` : "";
  return new PluginMetadata({
    name: toolName(capability.id),
    // A wrapped server's may have a suffix.
    version: manifest.version.replace(/[-+].*/, ""),
    author: manifest.author,
    description: capability.description + deprecation,
    capabilities: [capability.id],
    tags: sharedText(manifest, manifest.tags),
    useCases: sharedText(manifest, manifest.useCases),
    costTier: manifest.costTier,
    costPerCallUsd: manifest.costPerCallUsd,
    inputSchema: inputs.map((property) => ({ ...toFields(property), name: argumentName(property.name) })),
    jsonSchema,
    outputSchema: outputSchema?.map(toFields),
    inputGuidance,
    example: example && Object.fromEntries(Object.entries(example).map(([name, value]) => [shown(name), value])),
    dependencies: sharedText(manifest, manifest.dependencies),
    requiredHooks: manifest.requiredHooks,
    permissions: manifest.permissions,
    minSystemVersion: manifest.minSystemVersion,
    maxSystemVersion: manifest.maxSystemVersion,
    homepage: manifest.homepage,
    license: manifest.license,
    createdAt: manifest.createdAt,
    updatedAt: manifest.updatedAt,
  });
}

function artifactProperty([name, { kind, required, description }]: [string, ArtifactInput], folder?: string): Property {
  const orPath = folder ? `, or the path of a file in ${folder}` : "";
  const what = `The id of an artifact${kind ? ` of kind ${kind}` : ""}${orPath}.`;
  return { name, type: "string", required, description: description ? `${what} ${description}` : what };
}

function toFields(property: Property): SchemaPropertyFields {
  const { items: _items, properties: _properties, ...rest } = property;
  return { ...rest, ...contents(property) };
}

/** OpenAI refuses an array with no `items` and an object with no `properties`. Empty ones allow anything. */
function contents({ type, items, properties = [] }: ValueSchema): Record<string, JsonObject> {
  if (type === "array") return { items: items ? nested(items) : {} };
  if (type !== "object") return {};
  return { properties: Object.fromEntries(properties.map(({ name, ...schema }) => [name, nested(schema)])) };
}

function nested(schema: ValueSchema): JsonObject {
  const { items: _items, properties: _properties, description, ...rest } = schema;
  return { ...rest, ...(description && { description }), ...contents(schema) };
}

const MAX_BYTES_EACH = 4 * KiB;
const MAX_BYTES_IN_ALL = MiB;
const MIN_BYTES = 16;

/**
 * A plugin's own texts are repeated for each of its capabilities, so a small manifest could make gigabytes of
 * descriptors or index. This gives as much of one field as each may have.
 */
export function sharedText({ capabilities }: Manifest, texts: readonly string[]): string[] {
  let room = Math.min(MAX_BYTES_EACH, Math.floor(MAX_BYTES_IN_ALL / capabilities.length));
  const kept: string[] = [];
  for (const text of texts) {
    if (room < MIN_BYTES) break;
    const part = cut(text, room);
    kept.push(part);
    room -= Buffer.byteLength(part) + 2;
  }
  return kept;
}
