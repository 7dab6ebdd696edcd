import type { ChildProcess } from "node:child_process";
import { subscribe, unsubscribe } from "node:diagnostics_channel";
import { createRequire } from "node:module";
import { availableParallelism } from "node:os";
import { GloveboxError } from "../../src/errors.ts";
import { type Limits, limitExceeded, MiB } from "../../src/limits.ts";
import { Watch } from "../jail/watch.ts";

export type Esbuild = typeof import("esbuild");

/** Takes the CPU time that a job used, whether or not it succeeded. */
export type Bill = (cpuMs: number) => void;

let free = Math.max(2, availableParallelism());
const waiting: (() => void)[] = [];

/** Gives one job an esbuild process of its own, so that a limit can kill it without failing another's. */
export async function withEsbuild<T>(
  limits: Limits,
  bill: Bill | undefined,
  job: (esbuild: Esbuild) => Promise<T>,
): Promise<T> {
  if (free > 0) free--;
  else await new Promise<void>((resolve) => waiting.push(resolve));
  let timer: NodeJS.Timeout | undefined;
  let esbuild: Esbuild | undefined;
  let watch: Watch | undefined;
  const memoryMb = limits.bundleMemoryMb;
  try {
    esbuild = loadAnew();
    watch = startWatched(esbuild, memoryMb);
    const deadline = new Promise<never>((_, reject) => {
      const { message } = limitExceeded("Bundling took too long", limits, "bundleTimeoutMs");
      timer = setTimeout(() => reject(new GloveboxError("LOAD_FAILED", message)), limits.bundleTimeoutMs);
    });
    return await Promise.race([job(esbuild), deadline]);
  } catch (error) {
    if (watch?.verdict() !== "memory") throw error;
    const fix = "Import less, or raise limits.bundleMemoryMb.";
    throw new GloveboxError("LOAD_FAILED", `Bundling took more than ${memoryMb} MiB of memory. ${fix}`);
  } finally {
    clearTimeout(timer);
    const cpuMs = watch?.usedCpuMs();
    if (cpuMs) bill?.(cpuMs);
    watch?.end();
    void esbuild?.stop();
    const next = waiting.shift();
    if (next) next();
    else free++;
  }
}

/** esbuild keeps its process to itself, but Node announces each one that is made. */
function startWatched(esbuild: Esbuild, memoryMb: number): Watch {
  let child: ChildProcess | undefined;
  const note = (message: unknown) => {
    child = (message as { process: ChildProcess }).process;
  };
  subscribe("child_process", note);
  try {
    void esbuild.initialize({});
  } finally {
    unsubscribe("child_process", note);
  }
  const watch = new Watch(() => child?.kill("SIGKILL"));
  watch.start(child?.pid === undefined ? undefined : { pid: child.pid, parent: process.pid }, memoryMb * MiB);
  watch.setBusy(true);
  return watch;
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
