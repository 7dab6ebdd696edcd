import { isObject } from "../values/json.ts";

/** Fields that hold a user's own data, in which nothing is renamed. */
const USER_DATA = new Set([
  "metrics",
  "final",
  "observations",
  "diagnostics",
  "metadata",
  "resourceUsage",
  "usage",
  "inputs",
  "example",
  "default",
  "enum",
  "failureCodes",
]);

/** Fields whose keys are a user's names, but whose values are Glovebox's. */
const NAMED = new Set(["artifactInputs", "plugins", "secrets", "resources", "submitted"]);

export const snakeName = (name: string): string => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);

/** The library's camelCase as the snake_case of the command line and of HTTP. */
export function snakeCase(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(snakeCase);
  if (!isObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [snakeName(key), convertField(key, item)]));
}

function convertField(key: string, item: unknown): unknown {
  if (USER_DATA.has(key)) return item;
  if (!NAMED.has(key) || !isObject(item)) return snakeCase(item);
  return Object.fromEntries(Object.entries(item).map(([name, each]) => [name, snakeCase(each)]));
}
