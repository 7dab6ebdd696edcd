import { type Bytes, concat, tight, viewOf } from "../shared/bytes.ts";
import { tag } from "../shared/define.ts";

/** Up to this length, a loop here is quicker than a trip to the process. */
const SHORT = 512;

/** Writes whole characters while they fit. */
function encodeInto(text: string, target: Uint8Array): { read: number; written: number } {
  let read = 0;
  let written = 0;
  while (read < text.length) {
    let point = text.codePointAt(read) as number;
    if (point >= 0xd800 && point <= 0xdfff) point = 0xfffd;
    const size = point < 0x80 ? 1 : point < 0x800 ? 2 : point < 0x10000 ? 3 : 4;
    if (written + size > target.length) break;
    target[written++] = size === 1 ? point : (0xf00 >> size) | (point >> (6 * (size - 1)));
    for (let shift = 6 * (size - 2); shift >= 0; shift -= 6) target[written++] = 0x80 | ((point >> shift) & 0x3f);
    read += size === 4 ? 2 : 1;
  }
  return { read, written };
}

const scratch = new Uint8Array(SHORT * 3);

export class TextEncoder {
  get encoding(): string {
    return "utf-8";
  }

  encode(input: unknown = ""): Bytes {
    const text = `${input}`;
    if (text.length > SHORT) return host.native("text.toBytes", text, "utf8") as Bytes;
    return scratch.slice(0, encodeInto(text, scratch).written);
  }

  encodeInto(text: string, target: Uint8Array): { read: number; written: number } {
    return encodeInto(`${text}`, target);
  }
}

/** How many bytes at the end begin a UTF-8 character that is not complete yet. */
function unfinished(bytes: Uint8Array): number {
  for (let back = 1; back <= Math.min(3, bytes.length); back++) {
    const byte = bytes[bytes.length - back] as number;
    if (byte < 0x80 || byte > 0xf4) return 0;
    if (byte >= 0xc0) return back < (byte >= 0xf0 ? 4 : byte >= 0xe0 ? 3 : 2) ? back : 0;
  }
  return 0;
}

const NOTHING = new Uint8Array(0);

export class TextDecoder {
  readonly #encoding: string;
  readonly #fatal: boolean;
  readonly #ignoreBOM: boolean;
  // A UTF-8 stream keeps its state here, so one that is abandoned leaves nothing in the process.
  #tail: Bytes = NOTHING;
  #begun = false;
  #handle: number | undefined;

  constructor(label: unknown = "utf-8", options?: TextDecoderOptions | null) {
    this.#encoding = /^utf-?8$/i.test(`${label}`) ? "utf-8" : (host.native("decoder.encoding", `${label}`) as string);
    this.#fatal = Boolean(options?.fatal);
    this.#ignoreBOM = Boolean(options?.ignoreBOM);
  }

  get encoding(): string {
    return this.#encoding;
  }

  get fatal(): boolean {
    return this.#fatal;
  }

  get ignoreBOM(): boolean {
    return this.#ignoreBOM;
  }

  decode(input: unknown = NOTHING, options?: TextDecodeOptions | null): string {
    const stream = Boolean(options?.stream);
    const bytes = viewOf(input);
    if (this.#encoding === "utf-8") return this.#decodeUtf8(bytes, stream);
    const handle =
      this.#handle ?? (host.native("decoder.open", this.#encoding, this.#fatal, this.#ignoreBOM) as number);
    this.#handle = stream ? handle : undefined;
    return host.native("decoder.decode", handle, tight(bytes), stream) as string;
  }

  #decodeUtf8(input: Bytes, stream: boolean): string {
    let bytes = this.#tail.length > 0 ? concat([this.#tail, input]) : input;
    const held = stream ? unfinished(bytes) : 0;
    this.#tail = held > 0 ? bytes.slice(-held) : NOTHING;
    if (held > 0) bytes = bytes.subarray(0, -held);
    const keepsBOM = this.#ignoreBOM || this.#begun;
    this.#begun = stream && (this.#begun || bytes.length > 0);
    if (bytes.length <= SHORT && bytes.every((byte) => byte < 0x80))
      return Reflect.apply(String.fromCharCode, null, bytes);
    return host.native("decoder.utf8", tight(bytes), this.#fatal, keepsBOM) as string;
  }
}

tag(TextEncoder, TextDecoder);
