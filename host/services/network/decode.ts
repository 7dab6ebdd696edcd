// Undoes a body's Content-Encoding, so that secrets in it can be seen.
import { pipeline, type Transform } from "node:stream";
import { constants, createBrotliDecompress, createInflateRaw, createUnzip } from "node:zlib";
import { KiB } from "../../../src/limits.ts";

const MAX_CODINGS = 3;
const chunkSize = 64 * KiB;

// As in browsers, a body may lack its format's last bytes. HTTP's own framing shows one that was cut off.
const ZLIB = { chunkSize, finishFlush: constants.Z_SYNC_FLUSH };
const BROTLI = { chunkSize, finishFlush: constants.BROTLI_OPERATION_FLUSH };

export type Bytes = AsyncIterable<Uint8Array>;
/** Throws if the kernel has no room for that much more memory. */
type Hold = (bytes: number) => void;

// The reader of the last stream gets any error.
const through = (source: Bytes, decoder: Transform): Bytes => pipeline(source, decoder, () => {});
const unzip = (source: Bytes) => through(source, createUnzip(ZLIB));

/** The first byte, if there is one, and the whole body. */
async function peek(source: Bytes): Promise<[number | undefined, Bytes]> {
  const chunks = (async function* () {
    yield* source;
  })();
  const { value: first } = await chunks.next();
  const whole = (async function* () {
    if (first) yield first;
    yield* chunks;
  })();
  return [first ? first[0] : undefined, whole];
}

/** Some servers leave out the zlib header. Its first byte ends in 8, and gzip's is 0x1f. */
async function* inflate(source: Bytes): Bytes {
  const [byte, whole] = await peek(source);
  if (byte === undefined) return;
  yield* (byte & 0x0f) === 8 || byte === 0x1f ? unzip(whole) : through(whole, createInflateRaw(ZLIB));
}

/** A few bytes can fill the decoder's window of up to 16 MiB. The first byte gives its size (RFC 7932, 9.1). */
async function* unbrotli(source: Bytes, hold: Hold): Bytes {
  const [byte, whole] = await peek(source);
  if (byte === undefined) return;
  hold(2 ** (byte & 1 ? 17 + ((byte >> 1) & 7) : 16));
  yield* through(whole, createBrotliDecompress(BROTLI));
}

const DECODERS = new Map<string, (source: Bytes, hold: Hold) => Bytes>([
  ["gzip", unzip],
  ["x-gzip", unzip],
  ["deflate", inflate],
  ["br", unbrotli],
]);

/** The body without its `Content-Encoding`, or `undefined` if that cannot be undone. */
export function decode(body: Bytes, encoding: string, hold: Hold): Bytes | undefined {
  const codings = (encoding.toLowerCase().match(/[^\s,]+/g) ?? []).filter((coding) => coding !== "identity");
  const decoders = codings.flatMap((coding) => DECODERS.get(coding) ?? []);
  if (decoders.length < codings.length || decoders.length > MAX_CODINGS) return undefined;
  return decoders.reduceRight((source, undo) => undo(source, hold), body);
}
