// What Linux says of a process and its descendants.
import { readdirSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

const TICK_MS = 10;
const QUIET_WINDOW_MS = 10;
const QUIET_SHARE = 0.05;

function unlessGone(action, otherwise) {
  try {
    return action();
  } catch (error) {
    if (error.code === "ENOENT" || error.code === "ESRCH") return otherwise;
    throw error;
  }
}

const read = (path) => unlessGone(() => readFileSync(path, "latin1"), "");
const threads = (pid) => unlessGone(() => readdirSync(`/proc/${pid}/task`), []).map((id) => `/proc/${pid}/task/${id}`);
/** The fields of a `stat` file after the name, so that the first is proc(5)'s third. */
const stat = (dir) =>
  read(`${dir}/stat`)
    .replace(/^.*\) /s, "")
    .split(" ");

export const sum = (values) => values.reduce((total, value) => total + value, 0);

export function descendants(pid) {
  const children = threads(pid).flatMap((dir) => read(`${dir}/children`).split(" ").filter(Boolean).map(Number));
  return children.flatMap((child) => [child, ...descendants(child)]);
}

export const tree = (pid) => [pid, ...descendants(pid)];
export const nameOf = (pid) => read(`/proc/${pid}/comm`).trim();
export const firstCore = () => /^Cpus_allowed_list:\s*(\d+)/m.exec(read("/proc/self/status"))[1];

/** With threads and children that have ended, but in steps of 10 ms. */
function totalCpuMs(pids) {
  return sum(pids.flatMap((pid) => stat(`/proc/${pid}`).slice(11, 15).map(Number))) * TICK_MS;
}

/** To the nanosecond, but only of the threads that are alive. */
export function liveCpuMs(pids) {
  return sum(pids.flatMap(threads).map((dir) => Number(read(`${dir}/schedstat`).split(" ")[0]))) / 1e6;
}

/** Gives a function for the CPU time that a tree has used since: the exact count, unless that has missed some. */
export function cpuMeter(pid) {
  const sample = (pids) => ({ live: liveCpuMs(pids), total: totalCpuMs(pids), rounding: 2 * TICK_MS * pids.length });
  const before = sample(tree(pid));
  return () => {
    const after = sample(tree(pid));
    const [live, total] = [after.live - before.live, after.total - before.total];
    return total - live > after.rounding ? total : live;
  };
}

export function privateMib(pids) {
  const sizes = pids.flatMap((pid) => [...read(`/proc/${pid}/smaps_rollup`).matchAll(/^Private_\w+:\s*(\d+)/gm)]);
  return sum(sizes.map((match) => Number(match[1]))) / 1024;
}

/** Waits until the processes neither use a core nor wait for one. False if they still do after `limitMs`. */
export async function quiet(listPids, limitMs = 2_000) {
  const deadline = performance.now() + limitMs;
  while (performance.now() < deadline) {
    const before = liveCpuMs(listPids());
    await sleep(QUIET_WINDOW_MS);
    const pids = listPids();
    const isRunnable = pids.flatMap(threads).some((dir) => ["R", "D"].includes(stat(dir)[0]));
    if (!isRunnable && Math.abs(liveCpuMs(pids) - before) < QUIET_WINDOW_MS * QUIET_SHARE) return true;
  }
  return false;
}

/** The whole machine's CPU time: what was used or stolen, and all that there was. */
export function machineCpuMs() {
  const ticks = read("/proc/stat").split("\n", 1)[0].split(/ +/).slice(1, 9).map(Number);
  return { busy: (sum(ticks) - ticks[3] - ticks[4]) * TICK_MS, all: sum(ticks) * TICK_MS };
}
