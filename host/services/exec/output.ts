import { execFile } from "node:child_process";
import { closeSync, constants, openSync } from "node:fs";
import { Socket } from "node:net";
import { join } from "node:path";
import { promisify } from "node:util";
import { drained } from "../../jail/index.ts";

const DRAIN_MS = 1_000;

/** What one program prints, up to a limit for both streams together. */
export class Output {
  /** Standard output's, then standard error's. */
  readonly chunks: [Buffer[], Buffer[]] = [[], []];
  readonly #limit: number;
  readonly #onExcess: () => void;
  readonly #readers: Socket[] = [];
  readonly #writers: number[] = [];
  #bytes = 0;

  constructor(limit: number, onExcess: () => void) {
    this.#limit = limit;
    this.#onExcess = onExcess;
  }

  /** Gives the two ends to write to. They are real pipes: Node's own are sockets, where `> /dev/stderr` fails. */
  async open(folder: string): Promise<[number, number]> {
    const paths = [join(folder, "stdout"), join(folder, "stderr")];
    await promisify(execFile)("mkfifo", paths, { env: { PATH: "/usr/bin:/bin" } });
    for (const [index, path] of paths.entries()) {
      const reader = new Socket({ fd: openSync(path, constants.O_RDONLY | constants.O_NONBLOCK), writable: false });
      this.#readers.push(reader);
      this.#writers.push(openSync(path, constants.O_WRONLY));
      reader.on("error", () => {}).on("data", (chunk: Buffer) => this.#keep(index, chunk));
    }
    return [...this.#writers] as [number, number];
  }

  /** Takes in the last bytes, and frees the pipes. */
  async close(): Promise<void> {
    for (const fd of this.#writers.splice(0)) closeSync(fd);
    await drained(this.#readers, DRAIN_MS);
    for (const reader of this.#readers) reader.destroy();
  }

  #keep(index: number, chunk: Buffer): void {
    const room = this.#limit - this.#bytes;
    const chunks = this.chunks[index] as Buffer[];
    this.#bytes += chunk.length;
    if (room > 0) chunks.push(chunk.subarray(0, room));
    // A program that prints a byte at a time must not cost an object for each.
    const small = chunks.slice(-64);
    if (small.length === 64 && small.every(({ length }) => length < 4096)) chunks.splice(-64, 64, Buffer.concat(small));
    if (chunk.length > room) this.#onExcess();
  }
}
