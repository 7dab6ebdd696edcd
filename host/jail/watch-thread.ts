// The memory watch's thread runs both functions here from their source text, so they may use nothing outside themselves.
import type * as ChildProcess from "node:child_process";
import type * as Fs from "node:fs";
import type * as Threads from "node:worker_threads";

export type Route = "proc" | "ps";

/** A process, with the parent that it must have. A pid with another parent has been recycled. */
export interface Root {
  pid: number;
  parent: number;
  /** It cannot start processes, so there are no descendants to look for. */
  alone?: boolean;
  /** It is process 1 of a namespace, and shares pages with its parent. `temporary` is a file in its /tmp. */
  fork?: { temporary: string };
}

interface Usage {
  residentBytes: number;
  cpuMs: number;
  /** Threads. `ps` counts only processes. */
  tasks: number;
}

/** A process and its descendants. */
export interface Tree {
  /** Undefined once the root has ended. Looking for new descendants costs more, so it is done only on `search`. */
  measure(search: boolean, limitBytes?: number): Usage | undefined;
  pids(): number[];
  /** False if the root had ended. */
  kill(): boolean;
  close(): void;
}

export type Trees = ReturnType<typeof processTrees>;

export function processTrees(route: Route, fs: typeof Fs, childProcess: typeof ChildProcess) {
  type Row = Usage & Root & { faults?: number; thread?: string };
  /** A search ends here, or a fork bomb could keep it going. No tree may have this many. */
  const MOST_PROCESSES = 600;
  const buffer = Buffer.alloc(4096);
  let pageBytes = 0;
  let table: Row[] | undefined;
  // Linux has these files only if it was built with CONFIG_PROC_CHILDREN.
  const listsChildren = fs.existsSync(`/proc/self/task/${process.pid}/children`);

  /** Undefined if the process has ended. Any other failure is thrown: it must not pass for a quiet process. */
  function unlessGone<T>(action: () => T): T | undefined {
    try {
      return action();
    } catch (error) {
      if (["ENOENT", "ESRCH"].includes((error as NodeJS.ErrnoException).code ?? "")) return undefined;
      throw error;
    }
  }

  function readStat(pid: number, fd: number): Row | undefined {
    const length = unlessGone(() => fs.readSync(fd, buffer, 0, buffer.length, 0));
    if (!length) return undefined;
    // The name, in brackets, is the process's own choice and may hold anything. Fields are numbered as in proc(5).
    const text = buffer.toString("latin1", 0, length);
    const fields = text.slice(text.lastIndexOf(")") + 2).split(" ", 22);
    const field = (number: number) => Number(fields[number - 3]);
    const ticks = field(14) + field(15) + field(16) + field(17);
    const [residentBytes, tasks] = [field(24) * pageBytes, field(20)];
    const row = { pid, parent: field(4), residentBytes, cpuMs: ticks * 10, tasks, faults: field(10) };
    return fields[0] === "Z" && tasks > 1 ? { ...row, ...livingThread(pid) } : row;
  }

  const readText = (path: string) => unlessGone(() => fs.readFileSync(path, "latin1")) ?? "";

  /** A process whose first thread has ended seems to hold no memory. Its other threads show what it has. */
  function livingThread(pid: number): Partial<Row> {
    for (const task of unlessGone(() => fs.readdirSync(`/proc/${pid}/task`)) ?? []) {
      const thread = `${pid}/task/${task}`;
      const pages = Number(readText(`/proc/${thread}/statm`).split(" ")[1]);
      if (pages > 0) return { thread, residentBytes: pages * pageBytes };
    }
    return {};
  }

  /** What a fork's tree has to itself, less its files. A page that several of its processes share counts once. */
  function ownBytes(rows: Row[]): number {
    let bytes = 0;
    for (const { pid, thread, residentBytes } of rows) {
      const text = readText(`/proc/${thread ?? pid}/smaps_rollup`);
      const size = (name: string) =>
        Number(new RegExp(`^${name}: +(\\d+)`, "m").exec(text)?.[1] ?? residentBytes / 1024) * 1024;
      // The proportional size takes in a part of the warm parent's pages, which a lone process can be spared.
      bytes += rows.length === 1 ? Math.min(size("Pss_Anon"), size("Private_Dirty")) : size("Pss_Anon");
    }
    return bytes;
  }

  /** `ownBytes` walks every page, so between walks the resident size stands in, less what was shared at the last. */
  function forkMeter(temporary: string) {
    let last = { at: Number.NEGATIVE_INFINITY, pids: "", faults: -1, sharedBytes: 0, ownBytes: 0 };
    return (rows: Row[], residentBytes: number, limitBytes: number): number => {
      const disk = unlessGone(() => fs.statfsSync(temporary));
      const fileBytes = disk ? (disk.blocks - disk.bfree) * disk.bsize : 0;
      const faults = rows.reduce((sum, row) => sum + (row.faults ?? 0), 0);
      const pids = rows.map(({ pid }) => pid).join();
      // A write to a shared page copies it, which shows only as a fault.
      const most = Math.max(residentBytes - last.sharedBytes, last.ownBytes + (faults - last.faults) * pageBytes);
      const isOld = faults !== last.faults && performance.now() - last.at > 500;
      if (isOld || pids !== last.pids || most + fileBytes > limitBytes) {
        const own = ownBytes(rows);
        last = { at: performance.now(), pids, faults, sharedBytes: residentBytes - own, ownBytes: own };
      }
      return residentBytes - last.sharedBytes + fileBytes;
    };
  }

  /**
   * A child that nobody waits for takes its CPU time with it, so what has been seen of it is kept. One low reading is
   * not enough: a child that is reaped between two reads is missing from both.
   */
  function cpuCounter() {
    let [most, lost, wasLower] = [0, 0, false];
    return (cpuMs: number): number => {
      if (wasLower && cpuMs < most) [lost, most] = [lost + most - cpuMs, cpuMs];
      wasLower = cpuMs < most;
      most = Math.max(most, cpuMs);
      return lost + most;
    };
  }

  function everyProcess(): Row[] {
    const pids = fs.readdirSync("/proc").filter((name) => /^\d+$/.test(name));
    return pids.flatMap((pid) => {
      let fd: number;
      try {
        fd = fs.openSync(`/proc/${pid}/stat`, "r");
      } catch (error) {
        // It has ended, or is another user's and hidden.
        if (["ENOENT", "ESRCH", "EACCES", "EPERM"].includes((error as NodeJS.ErrnoException).code ?? "")) return [];
        throw error;
      }
      try {
        return readStat(Number(pid), fd) ?? [];
      } finally {
        fs.closeSync(fd);
      }
    });
  }

  function childrenOf(pid: number): number[] {
    if (!listsChildren) {
      table ??= everyProcess();
      return table.filter(({ parent }) => parent === pid).map((row) => row.pid);
    }
    return (unlessGone(() => fs.readdirSync(`/proc/${pid}/task`)) ?? [])
      .flatMap((task) => unlessGone(() => fs.readFileSync(`/proc/${pid}/task/${task}/children`, "latin1"))?.split(" "))
      .filter(Boolean)
      .map(Number);
  }

  function procRows(root: Root, open: Map<number, number>, search: boolean): Row[] {
    const add = (pid: number) => {
      const fd = open.has(pid) ? undefined : unlessGone(() => fs.openSync(`/proc/${pid}/stat`, "r"));
      if (fd !== undefined) open.set(pid, fd);
    };
    add(root.pid);
    const rows: Row[] = [];
    // A descriptor stays with its process, never with the number. The loop also visits what is added on the way.
    for (const [pid, fd] of open) {
      const row = readStat(pid, fd);
      if (pid === root.pid && row?.parent !== root.parent) return [];
      if (row) {
        rows.push(row);
        if (search && !root.alone && !(root.fork && open.size > MOST_PROCESSES)) childrenOf(pid).forEach(add);
      } else {
        fs.closeSync(fd);
        open.delete(pid);
      }
    }
    return rows;
  }

  function psRows(root: Root): Row[] {
    const args = ["-A", "-o", "pid=", "-o", "ppid=", "-o", "rss=", "-o", "time="];
    table ??= childProcess
      .execFileSync("ps", args, {
        encoding: "latin1",
        env: { PATH: "/bin:/usr/bin" },
        stdio: "pipe",
        maxBuffer: 1 << 26,
      })
      .trim()
      .split("\n")
      .map((line) => {
        const [pid, parent, kib, time = ""] = line.trim().split(/\s+/);
        // [[days-]hours:]minutes:seconds
        const [seconds = 0, minutes = 0, hours = 0, days = 0] = time.split(/[-:]/).map(Number).reverse();
        const cpuMs = (((days * 24 + hours) * 60 + minutes) * 60 + seconds) * 1000;
        return { pid: Number(pid), parent: Number(parent), residentBytes: Number(kib) * 1024, cpuMs, tasks: 1 };
      });
    const rows = new Set(table.filter((row) => row.pid === root.pid && row.parent === root.parent));
    for (const { pid } of rows) for (const row of table) if (row.parent === pid) rows.add(row);
    return [...rows];
  }

  function open(root: Root): Tree {
    const descriptors = new Map<number, number>();
    const rowsOf = (search: boolean) => (route === "proc" ? procRows(root, descriptors, search) : psRows(root));
    const count = cpuCounter();
    const meter = root.fork && route === "proc" ? forkMeter(root.fork.temporary) : undefined;
    return {
      measure(search, limitBytes = Number.POSITIVE_INFINITY) {
        const rows = rowsOf(search);
        if (rows.length === 0) return undefined;
        const sum = (key: keyof Usage) => rows.reduce((total, row) => total + row[key], 0);
        const residentBytes = meter?.(rows, sum("residentBytes"), limitBytes) ?? sum("residentBytes");
        return { residentBytes, cpuMs: count(sum("cpuMs")), tasks: sum("tasks") };
      },
      pids: () => rowsOf(true).map(({ pid }) => pid),
      kill() {
        const rows = rowsOf(!root.fork);
        for (const { pid } of rows) unlessGone(() => process.kill(pid, "SIGKILL"));
        return rows.length > 0;
      },
      close() {
        for (const fd of descriptors.values()) fs.closeSync(fd);
        descriptors.clear();
      },
    };
  }

  if (route === "proc") {
    // Node has no call for the page size, which is not 4 KiB on every Arm machine. The first mapping states it.
    const fd = fs.openSync("/proc/self/smaps", "r");
    const head = buffer.toString("latin1", 0, fs.readSync(fd, buffer));
    fs.closeSync(fd);
    pageBytes = Number(/KernelPageSize:\s*(\d+)/.exec(head)?.[1] ?? 4) * 1024;
  }
  return {
    open,
    /** Forgets the list of all processes. Until then, one listing serves every tree. */
    refresh(): void {
      table = undefined;
    },
  };
}

