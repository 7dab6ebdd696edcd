import { KiB, type Limits, MiB } from "../limits.ts";

const INSTANCE_BYTES = 3 * MiB;
const RUNTIME_BYTES = 8 * MiB;
/** Each isolate takes about a dozen memory mappings, and Linux gives a process 65,530. */
const MAPPABLE_INSTANCES = 4_000;

/** A stream of calls grows the runtime's own young generation and compiled code, which are not the plugin's doing. */
export function streamBytes(calls: number): number {
  return Math.min(calls * 16 * KiB, 32 * MiB);
}

/** How many instances one process may keep: those that fit in a quarter of the total. */
export function maxInstances({ totalMemoryMb }: Limits): number {
  return Math.min(MAPPABLE_INSTANCES, Math.ceil((totalMemoryMb * MiB) / 4 / INSTANCE_BYTES));
}

/** Above this growth, a process drops idle instances. */
export function cacheCeiling(memoryMb: number, instances: number, limits: Limits): number {
  return (memoryMb * MiB) / 2 + Math.min(instances, maxInstances(limits)) * INSTANCE_BYTES;
}

/** Above this growth, the kernel kills. A call has all of `memoryMb`, whatever idle instances hold. */
export function killCeiling(memoryMb: number, instances: number, limits: Limits): number {
  return memoryMb * MiB + RUNTIME_BYTES + (instances > 1 ? cacheCeiling(memoryMb, instances, limits) : 0);
}
