import { type ChildProcess, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { closeSync, openSync, readSync, unlinkSync, writeSync } from "node:fs";
import { Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { SANDBOX_DIR } from "../store/layout.ts";
import { commandFor, type LaunchOptions, PRELOAD } from "./command.ts";
import type { Walls } from "./find.ts";
import { seccompFilter } from "./seccomp.ts";
import type { Root } from "./trees.ts";

/** A file with no name, in memory where that is possible. */
function unlinkedFile(): number {
  const create = (dir: string) => {
    const path = join(dir, `glovebox-${randomUUID()}`);
    const fd = openSync(path, "wx+", 0o600);
    unlinkSync(path);
    return fd;
  };
  try {
    return create("/dev/shm");
  } catch {
    return create(tmpdir());
  }
}

/** A started command and all its descriptors. If it could not start, `ended` says why and the sockets are closed. */
export class Child {
  readonly input: Socket;
  readonly output: Socket;
  /** Standard output and standard error. */
  readonly printed: Socket[];
  readonly journalFd: number = -1;
  /** How the command ended. It never rejects. */
  readonly ended: Promise<string>;
  readonly #process: ChildProcess | undefined;
  readonly #sockets: Socket[];
  readonly #files: number[] = [];
  readonly #infoFd: number | undefined;
  #running = false;

  constructor(walls: Walls, options: LaunchOptions) {
    const args = commandFor(walls, options);
    const file = (content?: Buffer) => {
      const fd = unlinkedFile();
      this.#files.push(fd);
      if (content) writeSync(fd, content, 0, content.length, 0);
      return fd;
    };
    try {
      this.journalFd = file();
      let wrappers: (number | "pipe")[] = ["pipe"];
      if (options.jailed) {
        // A file, not a pipe, so that the pid can be read the moment that it is needed.
        this.#infoFd = file();
        wrappers = [this.#infoFd, file(Buffer.from(PRELOAD)), file(seccompFilter())];
      }
      // Detached, it leads a process group of its own, and a terminal's Ctrl-C goes to the kernel alone.
      const child = spawn("/bin/sh", args, {
        // Node's permission model lets a thread read all that is below the working folder.
        cwd: options.jailed ? "/" : SANDBOX_DIR,
        env: {},
        detached: true,
        // Standard input is not /dev/null: under root, a descriptor is enough to change that file's mode.
        stdio: ["pipe", "pipe", "pipe", "pipe", "pipe", this.journalFd, ...wrappers],
      });
      this.#process = child;
      this.#running = child.pid !== undefined;
      this.ended = new Promise((resolve) => {
        child.on("error", (error) => resolve(`could not start: ${error.message}`));
        child.on("exit", (code, signal) => {
          // Whatever it left behind. A group's number is not given out again while the group has members.
          this.killGroup();
          this.#running = false;
          resolve(signal ? `signal ${signal}` : `exit code ${code}`);
        });
      });
    } catch (error) {
      this.ended = Promise.resolve(`could not start: ${(error as Error).message}`);
    }
    const stdio: unknown[] = this.#process?.stdio ?? [];
    const socket = (fd: number) => (stdio[fd] instanceof Socket ? stdio[fd] : new Socket().destroy());
    socket(0).destroy();
    this.printed = [socket(1), socket(2)];
    this.input = socket(3);
    this.output = socket(4);
    this.#sockets = [...this.printed, this.input, this.output, socket(6)];
    // A broken socket means that the process has ended, which `ended` reports.
    for (const each of this.#sockets) each.on("error", () => {});
  }

  get running(): boolean {
    return this.#running;
  }

  /** Node's own process. In a jail that is bubblewrap's child, known before Node runs its first line. */
  root(): Root | undefined {
    const pid = this.#process?.pid;
    if (pid === undefined || this.#files.length === 0) return undefined;
    if (this.#infoFd === undefined) return { pid, parent: process.pid };
    const info = Buffer.alloc(1024);
    const length = readSync(this.#infoFd, info, 0, info.length, 0);
    const inner = /"child-pid": (\d+)\D/.exec(info.toString("latin1", 0, length));
    return inner ? { pid: Number(inner[1]), parent: pid, alone: true } : undefined;
  }

  killGroup(): void {
    const pid = this.#process?.pid;
    if (!this.#running || pid === undefined) return;
    try {
      process.kill(-pid, "SIGKILL");
    } catch {
      // The group is empty already.
    }
  }

  keepAlive(keep: boolean): void {
    const open = this.#sockets.filter((socket) => !socket.destroyed);
    for (const handle of [this.#process, ...open]) handle?.[keep ? "ref" : "unref"]();
  }

  release(): void {
    for (const socket of this.#sockets) socket.destroy();
    for (const fd of this.#files.splice(0)) closeSync(fd);
  }
}
