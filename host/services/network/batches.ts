import { KiB } from "../../../src/limits.ts";

/** One batch fills while another is passed on. */
const BATCH_BYTES = 192 * KiB;
const BATCH_PIECES = 64;

/**
 * A body as lists of the pieces that arrive in one turn of the event loop. A list needs only one check of the grants
 * and one write, and its pieces are not copied.
 */
export class Batches {
  readonly #resume: () => void;
  #pieces: Uint8Array[] = [];
  #bytes = 0;
  #isEnded = false;
  #failure: Error | undefined;
  #endOfTurn: NodeJS.Immediate | undefined;
  #wake = () => {};

  /** `resume` is called when there is room again. */
  constructor(resume: () => void) {
    this.#resume = resume;
  }

  /** Says whether there is room for more. */
  add(piece: Uint8Array): boolean {
    if (piece.length > 0) this.#pieces.push(piece);
    this.#bytes += piece.length;
    if (this.#isFull) this.#release();
    else this.#endOfTurn ??= setImmediate(() => this.#release());
    return !this.#isFull;
  }

  end(): void {
    this.#isEnded = true;
    this.#release();
  }

  destroy(failure: Error): void {
    this.#failure ??= failure;
    this.#pieces = [];
    this.#release();
  }

  async *lists(): AsyncGenerator<Uint8Array[], void> {
    for (;;) {
      if (this.#failure) throw this.#failure;
      const pieces = this.#pieces;
      if (pieces.length > 0 && !this.#endOfTurn) {
        this.#pieces = [];
        this.#bytes = 0;
        this.#resume();
        yield pieces;
      } else if (this.#isEnded) return;
      else await new Promise<void>((resolve) => (this.#wake = resolve));
    }
  }

  /** Each list as one piece. */
  async *joined(): AsyncGenerator<Uint8Array, void> {
    for await (const pieces of this.lists()) yield join(pieces);
  }

  get #isFull(): boolean {
    return this.#bytes >= BATCH_BYTES || this.#pieces.length >= BATCH_PIECES;
  }

  #release(): void {
    clearImmediate(this.#endOfTurn);
    this.#endOfTurn = undefined;
    this.#wake();
  }
}

export function join(pieces: Uint8Array[]): Uint8Array {
  return pieces.length === 1 ? (pieces[0] as Uint8Array) : Buffer.concat(pieces);
}

/**
 * Gives a piece's memory back now, unless it shares it with other bytes. Left to the garbage collector, a large
 * download makes it walk the application's whole heap again and again. Node 20 has no `transfer`.
 */
export function free({ buffer, length }: Uint8Array): void {
  if (length === buffer.byteLength) (buffer as { transfer?(length: number): unknown }).transfer?.(0);
}
