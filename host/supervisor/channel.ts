import { readSync, writeSync } from "node:fs";
import { availableParallelism } from "node:os";
import { KiB, type Limits, MiB } from "../../src/limits.ts";
import { encodeFrame, encodeHead, FrameReader, ProtocolError } from "../../src/protocol/frames.ts";
import { FENCE_BYTES, PAGE_BYTES, parseJournal } from "../../src/protocol/journal.ts";
import { type PerCall, REPLY, TO_KERNEL, type ToKernel, type ToProcess } from "../../src/protocol/messages.ts";
import { CHUNK_BYTES } from "../../src/protocol/payloads.ts";
import { Poller } from "../../src/protocol/poller.ts";
import { MAX_SERIES_CALLS, SLATE_BYTES, slateAt } from "../../src/protocol/slate.ts";
import type { Confined } from "../walls/index.ts";
import { Batch } from "./batch.ts";
import type { Task } from "./call.ts";
import { SeriesReader } from "./series.ts";

/** Calls go out in batches of this many, so that the process works on one while the kernel makes the next. */
const BATCH_MESSAGES = MAX_SERIES_CALLS;
/** After a batch this long there is other work to do, so the cost of being woken is hidden. */
const PIPELINED_MESSAGES = 8;
const UNCOPIED_BYTES = 64 * KiB;
/** A process that has left this much unread is sent nothing more that can wait. */
const CONGESTED_BYTES = 4 * MiB;
/** No honest process says this much in one breath. One that does waits, so that the application does not. */
const FLOOD_FRAMES = 1500;
const FLOOD_PAUSE_MS = 5;

const poller = availableParallelism() > 1 ? new Poller(setImmediate) : undefined;

export interface Listener {
  /** May throw `ProtocolError`. */
  receive(message: PerCall): void;
  /** All that one read of the pipe held has been received. */
  caughtUp(): void;
  violated(error: ProtocolError): void;
}

/** The pipes and the journal of one process. Both carry the same stream of frames, which is read only once. */
export class Channel {
  readonly #confined: Confined;
  readonly #listener: Listener;
  readonly #reader: FrameReader<ToKernel>;
  readonly #series: SeriesReader;
  readonly #batch = new Batch();
  #flushPlanned = false;
  /** Bytes of the stream that have been decoded, and bytes that have come by the pipe. */
  #decoded = 0;
  #piped = 0;
  #frames = 0;
  #deaf = false;

  constructor(confined: Confined, limits: Limits, listener: Listener) {
    this.#confined = confined;
    this.#listener = listener;
    const maxFrameBytes = Math.max(limits.valueBytes, limits.logBytes) + CHUNK_BYTES + 64 * KiB;
    this.#series = new SeriesReader((message) => listener.receive(message));
    this.#reader = new FrameReader(TO_KERNEL, maxFrameBytes, (message) => {
      this.#frames++;
      this.#series.push(message);
    });
    confined.output.on("data", (chunk: Buffer) => this.#onData(chunk));
    // A broken pipe means a dead process, which is handled once, at its exit.
    confined.input.on("error", () => {});
    confined.output.on("error", () => {});
  }

  get piped(): number {
    return this.#piped;
  }

  get congested(): boolean {
    return this.#batch.bytes + this.#confined.input.writableLength > CONGESTED_BYTES;
  }

  /** Queues a message for the end of this turn of the event loop, or sends it at once. */
  send(message: ToProcess, isUrgent = false): void {
    const large = message[0] === REPLY && message[4] && message[4].length > UNCOPIED_BYTES ? message[4] : undefined;
    this.#batch.add(large ? encodeHead(message.slice(0, -1), large.length) : encodeFrame(message));
    this.#plan(isUrgent || large !== undefined);
    if (large && this.#confined.input.writable) this.#confined.input.write(large);
  }

  sendCall(call: number, scope: number, { head, inputs }: Task, isUrgent: boolean): void {
    this.#batch.addCall(call, scope, head, inputs);
    this.#plan(isUrgent);
  }

  flush(): void {
    const { messages } = this.#batch;
    if (messages === 0) return;
    const bytes = this.#batch.take();
    if (!this.#confined.input.writable) return;
    this.#confined.input.write(bytes);
    if (messages < PIPELINED_MESSAGES) poller?.expect();
  }

  /** Forbids every call up to this id to begin. */
  fence(call: number): void {
    const bytes = Buffer.alloc(FENCE_BYTES);
    bytes.writeUInt32LE(call);
    writeSync(this.#confined.journalFd, bytes, 0, FENCE_BYTES, 0);
  }

  /** Receives what the process has saved but not sent. True if the kernel now knows of every call that has begun. */
  readJournal(): boolean {
    const page = this.#readFile(0, PAGE_BYTES);
    const unsent = parseJournal(page);
    if (!unsent || unsent.offset > this.#decoded) return false;
    this.#decode(unsent.offset, unsent.bytes);
    const number = this.#series.slate;
    if (number !== undefined) {
      const slate = this.#readFile(slateAt(number), SLATE_BYTES);
      // The process may be writing to either. What reads the same twice was so at one moment.
      const isSteady =
        slate.equals(this.#readFile(slateAt(number), SLATE_BYTES)) && page.equals(this.#readFile(0, PAGE_BYTES));
      if (!isSteady) return false;
      this.#hear(() => this.#series.pushSlate(slate));
    }
    return !this.#deaf;
  }

  /** Takes nothing more from this process. */
  close(): void {
    this.#deaf = true;
  }

  #plan(isUrgent: boolean): void {
    if (isUrgent || this.#batch.messages >= BATCH_MESSAGES) {
      this.flush();
    } else if (!this.#flushPlanned) {
      this.#flushPlanned = true;
      process.nextTick(this.#flushAsPlanned);
    }
  }

  #readFile(position: number, length: number): Buffer {
    const bytes = Buffer.alloc(length);
    readSync(this.#confined.journalFd, bytes, 0, length, position);
    return bytes;
  }

  readonly #flushAsPlanned = (): void => {
    this.#flushPlanned = false;
    this.flush();
  };

  #onData(chunk: Buffer): void {
    poller?.arrived();
    this.#frames = 0;
    this.#decode(this.#piped, chunk);
    this.#piped += chunk.length;
    if (this.#deaf) return;
    this.#listener.caughtUp();
    if (this.#frames < FLOOD_FRAMES) return;
    this.#confined.output.pause();
    setTimeout(() => this.#confined.output.resume(), FLOOD_PAUSE_MS).unref();
  }

  #decode(offset: number, bytes: Uint8Array): void {
    const known = this.#decoded - offset;
    if (this.#deaf || known >= bytes.length) return;
    this.#decoded = offset + bytes.length;
    this.#hear(() => this.#reader.push(known === 0 ? bytes : bytes.subarray(known)));
  }

  #hear(receive: () => void): void {
    if (this.#deaf) return;
    try {
      receive();
    } catch (error) {
      this.#deaf = true;
      this.#listener.violated(error instanceof ProtocolError ? error : new ProtocolError(String(error)));
    }
  }
}
