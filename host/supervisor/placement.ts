// Which process gets a call, and when a plugin gets another process.
import { availableParallelism } from "node:os";
import type { Limits } from "../../src/limits.ts";
import type { Call } from "./call.ts";
import type { Suspects } from "./death.ts";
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

/** A process that a plugin could use. */
export interface Wish {
  /** The one user whom it would serve, if it is not for all. */
  user: string | undefined;
  /** The call that has waited longest for it, if any waits. */
  call: Call | undefined;
  /** No other process can take that call. Otherwise this one would only speed things up. */
  isNeeded: boolean;
}

export interface Placement {
  /** The process that should take this call now, if any. */
  choose(processes: PluginProcess[], call: Call): PluginProcess | undefined;
  /** In turn order. `isBusy`: the plugin has been behind for a while. */
  wishes(processes: PluginProcess[], queue: Queue, isBusy: boolean): Wish[];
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

/** Where an idle scope's last call ran. An instance that it has elsewhere is as cold as a new one. */
function homeOf(processes: PluginProcess[], key: string): PluginProcess | undefined {
  let home: PluginProcess | undefined;
  let usedAt = 0;
  for (const process of processes) {
    const slot = process.inFlight.slotOf(key);
    if (slot?.calls) return undefined;
    if (slot && slot.usedAt > usedAt) [home, usedAt] = [process, slot.usedAt];
  }
  return home;
}

/** Whether the processes for all, or those of one user, are too few for the calls that wait for them. */
function needsAnother(working: PluginProcess[], heads: Call[], isBusy: boolean): boolean {
  if (working.some((process) => process.starting)) return false;
  if (working.length < BUSY_PROCESSES && isBusy) return true;
  if (heads.length === 0 || !working.every((process) => process.stall)) return false;
  if (working.length < BUSY_PROCESSES) return true;
  if (working[0]?.user !== undefined || !working.every(isBlocked)) return false;
  return heads.some((head) => blockedBy(working, head.fairnessKey) === 0);
}

/** The runtime keeps scopes apart, so users share processes. A suspect has processes of their own. */
function shared(_limits: Limits, suspects: Suspects): Placement {
  const soleUserOf = ({ needsOwnProcess, fairnessKey, madeAt }: Call) =>
    needsOwnProcess || suspects.has(fairnessKey, madeAt) ? fairnessKey : undefined;

  return {
    choose(processes, call) {
      const user = soleUserOf(call);
      const isOverShare = processes.length > BUSY_PROCESSES && blockedBy(processes, call.fairnessKey) >= BUSY_PROCESSES;
      if (isOverShare && user === undefined) return undefined;
      const { key } = call.task.scope;
      let best: PluginProcess | undefined;
      let bestMs = Number.POSITIVE_INFINITY;
      let biasMs = 0;
      const home = processes.length > 1 ? homeOf(processes, key) : undefined;
      for (const process of processes) {
        if (process.user !== user) continue;
        const { inFlight, pace } = process;
        const queuedMs = pace.msPerCall > QUICK_CALL_MS ? inFlight.backlog * pace.msPerCall : 0;
        const waitMs = biasMs + queuedMs + ((home ? process === home : inFlight.slotOf(key)) ? 0 : NEW_INSTANCE_MS);
        biasMs += LATER_PROCESS_MS;
        if (waitMs >= bestMs || !hasRoomFor(process, key)) continue;
        best = process;
        bestMs = waitMs;
      }
      return best;
    },

    wishes(processes, queue, isBusy) {
      const waiting = new Map<string | undefined, Call[]>();
      const headsOf = (user: string | undefined) => waiting.get(user) ?? (waiting.set(user, []).get(user) as Call[]);
      for (const head of queue.heads()) headsOf(soleUserOf(head)).push(head);
      if (isBusy) for (const process of processes) if (isBehind(process)) headsOf(process.user);
      const workingFor = (user: string | undefined) =>
        processes.filter((process) => process.user === user && !process.ending && !process.retired);
      const short = [...waiting].filter(([user, heads]) => needsAnother(workingFor(user), heads, isBusy));
      // What all users share comes first.
      short.sort(([a], [b]) => Number(a !== undefined) - Number(b !== undefined));
      return short.map(([user, [call]]) => ({ user, call, isNeeded: workingFor(user).every(({ stall }) => stall) }));
    },
  };
}

/** The scope that a process is taken by. A lasting one keeps it until it is gone, so that no two write its files. */
function scopeKeyOf({ ending, isLasting, scopeKey, inFlight }: PluginProcess): string | undefined {
  return ending && !isLasting ? undefined : (scopeKey ?? inFlight.firstScope?.key);
}

function isUnclaimed(process: PluginProcess): boolean {
  return !process.ending && scopeKeyOf(process) === undefined;
}

/** The runtime has no wall between scopes, so a process serves the scope of its first call, and never another. */
function perScope(limits: Limits): Placement {
  // However many sessions a user opens, half of the operator's cap stays for the others.
  const share = Math.ceil(limits.processesPerPlugin / 2);
  const hasFullShare = (processes: PluginProcess[], fairnessKey: string) =>
    processes.length > share &&
    processes.filter(({ inFlight, user }) => inFlight.size > 0 && user === fairnessKey).length >= share;

  return {
    choose(processes, { task, fairnessKey }) {
      const { key } = task.scope;
      const process =
        processes.find((each) => scopeKeyOf(each) === key) ??
        processes.find((each) => each.user === fairnessKey && isUnclaimed(each));
      if (!process || (process.idle && hasFullShare(processes, fairnessKey))) return undefined;
      return hasRoomFor(process, key) && !process.endIfStale() ? process : undefined;
    },

    wishes(processes, queue) {
      const starting = processes.filter((process) => process.starting);
      if (queue.size === 0 || starting.length >= BUSY_PROCESSES) return [];
      const coming = starting.filter(isUnclaimed).map(({ user }) => user);
      const owned = new Set(processes.map(scopeKeyOf));
      const wishes: Wish[] = [];
      for (const call of queue.heads()) {
        const { task, fairnessKey: user } = call;
        if (owned.has(task.scope.key) || hasFullShare(processes, user)) continue;
        if (coming.includes(user)) coming.splice(coming.indexOf(user), 1);
        else wishes.push({ user, call, isNeeded: true });
      }
      return wishes;
    },
  };
}

export const PLACEMENTS = { shared, perScope, lasting: perScope };
