import { isObject } from "../../src/values/json.ts";

export interface Conditions {
  /** Of `exports` and `imports` in a package.json, beside `default` and either `import` or `require`. */
  exports: string[];
  /** In order, for a package with no `exports`. `browser` also turns on that field's table of replacements. */
  mainFields: string[];
}

export const NODE_BUILD: Conditions = { exports: ["node"], mainFields: ["main", "module"] };

/** `worker` picks the builds that need no DOM. */
export const WEB_BUILD: Conditions = { exports: ["worker", "browser"], mainFields: ["browser", "main", "module"] };

/** What an isolate lacks of Node's modules, where a web build may have another way. For `fs` it has none. */
export const OUT_OF_REACH = /^(?:http2|net|tls|dns|dgram|child_process|cluster|vm|v8|inspector|sqlite|wasi)\b/;

const MAX_DEPTH = 32;

/** Looks up `.`, `./sub` or `#name` in a package.json's `exports` or `imports`, by Node's rules. */
export function mappedTarget(field: unknown, request: string, conditions: string[]): string | undefined {
  const table = isObject(field) && Object.keys(field).some((key) => /^[.#]/.test(key)) ? field : { ".": field };
  if (Object.hasOwn(table, request)) return choose(table[request], conditions, 0) ?? undefined;

  const [best] = Object.keys(table)
    .map((key) => ({ key, parts: key.split("*") }))
    .filter(
      ({ key, parts: [before = "", after, extra] }) =>
        after !== undefined &&
        extra === undefined &&
        request.length >= key.length &&
        request.startsWith(before) &&
        request.endsWith(after),
    )
    .sort((a, b) => b.key.indexOf("*") - a.key.indexOf("*") || b.key.length - a.key.length);
  if (!best) return undefined;
  const [before = "", after = ""] = best.parts;
  const middle = request.slice(before.length, request.length - after.length);
  return choose(table[best.key], conditions, 0)?.replaceAll("*", () => middle);
}

/** `null` where the package shuts the path, and `undefined` where no condition fits. */
function choose(target: unknown, conditions: string[], depth: number): string | null | undefined {
  if (typeof target === "string" || target === null) return target;
  if (typeof target !== "object" || depth > MAX_DEPTH) return undefined;
  for (const [key, inner] of Object.entries(target)) {
    if (!Array.isArray(target) && key !== "default" && !conditions.includes(key)) continue;
    const chosen = choose(inner, conditions, depth + 1);
    if (chosen !== undefined) return chosen;
  }
  return undefined;
}
