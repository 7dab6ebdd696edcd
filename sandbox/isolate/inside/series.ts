import { CELL, SLATE_BYTES, TEXT_AT } from "../../../src/protocol/slate.ts";

// Taken before any plugin code runs. One that replaced them would be handed the slate.
const { load, store } = Atomics;
const [Cells, Units] = [Uint32Array, Uint16Array];
const { now } = Date;

const NEWLINE = 10;
const ROOM = (SLATE_BYTES - TEXT_AT) / 2;

export interface SeriesHost {
  begin(call: number, head: string, inputs: string): void;
  /** The kernel has taken back the call that was to come next. */
  decline(): void;
}

/** Runs calls one after another within one entry into the isolate, each as soon as the last has its answer. */
export class Series {
  readonly #host: SeriesHost;
  readonly #cells: Uint32Array;
  readonly #text: Uint16Array;
  readonly #fence: Uint32Array;
  #call = 0;
  #last = 0;
  #head = "";
  #lines = "";
  #lineAt = 0;
  #length = 0;
  #startedAt = 0;

  constructor(slate: ArrayBuffer, fence: ArrayBuffer, host: SeriesHost) {
    this.#host = host;
    this.#cells = new Cells(slate, 0, TEXT_AT / 4);
    this.#text = new Units(slate, TEXT_AT, ROOM);
    this.#fence = new Cells(fence, 0, 1);
  }

  start(first: number, count: number, head: string, lines: string): void {
    this.#call = first - 1;
    this.#last = first + count - 1;
    this.#head = head;
    this.#lines = lines;
    this.#lineAt = this.#length = 0;
    this.#startedAt = now();
    this.next();
  }

  /**
   * Writes an answer on the slate, which marks the next call as begun. False if it must go to the process instead,
   * which ends the series: so do the last answer, a long one, and one that should wait no longer.
   */
  keep(call: number, answer: string): boolean {
    // A plugin that has replaced `JSON.stringify` can make the answer anything.
    if (typeof answer !== "string") return false;
    if (call !== this.#call || call === this.#last || now() !== this.#startedAt) return false;
    const text = this.#text;
    const from = this.#length;
    const end = from + answer.length;
    if (end >= ROOM) return false;
    for (let at = from; at < end; at++) {
      const unit = answer.charCodeAt(at - from) & 0xffff;
      if (unit === NEWLINE) return false;
      text[at] = unit;
    }
    text[end] = NEWLINE;
    // Last, since a replaced `charCodeAt` may have ended the series just now.
    if (this.#cells[CELL.open] === 0) return false;
    this.#length = end + 1;
    store(this.#cells, CELL.length, end + 1);
    return true;
  }

  /** As for a single call, the mark is stored before the fence is read. */
  next(): void {
    const call = ++this.#call;
    if (call <= load(this.#fence, 0)) {
      this.#host.decline();
      return;
    }
    const from = this.#lineAt;
    const end = call === this.#last ? this.#lines.length : this.#lines.indexOf("\n", from);
    this.#lineAt = end + 1;
    this.#host.begin(call, this.#head, this.#lines.slice(from, end));
  }
}
