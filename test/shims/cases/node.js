import assert from "node:assert";
import { isUtf8 } from "node:buffer";
import { hash } from "node:crypto";
import { EventEmitter, on, once } from "node:events";
import path from "node:path";
import querystring from "node:querystring";
import Stream, { PassThrough, Readable, Transform, Writable } from "node:stream";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { StringDecoder } from "node:string_decoder";
import timers from "node:timers/promises";
import url from "node:url";
import util from "node:util";
import zlib from "node:zlib";
import { attempt, codeOf, collect, hex, noise, sleep } from "./observe.js";

const ENCODINGS = ["utf8", "utf16le", "latin1", "ascii", "hex", "base64", "base64url"];

export default {
  "Buffer converts to and from every encoding, short or long"() {
    return ENCODINGS.flatMap((encoding) =>
      [0, 1, 31, 128, 129, 700].map((length) => {
        const text = Buffer.from(noise(length, length + 1)).toString(encoding);
        const target = Buffer.alloc(20);
        const written = target.write(text, 3, encoding);
        const part = Buffer.from(noise(length)).toString(encoding, 2, length - 3);
        return [text, part, hex(Buffer.from(text, encoding)), Buffer.byteLength(text, encoding), written, hex(target)];
      }),
    );
  },

  async "Buffer shares memory, and takes plain bytes where it takes a Buffer"() {
    const buffer = Buffer.from("hello world");
    buffer.slice(0, 1).fill("J");
    const plain = new Uint8Array(3);
    buffer.copy(plain, 0, 6);
    const numbers = Buffer.alloc(16);
    numbers.writeBigInt64BE(-2n);
    numbers.writeDoubleLE(1.5, 8);
    return [
      [
        `${buffer}`,
        buffer.indexOf(plain),
        buffer.includes("wor"),
        buffer.subarray(6, 9).equals(plain),
        buffer.compare(plain),
      ],
      [hex(numbers), Buffer.concat([plain, buffer], 5), Buffer.isBuffer(buffer.subarray(1)), Buffer.isBuffer(plain)],
      [isUtf8(noise(9)), buffer.latin1Slice(1, 3), await attempt(() => numbers.readUInt32LE(14))],
      [["aa", "bb"].map(Buffer.from).join(), hex(Buffer.alloc(5, "YWI", "base64url")), buffer.toLocaleString()],
    ];
  },

  "Buffer reads and writes 64 bits under both spellings"() {
    const bytes = Buffer.alloc(8);
    bytes.writeBigUint64BE(2n ** 63n + 5n);
    return [`${bytes.readBigUint64LE()}`, `${bytes.readBigUInt64BE()}`];
  },

  async "an error monitor sees an error without handling it"() {
    const seen = [];
    const emitter = new EventEmitter().on(EventEmitter.errorMonitor, (error) => seen.push(error.name));
    return [await attempt(() => emitter.emit("error", new RangeError())), seen];
  },

  "StringDecoder waits for whole characters"() {
    return ["utf8", "utf16le", "base64", "base64url", "hex"].map((encoding) => {
      const decoder = new StringDecoder(encoding);
      const bytes = Buffer.from("a€😀é", encoding === "utf16le" ? encoding : "utf8");
      return [...bytes].map((byte) => decoder.write(Uint8Array.of(byte))).join("") + decoder.end();
    });
  },

  async "events can be awaited and iterated"() {
    const emitter = new EventEmitter();
    setTimeout(() => [1, 2, 3].map((n) => emitter.emit("n", n, "x")));
    const first = once(emitter, "n");
    const seen = [];
    for await (const [n] of on(emitter, "n")) if (seen.push(n) === 3) break;
    const aborted = await codeOf(() => once(emitter, "never", { signal: AbortSignal.abort() }));
    return [
      await first,
      seen,
      emitter.eventNames(),
      aborted,
      await attempt(() => emitter.emit("error", new URIError())),
    ];
  },

  async "streams pipe, fail, and bridge to web streams"() {
    const upper = new Transform({ transform: (chunk, _, done) => done(null, `${chunk}`.toUpperCase()) });
    const written = [];
    const sink = new WritableStream({ write: (chunk) => void written.push(Buffer.from(chunk).toString()) });
    await pipeline(Readable.fromWeb(new Blob(["ab"]).stream()), upper, Writable.fromWeb(sink));
    const through = new PassThrough();
    const read = text(Readable.toWeb(through));
    await new Blob(["cd"]).stream().pipeTo(Writable.toWeb(through));
    const failing = new Writable({ write: (_chunk, _encoding, done) => done(new RangeError()) });
    return [
      [
        written,
        await read,
        await Readable.from([1, 2])
          .map((n) => n * 2)
          .toArray(),
      ],
      [upper instanceof Stream, upper instanceof EventEmitter, await attempt(() => pipeline(["x"], failing))],
    ];
  },

  async "util converts between callbacks and promises, and knows types"() {
    function Child() {}
    util.inherits(Child, EventEmitter);
    const doubled = util.promisify(util.callbackify(async (n) => n * 2));
    const { isDate, isPromise, isUint8Array, isNativeError, isAsyncFunction } = util.types;
    return [
      [await doubled(2), await util.promisify(setTimeout)(1, "late"), new Child() instanceof EventEmitter],
      [
        isDate(new Date()),
        isPromise({}),
        isUint8Array(Buffer.alloc(1)),
        isNativeError(new TypeError()),
        isAsyncFunction(sleep),
      ],
      [
        util.isDeepStrictEqual(new Map([[1, { a: [NaN] }]]), new Map([[1, { a: [NaN] }]])),
        util.isDeepStrictEqual([1], ["1"]),
      ],
      [util.format("%s=%d %j", "a", "4", { b: 1 }, [1]), util.inspect({ a: { b: { c: {} } } }, { depth: 1 })],
    ];
  },

  async "assert passes and fails as it should"() {
    assert.deepEqual({ a: 1 }, { a: "1" });
    assert.throws(() => JSON.parse("{"), SyntaxError);
    await assert.rejects(Promise.reject(new Error("no")), /no/);
    const failures = [
      () => assert(0),
      () => assert.strict.deepEqual({ a: 1 }, { a: "1" }),
      () => assert.match("a", /b/),
    ];
    return Promise.all(failures.map(codeOf));
  },

  "path works on text, in both flavours"() {
    return [
      [path.join("a", "..", "b/", "c.tar.gz"), path.resolve("/x", "../y"), path.relative("/a/b", "/a/c"), path.sep],
      [
        path.parse("/a/b.txt"),
        path.format({ name: "a", ext: "js" }),
        path.win32.join("C:\\a", "../b"),
        path.posix === path,
      ],
    ];
  },

  "url and querystring keep their legacy forms"() {
    const parsed = url.parse("https://u:p@example.test:81/a b?x=1&x=2#h", true);
    return [
      [{ ...parsed }, parsed.format(), url.resolve("/a/b", "c"), url.format({ host: "h", query: { a: [1, 2] } })],
      [url.fileURLToPath("file:///a%20b"), url.pathToFileURL("/a b").href, url.domainToASCII("bücher.example")],
      [querystring.parse("a=1&a=2&b=%zz+%C3%A9&c&=d&e=f=g"), querystring.stringify({ a: [1, "é"], b: null, c: {} })],
    ];
  },

  async "zlib gives the same bytes at once, by callback and as a stream"() {
    const input = Buffer.concat([noise(100_000), Buffer.alloc(300_000)]);
    const sizes = [];
    for (const [pack, unpack] of [
      ["Gzip", "Gunzip"],
      ["DeflateRaw", "InflateRaw"],
      ["BrotliCompress", "BrotliDecompress"],
      ["ZstdCompress", "ZstdDecompress"],
    ]) {
      const name = (mode) => mode[0].toLowerCase() + mode.slice(1);
      const packed = zlib[`${name(pack)}Sync`](input);
      const chunks = await collect(
        Readable.from([input]).pipe(zlib[`create${pack}`]()).pipe(zlib[`create${unpack}`]()),
      );
      const unpacked = await util.promisify(zlib[name(unpack)])(packed);
      sizes.push([packed.length, unpacked.equals(input), Buffer.concat(chunks).equals(input)]);
    }
    return [sizes, zlib.crc32("abc"), hex(zlib.deflateSync("abc", { level: zlib.constants.Z_NO_COMPRESSION }))];
  },

  async "zlib refuses damaged, cut and oversized data"() {
    const packed = zlib.gzipSync(Buffer.alloc(10_000));
    const streamed = (bytes) => collect(zlib.createGunzip().end(bytes)).then((chunks) => Buffer.concat(chunks).length);
    return Promise.all(
      [
        () => zlib.gunzipSync(noise(20)),
        () => zlib.gunzipSync(packed, { maxOutputLength: 100 }),
        () => streamed(noise(20)),
        () => streamed(packed.subarray(0, -9)),
        () => streamed(Buffer.concat([packed, packed, Buffer.alloc(3)])),
      ].map(codeOf),
    );
  },

  async "a zlib stream flushes on request, and holds output back for a slow reader"() {
    const deflate = zlib.createDeflate();
    deflate.write("abc");
    await new Promise((resolve) => deflate.flush(resolve));
    const gunzip = zlib.createGunzip().end(zlib.gzipSync(Buffer.alloc(20_000_000)));
    await once(gunzip, "readable");
    await sleep(20);
    const isHeldBack = gunzip.readableLength < 1_000_000;
    return [hex(deflate.read()), isHeldBack, Buffer.concat(await collect(gunzip)).length];
  },

  async "a tick waits for the promises that are due, so an awaited emitter is heard"() {
    const seen = [];
    const connect = async () => {
      const emitter = new EventEmitter();
      process.nextTick(() => emitter.emit("ready"));
      await null;
      return emitter;
    };
    await null;
    (await connect()).on("ready", () => seen.push("ready"));
    await timers.setImmediate();
    return seen;
  },

  async "after a timer or a tick, ticks come before promises"() {
    const seen = [];
    const both = (name) => {
      Promise.resolve().then(() => seen.push(`${name}: promise`));
      process.nextTick(() => seen.push(`${name}: tick`));
    };
    setImmediate(both, "timer");
    process.nextTick(both, "tick");
    await timers.setImmediate();
    return seen;
  },

  "hex stops at the first pair that is not hex"() {
    return ["1g", "a1 b2", "-1", "+1", "abc", "0x12"].map((text) => [
      [...Buffer.from(text, "hex")],
      Buffer.alloc(4).write(text, "hex"),
    ]);
  },

  "a Buffer holds the empty text at every place, and its locale string is its string"() {
    const bytes = Buffer.from("abc");
    const found = [undefined, 1, -1, 9, -9, "utf8"].map((at) => [bytes.indexOf("", at), bytes.lastIndexOf("", at)]);
    return [found, bytes.includes(""), bytes.indexOf(new Uint8Array()), bytes.toLocaleString("base64url")];
  },

  "two URLs are deeply equal only if their addresses are"() {
    const same = (a, b) => util.isDeepStrictEqual({ at: new URL(a) }, { at: new URL(b) });
    return [same("http://a", "http://a/"), same("http://a", "http://b"), Object.keys(new URL("http://a"))];
  },

  "util.types goes by what a value is, not by what it looks like"() {
    const disguised = (value) => Object.defineProperty(value, Symbol.toStringTag, { value: "Other" });
    const values = [new Map(), new Set(), new WeakMap(), new WeakSet(), new Date(), Promise.resolve()].map(disguised);
    const lookalikes = ["Map", "Date"].map((name) => ({ [Symbol.toStringTag]: name }));
    // biome-ignore lint/suspicious/noThenProperty: it must pass for a promise
    const thenable = { then() {}, catch() {} };
    return ["isMap", "isSet", "isWeakMap", "isWeakSet", "isDate", "isPromise"].map((name) =>
      [...values, ...lookalikes, thenable, null].map((value) => util.types[name](value)),
    );
  },

  "listenerCount can count one listener"() {
    const listener = () => {};
    const emitter = new EventEmitter().on("a", listener).once("a", listener);
    emitter.on("a", () => {});
    return [emitter.listenerCount("a", listener), emitter.listenerCount("a")];
  },

  "crypto.hash takes its options as an object"() {
    return [{}, { outputEncoding: "base64" }, { outputLength: 5 }].map((options) =>
      hash(options.outputLength ? "shake128" : "md5", "a", options),
    );
  },

  "zlib's info option tells how much input was used"() {
    const { buffer, engine } = zlib.inflateSync(Buffer.concat([zlib.deflateSync("a"), Buffer.from("rest")]), {
      info: true,
    });
    return [buffer.toString(), engine.bytesWritten];
  },

  "memoryUsage has its fields"() {
    return [Object.keys(process.memoryUsage()), typeof process.memoryUsage.rss()];
  },

  async "timers can be awaited and aborted, and ticks come before them"() {
    const seen = [];
    setImmediate(() => seen.push("immediate"));
    process.nextTick((word) => process.nextTick(() => seen.push(word)), "tick");
    await timers.setImmediate();
    const aborted = await codeOf(() => timers.setTimeout(10_000, 0, { signal: AbortSignal.timeout(1) }));
    return [seen, await timers.setTimeout(1, "value"), aborted, process.hrtime(process.hrtime())[0] >= 0];
  },
};
