import type { Transform } from "node:stream";
import { bytes, count, fields, Handles, type Natives, nodeZlib, oneOf, unpooled } from "./native.ts";

/** Mode → Node's function for a whole input. Its stream is `create` and the mode. */
const MODES = {
  Deflate: "deflateSync",
  Inflate: "inflateSync",
  DeflateRaw: "deflateRawSync",
  InflateRaw: "inflateRawSync",
  Gzip: "gzipSync",
  Gunzip: "gunzipSync",
  Unzip: "unzipSync",
  BrotliCompress: "brotliCompressSync",
  BrotliDecompress: "brotliDecompressSync",
  ZstdCompress: "zstdCompressSync",
  ZstdDecompress: "zstdDecompressSync",
};
const OPTIONS = [
  "level",
  "memLevel",
  "strategy",
  "windowBits",
  "params",
  "dictionary",
  "finishFlush",
  "maxOutputLength",
];

/** The most output of one step. */
const MAX_ROOM = 2 ** 30;

/** Node has no public way to run a stream in step. These are what its own `inflateSync` uses. */
interface Engine extends Transform {
  _handle: { writeSync(...args: [number, Buffer, number, number, Buffer, number, number]): void };
  _writeState: [room: number, unread: number];
}

type Converted = { buffer: Buffer; engine: { bytesWritten: number } };

const modeOf = (mode: unknown) => oneOf(mode, Object.keys(MODES) as (keyof typeof MODES)[]);
const call = (name: string, ...args: unknown[]) => Reflect.apply(Reflect.get(nodeZlib(), name), undefined, args);

export function zlibNatives(): Natives {
  const engines = new Handles<{ engine: Engine; maxFlush: number }>();

  return {
    "zlib.convert"(mode, input, options) {
      const given: Record<string, unknown> = fields(options, OPTIONS);
      const { buffer, engine } = call(MODES[modeOf(mode)], bytes(input), { ...given, info: true }) as Converted;
      return { output: unpooled(buffer), used: engine.bytesWritten };
    },
    "zlib.crc32": (input, start) => nodeZlib().crc32(bytes(input), count(start)),
    "zlib.open"(mode, options) {
      const engine = call(`create${modeOf(mode)}`, fields(options, OPTIONS)) as Engine;
      // A step throws the error, so the event has nothing to add.
      engine.on("error", () => {});
      return engines.add({ engine, maxFlush: /^(Brotli|Zstd)/.test(modeOf(mode)) ? 2 : 5 });
    },
    "zlib.step"(handle, flush, data, room) {
      const { engine, maxFlush } = engines.get(handle);
      // Node aborts the process on what these refuse.
      if (engine.destroyed) throw engine.errored;
      if (count(flush) > maxFlush || count(room) > MAX_ROOM || bytes(data).length > MAX_ROOM) {
        throw new RangeError("The flush value or the chunk size is out of range.");
      }
      const input = bytes(data);
      const output = Buffer.alloc(count(room));
      engine._handle.writeSync(count(flush), input, 0, input.length, output, 0, output.length);
      if (engine.errored) throw engine.errored;
      const [left, unread] = engine._writeState;
      return { output: unpooled(output.subarray(0, output.length - left)), used: input.length - unread };
    },
    "zlib.close": (handle) => void engines.take(handle).engine.destroy(),
  };
}
