// A candidate's time: the CPU that it uses, and the time for which it is blocked. Waiting for a core, or for a busy
// kernel, is neither. So a loaded machine makes a candidate slower, and never makes it late.
import { readdirSync, readFileSync } from "node:fs";

const LOOK_MS = 50;
const TICK_MS = 10;

/** The fields of a `stat` file from the third on. None if the process has ended. */
function statOf(folder: string): string[] {
  try {
    const text = readFileSync(`${folder}/stat`, "latin1");
    return text.slice(text.lastIndexOf(")") + 2).split(" ");
  } catch {
    return [];
  }
}

/** Running, ready to run, or waiting for the disk. */
const wantsToRun = ([state]: string[]) => state === "R" || state === "D";

function hasBusyThread(pid: number): boolean {
  try {
    return readdirSync(`/proc/${pid}/task`).some((task) => wantsToRun(statOf(`/proc/${pid}/task/${task}`)));
  } catch {
    return true;
  }
}

interface Timed {
  pids(): number[];
  /** Somebody waits for its answer. */
  isAwaited(): boolean;
}

/** Calls `onLate` once the limit is passed. Gives the function that stops the clock. */
export function startClock({ pids, isAwaited }: Timed, limitMs: number, onLate: () => void): () => void {
  let isStopped = false;
  let firstCpuMs: number | undefined;
  let blockedMs = 0;
  let wasBlocked = false;

  function look(): void {
    if (isStopped) return;
    const all = pids();
    const ticks = all.flatMap((pid) => statOf(`/proc/${pid}`).slice(11, 15));
    const cpuMs = ticks.reduce((sum, each) => sum + Number(each) * TICK_MS, 0);
    // Most candidates end before the first look, and so cost nothing here.
    firstCpuMs ??= cpuMs;
    const isBlocked = isAwaited() && !all.some(hasBusyThread);
    // However late this look is, it counts as one. It takes two, since the answer may be on its way.
    if (isBlocked && wasBlocked) blockedMs += LOOK_MS;
    wasBlocked = isBlocked;
    if (cpuMs - firstCpuMs + blockedMs > limitMs) onLate();
  }

  const timer = setInterval(() => setImmediate(look), LOOK_MS);
  return () => {
    isStopped = true;
    clearInterval(timer);
  };
}
