// One thread watches the resident memory of every process tree and sends the kill itself, so the limit holds while
// the application's event loop is blocked.
import * as childProcess from "node:child_process";
import * as fs from "node:fs";
import { Worker } from "node:worker_threads";
import { KiB } from "../../src/limits.ts";
import {
  CELL,
  processTrees,
  type Root,
  type Route,
  type Total,
  type Tree,
  type Trees,
  VERDICT,
  type WatchRequest,
  type WatchSettings,
  watchForever,
} from "./watch-thread.ts";

export type { Total };

/** Threads and processes in one tree. */
export const MAX_TASKS = 512;

const POLL = { proc: { quickMs: 10, slowMs: 250 }, ps: { quickMs: 25, slowMs: 2_000 } };

// Loading `child_process` slows the thread's start, and only one route needs it.
const PROGRAM = `
const threads = require("node:worker_threads");
const { route, settings } = threads.workerData;
const trees = (${processTrees})(route, require("node:fs"), route === "ps" && require("node:child_process"));
(${watchForever})(threads, trees, settings);`;

interface Watcher {
  thread: Worker;
  wakeups: Int32Array;
  trees: Trees;
  watches: Set<Watch>;
}

const watchers = new Map<Route, Watcher>();

const hasProc = () => fs.existsSync(`/proc/self/task/${process.pid}/stat`);

export function watchRoute(): Route {
  return hasProc() && process.env.GLOVEBOX_MEMORY_WATCH !== "ps" ? "proc" : "ps";
}

let procTrees: Trees | undefined;

/** A process and its descendants, as /proc has them. None where there is no /proc. */
export function pidsOf(root: Root): number[] {
  if (!hasProc()) return [];
  procTrees ??= processTrees("proc", fs, childProcess);
  procTrees.refresh();
  const tree = procTrees.open(root);
  try {
    return tree.pids();
  } finally {
    tree.close();
  }
}

/** Whether no thread of a process tree is running, or waiting for the disk. */
export function isResting(root: Root | undefined): boolean {
  const stateOf = (task: string) => /\) (\w) [^)]*$/.exec(fs.readFileSync(`${task}/stat`, "latin1"))?.[1];
  try {
    const tasks = (root ? pidsOf(root) : []).flatMap((pid) =>
      fs.readdirSync(`/proc/${pid}/task`).map((id) => `/proc/${pid}/task/${id}`),
    );
    // Twice, since one thread may wake another that has been read already.
    return [...tasks, ...tasks].every((task) => !["R", "D"].includes(stateOf(task) ?? ""));
  } catch {
    return false;
  }
}

function sharedCells(count: number): Int32Array {
  return new Int32Array(new SharedArrayBuffer(count * Int32Array.BYTES_PER_ELEMENT));
}

function startWatcher(route: Route): Watcher {
  const wakeups = sharedCells(2);
  const settings: WatchSettings = { cell: CELL, verdict: VERDICT, wakeups, maxTasks: MAX_TASKS, ...POLL[route] };
  // The application's own flags and NODE_OPTIONS could load anything into the thread, or make its program a module.
  const thread = new Worker(PROGRAM, { eval: true, execArgv: [], env: {}, workerData: { route, settings } });
  const watcher = { thread, wakeups, trees: processTrees(route, fs, childProcess), watches: new Set<Watch>() };
  thread.on("message", () => {
    for (const watch of watcher.watches) if (watch.verdict() !== "none") watch.fail();
  });
  thread.on("error", () => {
    watchers.delete(route);
    for (const watch of watcher.watches) watch.fail();
  });
  thread.unref();
  watchers.set(route, watcher);
  return watcher;
}

/** The kernel's side of the watch on one process tree. */
export class Watch {
  readonly #watcher: Watcher;
  readonly #cells = sharedCells(Object.keys(CELL).length);
  readonly #kill: () => void;
  #total: Total | undefined;
  #started = false;
  #firstCpuMs = 0;

