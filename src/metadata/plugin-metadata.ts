import { quote } from "../formats/wording.ts";
import type { JsonObject } from "../values/json.ts";
import { printable } from "../values/text.ts";
import { COST_TIERS, type CostTier, PERMISSIONS, type PermissionType } from "./enums.ts";
import { checkKeys, copiedJson, copiedList, filledText, invalid, oneOf } from "./fields.ts";
import { type ObjectSchema, SchemaProperty, type SchemaPropertyFields, toObjectSchema } from "./schema-property.ts";
import { compareVersions, VERSION_PATTERN } from "./version.ts";

export interface PluginMetadataFields {
  name: string;
  version: string;
  author: string;
  description: string;
  capabilities?: readonly string[];
  tags?: readonly string[];
  useCases?: readonly string[];
  costTier?: CostTier;
  costPerCallUsd?: number;
  inputSchema?: readonly (SchemaProperty | SchemaPropertyFields)[];
  /** A full JSON Schema of the inputs. Any properties in `inputSchema` are added to it. */
  jsonSchema?: JsonObject;
  outputSchema?: readonly (SchemaProperty | SchemaPropertyFields)[];
  inputGuidance?: string;
  example?: JsonObject;
  dependencies?: readonly string[];
  requiredHooks?: readonly string[];
  permissions?: readonly PermissionType[];
  minSystemVersion?: string;
  maxSystemVersion?: string;
  homepage?: string;
  license?: string;
  createdAt?: Date | string;
  updatedAt?: Date | string;
}

export type OpenAiTool = {
  type: "function";
  function: { name: string; description: string; parameters: ObjectSchema };
};
export type AnthropicTool = { name: string; description: string; input_schema: ObjectSchema };

/** Each field's key in a dict. */
const DICT_KEYS = {
  name: "name",
  version: "version",
  author: "author",
  description: "description",
  capabilities: "capabilities",
  tags: "tags",
  useCases: "use_cases",
  costTier: "cost_tier",
  costPerCallUsd: "cost_per_call_usd",
  inputSchema: "input_schema",
  jsonSchema: "json_schema",
  outputSchema: "output_schema",
  inputGuidance: "input_guidance",
  example: "example",
  dependencies: "dependencies",
  requiredHooks: "required_hooks",
  permissions: "permissions",
  minSystemVersion: "min_system_version",
  maxSystemVersion: "max_system_version",
  homepage: "homepage",
  license: "license",
  createdAt: "created_at",
  updatedAt: "updated_at",
} as const satisfies Record<keyof PluginMetadataFields, string>;
const FIELDS = Object.keys(DICT_KEYS) as (keyof PluginMetadataFields)[];

/** What makes a plugin discoverable and callable by a model. Every tool descriptor is made from one of these. */
export class PluginMetadata {
  readonly name: string;
  readonly version: string;
  readonly author: string;
  readonly description: string;
  readonly capabilities: string[];
  readonly tags: string[];
  readonly useCases: string[];
  readonly costTier: CostTier;
  readonly costPerCallUsd: number;
  readonly inputSchema: SchemaProperty[];
  readonly jsonSchema?: JsonObject;
  readonly outputSchema: SchemaProperty[];
  readonly inputGuidance: string;
  readonly example?: JsonObject;
  readonly dependencies: string[];
  readonly requiredHooks: string[];
  readonly permissions: PermissionType[];
  readonly minSystemVersion: string;
  readonly maxSystemVersion: string;
  readonly homepage: string;
  readonly license: string;
  readonly createdAt: Date;
  readonly updatedAt: Date;

