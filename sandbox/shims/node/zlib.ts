import { bufferOf, dataOf, withCallback } from "../shared/buffers.ts";
import { codecOptions } from "../shared/codec.ts";
import { withLazy } from "../shared/define.ts";

type Converted = { output: Uint8Array; used: number };

const MODES =
  "Deflate Inflate DeflateRaw InflateRaw Gzip Gunzip Unzip BrotliCompress BrotliDecompress ZstdCompress ZstdDecompress";

const streams = () => require<typeof import("../shared/zlib-streams.ts")>("../shared/zlib-streams.ts");

const zlib: Record<string, unknown> = {
  ...(host.native("builtin.constants", "zlib") as object),
  crc32: (data: unknown, start = 0) => host.native("zlib.crc32", dataOf(data), start),
};

for (const mode of MODES.split(" ")) {
  const name = mode.replace(/^./, (first) => first.toLowerCase());
  const convert = (data: unknown, options?: { info?: boolean }) => {
    const { output, used } = host.native("zlib.convert", mode, dataOf(data), codecOptions(options ?? {})) as Converted;
    return options?.info ? { buffer: bufferOf(output), engine: { bytesWritten: used } } : bufferOf(output);
  };
  zlib[name] = withCallback(convert);
  zlib[`${name}Sync`] = convert;
  zlib[`create${mode}`] = (options?: object) => streams().streamClass(mode).call(undefined, options);
  withLazy(zlib, { [mode]: () => streams().streamClass(mode) });
}

export default zlib;
