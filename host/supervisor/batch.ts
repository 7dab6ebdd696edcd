import { Buffer } from "node:buffer";
import { KiB } from "../../src/limits.ts";
import { encodeFrame } from "../../src/protocol/frames.ts";
import { CALL, type ToProcess } from "../../src/protocol/messages.ts";

/** Longer inputs get a frame of their own, and are not copied again. */
const SHARED_FRAME_CHARS = KiB;

type CallMessage = Extract<ToProcess, [typeof CALL, ...unknown[]]>;

/** Messages that wait to be written. Calls in a row that differ only in their inputs share a frame. */
export class Batch {
  messages = 0;
  bytes = 0;
  #frames: Uint8Array[] = [];
  /** The last frame, while more calls may join it. */
  #calls: CallMessage | undefined;

  /** Calls must be added in the order of their ids, with none left out. */
  addCall(call: number, scope: number, head: string, inputs: string): void {
    const calls = this.#calls;
    if (inputs.length > SHARED_FRAME_CHARS) {
      this.add(encodeFrame([CALL, call, scope, head, inputs]));
      return;
    }
    this.messages++;
    if (calls?.[2] === scope && calls[3] === head) {
      calls[4] += `\n${inputs}`;
    } else {
      this.#endCalls();
      this.#calls = [CALL, call, scope, head, inputs];
    }
  }

  add(frame: Uint8Array): void {
    this.#endCalls();
    this.messages++;
    this.#keep(frame);
  }

  take(): Uint8Array {
    this.#endCalls();
    const bytes = this.#frames.length === 1 ? (this.#frames[0] as Uint8Array) : Buffer.concat(this.#frames, this.bytes);
    this.#frames = [];
    this.messages = this.bytes = 0;
    return bytes;
  }

  #endCalls(): void {
    if (this.#calls) this.#keep(encodeFrame(this.#calls));
    this.#calls = undefined;
  }

  #keep(frame: Uint8Array): void {
    this.#frames.push(frame);
    this.bytes += frame.length;
  }
}