  /** Throws `INVALID_MANIFEST` for an empty name, author or description, or a version that is not MAJOR.MINOR.PATCH. */
  constructor(fields: PluginMetadataFields) {
    checkKeys("PluginMetadata", fields, FIELDS);
    const now = new Date();
    this.name = filledText("name", fields.name);
    this.version = checkedVersion(fields.version);
    this.description = filledText("description", fields.description);
    this.author = filledText("author", fields.author);
    this.capabilities = copiedList("capabilities", fields.capabilities);
    this.tags = copiedList("tags", fields.tags);
    this.useCases = copiedList("useCases", fields.useCases);
    this.costTier = oneOf("costTier", fields.costTier ?? "free", COST_TIERS);
    this.costPerCallUsd = fields.costPerCallUsd ?? 0;
    if (!Number.isFinite(this.costPerCallUsd) || this.costPerCallUsd < 0) {
      throw invalid(`costPerCallUsd cannot be ${quote(this.costPerCallUsd)}. Give a number, 0 or more.`);
    }
    this.inputSchema = copiedList("inputSchema", fields.inputSchema).map((each) => new SchemaProperty(each));
    this.jsonSchema = fields.jsonSchema ?? undefined;
    this.outputSchema = copiedList("outputSchema", fields.outputSchema).map((each) => new SchemaProperty(each));
    this.inputGuidance = fields.inputGuidance ?? "";
    this.example = fields.example ?? undefined;
    this.dependencies = copiedList("dependencies", fields.dependencies);
    this.requiredHooks = copiedList("requiredHooks", fields.requiredHooks);
    this.permissions = copiedList("permissions", fields.permissions).map((each) =>
      oneOf("A permission", each, PERMISSIONS),
    );
    this.minSystemVersion = checkedVersion(fields.minSystemVersion ?? "1.0.0");
    this.maxSystemVersion = checkedVersion(fields.maxSystemVersion ?? "999.0.0");
    this.homepage = fields.homepage ?? "";
    this.license = fields.license ?? "MIT";
    this.createdAt = checkedDate("createdAt", fields.createdAt ?? now);
    this.updatedAt = checkedDate("updatedAt", fields.updatedAt ?? now);
  }

  /** The reverse of `toDict`. */
  static fromDict(dict: Record<string, unknown>): PluginMetadata {
    checkKeys("PluginMetadata", dict, Object.values(DICT_KEYS));
    const fields: unknown = Object.fromEntries(FIELDS.map((field) => [field, dict[DICT_KEYS[field]]]));
    return new PluginMetadata(fields as PluginMetadataFields);
  }

  /** Plain JSON with snake_case keys. Dates are ISO text, and the keys inside schemas and examples are left alone. */
  toDict(): JsonObject {
    const dict: unknown = Object.fromEntries(FIELDS.map((field) => [DICT_KEYS[field], this[field]]));
    return copiedJson(dict as JsonObject);
  }

  /** The description that a model reads. */
  toLlmDescription(): string {
    const parts = [this.description];
    if (this.useCases.length > 0) parts.push(`Use cases: ${this.useCases.join("; ")}`);
    if (this.costTier !== "free") parts.push(`Cost: ${this.costTier} (~$${this.costPerCallUsd.toFixed(4)}/call)`);
    if (this.inputGuidance) parts.push(`Inputs: ${this.inputGuidance}`);
    if (this.example) parts.push(`Example: ${JSON.stringify(this.example)}`);
    return parts.join(" | ");
  }

  /** For OpenAI's chat API. */
  toToolDescriptor(): OpenAiTool {
    const { name, description, input_schema: parameters } = this.toAnthropicTool();
    return { type: "function", function: { name, description, parameters } };
  }

  toAnthropicTool(): AnthropicTool {
    const schema = toObjectSchema(this.inputSchema, this.jsonSchema);
    return { name: this.name, description: this.toLlmDescription(), input_schema: schema };
  }

  isCompatibleWith(systemVersion: string): boolean {
    const version = checkedVersion(systemVersion, /^\d+(\.\d+)*$/);
    return compareVersions(version, this.minSystemVersion) >= 0 && compareVersions(version, this.maxSystemVersion) <= 0;
  }
}

function checkedVersion(version: unknown, pattern = VERSION_PATTERN): string {
  if (typeof version === "string" && pattern.test(version)) return version;
  throw invalid(`Invalid semantic version: '${printable(String(version))}'`);
}

function checkedDate(field: string, value: Date | string): Date {
  // A time with no zone is UTC, so that a dict means the same on every machine.
  const date = new Date(typeof value === "string" && /[T ][\d:.]+$/.test(value) ? `${value}Z` : value);
  if (Number.isNaN(date.getTime())) throw invalid(`${field} cannot be ${quote(value)}. Give a Date or ISO text.`);
  return date;
}
