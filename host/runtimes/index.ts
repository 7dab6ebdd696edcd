// All that the kernel knows about each runtime. No other code in host/ tests a runtime's name.

import { GloveboxError } from "../../src/errors.ts";
import type { Runtime } from "../../src/formats/manifest.ts";
import type { Limits } from "../../src/limits.ts";
import { printable } from "../../src/values/text.ts";
import type { LaunchOptions, Walls } from "../jail/index.ts";
import type { PackageOptions, Packaging } from "../packages/index.ts";
import type { Store } from "../store/index.ts";

export interface RuntimeDescriptor {
  /** None if its code is no bundle. */
  packaging?: Packaging;
  /** Its folder in sandbox/, whose `runtime.ts` its processes load, and what Node needs for it. None if a driver starts them. */
  start?: { folder: Runtime; nodeFlags: string[]; needsEtc?: boolean };
  /** Whether scopes may share a process. They may only if the runtime has a wall of its own between them.
   * A `lasting` process serves one scope too, and keeps state that its callers rely on. */
  placement: "shared" | "perScope" | "lasting";
  /** The limit that applies where a manifest names no `memory_mb`. */
  defaultMemory: "isolateMemoryMb" | "workerMemoryMb";
  /** Set if the jail is its only wall: what its plugins ask of the operator, who may waive the jail with `unjailed`. */
  needsJail?: { request: string };
}

const RUNTIMES: Record<Runtime, RuntimeDescriptor> = {
  isolate: {
    packaging: { hasNodeApi: false },
    start: { folder: "isolate", nodeFlags: [] },
    placement: "shared",
    defaultMemory: "isolateMemoryMb",
  },
  worker: {
    packaging: { hasNodeApi: true },
    start: { folder: "worker", nodeFlags: ["--allow-worker"], needsEtc: true },
    placement: "perScope",
    defaultMemory: "workerMemoryMb",
    needsJail: { request: "run with Node's API, held in by the jail alone" },
  },
  python: {
    packaging: { language: "python" },
    placement: "perScope",
    defaultMemory: "workerMemoryMb",
    needsJail: { request: "run Python and native code, held in by the jail alone" },
  },
  mcp: {
    placement: "lasting",
    defaultMemory: "workerMemoryMb",
    needsJail: { request: "run as a program of its own, held in by the jail alone" },
  },
};

/** The runtime of a manifest that names none. */
export const DEFAULT_RUNTIME = RUNTIMES.isolate;

/** A stored manifest is not parsed again, and a newer Glovebox may have written it, so it can name anything. */
export function runtimeOf({ id, runtime }: { id: string; runtime: string }): RuntimeDescriptor {
  if (Object.hasOwn(RUNTIMES, runtime)) return RUNTIMES[runtime as Runtime];
  throw new GloveboxError(
    "LOAD_FAILED",
    `${id} needs the runtime "${printable(String(runtime))}", and this Glovebox has only ` +
      `${Object.keys(RUNTIMES).join(", ")}. Upgrade Glovebox, or install the plugin again from its source.`,
  );
}

export function launchOptions({ start }: RuntimeDescriptor, { jail }: Walls): LaunchOptions {
  if (!start) throw new GloveboxError("INTERNAL", "This runtime's processes are started by its driver.");
  return { ...start, runtime: start.folder, jailed: jail !== undefined };
}

/** Only a package's own manifest says which runtime it is for, so the bundler is given them all. */
export function packageOptions(where: string | Store, limits: Limits): PackageOptions {
  if (typeof where === "string") return { dataDir: where, limits, runtimes: RUNTIMES };
  return {
    ...packageOptions(where.root.dataDir, limits),
    tenantDir: where.tenant && where.dataDir,
    bill: where.tenant?.bill,
  };
}
