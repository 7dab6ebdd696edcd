import { createRequire } from "node:module";
import { availableParallelism } from "node:os";
import { GloveboxError } from "../../src/errors.ts";
import { type Limits, limitExceeded } from "../../src/limits.ts";

export type Esbuild = typeof import("esbuild");

let free = Math.max(2, availableParallelism());
const waiting: (() => void)[] = [];

/** Gives one job an esbuild process of its own, so that the deadline can kill it without failing another's. */
export async function withEsbuild<T>(limits: Limits, job: (esbuild: Esbuild) => Promise<T>): Promise<T> {
  if (free > 0) free--;
  else await new Promise<void>((resolve) => waiting.push(resolve));
  let timer: NodeJS.Timeout | undefined;
  let esbuild: Esbuild | undefined;
  try {
    esbuild = loadAnew();
    const deadline = new Promise<never>((_, reject) => {
      const { message } = limitExceeded("Bundling took too long", limits, "bundleTimeoutMs");
      timer = setTimeout(() => reject(new GloveboxError("LOAD_FAILED", message)), limits.bundleTimeoutMs);
    });
    return await Promise.race([job(esbuild), deadline]);
  } finally {
    clearTimeout(timer);
    void esbuild?.stop();
    const next = waiting.shift();
    if (next) next();
    else free++;
  }
}

/** Each copy of the module has one process. The application's own copy, if it has one, is left alone. */
function loadAnew(): Esbuild {
  const require = createRequire(import.meta.url);
  const path = require.resolve("esbuild");
  const shared = require.cache[path];
  delete require.cache[path];
  try {
    return require(path);
  } finally {
    if (shared) require.cache[path] = shared;
    else delete require.cache[path];
  }
}
