import { SCHEMA_TYPES, type SchemaType } from "../formats/schema.ts";
import { isObject, type Json, type JsonObject } from "../values/json.ts";
import { checkKeys, copiedJson, filledText, oneOf } from "./fields.ts";

export type SchemaPropertyFields = {
  name: string;
  type: SchemaType;
  description: string;
  /** Default: true, unless there is a `default`. */
  required?: boolean;
  enum?: Json[];
  default?: Json;
  /** For an array: the JSON Schema of its items. */
  items?: JsonObject;
  /** For an object: name → JSON Schema. One that has `required: true` is listed as required. */
  properties?: JsonObject;
};

/** The schema of a tool's arguments, or of its results. */
export type ObjectSchema = {
  type: "object";
  description?: string;
  properties: Record<string, JsonObject>;
  required: string[];
};

const KEYS = ["name", "type", "description", "required", "enum", "default", "items", "properties"];

/** One field of a plugin's inputs or outputs. */
export class SchemaProperty {
  readonly name: string;
  readonly type: SchemaType;
  readonly description: string;
  readonly required: boolean;
  readonly enum?: Json[];
  readonly default?: Json;
  readonly items?: JsonObject;
  readonly properties?: JsonObject;

  constructor(fields: SchemaPropertyFields) {
    checkKeys("SchemaProperty", fields, KEYS);
    this.name = filledText("A property's name", fields.name);
    this.type = oneOf(`The type of ${this.name}`, fields.type, SCHEMA_TYPES);
    this.description = fields.description ?? "";
    this.enum = fields.enum ?? undefined;
    this.default = fields.default ?? undefined;
    this.required = fields.required ?? this.default === undefined;
    this.items = fields.items ?? undefined;
    this.properties = fields.properties ?? undefined;
  }

  /** `type` and `description`, then `enum`, `default`, `items` and `properties` where they are set. */
  toJsonSchema(): JsonObject {
    const { name: _name, required: _required, ...schema } = this.toDict();
    return withRequiredLists(schema);
  }

  /** Plain JSON that the constructor takes back. */
  toDict(): SchemaPropertyFields {
    return copiedJson({ ...this });
  }
}

/** `base` is a schema to add the properties to. It changes no further, so it may lack `properties` or `required`. */
export function toObjectSchema(properties: readonly SchemaProperty[], base: JsonObject = {}): ObjectSchema {
  const schema = { ...copiedJson(base), type: "object" } as ObjectSchema;
  if (properties.length === 0 && Object.keys(base).length > 0) return schema;
  const required = properties.filter((property) => property.required).map((property) => property.name);
  const added = Object.fromEntries(properties.map((property) => [property.name, property.toJsonSchema()]));
  return {
    ...schema,
    properties: { ...schema.properties, ...added },
    required: [schema.required ?? [], required].flat(),
  };
}

/** JSON Schema has no `required: true`: it lists the names on the object that holds them. */
function withRequiredLists(schema: JsonObject): JsonObject {
  const result = { ...schema };
  if (typeof result.required === "boolean") delete result.required;
  if (isObject(schema.items)) result.items = withRequiredLists(schema.items);
  if (!isObject(schema.properties)) return result;
  const entries = Object.entries(schema.properties);
  result.properties = Object.fromEntries(
    entries.map(([name, each]) => [name, isObject(each) ? withRequiredLists(each) : each]),
  );
  const required = entries.filter(([, each]) => isObject(each) && each.required === true).map(([name]) => name);
  if (required.length > 0)
    result.required = [...new Set([...(Array.isArray(result.required) ? result.required : []), ...required])];
  return result;
}
