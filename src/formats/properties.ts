import * as z from "zod";
import { formatPath, isObject, type Json } from "../values/json.ts";
import type { Document, Path } from "./document.ts";
import { checkValue, type Property, SCHEMA_TYPES, type ValueSchema } from "./schema.ts";
import { anything, fields, readShape, reportRepeats, shorthand } from "./shape.ts";
import { describeValue, quote, suggest } from "./wording.ts";

// A keyword that reads like a guard and guards nothing is worse than none.
const UNENFORCED = new Set(
  `minimum maximum exclusiveMinimum exclusiveMaximum multipleOf min max minLength maxLength pattern format const nullable
   minItems maxItems uniqueItems contains prefixItems minProperties maxProperties additionalProperties patternProperties
   propertyNames anyOf oneOf allOf not if then else $ref`.split(/\s+/),
);

const valueKeys = {
  type: z.enum(SCHEMA_TYPES),
  description: z.string().trim().default(""),
  enum: z.array(anything).min(1, "is empty, so no value could pass. List the choices.").optional(),
  items: anything.optional(),
  properties: anything.optional(),
};
const requiredNames = z.custom<string[]>(
  (value) => Array.isArray(value) && value.every((name) => typeof name === "string"),
  "must be a list of the names of properties.",
);
const propertyKeys = {
  ...valueKeys,
  required: z.union([z.boolean(), requiredNames], "must be true or false.").optional(),
  default: anything.optional(),
};
const ITEM = shorthand("type", fields({ ...valueKeys, required: requiredNames.optional() }));
const MAPPED = shorthand("type", fields(propertyKeys));
const LISTED = fields({ name: z.string().min(1, "is empty. Fill it in."), ...propertyKeys });
type Written = z.output<typeof MAPPED> & { name?: string };

/** Reads a list of schema properties, or a map from name to a property or a bare type. `undefined` if it is faulty. */
export function readProperties(document: Document, value: Json, path: Path): Property[] | undefined {
  if (typeof value !== "object" || value === null) {
    document.report(path, `must be a list of properties or a map of names to types, not ${describeValue(value)}.`);
    return undefined;
  }
  if (Array.isArray(value)) {
    const read = value.map((item, index) => readProperty(document, LISTED, item, [...path, index]));
    reportRepeats(
      document,
      read.flatMap((property, index) => (property ? [[property.name, [...path, index]] as const] : [])),
    );
    return read.every((property) => property !== undefined) ? read : undefined;
  }
  if (value.type === "object" && isObject(value.properties) && typeof value.properties.type !== "string") {
    document.report(path, 'looks like a whole JSON Schema. Give only what is under its "properties".');
    return undefined;
  }
  const read = Object.entries(value).map(([name, item]) => readProperty(document, MAPPED, item, [...path, name]));
  return read.every((property) => property !== undefined) ? read : undefined;
}

function readProperty(document: Document, shape: z.ZodType<Written>, value: Json, path: Path): Property | undefined {
  const written = readWritten(document, shape, value, path);
  const schema = written && readSchema(document, written, path);
  if (!schema) return undefined;
  const hasDefault = isObject(value) && Object.hasOwn(value, "default");
  const name = written.name ?? String(path.at(-1));
  const property: Property = { name, ...schema, required: written.required !== false && !hasDefault };
  if (written.default === undefined) return property;
  const fallback = checkWritten(document, schema, written.default, [...path, "default"]);
  return fallback === undefined ? undefined : { ...property, default: fallback };
}

function readWritten(document: Document, shape: z.ZodType<Written>, value: Json, path: Path): Written | undefined {
  if (!isObject(value)) return readShape(document, shape, value, path);
  for (const key of Object.keys(value).filter((key) => UNENFORCED.has(key))) {
    document.report([...path, key], "is not enforced. Say the rule in input_guidance, and check it in the plugin.");
  }
  const rest = Object.entries(value).filter(([key]) => !UNENFORCED.has(key));
  return readShape(document, shape, Object.fromEntries(rest), path);
}

function readSchema(document: Document, written: Written, path: Path): ValueSchema | undefined {
  const schema: ValueSchema = { type: written.type, description: written.description };
  for (const [key, type] of [["items", "array"] as const, ["properties", "object"] as const]) {
    if (written[key] === undefined || written.type === type) continue;
    document.report([...path, key], `applies only to the type ${type}. Remove it, or change the type.`);
    return undefined;
  }
  if (written.items !== undefined) {
    const item = readWritten(document, ITEM, written.items, [...path, "items"]);
    schema.items = item && readSchema(document, item, [...path, "items"]);
    if (!schema.items) return undefined;
  }
  if (written.properties !== undefined) {
    const properties = readProperties(document, written.properties, [...path, "properties"]);
    if (!properties) return undefined;
    // As in JSON Schema, `properties: {}` says nothing about the object.
    if (properties.length > 0) schema.properties = properties;
  }
  if (Array.isArray(written.required)) requireOnly(document, schema, written.required, [...path, "required"]);
  if (!written.enum) return schema;
  checkWritten(document, { type: "array", description: "", items: schema }, written.enum, [...path, "enum"]);
  return { ...schema, enum: written.enum };
}

/** JSON Schema's way to say which of an object's properties are required. */
function requireOnly(document: Document, { properties = [] }: ValueSchema, names: string[], path: Path): void {
  const missing = new Set(names);
  for (const property of properties)
    property.required = missing.delete(property.name) && property.default === undefined;
  for (const name of missing) {
    if (document.isFull) return;
    const known = properties.map((property) => property.name);
    document.report(path, `names ${quote(name)}, which is not among the properties. ${suggest(name, known)}`);
  }
}

/** Checks a value in the file against a schema, and gives it with defaults filled in. */
export function checkWritten(document: Document, schema: ValueSchema, value: Json, path: Path): Json | undefined {
  const checked = checkValue(schema, value, formatPath("", path), document.allowance);
  if ("value" in checked) return checked.value;
  for (const fault of checked.faults) document.reportAt(path, fault);
  return undefined;
}
