import { CELL } from "./crossing.ts";

/** A call that no thread has begun. */
export interface Waiting {
  call: number;
  head: string;
  inputs: string;
}

const MAX_AHEAD = 32;

/** The calls that have been posted to one thread. Until the thread claims one, it can be taken back. */
export class Offers {
  readonly #cells: Uint32Array;
  /** Oldest first, up to the last ticket. The thread may have claimed the first few. */
  #open: Waiting[] = [];
  #lastTicket = 0;
  #ahead = 1;
  #seenAtTick = 0;
  #movedAt = 0;

  constructor(cells: Uint32Array) {
    this.#cells = cells;
  }

  /** Offers that the thread has not come to, those taken back included. */
  get backlog(): number {
    return this.#lastTicket - Atomics.load(this.#cells, CELL.seen);
  }

  get hasRoom(): boolean {
    return this.backlog < this.#ahead;
  }

  /** Gives the offer's ticket. */
  add(waiting: Waiting): number {
    if (this.backlog === 0) this.#movedAt = performance.now();
    this.#open.push(waiting);
    const claimed = this.#open.length - (++this.#lastTicket - Atomics.load(this.#cells, CELL.claimed));
    if (claimed > 0) this.#open.splice(0, claimed);
    return this.#lastTicket;
  }

  /** The calls that the thread has not claimed, and now never will. */
  takeBack(): Waiting[] {
    const unclaimed = this.#lastTicket - Atomics.exchange(this.#cells, CELL.claimed, this.#lastTicket);
    const open = this.#open;
    this.#open = [];
    return open.slice(Math.max(0, open.length - unclaimed));
  }

  /** Keeps about one tick's work ahead of the thread. Gives how long its next offer has been kept waiting. */
  tick(now: number): number {
    const seen = Atomics.load(this.#cells, CELL.seen);
    this.#ahead = Math.max(1, Math.min(MAX_AHEAD, seen - this.#seenAtTick));
    if (seen !== this.#seenAtTick || seen === this.#lastTicket) this.#movedAt = now;
    this.#seenAtTick = seen;
    return now - this.#movedAt;
  }
}
