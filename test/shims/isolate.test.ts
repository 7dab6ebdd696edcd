import { execFileSync } from "node:child_process";
import { cpSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { folder, ROOT, writeFiles } from "../support/files.ts";
import { open, plugin } from "../support/kernel.ts";
import { observed } from "./support.ts";

async function seenBy(body, top = "") {
  const kernel = await open({ plugins: [plugin("demo", { "demo.run": body }, { top })] });
  return observed(kernel.call("demo.run"));
}

/** The interfaces and globals of WinterTC's minimum common API. */
const COMMON_API =
  `AbortController AbortSignal Blob ByteLengthQueuingStrategy CompressionStream CountQueuingStrategy Crypto
  CryptoKey CustomEvent DecompressionStream DOMException ErrorEvent Event EventTarget File FormData Headers MessageChannel
  MessageEvent MessagePort Performance PromiseRejectionEvent ReadableByteStreamController ReadableStream
  ReadableStreamBYOBReader ReadableStreamBYOBRequest ReadableStreamDefaultController ReadableStreamDefaultReader Request
  Response SubtleCrypto TextDecoder TextDecoderStream TextEncoder TextEncoderStream TransformStream
  TransformStreamDefaultController URL URLPattern URLSearchParams WritableStream WritableStreamDefaultController
  WritableStreamDefaultWriter WebAssembly.compile WebAssembly.compileStreaming WebAssembly.instantiate
  WebAssembly.instantiateStreaming WebAssembly.validate atob btoa clearInterval clearTimeout console.log crypto.subtle.digest
  fetch navigator.userAgent.at performance.now queueMicrotask reportError self.setInterval setTimeout structuredClone`.split(
    /\s+/,
  );

test("an isolate has every name of the minimum common API", async () => {
  const types = COMMON_API.map((name) => `"${name}": typeof ${name}`);
  expect(await seenBy(`return { observations: { ${types} } };`)).toEqual(
    Object.fromEntries(COMMON_API.map((name) => [name, "function"])),
  );
});

const MODULES = {
  assert: "strictEqual",
  "assert/strict": "equal",
  buffer: "Buffer",
  crypto: "createHash",
  events: "EventEmitter",
  path: "join",
  process: "nextTick",
  querystring: "parse",
  stream: "Readable",
  "stream/consumers": "text",
  "stream/promises": "pipeline",
  "stream/web": "ReadableStream",
  string_decoder: "StringDecoder",
  timers: "setTimeout",
  "timers/promises": "setTimeout",
  url: "URL",
  util: "inspect",
  "util/types": "isDate",
  zlib: "gzipSync",
};

test("each Node module is one object with and without node:, by default import, named import and require", async () => {
  const modules = Object.entries(MODULES);
  const top = modules.map(([name, key], n) => `import a${n}, { ${key} as b${n} } from "node:${name}";`);
  const checks = modules.map(
    ([name, key], n) => `"${name}": [a${n} === require("${name}"), a${n}.${key} === b${n}, typeof b${n}]`,
  );
  expect(await seenBy(`return { observations: { ${checks} } };`, top.join("\n"))).toEqual(
    Object.fromEntries(modules.map(([name]) => [name, [true, true, "function"]])),
  );
});

test("process.env is empty, though the application's is not", async () => {
  expect(Object.keys(process.env)).not.toEqual([]);
  expect(await seenBy("return { observations: { env: process.env } };")).toEqual({ env: {} });
});

test("modules that need authority can be imported, and using one points to ctx and to the worker runtime", async () => {
  const top = `import fs from "fs"; import { readFile } from "node:fs/promises"; import net from "node:net";
    import { createServer } from "https"; import { spawn } from "child_process";`;
  const body = `const uses = [() => fs.readFileSync("a"), () => readFile("a"), () => new net.Socket(), createServer, spawn];
    return { observations: { messages: await Promise.all(uses.map((use) => (async () => use())().catch((e) => e.message))) } };`;
  const advice = (name) => expect.stringMatching(new RegExp(`^${name} is not available.*ctx.*runtime: worker`));
  expect(await seenBy(body, top)).toEqual({
    messages: [
      "fs.readFileSync",
      "fs/promises.readFile",
      "net.Socket",
      "https.createServer",
      "child_process.spawn",
    ].map(advice),
  });
});

test("a recent function that an isolate lacks is absent, so that a package takes its fallback", async () => {
  const body = "return { observations: { recent: typeof util.getCallSites, old: typeof util.getSystemErrorName } };";
  expect(await seenBy(body, 'import util from "util";')).toEqual({ recent: "undefined", old: "function" });
});

test("a plugin that uses no shim loads none", async () => {
  // A copy of Glovebox with no shims at all, so that loading one would fail.
  const copy = folder();
  const shims = join(ROOT, "dist/sandbox/shims");
  for (const part of ["package.json", "plugins", "dist"]) {
    cpSync(join(ROOT, part), join(copy, part), { recursive: true, filter: (path) => path !== shims });
  }
  symlinkSync(join(ROOT, "node_modules"), join(copy, "node_modules"));
  const dir = plugin("demo", {
    "demo.plain": "ctx.progress(1); return { observations: { sum: await Promise.resolve(1 + 2) } };",
    "demo.url": 'new URL("https://example.com");',
  });
  writeFiles(copy, {
    "main.js": `import { Kernel } from "./dist/index.js";
      const kernel = await Kernel.open(${JSON.stringify({ dataDir: join(folder(), "data"), plugins: [dir] })});
      console.log(JSON.stringify([await kernel.call("demo.plain"), await kernel.call("demo.url")]));
      await kernel.close();`,
  });
  const [plain, { error }] = JSON.parse(execFileSync(process.execPath, [join(copy, "main.js")], { encoding: "utf8" }));
  expect(plain).toMatchObject({ success: true, observations: { sum: 3 }, logs: [] });
  expect(error.message).toContain("web-url");
  expect(error.message).not.toContain(copy);
});

test("every library that is bundled into the sandbox's code ships with its licence", () => {
  const read = (file) => readFileSync(join(ROOT, "dist", file), "utf8");
  const licences = read("THIRD_PARTY_LICENSES") + read("sandbox/worker/THIRD_PARTY_LICENSES");
  const files = readdirSync(join(ROOT, "dist/sandbox"), { recursive: true }).filter((file) => /\.c?js$/.test(file));
  const marks = files.flatMap(
    (file) => read(`sandbox/${file}`).match(/(?<=^\/\/ node_modules\/)(@[^/]+\/)?[^/]+/gm) ?? [],
  );
  expect(marks).toContain("piscina");
  // The shims are minified, so they bear no marks.
  for (const name of new Set([...marks, "buffer", "readable-stream", "web-streams-polyfill"])) {
    expect(licences).toMatch(new RegExp(`^${name} \\d.*\\n\\n.`, "m"));
  }
});
