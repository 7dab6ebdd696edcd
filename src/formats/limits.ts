import * as z from "zod";
import { DEFAULT_LIMITS, type Limits, MAX_TIMER_MS } from "../limits.ts";
import { readOption } from "./options.ts";
import { exactly } from "./shape.ts";
import { describeValue } from "./wording.ts";

const amount = z.custom<number>((value) => Number.isSafeInteger(value) && (value as number) > 0, {
  error: ({ input }) => `must be a whole number above 0, not ${describeValue(input)}.`,
});
const duration = amount.refine((value) => value <= MAX_TIMER_MS, `must be at most ${MAX_TIMER_MS} (24 days).`);

export const LIMIT_FIELDS = Object.fromEntries(
  Object.keys(DEFAULT_LIMITS).map((name) => [name, (name.endsWith("Ms") ? duration : amount).optional()]),
);
const LIMITS = exactly(LIMIT_FIELDS);

/** Lays the operator's settings over the defaults. A later one wins. */
export function resolveLimits(...partials: (Partial<Limits> | undefined)[]): Limits {
  const set = partials.flatMap((partial = {}) => Object.entries(readOption(LIMITS, partial, "limits")));
  return Object.freeze({ ...DEFAULT_LIMITS, ...Object.fromEntries(set.filter(([, value]) => value !== undefined)) });
}
