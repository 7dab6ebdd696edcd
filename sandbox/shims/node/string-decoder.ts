// The `string_decoder` package, with what Node has gained since: base64url, and any kind of bytes.
import { bufferOf } from "../shared/buffers.ts";
import { viewOf } from "../shared/bytes.ts";

export interface Decoder {
  write(input: Uint8Array | string): string;
  end(input?: Uint8Array): string;
}

interface Class {
  new (encoding?: string): Decoder;
  (this: Decoder, encoding?: string): void;
  prototype: Decoder;
}

const Base = require<{ StringDecoder: Class }>("string_decoder/lib/string_decoder.js").StringDecoder;

const urlSafe = (text: string) => text.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");

// A function, since packages extend it with `call`.
export const StringDecoder = function StringDecoder(this: Decoder, encoding?: string) {
  const isUrl = encoding?.toLowerCase() === "base64url";
  Base.call(this, isUrl ? "base64" : encoding);
  const { write, end } = this;
  const finish = isUrl ? urlSafe : String;
  this.write = (input) => (typeof input === "string" ? input : finish(write.call(this, bufferOf(viewOf(input)))));
  this.end = (input) => finish(end.call(this, input));
} as Class;

StringDecoder.prototype = Base.prototype;