/** The cells that the kernel and the thread share for each process. Sizes are in KiB, to fit 32 bits. */
export const CELL = {
  limit: 0,
  busy: 1,
  wasBusy: 2,
  ended: 3,
  growth: 4,
  cpuTicks: 5,
  verdict: 6,
  killRank: 7,
} as const;
export const VERDICT = { none: 0, memory: 1, tasks: 2, unreadable: 3, total: 4 } as const;

/** A limit on several trees together. Each counts as its growth and `processBytes`. */
export interface Total {
  id: number;
  bytes: number;
  processBytes: number;
}

export interface WatchRequest {
  total: Total | undefined;
  root: Root;
  idleBytes: number;
  cells: Int32Array;
}

export interface WatchSettings {
  cell: typeof CELL;
  verdict: typeof VERDICT;
  /** Cell 0 counts the times that the thread was woken. It sets cell 1 to ask to be woken for a busy process. */
  wakeups: Int32Array;
  quickMs: number;
  slowMs: number;
  maxTasks: number;
}

export function watchForever(threads: typeof Threads, trees: Trees, settings: WatchSettings): never {
  const { cell, verdict, wakeups, quickMs, slowMs, maxTasks } = settings;
  type Watched = WatchRequest & { tree: Tree; measuredAt: number; searchedAt: number; activeAt: number };
  const watched = new Set<Watched>();

  /** Gives why the tree must die, if it must. */
  function check(entry: Watched, now: number, active: boolean): number {
    const { cells } = entry;
    const search = now - entry.searchedAt >= (active ? 50 : entry.root.fork ? 0 : 5_000);
    if (search) entry.searchedAt = now;
    entry.measuredAt = now;
    const usage = entry.tree.measure(search, Atomics.load(cells, cell.limit) * 1024);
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

  /** Of the trees that pass their total together, kills those whose rank and size add up to most. */
  function enforceTotals(): void {
    const growth = ({ cells }: Watched) => Atomics.load(cells, cell.growth);
    const rank = (entry: Watched) => Atomics.load(entry.cells, cell.killRank) + growth(entry);
    const totals = new Map<number, { room: number; members: Watched[] }>();
    for (const entry of watched) {
      const { total, cells } = entry;
      if (!total || Atomics.load(cells, cell.verdict) !== verdict.none) continue;
      const sum = totals.get(total.id) ?? { room: total.bytes, members: [] };
      totals.set(total.id, sum);
      sum.room -= total.processBytes + growth(entry) * 1024;
      sum.members.push(entry);
    }
    for (const { room, members } of totals.values()) {
      if (room >= 0) continue;
      const victim = members.reduce((worst, entry) => (rank(entry) > rank(worst) ? entry : worst));
      Atomics.compareExchange(victim.cells, cell.verdict, verdict.none, verdict.total);
      try {
        victim.tree.kill();
      } catch {
        threads.parentPort?.postMessage("failed");
      }
      enforceTotals();
      return;
    }
  }

  for (;;) {
    const seen = Atomics.load(wakeups, 0);
    const askedForWakeup = Atomics.load(wakeups, 1) === 1;
    const now = performance.now();
    for (;;) {
      const request = threads.receiveMessageOnPort(threads.parentPort as Threads.MessagePort)?.message as WatchRequest;
      if (!request) break;
      watched.add({ ...request, tree: trees.open(request.root), measuredAt: now, searchedAt: now, activeAt: now });
    }
    trees.refresh();
    let quick = false;
    for (const entry of watched) quick = visit(entry, now) || quick;
    enforceTotals();
    Atomics.store(wakeups, 1, quick ? 0 : 1);
    // A process that turned busy just before this asked to be woken has sent no wake-up, so look once more first.
    const pause = quick || !askedForWakeup ? quickMs : slowMs;
    Atomics.wait(wakeups, 0, seen, watched.size === 0 ? Number.POSITIVE_INFINITY : pause);
  }
}
