import { GloveboxError } from "../errors.ts";
import { DEFAULT_LIMITS, type Limits } from "../limits.ts";
import { isObject } from "../values/json.ts";
import { describeValue, quote, suggest } from "./wording.ts";

export const LIMIT_NAMES = Object.keys(DEFAULT_LIMITS) as (keyof Limits)[];

// A timer set for longer than this fires at once.
const MAX_TIMER_MS = 2 ** 31 - 1;

/** Why a value cannot be that limit, or `undefined` if it can. */
export function limitProblem(name: keyof Limits, value: unknown): string | undefined {
  if (typeof value !== "number" || !Number.isSafeInteger(value) || value <= 0) {
    return `must be a whole number above 0, not ${describeValue(value)}.`;
  }
  return name.endsWith("Ms") && value > MAX_TIMER_MS ? `must be at most ${MAX_TIMER_MS} (24 days).` : undefined;
}

/** Lays the operator's settings over the defaults. A later one wins. */
export function resolveLimits(...partials: (Partial<Limits> | undefined)[]): Limits {
  const limits = { ...DEFAULT_LIMITS };
  const problems: string[] = [];
  for (const partial of partials) {
    if (partial === undefined) continue;
    if (!isObject(partial)) {
      throw new GloveboxError("INVALID_INPUT", `limits must be an object, not ${describeValue(partial)}.`);
    }
    for (const [key, value] of Object.entries(partial)) {
      const name = LIMIT_NAMES.find((known) => known === key);
      if (!name) problems.push(`There is no limit called ${quote(key)}. ${suggest(key, LIMIT_NAMES)}`);
      if (!name || value === undefined) continue;
      const problem = limitProblem(name, value);
      if (problem) problems.push(`limits.${name} ${problem}`);
      else limits[name] = value;
    }
  }
  if (problems.length > 0) throw new GloveboxError("INVALID_INPUT", problems.join("\n"));
  return Object.freeze(limits);
}
