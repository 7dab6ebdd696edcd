// A frame is a 32-bit big-endian length, then one flat MessagePack array of that many bytes. Only counts, texts and
// bytes may appear in it. A general decoder would build whatever a hostile peer's tags ask for, at any depth.
import type { Field, Shapes } from "./messages.ts";

const PREFIX = 4;
const SHORT_ARRAY = 0x90;
const NIL = 0xc0;
// Each of these is the first of three tags in a row, for a number or a size of 1, 2 or 4 bytes.
const TAGS: Record<Field, number> = { count: 0xcc, text: 0xd9, bytes: 0xc4 };
/** Fields are written in their widest form: a tag and four bytes. */
const WIDEST = 2;
const TAGGED = 5;

type Frame = readonly [kind: number, ...fields: unknown[]];

/** The peer broke the protocol. */
export class ProtocolError extends Error {}

export function frameBytes(message: Frame): number {
  let bytes = PREFIX + 2;
  for (let index = 1; index < message.length; index++) {
    const field = message[index];
    if (typeof field === "number") bytes += TAGGED;
    else if (typeof field === "string") bytes += TAGGED + Buffer.byteLength(field);
    else bytes += field instanceof Uint8Array ? TAGGED + field.length : 1;
  }
  return bytes;
}

/** Gives the position after the frame. `target` must have room for its `frameBytes`. */
export function writeFrame(message: Frame, target: Buffer, start: number): number {
  target[start + PREFIX] = SHORT_ARRAY + message.length;
  target[start + PREFIX + 1] = message[0];
  let at = start + PREFIX + 2;
  for (let index = 1; index < message.length; index++) {
    const field = message[index];
    if (typeof field === "number") {
      at = putTagged(target, at, TAGS.count, field);
    } else if (typeof field === "string") {
      const length = target.write(field, at + TAGGED);
      at = putTagged(target, at, TAGS.text, length) + length;
    } else if (field instanceof Uint8Array) {
      target.set(field, at + TAGGED);
      at = putTagged(target, at, TAGS.bytes, field.length) + field.length;
    } else {
      target[at++] = NIL;
    }
  }
  putUnsigned(target, start, at - start - PREFIX);
  return at;
}

export function encodeFrame(message: Frame): Buffer {
  const frame = Buffer.allocUnsafe(frameBytes(message));
  writeFrame(message, frame, 0);
  return frame;
}

/** The start of a frame whose last field is `byteLength` bytes. Those follow it as they are, with no copy made. */
export function encodeHead(fields: Frame, byteLength: number): Buffer {
  const head = encodeFrame([...fields, new Uint8Array(0)]);
  putUnsigned(head, head.length - 4, byteLength);
  putUnsigned(head, 0, head.length - PREFIX + byteLength);
  return head;
}

function putTagged(bytes: Uint8Array, at: number, firstTag: number, value: number): number {
  bytes[at] = firstTag + WIDEST;
  putUnsigned(bytes, at + 1, value);
  return at + TAGGED;
}

function putUnsigned(bytes: Uint8Array, at: number, value: number): void {
  bytes[at] = value >>> 24;
  bytes[at + 1] = value >>> 16;
  bytes[at + 2] = value >>> 8;
  bytes[at + 3] = value;
}

/** Cuts a byte stream into messages. Whatever the bytes, it gives well-shaped messages or throws `ProtocolError`. */
export class FrameReader<Message extends [number, ...unknown[]]> {
  readonly #shapes: Partial<Record<number, readonly Field[]>>;
  readonly #maxBytes: number;
  readonly #receive: (message: Message) => void;
  readonly #prefix = Buffer.alloc(PREFIX);
  /** The prefix or the body that the last chunk left unfinished. */
  #partial: Buffer | undefined;
  readonly #roomFor: (length: number) => Buffer;
  #filled = 0;

  /** `roomFor` gives the memory in which a frame that came in pieces is put together. */
  constructor(
    shapes: Shapes<Message>,
    maxBytes: number,
    receive: (message: Message) => void,
    roomFor = (length: number): Buffer => Buffer.allocUnsafeSlow(length),
  ) {
    this.#roomFor = roomFor;
    this.#shapes = shapes;
    this.#maxBytes = maxBytes;
    this.#receive = receive;
  }

  /** A message's bytes may be a view of `chunk`. Nothing else of it is kept. */
  push(chunk: Buffer, length = chunk.length): void {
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

  #expect(partial: Buffer | undefined): void {
    this.#partial = partial;
    this.#filled = 0;
  }

  #fill(partial: Buffer, chunk: Buffer, at: number, length: number): number {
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

  #decode(bytes: Buffer, start: number, end: number): void {
    const kind = bytes[start + 1] as number;
    const shape = this.#shapes[kind];
    if (!shape || bytes[start] !== SHORT_ARRAY + 1 + shape.length)
      throw new ProtocolError("a message of no known kind");
    const message: unknown[] = [kind];
    let at = start + 2;
    for (const field of shape) at = readField(field, bytes, at, end, message);
    if (at !== end) throw misfit();
    this.#receive(message as Message);
  }
}

const misfit = (): ProtocolError => new ProtocolError("a message whose fields do not fit its kind");

/** Adds the field at `at` to the message, and gives the position after it. */
function readField(field: Field, bytes: Buffer, at: number, end: number, message: unknown[]): number {
  if (at >= end) throw misfit();
  const tag = bytes[at++] as number;
  if (field === "bytes" && tag === NIL) {
    message.push(null);
    return at;
  }
  // A small count, and the size of a short text, are in the tag itself.
  let number = tag & 0x7f;
  if (field === "text" && tag >= 0xa0 && tag <= 0xbf) {
    number = tag & 0x1f;
  } else if (field !== "count" || tag > 0x7f) {
    const rank = tag - (field === "count" ? TAGS.count : field === "text" ? TAGS.text : TAGS.bytes);
    if (rank < 0 || rank > WIDEST) throw misfit();
    number = unsignedAt(bytes, at, 1 << rank);
    at += 1 << rank;
  }
  const after = field === "count" ? at : at + number;
  if (after > end) throw misfit();
  if (field === "count") message.push(number);
  else message.push(field === "text" ? bytes.toString(undefined, at, after) : bytes.subarray(at, after));
  return after;
}

function unsignedAt(bytes: Uint8Array, at: number, width: number): number {
  let value = 0;
  for (let index = 0; index < width; index++) value = value * 256 + (bytes[at + index] ?? 0);
  return value;
}
