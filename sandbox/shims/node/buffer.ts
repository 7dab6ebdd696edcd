// The `buffer` package, with what Node has gained since, and with long text converted by the process.
import { type Bytes, tight, viewOf } from "../shared/bytes.ts";
import { withLazy } from "../shared/define.ts";

export interface NodeBuffer extends Uint8Array<ArrayBuffer> {
  toString(encoding?: string, start?: number, end?: number): string;
  write(text: string, ...rest: unknown[]): number;
}

interface BufferClass {
  prototype: NodeBuffer;
  from(value: unknown, encodingOrOffset?: unknown, length?: number): NodeBuffer;
  alloc(size: number): NodeBuffer;
  concat(parts: readonly Uint8Array[]): NodeBuffer;
  byteLength(value: unknown, encoding?: string): number;
  isBuffer(value: unknown): value is NodeBuffer;
  isEncoding(encoding: unknown): boolean;
}

const library = require<{ Buffer: BufferClass; kMaxLength: number }>("buffer/index.js");
const { Buffer } = library;
const { from, byteLength, isEncoding } = Buffer;
const { toString: toText, write } = Buffer.prototype;
const methods = Buffer.prototype as unknown as Record<string, (this: NodeBuffer, ...args: unknown[]) => unknown>;

/** Up to this length, the package is quicker than a trip to the process. */
const SHORT = 128;

const isLocal = (length: number, encoding: unknown) => length <= SHORT && !/^base64/i.test(`${encoding}`);
/** The package reads hex with `parseInt`, which also takes spaces, signs and half a pair. */
const readsLocally = (text: string, encoding: unknown) =>
  isLocal(text.length, encoding) && (!/^hex$/i.test(`${encoding}`) || /^(?:[\da-f]{2})*$/i.test(text));
const named = (encoding: unknown) => (typeof encoding === "string" && encoding ? encoding : "utf8");
const adopt = (bytes: Uint8Array): NodeBuffer => Object.setPrototypeOf(bytes, Buffer.prototype);

Object.assign(Buffer, {
  from(value: unknown, encoding?: unknown, length?: number) {
    if (typeof value !== "string" || readsLocally(value, encoding)) return from(value, encoding, length);
    return adopt(host.native("text.toBytes", value, named(encoding)) as Bytes);
  },
  byteLength(value: unknown, encoding?: string) {
    if (typeof value !== "string" || isLocal(value.length, encoding)) return byteLength(value, encoding);
    return host.native("text.byteLength", value, named(encoding));
  },
  isEncoding: (encoding: unknown) => isEncoding(encoding) || /^base64url$/i.test(`${encoding}`),
  copyBytesFrom: (view: Uint8Array, offset = 0, length = view.length) =>
    adopt(viewOf(view.subarray(offset, offset + length)).slice()),
});

Object.assign(Buffer.prototype, {
  toString(this: NodeBuffer, encoding?: string, start = 0, end = this.length) {
    const bytes = viewOf(this).subarray(Math.max(start, 0), Math.max(end, 0));
    // The package replaces damaged UTF-8 differently from Node, so it decodes only ASCII.
    const isSafe = () => !/^utf-?8$/i.test(named(encoding)) || bytes.every((byte) => byte < 0x80);
    if (isLocal(bytes.length, encoding) && isSafe()) return toText.call(this, named(encoding), start, end);
    return host.native("text.fromBytes", tight(bytes), named(encoding));
  },
  write(this: NodeBuffer, text: string, ...rest: unknown[]) {
    const encoding = rest.find((argument) => typeof argument === "string");
    if (readsLocally(text, encoding)) return write.call(this, text, ...rest);
    const [offset = 0, length = this.length] = rest.map((value) => (typeof value === "number" ? value : undefined));
    const room = Math.min(length, this.length - offset);
    const bytes = host.native("text.toBytes", text, named(encoding), room) as Bytes;
    this.set(bytes, offset);
    return bytes.length;
  },
});

// Node takes any Uint8Array where the package insists on a Buffer.
for (const name of ["copy", "equals", "indexOf", "lastIndexOf"]) {
  const method = methods[name];
  methods[name] = function (other, ...rest) {
    const isPlain = other instanceof Uint8Array && !Buffer.isBuffer(other);
    return method?.call(this, isPlain ? adopt(viewOf(other)) : other, ...rest);
  };
}

// The package never finds an empty value, which Node finds everywhere.
for (const name of ["indexOf", "lastIndexOf"]) {
  const method = methods[name];
  methods[name] = function (value, offset, encoding) {
    if ((value as Bytes | undefined)?.length !== 0) return method?.call(this, value, offset, encoding);
    if (typeof offset !== "number" || Number.isNaN(offset)) return name === "indexOf" ? 0 : this.length;
    return Math.max(0, Math.min(this.length, Math.trunc(offset) + (offset < 0 ? this.length : 0)));
  };
}

Object.assign(methods, { toLocaleString: methods.toString });

for (const name of ["readBigUInt64BE", "readBigUInt64LE", "writeBigUInt64BE", "writeBigUInt64LE"]) {
  Object.assign(methods, { [name.replace("UInt", "Uint")]: methods[name] });
}

// Undocumented, but parsers use them for speed.
for (const encoding of ["ascii", "base64", "base64url", "hex", "latin1", "ucs2", "utf8"]) {
  methods[`${encoding}Slice`] = function (start, end) {
    return Buffer.prototype.toString.call(this, encoding, start as number, end as number);
  };
  methods[`${encoding}Write`] = function (text, offset = 0, length) {
    return Buffer.prototype.write.call(this, text as string, offset, length ?? this.length, encoding);
  };
}

const kStringMaxLength = 2 ** 29 - 24;

export default withLazy(
  {
    ...library,
    kStringMaxLength,
    constants: { MAX_LENGTH: library.kMaxLength, MAX_STRING_LENGTH: kStringMaxLength },
    isAscii: (input: unknown) => viewOf(input).every((byte) => byte < 0x80),
    isUtf8: (input: unknown) => host.native("text.isUtf8", tight(input)),
    transcode: (input: unknown, source: string, target: string) =>
      adopt(host.native("text.transcode", tight(input), source, target) as Bytes),
  },
  { atob: () => atob, btoa: () => btoa, Blob: () => Blob, File: () => File },
);
