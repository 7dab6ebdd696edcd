import { DEFAULT_LIMITS } from "../limits.ts";
import { formatPath, isObject, type Json, type JsonObject } from "../values/json.ts";
import { countParts } from "../values/parts.ts";
import { cut, printable } from "../values/text.ts";
import { describeValue, listOf, suggest } from "./wording.ts";

export const SCHEMA_TYPES = ["string", "integer", "number", "boolean", "array", "object"] as const;
export type SchemaType = (typeof SCHEMA_TYPES)[number];

/** What a value must be. Every keyword here is enforced. */
export interface ValueSchema {
  type: SchemaType;
  description: string;
  enum?: Json[];
  items?: ValueSchema;
  /** Where these are given, any other key is refused. */
  properties?: Property[];
}

export interface Property extends ValueSchema {
  name: string;
  /** Never true beside a default. */
  required: boolean;
  default?: Json;
}

/** A default is filled in before anyone sees the value. */
export const isAlwaysThere = (property: Property): boolean => property.required || property.default !== undefined;

/** Each fault is a full sentence that starts with the path to the value. */
export type Checked<T = JsonObject> = { value: T } | { faults: string[] };

export const MAX_FAULTS = 20;
export const MAX_PATH_BYTES = 200;
/** What it costs to add one property to an object, as `countParts` would put it. */
const FILLING_PARTS = 8;

/**
 * Makes the check for a capability's inputs, or with `root: "observations"` for its outputs. The value must already
 * have passed `findJsonFault`. It is never changed: defaults go into a copy, which shares the parts with no schema.
 * With no `properties`, any object passes.
 */
export function compileInputs(
  properties: readonly Property[] | undefined,
  root = "inputs",
  allowance: Allowance = { bytes: DEFAULT_LIMITS.valueBytes },
): (inputs: unknown) => Checked {
  const check = compile({ type: "object", description: "", properties: properties && [...properties] });
  return (inputs) => run(check, inputs === undefined ? {} : inputs, root, { ...allowance }) as Checked;
}

/** Checks one value once, such as a default. */
export function checkValue(schema: ValueSchema, value: unknown, root: string, allowance: Allowance): Checked<Json> {
  return run(compile(schema), value, root, allowance);
}

/** How much defaults may still add. A default inside an array is filled in for every item, so they can multiply. */
interface Allowance {
  bytes: number;
  /** Only where a plugin chooses both the defaults and the items. */
  parts?: number;
}

interface Walk {
  allowance: Allowance;
  root: string;
  path: (string | number)[];
  faults: string[];
}
type Check = (value: unknown, walk: Walk) => unknown;

function run(check: Check, input: unknown, root: string, allowance: Allowance): Checked<Json> {
  const walk: Walk = { allowance, root, path: [], faults: [] };
  const value = check(input, walk) as Json;
  if (isSpent(allowance))
    return {
      faults: [
        `${printable(root)} would pass the size limit once defaults are filled in. Use fewer items, or smaller defaults.`,
      ],
    };
  if (walk.faults.length === 0) return { value };
  if (isFull(walk)) walk.faults.splice(MAX_FAULTS, Infinity, "There are more faults; fix these first.");
  return { faults: walk.faults };
}

const isSpent = ({ bytes, parts = 0 }: Allowance): boolean => bytes < 0 || parts < 0;
const isFull = (walk: Walk): boolean => walk.faults.length > MAX_FAULTS || isSpent(walk.allowance);

function fail(walk: Walk, problem: string, ...keys: string[]): undefined {
  walk.faults.push(`${printable(cut(formatPath(walk.root, [...walk.path, ...keys]), MAX_PATH_BYTES))} ${problem}`);
}

const TYPES: Record<SchemaType, { noun: string; test: (value: unknown) => boolean }> = {
  string: { noun: "a string", test: (value) => typeof value === "string" },
  integer: { noun: "an integer", test: Number.isInteger },
  number: { noun: "a number", test: Number.isFinite },
  boolean: { noun: "true or false", test: (value) => typeof value === "boolean" },
  array: { noun: "an array", test: Array.isArray },
  object: { noun: "an object", test: isObject },
};

