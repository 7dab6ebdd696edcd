// Follows an image file's structure to its end, without decoding a pixel. A read past the end throws a RangeError.
import { crc32 } from "node:zlib";

export type ImageType = "image/png" | "image/jpeg" | "image/gif" | "image/webp";

type Size = [width: number, height: number];

const FORMATS: [ImageType, RegExp, (bytes: Buffer) => Size | undefined][] = [
  ["image/png", /^89504e470d0a1a0a/, png],
  ["image/jpeg", /^ffd8ff/, jpeg],
  ["image/gif", /^474946383[79]61/, gif],
  ["image/webp", /^52494646.{8}57454250/, webp],
];

/** Undefined unless the bytes are a whole image of one of the four types. */
export function measureImage(bytes: Buffer): { mediaType: ImageType; size: Size } | undefined {
  const [mediaType, , measure] = FORMATS.find(([, signature]) => signature.test(bytes.toString("hex", 0, 12))) ?? [];
  try {
    const size = measure?.(bytes);
    return mediaType && size && { mediaType, size };
  } catch (error) {
    if (error instanceof RangeError) return undefined;
    throw error;
  }
}

/** Each chunk is a length, a type, data and a checksum. */
function png(bytes: Buffer): Size | undefined {
  const types = new Set<string>();
  for (let at = 8; !types.has("IEND"); ) {
    const end = at + 8 + bytes.readUInt32BE(at);
    if (bytes.readUInt32BE(end) !== crc32(bytes.subarray(at + 4, end))) return undefined;
    types.add(bytes.toString("latin1", at + 4, at + 8));
    at = end + 4;
  }
  return types.has("IHDR") && types.has("IDAT") ? [bytes.readUInt32BE(16), bytes.readUInt32BE(20)] : undefined;
}

const START_OF_SCAN = 0xda;
/** Baseline, extended and progressive. Few decoders read the other kinds of frame. */
const START_OF_FRAME = [0xc0, 0xc1, 0xc2];

/** Segments are skipped by their length, since one may hold a whole thumbnail. */
function jpeg(bytes: Buffer): Size | undefined {
  let size: Size | undefined;
  for (let at = 2; bytes.readUInt8(at) === 0xff; ) {
    const marker = bytes.readUInt8(at + 1);
    if (marker === START_OF_SCAN) return bytes.includes("ffd9", at, "hex") ? size : undefined;
    if (START_OF_FRAME.includes(marker)) size = [bytes.readUInt16BE(at + 7), bytes.readUInt16BE(at + 5)];
    at += marker === 0xff ? 1 : 2 + bytes.readUInt16BE(at + 2);
  }
  return undefined;
}

const [GIF_EXTENSION, GIF_FRAME, GIF_TRAILER] = [0x21, 0x2c, 0x3b];

function gif(bytes: Buffer): Size | undefined {
  const paletteBytes = (flags: number) => (flags & 0x80 ? 3 << ((flags & 7) + 1) : 0);
  let hasFrame = false;
  for (let at = 13 + paletteBytes(bytes.readUInt8(10)); bytes.readUInt8(at) !== GIF_TRAILER; at++) {
    hasFrame ||= bytes[at] === GIF_FRAME;
    if (bytes[at] === GIF_FRAME) at += 11 + paletteBytes(bytes.readUInt8(at + 9));
    else if (bytes[at] === GIF_EXTENSION) at += 2;
    else return undefined;
    while (bytes.readUInt8(at) > 0) at += 1 + bytes.readUInt8(at);
  }
  return hasFrame ? [bytes.readUInt16LE(6), bytes.readUInt16LE(8)] : undefined;
}

/** The first chunk is lossy, lossless, or the header of the extended format. */
function webp(bytes: Buffer): Size | undefined {
  if (bytes.length < 8 + bytes.readUInt32LE(4)) return undefined;
  const kind = bytes.toString("latin1", 12, 16);
  if (kind === "VP8 ") return [bytes.readUInt16LE(26) & 0x3fff, bytes.readUInt16LE(28) & 0x3fff];
  if (kind === "VP8X") return [bytes.readUIntLE(24, 3) + 1, bytes.readUIntLE(27, 3) + 1];
  const bits = bytes.readUInt32LE(21);
  return kind === "VP8L" ? [(bits & 0x3fff) + 1, ((bits >> 14) & 0x3fff) + 1] : undefined;
}
