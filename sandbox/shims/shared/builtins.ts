const SHIMMED = new Set(
  (
    "assert assert/strict async_hooks buffer console crypto diagnostics_channel events http https module os " +
    "path path/posix path/win32 perf_hooks process punycode querystring stream stream/consumers stream/promises stream/web " +
    "string_decoder timers timers/promises url util util/types zlib"
  ).split(" "),
);

const made = new Map<string, unknown>();

/** One of Node's modules, named without `node:`. */
export function builtin(name: string): unknown {
  if (!SHIMMED.has(name)) return require<typeof import("./unavailable.ts")>("./unavailable.ts").unavailable(name);
  if (!made.has(name)) {
    // The loader names a chunk after its file.
    const chunk = `node-${name.replace(/[/_]/g, "-")}`;
    const exports = require<{ __esModule?: boolean }>(chunk);
    // Node's modules bear no such mark. With it, a default import would find nothing, and no export could be replaced.
    made.set(name, exports.__esModule ? { ...exports } : exports);
  }
  return made.get(name);
}
