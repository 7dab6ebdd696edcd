import type { Command } from "commander";
import { GloveboxError } from "../../src/errors.ts";
import { findWalls, setupEngine } from "../jail/index.ts";
import { Kernel, type KernelOptions } from "../kernel/index.ts";
import type { Output } from "./output.ts";

/** These go on to call other plugins or scopes, so a spare process will be of use. */
const MANY_CALLS = ["console", "mcp", "resume", "run", "serve"];

/** Sets the engine up on first need. */
export async function ensureEngine(output: Output): Promise<void> {
  try {
    await findWalls();
  } catch (error) {
    if (!(error instanceof GloveboxError) || error.code !== "ENGINE_MISSING") throw error;
    await setupEngine((line) => output.note(line));
  }
}

export function hasEngine(): Promise<boolean> {
  return findWalls().then(
    () => true,
    () => false,
  );
}

/** Opens the kernel for one command, and closes it whatever happens. */
export async function withKernel(
  command: Command,
  output: Output,
  options: KernelOptions,
  work: (kernel: Kernel) => Promise<void>,
): Promise<void> {
  if (options.engine !== false) await ensureEngine(output);
  const { dataDir, python, tenant } = command.optsWithGlobals();
  output.tenant = tenant;
  const kernel = await Kernel.open({ python, ...options, dataDir });
  if (!MANY_CALLS.includes(command.name())) Kernel.coreOf(kernel).supervisor.startNoMoreSpares();
  try {
    await (tenant === undefined ? work(kernel) : kernel.openTenants.using(kernel.tenant(tenant).id, work));
  } finally {
    await kernel.close();
  }
}

/** Aborts on the first Ctrl-C or SIGTERM. A second one ends the process as usual. */
export function interruption(): AbortSignal {
  const controller = new AbortController();
  for (const name of ["SIGINT", "SIGTERM"] as const) process.once(name, () => controller.abort());
  return controller.signal;
}
