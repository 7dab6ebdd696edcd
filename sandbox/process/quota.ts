import { Buffer } from "node:buffer";
import { performance } from "node:perf_hooks";
import { type FromGuest, LOG, PROGRESS } from "../../src/protocol/messages.ts";
import { LOG_LINE_BYTES } from "../../src/protocol/payloads.ts";

/** Thins out one call's logs and progress, which a loop can send faster than anyone reads. */
export class Quota {
  #logBytes: number;
  readonly #progressEveryMs: number;
  #progressAt = 0;
  #completed = false;

  constructor(logBytes: number, progressEveryMs: number) {
    this.#logBytes = logBytes;
    this.#progressEveryMs = progressEveryMs;
  }

  admits(message: FromGuest): boolean {
    if (message[0] === LOG) {
      // The line that passes the limit is still sent, for the kernel to cut.
      if (this.#logBytes < 0) return false;
      this.#logBytes -= Buffer.byteLength(message[3]) + LOG_LINE_BYTES;
    } else if (message[0] === PROGRESS) {
      // The first report of completion always passes.
      const completes = message[2] >= 1e6 && !this.#completed;
      if (!completes && performance.now() < this.#progressAt) return false;
      this.#completed ||= completes;
      this.#progressAt = performance.now() + this.#progressEveryMs;
    }
    return true;
  }
}
