// A capability's `json_schema`. It is untrusted, and ajv turns schemas into code, so ajv is never given one as it was
// written. It gets this rewriting: only keywords that check something, with values of the right type, in one dialect.
import { isObject, type Json, type JsonObject } from "../values/json.ts";
import { describeValue, quote } from "./wording.ts";

type Path = (string | number)[];
export type Rules = boolean | JsonObject;

export interface ReadSchema {
  /** Draft 2020-12. The first is the root, and each `$ref` is `#/$defs/N`, for another of these. */
  definitions: Rules[];
  /** The parts that cannot be checked, and were left out. */
  faults: { path: Path; problem: string }[];
}

/** V8 aborts the process on a pattern that is nested too deeply to compile. */
const MAX_PATTERN_LENGTH = 4096;
const TYPES = ["string", "integer", "number", "boolean", "array", "object", "null"];

const isNames = (value: Json) => Array.isArray(value) && value.every((name) => typeof name === "string");
const isCount = (value: Json) => Number.isInteger(value) && (value as number) >= 0;
const isType = (value: Json) => [value].flat().every((type) => TYPES.includes(type as string));
const each = <T>(keywords: string, rule: T) => keywords.split(" ").map((keyword) => [keyword, rule] as const);

/** The keywords that hold no schema: what each must be, and the test for it. */
const VALUES = new Map<string, readonly [string, (value: Json) => boolean]>([
  ...each("minimum maximum exclusiveMinimum exclusiveMaximum", ["a number", Number.isFinite] as const),
  ...each("minLength maxLength minItems maxItems", ["a whole number", isCount] as const),
  ...each("minContains maxContains minProperties maxProperties", ["a whole number", isCount] as const),
  ["multipleOf", ["a number above 0", (value) => typeof value === "number" && value > 0]],
  ["type", [`one or more of ${TYPES.join(", ")}`, isType]],
  ["enum", ["a list of values", (value) => Array.isArray(value) && value.length > 0]],
  ["const", ["a value", () => true]],
  ["required", ["a list of names", isNames]],
  ["uniqueItems", ["true or false", (value) => typeof value === "boolean"]],
  ["format", ["text", (value) => typeof value === "string"]],
  ["pattern", [`a regular expression of up to ${MAX_PATTERN_LENGTH} characters`, isPattern]],
]);

const SUBSCHEMAS = new Map<string, "one" | "list" | "map">([
  ...each("items contains additionalProperties propertyNames not if then else", "one" as const),
  ...each("additionalItems unevaluatedItems unevaluatedProperties", "one" as const),
  ...each("allOf anyOf oneOf prefixItems", "list" as const),
  ...each("properties patternProperties dependencies dependentSchemas dependentRequired", "map" as const),
]);

/** Many patterns in use, such as `[\w\_]`, are valid only without the flag that the standard asks for. */
export function toRegExp(pattern: string): RegExp {
  try {
    return new RegExp(pattern, "u");
  } catch {
    return new RegExp(pattern);
  }
}

function isPattern(value: Json): boolean {
  if (typeof value !== "string" || value.length > MAX_PATTERN_LENGTH) return false;
  try {
    // V8 builds the set for each `\p{…}` as it parses, which for a schema full of them takes seconds.
    return !!toRegExp(value.replace(/\\(?:([pP])\{[\w=]+\}|.)/g, (text, isSet) => (isSet ? "\\d" : text)));
  } catch {
    return false;
  }
}

