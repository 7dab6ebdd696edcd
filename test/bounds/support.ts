import { expect } from "vitest";

export const exceeds = (limit) => ({ code: "LIMIT_EXCEEDED", message: expect.stringContaining(`limits.${limit}`) });

/** For a plugin's top level. */
export const TIMES = "const times = (length, make) => Array.from({ length }, (_, n) => make(n));";
