import { MiB } from "../limits.ts";

/** A process keeps at most this many idle instances. */
export const MAX_INSTANCES = 96;

const INSTANCE_BYTES = 3 * MiB;
const RUNTIME_BYTES = 8 * MiB;

/** Above this growth, a process drops idle instances. */
export function cacheCeiling(memoryMb: number, instances: number): number {
  return (memoryMb * MiB) / 2 + Math.min(instances, MAX_INSTANCES) * INSTANCE_BYTES;
}

/** Above this growth, the kernel kills. A call has all of `memoryMb`, whatever idle instances hold. */
export function killCeiling(memoryMb: number, instances: number): number {
  return memoryMb * MiB + RUNTIME_BYTES + (instances > 1 ? cacheCeiling(memoryMb, instances) : 0);
}