/** Reads draft-07, 2019-09 and 2020-12 alike, since servers often name one draft and write another. */
export function readJsonSchema(root: JsonObject): ReadSchema {
  const { pathOf, resolve } = indexOf(root);
  const faults: ReadSchema["faults"] = [];
  const targets = new Map<Json, number>([[root, 0]]);
  // One target may lie inside another.
  const known = new Map<Json, Rules>();

  function leaveOut(path: Path, problem: string): undefined {
    faults.push({ path, problem });
  }
  const wrong = (path: Path, wanted: string, value: Json) =>
    leaveOut(path, `must be ${wanted}, not ${describeValue(value)}.`);

  function read(schema: Json, path: Path): Rules {
    if (typeof schema === "boolean") return schema;
    if (!isObject(schema)) return wrong(path, "a schema", schema) ?? true;
    if (known.has(schema)) return known.get(schema) as Rules;
    const rules: JsonObject = {};
    known.set(schema, rules);
    for (const [keyword, value] of Object.entries(modernised(schema))) {
      const isReference = keyword === "$ref" || keyword === "$dynamicRef" || keyword === "$recursiveRef";
      const at = [...path, keyword];
      const rule = isReference ? readReference(value, schema, at) : readKeyword(keyword, value, at);
      if (rule !== undefined) rules[isReference ? "$ref" : keyword] = rule;
    }
    if (Array.isArray(rules.items)) {
      rules.prefixItems = rules.items;
      delete rules.items;
      if (rules.additionalItems !== undefined) rules.items = rules.additionalItems;
    }
    delete rules.additionalItems;
    return rules;
  }

  function readReference(reference: Json, from: JsonObject, path: Path): Json | undefined {
    const target = typeof reference === "string" ? resolve(reference, from) : undefined;
    if (target === undefined) {
      return leaveOut(path, `is ${quote(reference)}, which is not in this schema. None is fetched: put it in $defs.`);
    }
    if (!targets.has(target)) targets.set(target, targets.size);
    return `#/$defs/${targets.get(target)}`;
  }

  function readKeyword(keyword: string, value: Json, path: Path): Json | undefined {
    const [wanted, test] = VALUES.get(keyword) ?? [];
    if (wanted) return test?.(value) ? value : wrong(path, wanted, value);
    const holds = keyword === "items" && Array.isArray(value) ? "list" : SUBSCHEMAS.get(keyword);
    if (holds === undefined) return undefined;
    if (holds === "one") return read(value, path);
    if (holds === "list") {
      if (!Array.isArray(value)) return wrong(path, "a list of schemas", value);
      return value.map((item, index) => read(item, [...path, index]));
    }
    if (!isObject(value)) return wrong(path, "a map", value);
    const entries = Object.entries(value).map(([name, item]) => {
      const at = [...path, name];
      if (keyword === "patternProperties" && !isPattern(name)) return leaveOut(at, "is not a regular expression.");
      if (keyword === "dependentRequired" && !isNames(item)) return wrong(at, "a list of names", item);
      return [name, /^dependen(cies|tRequired)/.test(keyword) && isNames(item) ? item : read(item, at)];
    });
    return Object.fromEntries(entries.filter((entry) => entry !== undefined));
  }

  const definitions: Rules[] = [];
  // Reading one target may add more.
  for (const target of targets.keys()) definitions.push(read(target, pathOf(target)));
  return { definitions, faults };
}

/** Schemas made from OpenAPI keep its `nullable`, and draft-04's `exclusiveMinimum: true`. */
function modernised(schema: JsonObject): JsonObject {
  const copy = { ...schema };
  if (copy.nullable === true && copy.type) copy.type = [...new Set([copy.type, "null"].flat())];
  for (const [flag, bound] of Object.entries({ exclusiveMinimum: "minimum", exclusiveMaximum: "maximum" })) {
    if (copy[flag] === true && copy[bound] !== undefined) copy[flag] = copy[bound];
    else if (typeof copy[flag] === "boolean") delete copy[flag];
  }
  return copy;
}

/** Where each part of a schema is, and what a `$ref` in it means. */
function indexOf(root: JsonObject) {
  const places = new Map<Json, { base: string; parent: Json; key: string }>();
  const named = new Map<string, Json>();
  const absolute = (reference: string, base: string) =>
    URL.canParse(reference, base) ? new URL(reference, base).href.replace(/#$/, "") : "";

  function visit(node: Json, parent: Json, key: string, outer: string): void {
    if (typeof node !== "object" || node === null) return;
    const { $id, $anchor, $dynamicAnchor } = node as JsonObject;
    // Each address repeats its base, so a long one would multiply.
    const address = typeof $id === "string" ? absolute($id, outer).slice(0, 500) : "";
    const base = address.split("#")[0] || outer;
    const anchors = [$anchor, $dynamicAnchor].filter((name) => typeof name === "string");
    for (const name of [base, address, ...anchors.map((anchor) => `${base}#${anchor}`)]) {
      if (name && !named.has(name)) named.set(name, node);
    }
    places.set(node, { base, parent, key });
    for (const [name, item] of Object.entries(node)) visit(item, node, name, base);
  }
  visit(root, null, "", "schema:/");

  function pathOf(node: Json): Path {
    const path: Path = [];
    for (let place = places.get(node); place?.parent; place = places.get(place.parent)) path.push(place.key);
    return path.reverse();
  }

  function resolve(reference: string, from: JsonObject): Json | undefined {
    const address = absolute(reference, places.get(from)?.base ?? "");
    const [base = "", pointer] = address.split("#/");
    if (pointer === undefined) return named.get(address);
    // Generators nest a schema that has an `$id`, and still point from the root.
    return follow(named.get(base), pointer) ?? (reference.startsWith("#") ? follow(root, pointer) : undefined);
  }
  return { pathOf, resolve };
}

function follow(from: Json | undefined, pointer: string): Json | undefined {
  try {
    return keysOf(`/${decodeURIComponent(pointer)}`).reduce(childOf, from);
  } catch {
    return undefined;
  }
}

export const childOf = (node: Json | undefined, key: string): Json | undefined =>
  typeof node === "object" && node !== null && Object.hasOwn(node, key) ? (node as JsonObject)[key] : undefined;

/** The keys of a JSON Pointer. */
export function keysOf(pointer: string): string[] {
  const [, ...keys] = pointer.split("/");
  return keys.map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"));
}
