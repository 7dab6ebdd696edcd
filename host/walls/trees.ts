import type * as ChildProcess from "node:child_process";
import type * as Fs from "node:fs";

export type Route = "proc" | "ps";

/** A process, with the parent that it must have. A pid with another parent has been recycled. */
export interface Root {
  pid: number;
  parent: number;
  /** It cannot start processes, so there are no descendants to look for. */
  alone?: boolean;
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
  measure(search: boolean): Usage | undefined;
  kill(): void;
  close(): void;
}

export interface Trees {
  open(root: Root): Tree;
  /** Lets go of what `ps` said. One run of it serves every tree until then. */
  refresh(): void;
}

/** The watch's thread runs this function from its source text, so it may use nothing from outside itself. */
export function processTrees(route: Route, fs: typeof Fs, childProcess: typeof ChildProcess): Trees {
  type Row = Usage & Root;
  const buffer = Buffer.alloc(4096);
  let pageBytes = 0;
  let table: Row[] | undefined;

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
    return { pid, parent: field(4), residentBytes: field(24) * pageBytes, cpuMs: ticks * 10, tasks: field(20) };
  }

  function childrenOf(pid: number): number[] {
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
        if (search && !root.alone) childrenOf(pid).forEach(add);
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
    return {
      measure(search) {
        const rows = rowsOf(search);
        if (rows.length === 0) return undefined;
        const sum = (key: keyof Usage) => rows.reduce((total, row) => total + row[key], 0);
        return { residentBytes: sum("residentBytes"), cpuMs: sum("cpuMs"), tasks: sum("tasks") };
      },
      kill() {
        for (const { pid } of rowsOf(true)) unlessGone(() => process.kill(pid, "SIGKILL"));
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
    refresh() {
      table = undefined;
    },
  };
}
