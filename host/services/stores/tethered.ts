import { type ChildProcess, type StdioOptions, spawn } from "node:child_process";
import type { Socket } from "node:net";
import { constants } from "node:os";
import { Watch } from "../../walls/watch.ts";

export interface TetherOptions {
  cwd: string;
  /** Descriptors 0 to 2, then 4 and up. Descriptor 3 is the tether. */
  stdio: Exclude<StdioOptions, string>;
  /** No file that it writes grows past this. */
  fileBytes: number;
}

const OPEN_FILES = 1024;

// A shell waits on a socket whose other end only the kernel holds, and kills the process group when that closes.
const TETHER = "( (read line <&3; kill -9 0) <&- >&- 2>&- 4<&- & )";

/** A process tree that is under the memory watch, and dies with the kernel however that ends. */
export class Tethered {
  readonly process: ChildProcess;
  readonly watch = new Watch(() => this.kill());
  /** Its exit status, where a signal is 128 and its number. Rejects if it could not start. */
  readonly exited: Promise<number>;
  #running: boolean;

  constructor(command: string[], { cwd, stdio, fileBytes }: TetherOptions) {
    const caps = `ulimit -c 0 && ulimit -n ${OPEN_FILES} && ulimit -f ${Math.ceil(fileBytes / 512)} || exit`;
    try {
      this.process = spawn("/bin/sh", ["-c", `${caps}; ${TETHER}; exec "$@" 3<&-`, "sh", ...command], {
        cwd,
        env: {},
        detached: true,
        stdio: [...stdio.slice(0, 3), "pipe", ...stdio.slice(3)],
        serialization: "advanced",
      });
    } catch (error) {
      this.watch.end();
      throw error;
    }
    this.#running = this.process.pid !== undefined;
    const tether = this.process.stdio?.[3] as Socket | undefined;
    tether?.on("error", () => {}).unref();
    this.exited = new Promise<number>((resolve, reject) => {
      this.process.on("error", reject);
      this.process.on("exit", (code, signal) => resolve(code ?? 128 + constants.signals[signal ?? "SIGKILL"]));
    }).finally(() => {
      this.#killGroup();
      this.#running = false;
      this.watch.end();
      tether?.destroy();
    });
  }

  /** The limit is on growth over the present size of the first process. */
  startWatch(growthBytes: number): void {
    const { pid } = this.process;
    if (pid !== undefined) this.watch.start({ pid, parent: process.pid }, growthBytes);
  }

  kill(): void {
    const { pid } = this.process;
    if (this.#running && pid !== undefined) this.watch.killTree({ pid, parent: process.pid });
    this.#killGroup();
  }

  #killGroup(): void {
    try {
      if (this.#running) process.kill(-(this.process.pid as number), "SIGKILL");
    } catch {
      // The group is empty already.
    }
  }
}
