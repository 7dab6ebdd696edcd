import type { Socket } from "node:net";
import { Child } from "./child.ts";
import type { LaunchOptions } from "./command.ts";
import type { Walls } from "./find.ts";
import { dropNotes } from "./note.ts";
import { MAX_TASKS, Watch } from "./watch.ts";

export interface Exit {
  /** The watch killed it for its memory, or V8 gave up for want of heap. */
  outOfMemory: boolean;
  /** How it ended, then the last that it printed. That text is the plugin's: escape it before showing it. */
  detail: string;
}

/** A plugin process behind its walls. */
export interface Confined {
  /** Its descriptor 3: the kernel writes, the process reads. */
  readonly input: Socket;
  /** Its descriptor 4, which blocks on its side. */
  readonly output: Socket;
  /** Its descriptor 5: an unlinked file. Both sides share one offset, so give a position. */
  readonly journalFd: number;
  /** Node's own pid, as the kernel sees it. */
  readonly pid: Promise<number | undefined>;
  /** Never rejects. By then `output` has given all its data, if it is being read. */
  readonly exited: Promise<Exit>;
  /** Call it at the process's hello: its present resident size is its idle size. */
  startWatch(growthBytes: number): void;
  setMemoryLimit(growthBytes: number): void;
  /** A busy process is polled quickly. Cheap enough for every call. */
  setBusy(busy: boolean): void;
  /** The watch's last sample, for the whole tree. Undefined before `startWatch`. */
  cpuMs(): number | undefined;
  growthBytes(): number | undefined;
  /** SIGKILL, to the whole tree. */
  kill(): void;
  /** Frees every descriptor. Call it after the exit. */
  release(): void;
  /** It starts unref'd, and does not keep Node alive. */
  ref(): void;
  unref(): void;
}

const TAIL_CHARS = 2_000;
/** Past this, output is no longer read: draining a flood would cost the kernel's thread. */
const PRINTED_CHARS = 1 << 24;
/** Node's and isolated-vm's last words. */
const HEAP_ABORT =
  /Allocation failed - (JavaScript heap|process) out of memory|is_heap_oom = 1|Fatal \w+ out of memory/;
const DRAIN_MS = 100;

const KILLED_FOR = {
  none: "",
  memory: ", past its memory limit",
  tasks: `, for having more than ${MAX_TASKS} threads and processes`,
  unreadable: ", since its memory could not be watched",
};

/** Starts a plugin process. Throws `JAIL_MISSING` if it is to be jailed and there is no jail. */
export function launch(walls: Walls, options: LaunchOptions): Confined {
  const child = new Child(walls, options);
  const watch = new Watch(kill);
  const printed = keepTail(child.printed);
  let killed = false;
  let pid: Promise<number | undefined> | undefined;

  function kill(): void {
    if (killed || !child.running) return;
    killed = true;
    const root = child.root();
    const found = root !== undefined && watch.killTree(root);
    // bubblewrap is left to reap its jail and end by itself, so that its exit means that nothing is left in there.
    if (!found || !options.jailed) child.killGroup();
  }

  async function findPid(): Promise<number | undefined> {
    while (child.running && !child.root()) await new Promise((resolve) => setTimeout(resolve, 2));
    return child.root()?.pid;
  }

  const exited = child.ended.then(async (status): Promise<Exit> => {
    watch.end();
    await closed([...child.printed, child.output]);
    const verdict = watch.verdict();
    // The jail no longer works as it did when it was tried.
    if (printed.tail.startsWith("bwrap: ") && !killed) dropNotes();
    // bubblewrap reports a signal as 128 and its number.
    const how = options.jailed && status === "exit code 137" ? "signal SIGKILL" : status;
    return {
      outOfMemory: verdict === "memory" || (printed.heapAbort && !killed && status !== "exit code 0"),
      detail: `${how}${KILLED_FOR[verdict]}\n${printed.tail}`.trim(),
    };
  });

  child.keepAlive(false);
  return {
    input: child.input,
    output: child.output,
    journalFd: child.journalFd,
    get pid() {
      pid ??= findPid();
      return pid;
    },
    exited,
    startWatch: (growthBytes) => watch.start(child.root(), growthBytes),
    setMemoryLimit: (growthBytes) => watch.setLimit(growthBytes),
    setBusy: (busy) => watch.setBusy(busy),
    cpuMs: () => watch.cpuMs(),
    growthBytes: () => watch.growthBytes(),
    kill,
    release() {
      kill();
      child.release();
    },
    ref: () => child.keepAlive(true),
    unref: () => child.keepAlive(false),
  };
}

function keepTail(sockets: Socket[]): { tail: string; heapAbort: boolean } {
  const printed = { tail: "", heapAbort: false };
  let total = 0;
  for (const socket of sockets) {
    socket.setEncoding("utf8").on("data", (chunk: string) => {
      const text = printed.tail + chunk;
      printed.heapAbort ||= HEAP_ABORT.test(text);
      printed.tail = text.slice(-TAIL_CHARS);
      total += chunk.length;
      if (total > PRINTED_CHARS) socket.destroy();
    });
  }
  return printed;
}

/** Waits for a dead process's last bytes, but not for long: with no jail, a stray descendant may hold a socket. */
function closed(sockets: Socket[]): Promise<void> {
  return new Promise((resolve) => {
    // The immediate lets bytes that have already arrived be read first, however late the timer was.
    const timer = setTimeout(() => setImmediate(resolve), DRAIN_MS);
    const open = sockets.filter((socket) => !socket.destroyed);
    void Promise.all(open.map((socket) => new Promise((done) => socket.once("close", done)))).then(() => {
      clearTimeout(timer);
      resolve();
    });
  });
}
