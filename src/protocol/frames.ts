/// <reference path="./msgpackr.d.ts" />
import { Packr, Unpackr } from "msgpackr/index-no-eval";
import type { Field, Shapes } from "./messages.ts";

/** A frame is a 32-bit big-endian length, then one MessagePack array of that many bytes. */
const PREFIX = 4;
const RESERVE_PREFIX = 2048 | PREFIX; // msgpackr's RESERVE_START_SPACE, with the size in the low byte
const BINARY_32 = 0xc6;
const OPTIONS = { useRecords: false, structuredClone: false };
const packr = new Packr(OPTIONS);
const unpackr = new Unpackr(OPTIONS);

/** The peer broke the protocol. */
export class ProtocolError extends Error {}

export function encodeFrame(message: unknown[]): Uint8Array {
  const frame = packr.pack(message, RESERVE_PREFIX);
  putLength(frame, 0, frame.length - PREFIX);
  return frame;
}

/** The start of a frame whose last field is `byteLength` bytes. Those follow it as they are, with no copy made. */
export function encodeHead(fields: unknown[], byteLength: number): Uint8Array {
  const withNil = packr.pack([...fields, null], RESERVE_PREFIX);
  const head = new Uint8Array(withNil.length + 4);
  head.set(withNil);
  head[withNil.length - 1] = BINARY_32;
  putLength(head, withNil.length, byteLength);
  putLength(head, 0, head.length - PREFIX + byteLength);
  return head;
}

function putLength(bytes: Uint8Array, at: number, length: number): void {
  bytes[at] = length >>> 24;
  bytes[at + 1] = length >>> 16;
  bytes[at + 2] = length >>> 8;
  bytes[at + 3] = length;
}

/** Cuts a byte stream into messages. Whatever the bytes, it gives well-shaped messages or throws `ProtocolError`. */
export class FrameReader<Message extends [number, ...unknown[]]> {
  readonly #shapes: Partial<Record<number, readonly Field[]>>;
  readonly #maxBytes: number;
  readonly #receive: (message: Message) => void;
  readonly #prefix = new Uint8Array(PREFIX);
  /** The prefix or the body that the last chunk left unfinished. */
  #partial: Uint8Array | undefined;
  readonly #roomFor: (length: number) => Uint8Array;
  #filled = 0;

  /** `roomFor` gives the memory in which a frame that came in pieces is put together. */
  constructor(
    shapes: Shapes<Message>,
    maxBytes: number,
    receive: (message: Message) => void,
    roomFor = (length: number): Uint8Array => new Uint8Array(length),
  ) {
    this.#roomFor = roomFor;
    this.#shapes = shapes;
    this.#maxBytes = maxBytes;
    this.#receive = receive;
  }

  /** A message's bytes may be a view of `chunk`. Nothing else of it is kept. */
  push(chunk: Uint8Array, length = chunk.length): void {
    let at = 0;
    while (at < length) {
      if (this.#partial) {
        at = this.#fill(this.#partial, chunk, at, length);
      } else if (length - at < PREFIX) {
        this.#expect(this.#prefix);
      } else {
        const start = at + PREFIX;
        const end = start + this.#lengthAt(chunk, at);
        if (end <= length) this.#decode(chunk, start, end);
        else this.#expect(this.#roomFor(end - start));
        at = end <= length ? end : start;
      }
    }
  }

  #expect(partial: Uint8Array | undefined): void {
    this.#partial = partial;
    this.#filled = 0;
  }

  #fill(partial: Uint8Array, chunk: Uint8Array, at: number, length: number): number {
    const end = Math.min(length, at + partial.length - this.#filled);
    partial.set(chunk.subarray(at, end), this.#filled);
    this.#filled += end - at;
    if (this.#filled < partial.length) return end;
    if (partial === this.#prefix) {
      this.#expect(this.#roomFor(this.#lengthAt(partial, 0)));
    } else {
      this.#expect(undefined);
      this.#decode(partial, 0, partial.length);
    }
    return end;
  }

  #lengthAt(bytes: Uint8Array, at: number): number {
    const length = unsignedAt(bytes, at, PREFIX);
    if (length < 2 || length > this.#maxBytes) throw new ProtocolError(`a frame of ${length} bytes`);
    return length;
  }

  // msgpackr has no depth limit and builds what a tag asks for, so it sees only bytes that are known to be flat.
  #decode(bytes: Uint8Array, start: number, end: number): void {
    const shape = this.#shapes[bytes[start + 1] as number];
    if (!shape || bytes[start] !== 0x91 + shape.length) throw new ProtocolError("a message of no known kind");
    let at = start + 2;
    for (const field of shape) at = skipField(field, bytes, at);
    if (at !== end) throw new ProtocolError("a message whose fields do not fit its kind");
    this.#receive(unpackr.unpack(bytes, { start, end }));
  }
}

/** The position after the field at `at`, or NaN if the tag there is of another type. */
function skipField(field: Field, bytes: Uint8Array, at: number): number {
  const tag = bytes[at] ?? -1;
  switch (field) {
    case "count":
      if (tag >= 0 && tag <= 0x7f) return at + 1;
      return tag >= 0xcc && tag <= 0xce ? at + 1 + (1 << (tag - 0xcc)) : Number.NaN;
    case "text":
      return tag >= 0xa0 && tag <= 0xbf ? at + 1 + (tag & 0x1f) : skipSized(bytes, at, tag - 0xd9);
    case "bytes":
      return tag === 0xc0 ? at + 1 : skipSized(bytes, at, tag - 0xc4);
  }
}

/** Strings and binaries each have three tags in a row, for a size of 1, 2 or 4 bytes. */
function skipSized(bytes: Uint8Array, at: number, rank: number): number {
  if (rank < 0 || rank > 2) return Number.NaN;
  return at + 1 + (1 << rank) + unsignedAt(bytes, at + 1, 1 << rank);
}

function unsignedAt(bytes: Uint8Array, at: number, width: number): number {
  let value = 0;
  for (let index = 0; index < width; index++) value = value * 256 + (bytes[at + index] ?? 0);
  return value;
}
