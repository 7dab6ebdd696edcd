export type Json = null | boolean | number | string | Json[] | JsonObject;
export interface JsonObject {
  [key: string]: Json;
}

/** Why a value cannot cross as JSON, and where in it. */
export interface JsonFault {
  kind: "damaged" | "deep";
  /** Keys and indexes from the root to the value at fault. */
  path: (string | number)[];
  problem: string;
}

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/**
 * Finds the first part of a value that `JSON.stringify` would silently damage, or that is nested too deeply.
 * A `Date`, or anything else with its own `toJSON`, passes. So does an `undefined` property, which means "absent".
 */
export function findJsonFault(value: unknown, maxDepth: number): JsonFault | undefined {
  const fault = walk(value, maxDepth);
  if (!fault) return undefined;
  fault.path.reverse();
  return fault.kind === "deep" ? explainDepth(value, fault.path, maxDepth) : fault;
}

/** `describeFault("inputs", fault)` gives "inputs.rows[2] is NaN, which JSON cannot hold". */
export function describeFault(root: string, { path, problem }: JsonFault): string {
  return `${formatPath(root, path)} ${problem}`;
}

export function formatPath(root: string, path: readonly PropertyKey[]): string {
  let text = root;
  for (const key of path) {
    if (typeof key === "string" && /^[A-Za-z_$][\w$]*$/.test(key)) text += text ? `.${key}` : key;
    else text += `[${JSON.stringify(key)}]`;
  }
  return text;
}

const damaged = (what: string, fix = ""): JsonFault => ({
  kind: "damaged",
  path: [],
  problem: `is ${what}, which JSON cannot hold${fix && `. ${fix}`}`,
});

// The path is built on the way back up, so that a sound value costs no allocation.
function walk(value: unknown, depthLeft: number): JsonFault | undefined {
  switch (typeof value) {
    case "string":
    case "boolean":
      return undefined;
    case "number":
      return Number.isFinite(value) ? undefined : damaged(String(value));
    case "object":
      break;
    case "undefined":
      return damaged("undefined", "Use null");
    default:
      return damaged(`a ${typeof value}`);
  }
  if (value === null) return undefined;
  if (depthLeft === 0) return { kind: "deep", path: [], problem: "" };

  if (Array.isArray(value)) {
    for (let index = 0; index < value.length; index++) {
      const fault = walk(value[index], depthLeft - 1);
      if (fault) return within(index, fault);
    }
    return undefined;
  }

  if (Object.getPrototypeOf(value) !== Object.prototype) {
    const fault = checkInstance(value);
    if (fault) return fault;
  }
  const record = value as Record<string, unknown>;
  if (typeof record.toJSON === "function") return walk(record.toJSON(), depthLeft - 1);
  // With `for…in`, V8 reads the fields with no list of keys and no look-up.
  for (const key in record) {
    // biome-ignore lint/suspicious/noPrototypeBuiltins: in `for…in` V8 folds this form away, but not Object.hasOwn
    if (!Object.prototype.hasOwnProperty.call(record, key)) continue;
    const item = record[key];
    if (item === undefined || typeof item === "string" || Number.isFinite(item)) continue;
    const fault = walk(item, depthLeft - 1);
    if (fault) return within(key, fault);
  }
  return undefined;
}

function within(key: string | number, fault: JsonFault): JsonFault {
  fault.path.push(key);
  return fault;
}

// By tag and not by `instanceof`, since the value may come from another realm.
function checkInstance(value: object): JsonFault | undefined {
  const tag = Object.prototype.toString.call(value).slice(8, -1);
  if (ArrayBuffer.isView(value) || tag.endsWith("ArrayBuffer")) {
    return damaged(`bytes (${tag})`, "Pass bytes as the content of one of the artifacts");
  }
  if (tag === "Date") return Number.isNaN((value as Date).getTime()) ? damaged("an invalid Date") : undefined;
  if (tag === "Object" || "toJSON" in value) return undefined;
  if (tag === "Promise") return damaged("a Promise", "Await it");
  return damaged(`${/^[AEIO]/.test(tag) ? "an" : "a"} ${tag}`, "Convert it to plain objects, arrays or text");
}

/** A cycle looks like endless depth, so following the deep path again tells the two apart. */
function explainDepth(root: unknown, path: (string | number)[], maxDepth: number): JsonFault {
  const seen = new Set([root]);
  let value = root;
  for (const [index, key] of path.entries()) {
    value = (value as Record<string | number, unknown> | undefined)?.[key];
    if (typeof value !== "object") break;
    if (seen.has(value)) return { ...damaged("a cycle"), path: path.slice(0, index + 1) };
    seen.add(value);
  }
  return { kind: "deep", path: path.slice(0, 3), problem: `is nested more than ${maxDepth} levels deep` };
}
