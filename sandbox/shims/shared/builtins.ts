const SHIMMED = new Set(
  (
    "assert assert/strict async_hooks buffer console crypto diagnostics_channel events module os path path/posix " +
    "path/win32 perf_hooks process punycode querystring stream stream/consumers stream/promises stream/web " +
    "string_decoder timers timers/promises url util util/types zlib"
  ).split(" "),
);

/** One of Node's modules, named without `node:`. */
export function builtin(name: string): unknown {
  // The loader names a chunk after its file.
  const chunk = `node-${name.replace(/[/_]/g, "-")}`;
  return SHIMMED.has(name)
    ? require(chunk)
    : require<typeof import("./unavailable.ts")>("./unavailable.ts").unavailable(name);
}
