export interface StringDecoder {
  write(bytes: Uint8Array): string;
  end(bytes?: Uint8Array): string;
}

interface Class {
  new (encoding?: string): StringDecoder;
  prototype: StringDecoder;
}

export const { StringDecoder } = require<{ StringDecoder: Class }>("string_decoder/lib/string_decoder.js");
