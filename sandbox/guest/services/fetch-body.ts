import { MiB } from "../../../src/limits.ts";

const READ_AHEAD_BYTES = 8 * MiB;
const READ_AHEAD_MS = 50;
/** The isolate's `Request` puts a body that was given whole on its stream, under this key. */
const WHOLE_BYTES = Symbol.for("glovebox.wholeBytes");

type Read = Awaited<ReturnType<ReadableStreamDefaultReader<Uint8Array>["read"]>>;

/**
 * A request's body. A `Request` shows every body as a stream, so this reads a little ahead: one that ends at once is
 * sent with its length, which many servers need, and can be sent again after a redirect.
 */
export class RequestBody {
  readonly #reader: ReadableStreamDefaultReader<Uint8Array>;
  readonly #ahead: Uint8Array[] = [];
  #next: Promise<Read>;
  /** Set if the whole body is at hand. */
  length: number | undefined;

  constructor(stream: ReadableStream<Uint8Array>) {
    this.#reader = stream.getReader();
    const whole = (stream as { [WHOLE_BYTES]?: Uint8Array })[WHOLE_BYTES];
    if (whole) {
      this.#ahead.push(whole);
      this.length = whole.length;
      this.cancel();
    }
    this.#next = this.#read();
  }

  async readAhead(): Promise<void> {
    if (this.length !== undefined) return;
    let timer: ReturnType<typeof setTimeout> | undefined;
    const late = new Promise<undefined>((resolve) => {
      timer = setTimeout(() => resolve(undefined), READ_AHEAD_MS);
    });
    try {
      let size = 0;
      for (let read = await Promise.race([this.#next, late]); read; read = await Promise.race([this.#next, late])) {
        if (read.done) this.length = size;
        if (read.done || size > READ_AHEAD_BYTES) return;
        this.#ahead.push(read.value);
        size += read.value.length;
        this.#next = this.#read();
      }
    } finally {
      clearTimeout(timer);
    }
  }

  /** The parts that are at hand come as one group, and later ones each as it arrives. */
  async *groups(): AsyncGenerator<Uint8Array[]> {
    yield this.length === undefined ? this.#ahead.splice(0) : this.#ahead;
    for (let read = await this.#next; !read.done; read = await this.#read()) yield [read.value];
  }

  cancel(): void {
    this.#reader.cancel().catch(() => {});
  }

  #read(): Promise<Read> {
    const reading = this.#reader.read().then((read) => {
      if (read.done || read.value instanceof Uint8Array) return read;
      throw new TypeError("A body's stream must give Uint8Array chunks.");
    });
    // It is awaited later, unless the request has failed by then.
    reading.catch(() => {});
    return reading;
  }
}
