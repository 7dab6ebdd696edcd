// Which process gets a call, and when a plugin gets another process.
import { availableParallelism } from "node:os";
import type { Limits } from "../../src/limits.ts";
import type { Call } from "./call.ts";
import type { PluginProcess } from "./process.ts";
import type { Queue } from "./queue.ts";

/** What a busy plugin grows to. It gets more only when some users' calls block others'. */
const BUSY_PROCESSES = Math.max(2, availableParallelism());
const LIVE_CALLS_PER_SCOPE = 512;

const NEW_INSTANCE_MS = 3;
/** Earlier processes are preferred, so that later ones fall idle when the load does. */
const LATER_PROCESS_MS = 1;
const SLOW_CALL_MS = 0.2;
/** Quicker calls than this are paced by the kernel's own thread, so a second process would only cost CPU. */
const QUICK_CALL_MS = 0.06;
/** A stalled process counts as blocked after this much CPU time, or if it uses none, after this long. */
const BLOCKED_CPU_MS = 50;
const BLOCKED_MS = 1_000;

export interface Placement {
  /** The process that should take this call now, if any. */
  choose(processes: PluginProcess[], call: Call): PluginProcess | undefined;
  /** Whether to start another process. `isBusy`: the plugin has been behind for a while. */
  wantsMore(processes: PluginProcess[], queue: Queue, isBusy: boolean): boolean;
}

export function isBehind({ inFlight, pace }: PluginProcess): boolean {
  return inFlight.backlog > 1 && pace.msPerCall > SLOW_CALL_MS;
}

/** On an overloaded machine every process stalls now and then, and more of them would only add to the load. */
function isBlocked({ stall, confined }: PluginProcess): boolean {
  if (!stall) return false;
  return (confined.cpuMs() ?? 0) - stall.cpuMs >= BLOCKED_CPU_MS || performance.now() - stall.at > BLOCKED_MS;
}

function blockedBy(processes: PluginProcess[], fairnessKey: string): number {
  let count = 0;
  for (const { stall } of processes) if (stall?.fairnessKey === fairnessKey) count++;
  return count;
}

function hasRoomFor(process: PluginProcess, key: string): boolean {
  return process.hasRoom && (process.inFlight.slotOf(key)?.calls ?? 0) < LIVE_CALLS_PER_SCOPE;
}

/** The runtime keeps scopes apart, so any process may take any scope's call. */
const SHARED: Placement = {
  choose(processes, call) {
    if (processes.length > BUSY_PROCESSES && blockedBy(processes, call.fairnessKey) >= BUSY_PROCESSES) return undefined;
    const { key } = call.task.scope;
    let best: PluginProcess | undefined;
    let bestMs = Number.POSITIVE_INFINITY;
    let biasMs = 0;
    for (const process of processes) {
      const { inFlight, pace } = process;
      const queuedMs = pace.msPerCall > QUICK_CALL_MS ? inFlight.backlog * pace.msPerCall : 0;
      const waitMs = biasMs + queuedMs + (inFlight.slotOf(key) ? 0 : NEW_INSTANCE_MS);
      biasMs += LATER_PROCESS_MS;
      if (waitMs >= bestMs || !hasRoomFor(process, key)) continue;
      best = process;
      bestMs = waitMs;
    }
    return best;
  },

  wantsMore(processes, queue, isBusy) {
    const working = processes.filter((process) => !process.ending);
    if (working.some((process) => process.starting)) return false;
    if (working.length < BUSY_PROCESSES && isBusy) return true;
    if (queue.size === 0 || !working.every((process) => process.stall)) return false;
    if (working.length < BUSY_PROCESSES) return true;
    if (!working.every(isBlocked)) return false;
    for (const head of queue.heads()) if (blockedBy(working, head.fairnessKey) === 0) return true;
    return false;
  },
};

function owns(process: PluginProcess, key: string): boolean {
  return !process.ending && process.inFlight.firstScope?.key === key;
}

function isUnclaimed(process: PluginProcess): boolean {
  return !process.ending && process.inFlight.firstScope === undefined;
}

/** The runtime has no wall between scopes, so a process serves the scope of its first call, and never another. */
function perScope(limits: Limits): Placement {
  // However many sessions a user opens, half of the processes stay for the others.
  const share = Math.ceil(limits.processesPerPlugin / 2);
  const hasFullShare = (processes: PluginProcess[], fairnessKey: string) =>
    processes.length > share &&
    processes.filter(({ inFlight }) => inFlight.size > 0 && inFlight.firstScope?.fairnessKey === fairnessKey).length >=
      share;

  return {
    choose(processes, call) {
      const { key } = call.task.scope;
      const process = processes.find((each) => owns(each, key)) ?? processes.find(isUnclaimed);
      if (!process || (process.idle && hasFullShare(processes, call.fairnessKey))) return undefined;
      return hasRoomFor(process, key) ? process : undefined;
    },

    wantsMore(processes, queue) {
      let unclaimed = processes.filter(isUnclaimed).length;
      if (unclaimed >= BUSY_PROCESSES) return false;
      for (const { task, fairnessKey } of queue.heads()) {
        if (processes.some((process) => owns(process, task.scope.key)) || hasFullShare(processes, fairnessKey))
          continue;
        if (unclaimed-- === 0) return true;
      }
      return false;
    },
  };
}

export const PLACEMENTS = { shared: (): Placement => SHARED, perScope };