  /** Made at launch, so that the thread starts while the process does. `kill` is for when the watch itself fails. */
  constructor(kill: () => void) {
    const route = watchRoute();
    this.#watcher = watchers.get(route) ?? startWatcher(route);
    this.#watcher.watches.add(this);
    this.#kill = kill;
  }

  /** The tree's present size becomes its idle size. */
  start(root: Root | undefined, growthBytes: number): void {
    this.setMemoryLimit(growthBytes);
    if (this.#started) return;
    // A fork begins with nothing of its own.
    const idle = root?.fork
      ? { residentBytes: 0, cpuMs: 0 }
      : root && this.#withTree(root, (tree) => tree.measure(false));
    if (!root || !idle) {
      this.#kill();
      return;
    }
    this.#started = true;
    this.#firstCpuMs = idle.cpuMs;
    Atomics.store(this.#cells, CELL.cpuTicks, Math.round(idle.cpuMs / 10));
    const request: WatchRequest = { root, total: this.#total, idleBytes: idle.residentBytes, cells: this.#cells };
    this.#watcher.thread.postMessage(request);
    this.#wakeThread();
  }

  setMemoryLimit(growthBytes: number): void {
    Atomics.store(this.#cells, CELL.limit, Math.min(growthBytes / KiB, 2 ** 31 - 1));
  }

  /** Call it before the start. */
  countIn(total: Total): void {
    this.#total = total;
  }

  /** When a total is passed, the tree for which this and its own growth add up to most is killed. */
  setKillRank(bytes: number): void {
    Atomics.store(this.#cells, CELL.killRank, Math.min(bytes / KiB, 2 ** 31 - 1));
  }

  /** Kills the tree to make room within its total. */
  evict(): void {
    Atomics.compareExchange(this.#cells, CELL.verdict, VERDICT.none, VERDICT.total);
    this.#kill();
  }

  /** A busy process is polled quickly. Cheap enough for every call. */
  setBusy(busy: boolean): void {
    Atomics.store(this.#cells, CELL.busy, busy ? 1 : 0);
    if (!busy) return;
    Atomics.store(this.#cells, CELL.wasBusy, 1);
    if (Atomics.exchange(this.#watcher.wakeups, 1, 0)) this.#wakeThread();
  }

  /** The last sample, for the whole tree. Undefined before the start. */
  cpuMs(): number | undefined {
    return this.#started ? Atomics.load(this.#cells, CELL.cpuTicks) * 10 : undefined;
  }

  /** The same, since the start. */
  usedCpuMs(): number {
    return Math.max(0, (this.cpuMs() ?? 0) - this.#firstCpuMs);
  }

  growthBytes(): number | undefined {
    return this.#started ? Atomics.load(this.#cells, CELL.growth) * KiB : undefined;
  }

  /** Why the watch killed the tree. */
  verdict(): keyof typeof VERDICT {
    const value = Atomics.load(this.#cells, CELL.verdict);
    return (Object.keys(VERDICT) as (keyof typeof VERDICT)[]).find((name) => VERDICT[name] === value) ?? "none";
  }

  /** Kills the root and its descendants. False if the root was not found alive. */
  killTree(root: Root): boolean {
    return this.#withTree(root, (tree) => tree.kill()) ?? false;
  }

  /** A process that cannot be watched may not run on. */
  fail(): void {
    Atomics.compareExchange(this.#cells, CELL.verdict, VERDICT.none, VERDICT.unreadable);
    this.#kill();
  }

  end(): void {
    this.#watcher.watches.delete(this);
    Atomics.store(this.#cells, CELL.ended, 1);
    this.#wakeThread();
  }

  #withTree<T>(root: Root, use: (tree: Tree) => T): T | undefined {
    this.#watcher.trees.refresh();
    const tree = this.#watcher.trees.open(root);
    try {
      return use(tree);
    } catch {
      Atomics.compareExchange(this.#cells, CELL.verdict, VERDICT.none, VERDICT.unreadable);
      return undefined;
    } finally {
      tree.close();
    }
  }

  #wakeThread(): void {
    Atomics.add(this.#watcher.wakeups, 0, 1);
    Atomics.notify(this.#watcher.wakeups, 0);
  }
}
