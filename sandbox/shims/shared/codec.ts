import { type Bytes, tight } from "./bytes.ts";

// zlib's flush values. Brotli and Zstandard number theirs alike, but finish with 2.
export const NO_FLUSH = 0;
export const finishFlushOf = (mode: string): number => (/^(Brotli|Zstd)/.test(mode) ? 2 : 4);

/** Input crosses to the process in slices of this size, so that no byte is copied again and again. */
const SLICE = 64 * 1024;

/** One compressor or decompressor in the process. */
export class Codec {
  readonly #handle: number;
  #closed = false;

  constructor(mode: string, options: object = {}) {
    this.#handle = host.native("zlib.open", mode, codecOptions(options)) as number;
  }

  /** Works until the input is used up, the data has ended, or the output has filled `room`. */
  step(flush: number, input: Bytes, room: number): { output: Bytes; used: number } {
    const slice = input.subarray(0, SLICE);
    try {
      const mode = slice.length < input.length ? NO_FLUSH : flush;
      return host.native("zlib.step", this.#handle, mode, tight(slice), room) as { output: Bytes; used: number };
    } catch (error) {
      this.close();
      throw error;
    }
  }

  /** All the output for this input, a piece at a time. Returns how many bytes lay past the end of the data. */
  *run(flush: number, input: Bytes, room = SLICE): Generator<Bytes, number> {
    for (let rest = input; ; ) {
      const { output, used } = this.step(flush, rest, room);
      const offered = Math.min(rest.length, SLICE);
      rest = rest.subarray(used);
      if (output.length > 0) yield output;
      if (output.length < room && (rest.length === 0 || used < offered)) return rest.length;
    }
  }

  close(): void {
    if (!this.#closed) host.native("zlib.close", this.#handle);
    this.#closed = true;
  }
}

/** The options that zlib itself reads, without those of the stream around it. */
export function codecOptions(options: object): Record<string, number | Bytes> {
  const { level, memLevel, strategy, windowBits, params, dictionary, finishFlush, maxOutputLength } = options as Record<
    string,
    number
  >;
  const picked = { level, memLevel, strategy, windowBits, params, finishFlush, maxOutputLength };
  return { ...picked, dictionary: dictionary && tight(dictionary) } as Record<string, number | Bytes>;
}
