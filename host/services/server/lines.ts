import type { Socket } from "node:net";
import { MiB } from "../../../src/limits.ts";

const NEWLINE = 0x0a;
/** Of a line that is too long, this much of each end is kept. */
const END_BYTES = 128;
/** A line that has not ended by now never will. */
const ENDLESS_BYTES = 256 * MiB;
/** After this much work on one process's output, the application has a turn. */
const SLICE_MS = 4;

export interface LineListener {
  /** No later line is given until its promise has settled. */
  line(text: string): void | Promise<void>;
  /** `ends` is how the line began and ended. It is undefined for one that does not end. */
  overlong(ends: string | undefined): void;
  caughtUp(): void;
}

/** Splits hostile output into lines. It holds at most `maxBytes` of one, and reads no faster than they are handled. */
export class LineReader {
  bytesRead = 0;
  readonly #socket: Socket;
  readonly #maxBytes: number;
  readonly #listener: LineListener;
  #parts: Buffer[] = [];
  #length = 0;

  constructor(socket: Socket, maxBytes: number, listener: LineListener) {
    this.#socket = socket;
    this.#maxBytes = maxBytes;
    this.#listener = listener;
    socket.on("data", (chunk: Buffer) => {
      this.bytesRead += chunk.length;
      this.#read(chunk, 0);
    });
  }

  #read(chunk: Buffer, from: number): void {
    const until = performance.now() + SLICE_MS;
    let start = from;
    for (let end = chunk.indexOf(NEWLINE, start); end >= 0; end = chunk.indexOf(NEWLINE, start)) {
      this.#add(chunk.subarray(start, end));
      start = end + 1;
      const handling = this.#finish();
      if (!handling && performance.now() < until) continue;
      this.#socket.pause();
      void Promise.resolve(handling).then(() => setTimeout(() => this.#read(chunk, start), handling ? 0 : SLICE_MS));
      this.#listener.caughtUp();
      return;
    }
    if (start < chunk.length) this.#add(chunk.subarray(start));
    if (this.#length > Math.max(ENDLESS_BYTES, this.#maxBytes)) this.#listener.overlong(undefined);
    if (from > 0) this.#socket.resume();
    this.#listener.caughtUp();
  }

  #add(part: Buffer): void {
    this.#length += part.length;
    this.#parts.push(part);
    // Many small reads would each keep a buffer of their own.
    if (this.#length <= this.#maxBytes && this.#parts.length < 4096) return;
    const whole = Buffer.concat(this.#parts);
    const isKept = this.#length <= this.#maxBytes;
    this.#parts = [isKept ? whole : Buffer.concat([whole.subarray(0, END_BYTES), whole.subarray(-END_BYTES)])];
  }

  #finish(): void | Promise<void> {
    const parts = this.#parts;
    const text = (parts.length === 1 ? (parts[0] as Buffer) : Buffer.concat(parts)).toString();
    const isOverlong = this.#length > this.#maxBytes;
    this.#parts = [];
    this.#length = 0;
    return isOverlong ? this.#listener.overlong(text) : this.#listener.line(text);
  }
}
