import { type Bytes, viewOf } from "../shared/bytes.ts";
import { Codec, finishFlushOf, NO_FLUSH } from "../shared/codec.ts";
import { tag } from "../shared/define.ts";
import { TransformStream } from "./streams.ts";
import { TextDecoder, TextEncoder } from "./text.ts";

/** A pair of streams around a function that turns each chunk, and then the end, into output. */
class Converter<Output extends { length: number }> {
  readonly readable: unknown;
  readonly writable: unknown;

  constructor(convert: (chunk: unknown) => Iterable<Output>, finish: () => Iterable<Output>, cancel?: () => void) {
    const send = (outputs: Iterable<Output>, controller: { enqueue(output: Output): void }) => {
      for (const output of outputs) if (output.length > 0) controller.enqueue(output);
    };
    const { readable, writable } = new TransformStream<unknown, Output>({
      transform: (chunk, controller) => send(convert(chunk), controller),
      flush: (controller) => send(finish(), controller),
      cancel,
    });
    this.readable = readable;
    this.writable = writable;
  }
}

export class TextEncoderStream extends Converter<Bytes> {
  readonly encoding = "utf-8";

  constructor() {
    const encoder = new TextEncoder();
    // The first half of a surrogate pair waits for the next chunk.
    let half = "";
    super(
      (chunk) => {
        const text = `${half}${chunk}`;
        half = /[\ud800-\udbff]/.test(text.slice(-1)) ? text.slice(-1) : "";
        return [encoder.encode(half ? text.slice(0, -1) : text)];
      },
      () => [encoder.encode(half)],
    );
  }
}

export class TextDecoderStream extends Converter<string> {
  constructor(label?: string, options?: TextDecoderOptions) {
    const decoder = new TextDecoder(label, options);
    super(
      (chunk) => [decoder.decode(chunk, { stream: true })],
      () => [decoder.decode()],
    );
    Object.assign(this, { encoding: decoder.encoding, fatal: decoder.fatal, ignoreBOM: decoder.ignoreBOM });
  }
}

const FORMATS = new Map([
  ["gzip", ["Gzip", "Gunzip"]],
  ["deflate", ["Deflate", "Inflate"]],
  ["deflate-raw", ["DeflateRaw", "InflateRaw"]],
  ["brotli", ["BrotliCompress", "BrotliDecompress"]],
]);

class CodecStream extends Converter<Bytes> {
  constructor(format: string, direction: 0 | 1) {
    const mode = FORMATS.get(format)?.[direction];
    if (!mode) throw new TypeError(`The format must be one of ${[...FORMATS.keys()].join(", ")}.`);
    const codec = new Codec(mode);
    function* run(flush: number, input: Bytes) {
      try {
        yield* codec.run(flush, input);
      } catch (cause) {
        throw new TypeError((cause as Error).message, { cause });
      }
      if (flush !== NO_FLUSH) codec.close();
    }
    super(
      (chunk) => run(NO_FLUSH, viewOf(chunk)),
      () => run(finishFlushOf(mode), new Uint8Array(0)),
      () => codec.close(),
    );
  }
}

export class CompressionStream extends CodecStream {
  constructor(format: string) {
    super(format, 0);
  }
}

export class DecompressionStream extends CodecStream {
  constructor(format: string) {
    super(format, 1);
  }
}

tag(TextEncoderStream, TextDecoderStream, CompressionStream, DecompressionStream);
