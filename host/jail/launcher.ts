// Starts every process that runs untrusted code or input here: plugins, programs, databases and the doctor's probes.
import { type ChildProcess, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { closeSync, openSync, readSync, realpathSync, unlinkSync, writeSync } from "node:fs";
import { Socket } from "node:net";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { type Jail, type JailSpec, jailCommand, withOnly } from "./bubblewrap.ts";
import { receiveListeners } from "./listener.ts";
import { onPath } from "./programs.ts";
import { Watch } from "./watch.ts";
import type { Root } from "./watch-thread.ts";

/** A new socket, /dev/null, a new file with no name, or a descriptor or socket of the kernel's. */
type Descriptor = "pipe" | "ignore" | "file" | number | Socket;

/** A process tree that is under the memory watch, and dies with the kernel however that ends. */
export class Child extends Watch {
  /** Its exit code, or the signal that ended it. Rejects if it could not start. */
  readonly ended: Promise<number | NodeJS.Signals>;
  /** The kernel's descriptors for its files with no name, those that `stdio` asked for first. */
  protected readonly files: number[] = [];
  protected running = false;
  protected killed = false;
  #process: ChildProcess | undefined;
  #sockets: (Socket | undefined)[] = [];
  #infoFd: number | undefined;

  /** Runs `spec` in the jail, if one is given. `stdio` has its descriptors from 0 up, nine at most. */
  constructor(jail: Jail | undefined, spec: JailSpec, stdio: Descriptor[]) {
    super(() => this.kill());
    this.ended = new Promise<number | NodeJS.Signals>((resolve, reject) => {
      const child = this.#spawn(jail, spec, stdio).on("error", reject);
      child.on("exit", (code, signal) => resolve(signal ?? (code as number)));
      this.#process = child;
      this.running = child.pid !== undefined;
      this.#sockets = [...(child.stdio ?? [])].map((each) => (each instanceof Socket ? each : undefined));
      // A broken socket means that the process has ended, which `ended` reports.
      for (const socket of this.#sockets) socket?.on("error", () => {});
    }).finally(() => {
      // Whatever it left behind. A group's number is not given out again while the group has members.
      this.#killGroup();
      this.running = false;
      this.end();
    });
  }

  #spawn(jail: Jail | undefined, spec: JailSpec, given: Descriptor[]): ChildProcess {
    const stdio: (Exclude<Descriptor, "file"> | "ipc")[] = given.map((each) => (each === "file" ? this.#file() : each));
    const route = jail && spec.network.route;
    const routeFd = route && stdio.push("ipc") - 1;
    const nextFd = stdio.length;
    const { openFiles, fileBytes } = spec.limits;
    const caps = `ulimit -c 0 && ${cap("n", openFiles)} && ${cap("f", Math.ceil(fileBytes / 512))} || exit`;
    let script = `${caps}; exec "$@"`;
    // Linux can kill a single process when its parent dies. bubblewrap asks for that, and so does setpriv.
    const isSingle = spec.filter === "threads";
    const setpriv = isSingle && !jail ? setprivCommand() : [];
    if (isSingle && jail) {
      // A file, not a pipe, so that the pid can be read the moment that it is needed.
      this.#infoFd = this.#file();
      stdio.push(this.#infoFd);
    } else if (setpriv.length === 0) {
      // A shell waits on a socket whose other end only the kernel holds, and kills the process group when that closes.
      const closeOthers = stdio.map((_, fd) => `${fd}<&-`).join(" ");
      script = `${caps}; ( (read line <&${nextFd}; kill -9 0) ${closeOthers} & ); exec "$@" ${nextFd}<&-`;
      stdio.push("pipe");
    }
    const { words, inputs } = jail
      ? jailCommand(jail, spec, nextFd + 1, this.#infoFd === undefined ? undefined : nextFd, routeFd)
      : { words: [...withOnly(spec.variables), ...setpriv, ...spec.command], inputs: [] };
    stdio.push(...inputs.map((content) => this.#file(content)));
    // Detached, it leads a process group of its own, and a terminal's Ctrl-C goes to the kernel alone.
    const options = { cwd: jail ? "/" : spec.cwd, env: {}, detached: true, stdio };
    const child = spawn("/bin/sh", ["-c", script, "sh", ...words], options);
    if (route) receiveListeners(child, route, spec.filter === "forks");
    return child;
  }

  /** The kernel's end of a "pipe". It is closed if the process could not start. */
  socket(fd: number): Socket {
    return this.#sockets[fd] ?? new Socket().destroy();
  }

  /** The top of the tree that is watched. For a single process in a jail, that is bubblewrap's child. */
  root(): Root | undefined {
    const pid = this.#process?.pid;
    if (pid === undefined) return undefined;
    if (this.#infoFd === undefined) return { pid, parent: process.pid };
    if (this.files.length === 0) return undefined;
    const info = Buffer.alloc(1024);
    const length = readSync(this.#infoFd, info, 0, info.length, 0);
    const inner = /"child-pid": (\d+)\D/.exec(info.toString("latin1", 0, length));
    return inner ? { pid: Number(inner[1]), parent: pid, alone: true } : undefined;
  }

  /** The limit is on growth over its present size. */
  startWatch(growthBytes: number): void {
    this.start(this.root(), growthBytes);
  }

  /** Sends SIGKILL to the whole tree. */
  kill(): void {
    if (this.killed || !this.running) return;
    this.killed = true;
    const root = this.root();
    const found = root !== undefined && this.killTree(root);
    // bubblewrap is left to reap its child and end by itself, so that its exit means that the jail is empty.
    if (!found || !root.alone) this.#killGroup();
  }

  /** Makes it keep Node alive. */
  ref(): void {
    for (const handle of this.#handles()) handle?.ref();
  }

  unref(): void {
    for (const handle of this.#handles()) handle?.unref();
  }

  /** Frees every descriptor. Call it after the exit. */
  release(): void {
    this.kill();
    for (const socket of this.#sockets) socket?.destroy();
    for (const fd of this.files.splice(0)) closeSync(fd);
  }

  #handles(): (ChildProcess | Socket | undefined)[] {
    return [this.#process, ...this.#sockets.filter((socket) => !socket?.destroyed)];
  }

  #killGroup(): void {
    try {
      if (this.running) process.kill(-(this.#process?.pid as number), "SIGKILL");
    } catch {
      // The group is empty already.
    }
  }

  /** A file with no name, in memory where that is possible. */
  #file(content?: Uint8Array): number {
    let fd: number;
    try {
      fd = openUnlinked("/dev/shm");
    } catch {
      fd = openUnlinked(tmpdir());
    }
    this.files.push(fd);
    if (content) writeSync(fd, content, 0, content.length, 0);
    return fd;
  }
}

/** The kernel itself may run under a lower limit, as in a placed step. That one then stays. */
function cap(flag: string, most: number): string {
  return `{ ulimit -${flag} ${most} 2>/dev/null || [ "$(ulimit -H -${flag})" -lt ${most} ]; }`;
}

function openUnlinked(folder: string): number {
  const path = join(folder, `glovebox-${randomUUID()}`);
  const fd = openSync(path, "wx+", 0o600);
  unlinkSync(path);
  return fd;
}

function setprivCommand(): string[] {
  const setpriv = onPath("setpriv");
  // BusyBox has a setpriv that lacks --pdeathsig.
  return setpriv && basename(realpathSync(setpriv)) === "setpriv" ? [setpriv, "--pdeathsig", "KILL"] : [];
}

/** Waits for a dead process's last bytes, but not for long: with no jail, a stray descendant may hold a socket. */
export function drained(sockets: Socket[], patienceMs: number): Promise<void> {
  return new Promise((resolve) => {
    // The immediate lets bytes that have already arrived be read first, however late the timer was.
    const timer = setTimeout(() => setImmediate(resolve), patienceMs);
    const open = sockets.filter((socket) => !socket.destroyed);
    void Promise.all(open.map((socket) => new Promise((done) => socket.once("close", done)))).then(() => {
      clearTimeout(timer);
      resolve();
    });
  });
}
