import { pipeline, type Readable, type Transform } from "node:stream";
import { constants, createBrotliDecompress, createUnzip } from "node:zlib";
import { KiB } from "../../../src/limits.ts";

const MAX_CODINGS = 3;
const chunkSize = 64 * KiB;

// As in browsers, a body may lack its format's last bytes. HTTP's own framing shows one that was cut off.
const unzip = () => createUnzip({ chunkSize, finishFlush: constants.Z_SYNC_FLUSH });
const DECODERS = new Map<string, () => Transform>([
  ["gzip", unzip],
  ["x-gzip", unzip],
  ["deflate", unzip],
  ["br", () => createBrotliDecompress({ chunkSize, finishFlush: constants.BROTLI_OPERATION_FLUSH })],
]);

/** The body without its `Content-Encoding`, or `undefined` if that cannot be undone. */
export function decode(body: Readable, encoding: string): Readable | undefined {
  const codings = (encoding.toLowerCase().match(/[^\s,]+/g) ?? []).filter((coding) => coding !== "identity");
  const makers = codings.flatMap((coding) => DECODERS.get(coding) ?? []);
  if (makers.length < codings.length || makers.length > MAX_CODINGS) return undefined;
  // The reader of the last stream gets any error.
  return makers.reduceRight<Readable>((source, make) => pipeline(source, make(), () => {}), body);
}
