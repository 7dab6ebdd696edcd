import { readSync, writeSync } from "node:fs";
import { availableParallelism } from "node:os";
import { KiB, type Limits, MiB } from "../../src/limits.ts";
import { encodeHead, FrameReader, frameBytes, ProtocolError, writeFrame } from "../../src/protocol/frames.ts";
import { FENCE_BYTES, PAGE_BYTES, parseJournal } from "../../src/protocol/journal.ts";
import { REPLY, TO_KERNEL, type ToKernel, type ToProcess } from "../../src/protocol/messages.ts";
import { CHUNK_BYTES } from "../../src/protocol/payloads.ts";
import { Poller } from "../../src/protocol/poller.ts";
import type { Walled } from "../jail/index.ts";

/** Calls go out in batches of this many, so that the process works on one while the kernel makes the next. */
const BATCH_MESSAGES = 32;
/** After a batch this long there is other work to do, so the cost of being woken is hidden. */
const PIPELINED_MESSAGES = 8;
const UNCOPIED_BYTES = 64 * KiB;
/** A process that has left this much unread is sent nothing more that can wait. */
const CONGESTED_BYTES = 4 * MiB;
/** No honest process sends this many frames in one read. One that does is paused, so that the application keeps its turn. */
const FLOOD_FRAMES = 1500;
const FLOOD_PAUSE_MS = 5;
const REUSED_BYTES = 128 * KiB;

/** Where every channel lays out its batches, since fresh memory costs a page fault every 4 KiB. */
let spareRoom: Buffer | undefined;
const poller = availableParallelism() > 1 ? new Poller(setImmediate) : undefined;

export interface Listener {
  /** May throw `ProtocolError`. */
  receive(message: ToKernel): void;
  /** All that one read of the pipe held has been received. */
  caughtUp(): void;
  violated(error: ProtocolError): void;
  kill(reason: string): void;
}

/** How messages reach one process and come back. `Channel` says what each member means. */
export type Wire = Pick<Channel, "piped" | "congested" | "send" | "fence" | "readJournal" | "close">;

/** The pipes and the journal of one process. Both carry the same stream of frames, which is read only once. */
export class Channel {
  readonly #confined: Walled;
  readonly #listener: Listener;
  readonly #reader: FrameReader<ToKernel>;
  /** Messages that wait to be written. */
  #batch: ToProcess[] = [];
  #batchBytes = 0;
  /** Bytes of the stream that have been decoded, and bytes that have come by the pipe. */
  #decoded = 0;
  #piped = 0;
  #frames = 0;
  #closed = false;

  constructor(confined: Walled, limits: Limits, listener: Listener) {
    this.#confined = confined;
    this.#listener = listener;
    const maxFrameBytes = Math.max(limits.valueBytes, limits.logBytes) + CHUNK_BYTES + 64 * KiB;
    this.#reader = new FrameReader(TO_KERNEL, maxFrameBytes, (message) => {
      this.#frames++;
      listener.receive(message);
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
    return this.#batchBytes + this.#confined.input.writableLength > CONGESTED_BYTES;
  }

  /** Queues a message for the end of this turn of the event loop, or sends it at once. */
  send(message: ToProcess, isUrgent = false): void {
    const bytes = message[0] === REPLY && message[4];
    if (bytes && bytes.length > UNCOPIED_BYTES) {
      this.#flush();
      this.#write(encodeHead([message[0], ...message.slice(1, -1)], bytes.length));
      this.#write(bytes);
      poller?.expect();
      return;
    }
    this.#batch.push(message);
    this.#batchBytes += frameBytes(message);
    // Bytes could change while they wait.
    if (isUrgent || bytes || this.#batch.length >= BATCH_MESSAGES) this.#flush();
    else if (this.#batch.length === 1) process.nextTick(() => this.#flush());
  }

  /** Forbids every call up to this id to begin. */
  fence(call: number): void {
    const bytes = Buffer.alloc(FENCE_BYTES);
    bytes.writeUInt32LE(call);
    try {
      writeSync(this.#confined.journalFd, bytes, 0, FENCE_BYTES, 0);
    } catch {
      // A fork's journal is in its own /tmp, which it can fill.
      this.#listener.violated(new ProtocolError("a journal that cannot be written"));
    }
  }

  /** Receives what the process has saved but not sent. True if the kernel now knows of every call that has begun. */
  readJournal(): boolean {
    const page = Buffer.alloc(PAGE_BYTES);
    // A fork that died before its hello has none.
    if (this.#confined.journalFd >= 0) readSync(this.#confined.journalFd, page, 0, PAGE_BYTES, 0);
    const unsent = parseJournal(page);
    if (!unsent || unsent.offset > this.#decoded) return false;
    this.#decode(unsent.offset, unsent.bytes);
    return !this.#closed;
  }

  /** Takes nothing more from this process. */
  close(): void {
    this.#closed = true;
  }

  #flush(): void {
    const messages = this.#batch;
    if (messages.length === 0) return;
    const reused = this.#batchBytes <= REUSED_BYTES ? (spareRoom ?? Buffer.allocUnsafeSlow(REUSED_BYTES)) : undefined;
    const room = reused ?? Buffer.allocUnsafeSlow(this.#batchBytes);
    this.#batch = [];
    this.#batchBytes = 0;
    let end = 0;
    for (const message of messages) end = writeFrame(message, room, end);
    // A write that has to queue keeps its bytes, so it gets a copy, or else the room itself.
    const { input } = this.#confined;
    const isCopied = reused && input.writableLength > 0;
    this.#write(isCopied ? Buffer.from(room.subarray(0, end)) : room.subarray(0, end));
    if (reused) spareRoom = isCopied || input.writableLength === 0 ? reused : undefined;
    if (messages.length < PIPELINED_MESSAGES) poller?.expect();
  }

  #write(bytes: Uint8Array): void {
    if (this.#confined.input.writable) this.#confined.input.write(bytes);
  }

  #onData(chunk: Buffer): void {
    poller?.arrived();
    this.#frames = 0;
    this.#decode(this.#piped, chunk);
    this.#piped += chunk.length;
    if (this.#closed) return;
    this.#listener.caughtUp();
    if (this.#frames < FLOOD_FRAMES) return;
    this.#confined.output.pause();
    setTimeout(() => this.#confined.output.resume(), FLOOD_PAUSE_MS).unref();
  }

  #decode(offset: number, bytes: Buffer): void {
    const known = this.#decoded - offset;
    if (this.#closed || known >= bytes.length) return;
    this.#decoded = offset + bytes.length;
    try {
      this.#reader.push(known === 0 ? bytes : bytes.subarray(known));
    } catch (error) {
      this.#closed = true;
      this.#listener.violated(error instanceof ProtocolError ? error : new ProtocolError(String(error)));
    }
  }
}
