// A nested call waits for a process while its callers keep theirs. If those are all that could make room, none will.
import type { Obstacle } from "../budget/memory.ts";
import type { Call } from "./call.ts";
import type { Pool } from "./pool.ts";
import type { PluginProcess } from "./process.ts";

/** A user's share also counts memory that is only set aside for new processes, and that comes free within this time. */
const SET_ASIDE_MS = 2_000;

/** A call whose pool was refused the process that it needs. */
export interface HeldBack {
  pool: Pool;
  call: Call;
  obstacle: Exclude<Obstacle, "starts"> | "processes" | "processesPerPlugin";
}

/** Fails the nested calls of one scope that can never get a process. Its callers may then end, and free theirs. */
export function breakDeadlock(heldBack: HeldBack[], all: PluginProcess[], now: number): void {
  const waiting = heldBack.map((each) => ({ ...each, nested: each.pool.waitingNested(each.call.task.scope.key) }));
  const callers = new Set(waiting.flatMap(({ nested }) => nested.flatMap(({ task }) => task.callers ?? [])));
  const isPinned = ({ ending, inFlight }: PluginProcess) =>
    !ending && [...inFlight.all()].some(({ call }) => callers.has(call.handler) && !call.abortedWith);

  for (const { pool, call, obstacle, nested } of waiting) {
    // A process that is only busy will take the call in the end.
    if (nested.length === 0 || pool.processes.some(({ stall }) => stall)) continue;
    if (obstacle === "user" && now - call.madeAt < SET_ASIDE_MS) continue;
    // A whole tenant has one user's share.
    const tenantId = pool.program.tenant?.id;
    const isInShare = (process: PluginProcess) =>
      process.tenantId === tenantId && (tenantId !== undefined || process.user === call.fairnessKey);
    const rivals =
      obstacle === "processesPerPlugin" || obstacle === "plugin"
        ? pool.processes
        : all.filter((process) => obstacle !== "user" || isInShare(process));
    if (rivals.length === 0 || !rivals.every(isPinned)) continue;
    const limit = obstacle === "processes" || obstacle === "processesPerPlugin" ? obstacle : "totalMemoryMb";
    const problem = `${pool.program.id} can get no process, since calls that wait for nested calls hold them all`;
    for (const each of nested) each.abort({ code: "LIMIT_EXCEEDED", message: `${problem}. Raise limits.${limit}.` });
    return;
  }
}
