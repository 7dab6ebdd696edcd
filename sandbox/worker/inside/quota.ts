import { type FromGuest, LOG } from "../../../src/protocol/messages.ts";
import { LOG_LINE_BYTES } from "../../../src/protocol/payloads.ts";

const PROGRESS_EVERY_MS = 5;

/**
 * What one call may still post. The main thread has the last word, but a loop can post faster than that reads,
 * and the pile would count as the plugin's memory.
 */
export class Quota {
  #logBytes: number;
  #progressAt = 0;
  #completed = false;

  constructor(logBytes: number) {
    this.#logBytes = logBytes;
  }

  admits(message: Extract<FromGuest, [number, number, number, string]>): boolean {
    if (message[0] === LOG) {
      if (this.#logBytes < 0) return false;
      this.#logBytes -= message[3].length + LOG_LINE_BYTES;
      return true;
    }
    const completes = message[2] >= 1e6 && !this.#completed;
    if (!completes && performance.now() < this.#progressAt) return false;
    this.#completed ||= completes;
    this.#progressAt = performance.now() + PROGRESS_EVERY_MS;
    return true;
  }
}