function compile(schema: ValueSchema): Check {
  const { noun, test } = TYPES[schema.type];
  const inside = schema.items ? compileItems(schema.items) : schema.properties && compileProperties(schema.properties);
  const choices = schema.enum;
  const allowed = choices && new Set(choices.map(canonical));
  return (given, walk) => {
    const value = asSent(given);
    if (!test(value)) return fail(walk, `must be ${noun}, not ${describeValue(value)}.`);
    if (allowed && !allowed.has(canonical(value))) {
      return fail(walk, `must be one of ${listOf(choices)}, not ${describeValue(value)}.`);
    }
    return inside ? inside(value, walk) : value;
  };
}

// What the plugin receives is what gets checked: a Date is its ISO text.
function asSent(value: unknown): unknown {
  if (typeof value !== "object" || value === null) return value;
  const { toJSON } = value as { toJSON?: unknown };
  return typeof toJSON === "function" ? asSent(toJSON.call(value)) : value;
}

/** Text that is equal for equal JSON values, whatever the order of their keys. */
export function canonical(value: unknown): string {
  if (typeof value !== "object") return JSON.stringify(value);
  return JSON.stringify(value, (_key, item: unknown) =>
    isObject(item) ? Object.fromEntries(Object.entries(item).sort(([a], [b]) => (a < b ? -1 : 1))) : item,
  );
}

function compileItems(schema: ValueSchema): Check {
  const check = compile(schema);
  return (value, walk) => {
    const items = value as unknown[];
    const checked: unknown[] = [];
    for (let index = 0; index < items.length && !isFull(walk); index++) {
      walk.path.push(index);
      checked.push(check(items[index], walk));
      walk.path.pop();
    }
    return checked;
  };
}

function compileProperties(properties: readonly Property[]): Check {
  const fields = new Map(
    properties.map((each) => [each.name, { check: compile(each), isNeeded: isAlwaysThere(each) }]),
  );
  const needed = properties.filter(isAlwaysThere).map((each) => {
    const json = JSON.stringify(each.default);
    return { ...each, json, parts: FILLING_PARTS + countParts(json ?? "") };
  });
  return (value, walk) => {
    const checked: Record<string, unknown> = { ...(value as object) };
    let missing = needed.length;
    for (const name in checked) {
      if (isFull(walk)) return checked;
      // biome-ignore lint/suspicious/noPrototypeBuiltins: in `for…in` V8 folds this form away, but not Object.hasOwn
      if (!Object.prototype.hasOwnProperty.call(checked, name)) continue;
      const item = checked[name];
      const field = fields.get(name);
      if (item === undefined) {
        delete checked[name];
      } else if (field) {
        if (field.isNeeded) missing--;
        walk.path.push(name);
        const sent = field.check(item, walk);
        walk.path.pop();
        if (sent !== item) setOwn(checked, name, sent);
      } else fail(walk, `is not declared. ${suggest(name, [...fields.keys()])}`, name);
    }
    if (missing === 0) return checked;
    for (const { name, type, default: fallback, json, parts } of needed) {
      if (Object.hasOwn(checked, name) || isFull(walk)) continue;
      if (fallback === undefined) fail(walk, `is missing. Give ${TYPES[type].noun}.`, name);
      else {
        walk.allowance.bytes -= name.length + json.length + '"":,'.length;
        if (walk.allowance.parts !== undefined) walk.allowance.parts -= parts;
        // A copy, so that no caller can change the default for the next.
        setOwn(checked, name, typeof fallback === "object" ? JSON.parse(json) : fallback);
      }
    }
    return checked;
  };
}

function setOwn(target: Record<string, unknown>, key: string, value: unknown): void {
  if (key !== "__proto__") target[key] = value;
  else Object.defineProperty(target, key, { value, enumerable: true, writable: true, configurable: true });
}
