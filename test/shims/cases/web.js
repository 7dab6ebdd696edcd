import { attempt, codeOf, collect, hex, noise, randomInts, sleep } from "./observe.js";

export default {
  async "timers fire in order, with their arguments, unless they are cleared"() {
    const seen = [];
    clearTimeout(setTimeout(() => seen.push("object"), 1));
    clearTimeout(+setTimeout(() => seen.push("number"), 1));
    clearImmediate(setImmediate(() => seen.push("immediate")));
    setTimeout((a, b) => seen.push(a + b), 1, 2, 3);
    queueMicrotask(() => seen.push("microtask"));
    const timer = setTimeout(() => seen.push("unreferenced"), 1).unref();
    await sleep(20);
    let ticks = 0;
    await new Promise((resolve) => {
      const interval = setInterval(() => ++ticks === 3 && resolve(clearInterval(interval)), 1);
    });
    timer.refresh();
    await sleep(20);
    return [seen, ticks, timer.hasRef(), await codeOf(() => setTimeout("code"))];
  },

  async "URL parses, resolves and keeps its parameters in step"() {
    const url = new URL("../ü x?b=2&a=1#top", "https://me:pw@Bücher.example:443/a/b/c");
    const before = [url.href, url.origin, url.host, url.pathname, url.username];
    url.searchParams.append("q", "a b&c~'");
    url.searchParams.sort();
    url.port = "8080";
    const sorted = JSON.stringify(url);
    url.search = "z=%zz+1";
    return [
      before,
      sorted,
      [...url.searchParams],
      URL.canParse("no"),
      URL.parse("no"),
      await codeOf(() => new URL("no")),
    ];
  },

  "URLSearchParams takes text, pairs and records"() {
    const params = new URLSearchParams("?a=1&b=2&a=3&c&&d=%F0%9F%98%80");
    params.set("a", "x\ud800");
    params.delete("b", "9");
    const others = [{ k: [1, 2] }, new Map([["m", null]]), params].map((init) => `${new URLSearchParams(init)}`);
    return [others, params.size, params.getAll("a"), params.get("none"), params.has("c", ""), [...params.keys()]];
  },

  "TextEncoder encodes any text, short or long"() {
    const next = randomInts(7);
    const unit = () => next([0x80, 0x800, 0x10000][next(3)]);
    return [0, 1, 40, 512, 513, 3000].map((length) => {
      const text = `${String.fromCharCode(...Array.from({ length }, unit))}😀`.slice(0, length);
      const room = new Uint8Array(length);
      return [hex(new TextEncoder().encode(text)), new TextEncoder().encodeInto(text, room), hex(room)];
    });
  },

  "TextDecoder gives the same text wherever a stream is cut"() {
    const next = randomInts(3);
    const inputs = [new TextEncoder().encode("\ufeffaé€😀\ufeff".repeat(30)), noise(400)];
    return ["utf-8", "utf-16le", "shift_jis"].flatMap((label) =>
      inputs.map((bytes) => {
        const decoder = new TextDecoder(label);
        let text = "";
        for (let at = 0, step = 0; at < bytes.length; at += step) {
          step = next(5);
          text += decoder.decode(bytes.subarray(at, at + step), { stream: true });
        }
        return [text + decoder.decode(), new TextDecoder(label).decode(bytes)];
      }),
    );
  },

  async "TextDecoder knows labels, and can be strict"() {
    return [
      new TextDecoder("latin1").encoding,
      new TextDecoder("utf8", { ignoreBOM: true }).decode(Uint8Array.of(0xef, 0xbb, 0xbf, 65).buffer),
      await codeOf(() => new TextDecoder("klingon")),
      await codeOf(() => new TextDecoder("utf-8", { fatal: true }).decode(Uint8Array.of(0xff))),
    ];
  },

  async "atob and btoa convert, and refuse what they must"() {
    return [btoa("héllo"), atob(" aOls bG8= "), await codeOf(() => btoa("€")), await codeOf(() => atob("a"))];
  },

  async "structuredClone copies cycles and built-in types, and moves buffers"() {
    const source = { map: new Map([[1, new Set([2n])]]), date: new Date(5), error: new RangeError("x"), re: /a/g };
    source.self = source;
    const copy = structuredClone(source);
    const bytes = Uint8Array.of(1, 2);
    const moved = structuredClone(bytes, { transfer: [bytes.buffer] });
    return [
      [copy !== source, copy.self === copy, copy.map.get(1).has(2n), +copy.date, copy.error instanceof RangeError],
      [
        `${copy.re}`,
        [...moved],
        bytes.length,
        structuredClone(undefined),
        await codeOf(() => structuredClone(() => {})),
      ],
    ];
  },

  async "structuredClone copies blobs, files and keys wherever they lie"() {
    const blob = new Blob(["a"], { type: "text/plain" });
    const key = await crypto.subtle.importKey("raw", noise(16), "AES-GCM", true, ["encrypt"]);
    const value = { blobs: [blob, blob], keys: new Map([["k", key]]), files: new Set([new File(["b"], "b.txt")]) };
    const { blobs, keys, files } = structuredClone(Object.assign(value, { value }));
    return [
      [await blobs[0].text(), blobs[0].type, blobs[0] === blobs[1], blobs[0] === blob],
      [hex(await crypto.subtle.exportKey("raw", keys.get("k"))), [...files][0].name],
    ];
  },

  "URLPattern matches, and names its groups"() {
    const pattern = new URLPattern({ pathname: "/books/:id(\\d+)" });
    return [pattern.exec("https://example.com/books/7").pathname.groups, pattern.test("https://example.com/books/x")];
  },

  "events reach their listeners once, in order, until stopped"() {
    const target = new (class extends EventTarget {})();
    const seen = [];
    const controller = new AbortController();
    const twice = () => seen.push("twice");
    target.addEventListener("x", twice, { signal: controller.signal });
    target.addEventListener("x", twice);
    target.addEventListener("x", { handleEvent: (event) => seen.push(event.detail) }, { once: true });
    target.addEventListener("x", (event) => [event.preventDefault(), event.stopImmediatePropagation()]);
    target.addEventListener("x", () => seen.push("late"));
    const first = target.dispatchEvent(new CustomEvent("x", { detail: 7, cancelable: true }));
    controller.abort();
    return [first, target.dispatchEvent(new Event("x")), seen];
  },

  async "abort signals carry their reasons"() {
    const controller = new AbortController();
    const any = AbortSignal.any([new AbortController().signal, controller.signal]);
    const timeout = AbortSignal.timeout(1);
    let heard = 0;
    any.onabort = () => heard++;
    controller.abort("why");
    await sleep(20);
    const { reason } = AbortSignal.abort();
    return [
      any.reason,
      heard,
      await codeOf(() => timeout.throwIfAborted()),
      `${reason}`,
      reason instanceof DOMException,
    ];
  },

  async "a message channel delivers copies on a later turn"() {
    const { port1, port2 } = new MessageChannel();
    const message = { n: 1 };
    port1.postMessage(message);
    message.n = 2;
    const { data } = await new Promise((resolve) => {
      port2.onmessage = resolve;
    });
    port1.close();
    return data;
  },

  async "performance measures between marks"() {
    const before = performance.now();
    await sleep(5);
    performance.mark("a", { startTime: 2 });
    performance.mark("b", { startTime: 5 });
    const { duration, entryType } = performance.measure("m", "a", "b");
    const isWallClock = Math.abs(performance.timeOrigin + performance.now() - Date.now()) < 5000;
    return [performance.now() > before, duration, entryType, performance.getEntriesByType("mark").length, isWallClock];
  },

  async "streams pipe through text and compression"() {
    const results = [];
    for (const format of ["gzip", "deflate", "deflate-raw"]) {
      const stream = ReadableStream.from(["é\ud83d", "\ude00", "z".repeat(200_000)])
        .pipeThrough(new TextEncoderStream())
        .pipeThrough(new CompressionStream(format))
        .pipeThrough(new DecompressionStream(format))
        .pipeThrough(new TextDecoderStream());
      const text = (await collect(stream)).join("");
      results.push([text.slice(0, 4), text.length]);
    }
    const damaged = new Blob(["not gzip"]).stream().pipeThrough(new DecompressionStream("gzip"));
    return [results, await attempt(() => collect(damaged)), await attempt(() => new CompressionStream("zip"))];
  },

  async "Blob and File join, slice and stream"() {
    const blob = new Blob(["hé", Uint8Array.of(33), new Blob(["!"])], { type: "Text/Plain" });
    const file = new File([blob], "a.txt", { lastModified: 4 });
    const parts = await collect(blob.stream());
    return [blob.size, blob.type, await blob.slice(-2).text(), hex(Buffer.concat(parts)), file.name, `${file}`];
  },

  async "Headers combine, sort and check their values"() {
    const headers = new Headers({ B: " 1 ", a: "2" });
    headers.append("b", "3");
    headers.append("Set-Cookie", "x=1");
    headers.append("Set-Cookie", "y=2");
    const refused = [await attempt(() => headers.set("a b", "1")), await attempt(() => headers.set("a", "1\r\nb: 2"))];
    return [[...new Headers(headers)], headers.getSetCookie(), headers.get("none"), refused];
  },

  async "a Request takes its parts from another, and its body is read once"() {
    const first = new Request("https://example.test/a b", { method: "post", body: new URLSearchParams({ a: 1 }) });
    const clone = first.clone();
    const second = new Request(first, { redirect: "manual" });
    return [
      [second.url, second.method, second.redirect, [...second.headers], first.bodyUsed, second.signal.aborted],
      [await second.text(), [...(await clone.formData())], await attempt(() => second.text())],
      [await attempt(() => new Request("/relative")), await attempt(() => new Request(first.url, { body: "x" }))],
    ];
  },

  async "a Response holds text, JSON or a stream"() {
    const streamed = new Response(new Blob(["abc"]).stream(), { status: 404, statusText: "Gone" });
    const clone = streamed.clone();
    const json = Response.json({ a: 1 });
    const read = new Response("x");
    await read.body.getReader().read();
    return [
      [streamed.ok, clone.statusText, await streamed.text(), hex(await clone.bytes()), clone.bodyUsed, read.bodyUsed],
      [[...json.headers], await json.json(), new Response().body, Response.error().type],
      [[...Response.redirect("https://example.test").headers], await attempt(() => new Response("x", { status: 204 }))],
    ];
  },

  async "FormData survives a multipart body"() {
    const form = new FormData();
    form.append('na"me', "two\nlines");
    form.append("file", new Blob([noise(50)], { type: "image/png" }), "é.png");
    const parsed = await new Response(form).formData();
    const file = parsed.get("file");
    return [[...parsed.keys()], parsed.get('na"me'), file.name, file.type, hex(await file.bytes())];
  },

  async "WebAssembly's promises settle"() {
    const add = Buffer.from(
      "0061736d0100000001070160027f7f017f030201000707010361646400000a09010700200020016a0b",
      "hex",
    );
    const { instance, module } = await WebAssembly.instantiate(add);
    const response = new Response(add, { headers: { "content-type": "application/wasm" } });
    return [
      instance.exports.add(1, 2),
      (await WebAssembly.instantiate(module)).exports.add(3, 4),
      (await WebAssembly.instantiateStreaming(response)).instance.exports.add(5, 6),
      await attempt(() => WebAssembly.compile(noise(9))),
    ];
  },
};
