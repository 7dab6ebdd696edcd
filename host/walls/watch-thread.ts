import type * as Threads from "node:worker_threads";
import type { Root, Tree, Trees } from "./trees.ts";

/** The cells that the kernel and the thread share for each process. Sizes are in KiB, to fit 32 bits. */
export const CELL = { limit: 0, busy: 1, wasBusy: 2, ended: 3, growth: 4, cpuTicks: 5, verdict: 6 } as const;
export const VERDICT = { none: 0, memory: 1, tasks: 2, unreadable: 3 } as const;

export interface WatchOrder {
  root: Root;
  idleBytes: number;
  cells: Int32Array;
}

export interface WatchSettings {
  cell: typeof CELL;
  verdict: typeof VERDICT;
  /** Cell 0 counts the times that the thread was woken. It sets cell 1 to ask to be woken for a busy process. */
  bell: Int32Array;
  quickMs: number;
  slowMs: number;
  maxTasks: number;
}

/** The thread's whole program. It runs from its source text, so it may use nothing from outside itself. */
export function watchForever(threads: typeof Threads, trees: Trees, settings: WatchSettings): never {
  const { cell, verdict, bell, quickMs, slowMs, maxTasks } = settings;
  type Watched = WatchOrder & { tree: Tree; measuredAt: number; searchedAt: number; activeAt: number };
  const watched = new Set<Watched>();

  /** Gives why the tree must die, if it must. */
  function check(entry: Watched, now: number, active: boolean): number {
    const { cells } = entry;
    const search = now - entry.searchedAt >= (active ? 50 : 5_000);
    if (search) entry.searchedAt = now;
    entry.measuredAt = now;
    const usage = entry.tree.measure(search);
    if (!usage) return verdict.none;
    const growth = Math.max(0, Math.ceil((usage.residentBytes - entry.idleBytes) / 1024));
    const ticks = Math.round(usage.cpuMs / 10);
    const grew = growth > Atomics.exchange(cells, cell.growth, growth);
    const ran = ticks !== Atomics.exchange(cells, cell.cpuTicks, ticks);
    if (grew || ran) entry.activeAt = now;
    if (growth > Atomics.load(cells, cell.limit)) return verdict.memory;
    return usage.tasks > maxTasks ? verdict.tasks : verdict.none;
  }

  /** Gives whether the process needs quick polling. */
  function visit(entry: Watched, now: number): boolean {
    const { cells, tree } = entry;
    if (Atomics.load(cells, cell.ended)) {
      tree.close();
      watched.delete(entry);
      return false;
    }
    if (Atomics.load(cells, cell.verdict) !== verdict.none) return false;
    // Calls are often shorter than a poll, so `wasBusy` stays set until it has been seen.
    if (Atomics.exchange(cells, cell.wasBusy, 0) || Atomics.load(cells, cell.busy)) entry.activeAt = now;
    const active = now - entry.activeAt < slowMs;
    if (!active && now - entry.measuredAt < slowMs - quickMs) return false;
    try {
      const found = check(entry, now, active);
      if (found !== verdict.none) {
        Atomics.compareExchange(cells, cell.verdict, verdict.none, found);
        tree.kill();
      }
    } catch {
      // A process that cannot be measured may not run on.
      Atomics.compareExchange(cells, cell.verdict, verdict.none, verdict.unreadable);
      threads.parentPort?.postMessage("failed");
    }
    return now - entry.activeAt < slowMs;
  }

  for (;;) {
    const rung = Atomics.load(bell, 0);
    const askedForBell = Atomics.load(bell, 1) === 1;
    const now = performance.now();
    for (;;) {
      const order = threads.receiveMessageOnPort(threads.parentPort as Threads.MessagePort)?.message as WatchOrder;
      if (!order) break;
      watched.add({ ...order, tree: trees.open(order.root), measuredAt: now, searchedAt: now, activeAt: now });
    }
    trees.refresh();
    let quick = false;
    for (const entry of watched) quick = visit(entry, now) || quick;
    Atomics.store(bell, 1, quick ? 0 : 1);
    // A process that turned busy just before the bell was asked for has not rung it, so look once more first.
    const pause = quick || !askedForBell ? quickMs : slowMs;
    Atomics.wait(bell, 0, rung, watched.size === 0 ? Number.POSITIVE_INFINITY : pause);
  }
}
