import { readSync, writeSync } from "node:fs";
import { encodeFrame, frameBytes, writeFrame } from "../../src/protocol/frames.ts";
import {
  CHECKSUM_AT,
  checksum,
  FENCE_BYTES,
  FRAMES_AT,
  JOURNAL_FD,
  LENGTH_AT,
  OFFSET_AT,
  PAGE_BYTES,
} from "../../src/protocol/journal.ts";
import type { ToKernel } from "../../src/protocol/messages.ts";

const OUTPUT_FD = 4;

/**
 * The way to the kernel. Messages are batched; before plugin code runs, and perhaps never returns, the batch is
 * saved in the journal, which costs far less than waking the kernel.
 */
export class Outbox {
  /** The journal's page, which is also the batch. */
  readonly #page = Buffer.alloc(PAGE_BYTES);
  readonly #view = new DataView(this.#page.buffer, this.#page.byteOffset);
  readonly #onSent: () => void;
  #end = FRAMES_AT;
  #savedEnd = FRAMES_AT;
  #sum = 0;
  #sent = 0;

  constructor(onSent: () => void) {
    this.#onSent = onSent;
  }

  add(message: ToKernel): void {
    const length = frameBytes(message);
    if (this.#end + length > PAGE_BYTES) this.flush();
    if (FRAMES_AT + length > PAGE_BYTES) {
      this.#write(encodeFrame(message), 0, length);
      this.#onSent();
    } else {
      this.#end = writeFrame(message, this.#page, this.#end);
    }
  }

  save(): void {
    if (this.#savedEnd === this.#end) return;
    this.#sum = checksum(this.#sum, this.#page, this.#savedEnd, this.#end);
    this.#savedEnd = this.#end;
    this.#view.setFloat64(OFFSET_AT, this.#sent);
    this.#view.setUint32(LENGTH_AT, this.#end - FRAMES_AT);
    this.#view.setUint32(CHECKSUM_AT, this.#sum);
    writeSync(JOURNAL_FD, this.#page, OFFSET_AT, this.#end - OFFSET_AT, OFFSET_AT);
  }

  /** The highest id among the calls that the kernel has taken back. */
  readFence(): number {
    readSync(JOURNAL_FD, this.#page, 0, FENCE_BYTES, 0);
    return this.#view.getUint32(0, true);
  }

  flush(): void {
    if (this.#end === FRAMES_AT) return;
    this.#write(this.#page, FRAMES_AT, this.#end);
    this.#end = this.#savedEnd = FRAMES_AT;
    // Last, since it may overflow a plugin's stack, and the batch would then be sent again.
    this.#onSent();
  }

  // Blocking: once this returns, the kernel gets these bytes whatever the plugin does next.
  #write(bytes: Uint8Array, from: number, to: number): void {
    for (let at = from; at < to; ) at += writeSync(OUTPUT_FD, bytes, at, to - at);
    this.#sent += to - from;
    this.#sum = this.#sent;
  }
}
