// This runs in every new isolate, so it only says where things are. The rest loads on first use.
import type { ShimHost } from "../../src/protocol/shims.ts";

type Exports = Record<string, unknown>;
type Chunk = (module: { exports: Exports }, load: (chunk: string) => Exports, host: ShimHost) => void;

/** Chunk → the globals that it exports. */
const GLOBALS = {
  "web-abort": "AbortController AbortSignal",
  "web-base64": "atob btoa",
  "web-blob": "Blob File",
  "web-clone": "structuredClone",
  "web-console": "console reportError",
  "web-crypto": "crypto Crypto SubtleCrypto",
  "web-crypto-key": "CryptoKey",
  "web-events": "Event EventTarget CloseEvent CustomEvent ErrorEvent MessageEvent PromiseRejectionEvent",
  "web-exception": "DOMException",
  "web-form-data": "FormData",
  "web-headers": "Headers",
  "web-messages": "MessageChannel MessagePort",
  "web-navigator": "navigator",
  "web-performance": "performance Performance",
  "web-request": "Request fetch",
  "web-response": "Response",
  "web-search-params": "URLSearchParams",
  "web-streams":
    "ReadableStream ReadableStreamDefaultReader ReadableStreamBYOBReader ReadableStreamBYOBRequest " +
    "ReadableStreamDefaultController ReadableByteStreamController WritableStream WritableStreamDefaultWriter " +
    "WritableStreamDefaultController TransformStream TransformStreamDefaultController " +
    "ByteLengthQueuingStrategy CountQueuingStrategy",
  "web-text": "TextEncoder TextDecoder",
  "web-timers": "setTimeout clearTimeout setInterval clearInterval setImmediate clearImmediate queueMicrotask",
  "web-transforms": "TextEncoderStream TextDecoderStream CompressionStream DecompressionStream",
  "web-url": "URL",
  "web-url-pattern": "URLPattern",
  "web-websocket": "WebSocket",
  "node-buffer": "Buffer",
};

export function installShims(host: ShimHost): { require(name: string): unknown } {
  const loaded: Record<string, Exports | undefined> = Object.create(null);
  // Taken now, since plugin code may replace it before a global is first used.
  const { defineProperty } = Reflect;

  /** A chunk's default export if it has one, else its named ones. */
  function load(chunk: string): Exports {
    const known = loaded[chunk];
    if (known) return known;
    const module = { exports: {} as Exports };
    (host.evaluate(chunk) as Chunk)(module, load, host);
    loaded[chunk] = (Object.hasOwn(module.exports, "default") ? module.exports.default : module.exports) as Exports;
    return loaded[chunk];
  }

  function define(target: object, name: string, value: unknown) {
    defineProperty(target, name, { value, writable: true, configurable: true });
    return value;
  }

  function defineLazily(target: object, name: string, get: () => unknown) {
    defineProperty(target, name, {
      configurable: true,
      get: () => define(target, name, get()),
      set(this: object, value) {
        define(this, name, value);
      },
    });
  }

  for (const [chunk, names] of Object.entries(GLOBALS)) {
    for (const name of names.split(" ")) defineLazily(globalThis, name, () => load(chunk)[name]);
  }
  for (const name of ["compile", "instantiate", "compileStreaming", "instantiateStreaming"]) {
    defineLazily(WebAssembly, name, () => load("web-wasm")[name]);
  }
  defineLazily(globalThis, "process", () => load("node-process"));
  define(globalThis, "global", globalThis);
  define(globalThis, "self", globalThis);

  return { require: (name) => (load("shared-builtins").builtin as (name: string) => unknown)(name) };
}
