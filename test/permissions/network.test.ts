import { once } from "node:events";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { brotliCompressSync, deflateRawSync, deflateSync, gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { open, plugin } from "../support/kernel.ts";
import { permissionMatrix, RUNTIMES, resolvers, testIn } from "../support/permissions.ts";
import { serve } from "../support/server.ts";
import { echo, fetcher, standstill } from "./network-support.ts";

const MiB = 1024 * 1024;

permissionMatrix("network_access", async () => {
  const { host, url, requests } = await serve((_, response) => response.end("pong"));
  const body = `return (await fetch("${url}")).text();`;
  const python = `return await (await ctx.fetch("${url}")).text()`;
  return { manifest: { network: [host] }, targets: [host], body, python, gives: "pong", uses: () => requests.length };
});

async function endless() {
  const sent = { bytes: 0 };
  const closed = resolvers();
  function* chunks() {
    for (; ; sent.bytes += 65_536) yield Buffer.alloc(65_536, "x");
  }
  const server = await serve((_, response) => pipeline(Readable.from(chunks()), response).catch(closed.resolve));
  return { ...server, sent, closed: closed.promise };
}

describe.each(RUNTIMES)("fetch in the %s runtime", (runtime) => {
  const claim = testIn(runtime);

  claim("gives a standard Response", async () => {
    const server = await serve((request, response) => {
      const status = Number(request.url.slice(1));
      response.writeHead(status, "Fine", { "set-cookie": ["a=1", "b=2"], "content-type": "text/plain" }).end("é");
    });
    const { value } = await fetcher(
      runtime,
      [server],
      `
      const response = await fetch(a + "/201#part"), copy = response.clone();
      const { status, statusText, ok, url, redirected } = copy;
      return [response instanceof Response, status, statusText, ok, url, redirected, response.headers.getSetCookie(),
        await response.text(), [...new Uint8Array(await copy.arrayBuffer())], (await fetch(a + "/204")).body,
        (await fetch(a + "/200", { method: "HEAD" })).body, (await fetch(a + "/999")).status,
        await (await fetch("data:text/plain;base64,w6k=")).text()];`,
    );
    const head = [true, 201, "Fine", true, `${server.url}/201`, false, ["a=1", "b=2"]];
    expect(await value()).toEqual([...head, "é", [195, 169], null, null, 999, "é"]);
  });

  claim("sends every kind of body with its length, and never the plugin's Host", async () => {
    const server = await serve(echo);
    const { value } = await fetcher(
      runtime,
      [server],
      `
      const form = new FormData();
      form.append("file", new Blob(["inside"]), "a.txt");
      const bodies = ["é", "", new Uint8Array(3 << 20).fill(65), new URLSearchParams({ q: "a b" }), new Blob(["b"]), form];
      const headers = { host: "other.example", "x-mine": "1" };
      return Promise.all(bodies.map(async (body) => (await fetch(a, { method: "PUT", headers, body })).json()));`,
    );
    const got = await value();
    expect(got.map(({ body }) => body.slice(0, 5))).toEqual(["é", "", "AAAAA", "q=a+b", "b", expect.any(String)]);
    expect(got[5].body).toMatch(/filename="a.txt".*inside/s);
    for (const { headers, body } of got) {
      expect(headers).toMatchObject({
        host: server.host,
        "x-mine": "1",
        "content-length": `${Buffer.byteLength(body)}`,
      });
    }
  });

  claim("decodes gzip, deflate and Brotli, and counts the decoded bytes", async () => {
    const packers = { gzip: gzipSync, deflate: deflateSync, br: brotliCompressSync };
    const server = await serve(({ url }, response) => {
      const [, coding, size] = url.split("/");
      response.writeHead(200, { "content-encoding": coding }).end(packers[coding]("x".repeat(size)));
    });
    const body = `const read = async (path) => (await fetch(a + path)).text();
      return [await read("/gzip/3"), await read("/deflate/3"), await read("/br/3"), await outcome(read("/gzip/9000000"))];`;
    const { value } = await fetcher(runtime, [server], body, { kernel: { limits: { fetchBytes: MiB } } });
    expect(await value()).toEqual(["xxx", "xxx", "xxx", "LIMIT_EXCEEDED"]);
  });

  claim("reads deflate that has no zlib header, or no body, and counts its decoded bytes too", async () => {
    const server = await serve(({ url }, response) => {
      const size = Number(url.slice(1));
      response.writeHead(200, { "content-encoding": "deflate" }).end(size ? deflateRawSync("x".repeat(size)) : "");
    });
    const body = `const read = async (path) => (await fetch(a + path)).text();
      return [await read("/3"), await read("/0"), await outcome(read("/9000000"))];`;
    const { value } = await fetcher(runtime, [server], body, { kernel: { limits: { fetchBytes: MiB } } });
    expect(await value()).toEqual(["xxx", "", "LIMIT_EXCEEDED"]);
  });

  claim("streams both ways at once", async () => {
    const server = await serve((request, response) => request.pipe(response));
    const { value } = await fetcher(
      runtime,
      [server],
      `
      const { readable, writable } = new TransformStream(), writer = writable.getWriter();
      const say = (word) => writer.write(new TextEncoder().encode(word));
      say("one");
      const reader = (await fetch(a, { method: "POST", body: readable, duplex: "half" })).body.getReader();
      const hear = async () => new TextDecoder().decode((await reader.read()).value);
      const first = await hear();
      say("two");
      const second = await hear();
      writer.close();
      return [first, second, (await reader.read()).done];`,
    );
    expect(await value()).toEqual(["one", "two", true]);
  });

  claim("holds a download back while nobody reads, and ends it with the call", async () => {
    const server = await endless();
    const body = "await (await fetch(a)).body.getReader().read(); await untilGo(ctx);";
    const { value, go } = await fetcher(runtime, [server], body);
    const calling = value();
    expect(await standstill(() => server.sent.bytes)).toBeLessThan(48 * MiB);
    await go();
    await Promise.all([calling, server.closed]);
  });

  claim("holds an upload back while the server does not read", async () => {
    const server = await serve(() => {});
    const { value, go } = await fetcher(
      runtime,
      [server],
      `
      const body = new ReadableStream({ pull(controller) { controller.enqueue(new Uint8Array(1 << 20)); console.log(); } });
      outcome(fetch(a, { method: "POST", body, duplex: "half" }));
      await untilGo(ctx);`,
    );
    let pulls = 0;
    const calling = value({ onLog: () => pulls++ });
    await once(server.server, "request");
    expect(await standstill(() => pulls)).toBeLessThan(64);
    await go();
    await calling;
  });

  claim("stops at an abort, before the answer or within the body", async () => {
    const closed = [];
    const server = await serve((request, response) => {
      closed.push(once(response, "close"));
      if (request.url === "/body") response.write("x");
    });
    const { value, go } = await fetcher(
      runtime,
      [server],
      `
      const name = (promise) => promise.catch((error) => error.name), controller = new AbortController();
      const reading = (await fetch(a + "/body", { signal: controller.signal })).text();
      controller.abort();
      const names = [await name(reading), await name(fetch(a, { signal: controller.signal }))];
      const many = Array.from({ length: 100 }, () => name(fetch(a, { signal: AbortSignal.timeout(300) })));
      names.push(...new Set(await Promise.all(many)));
      ctx.progress(1);
      await untilGo(ctx);
      return names;`,
    );
    const aborted = resolvers();
    const calling = value({ onProgress: aborted.resolve });
    await Promise.race([aborted.promise, calling]);
    await Promise.all(closed);
    await go();
    expect(await calling).toEqual(["AbortError", "AbortError", "TimeoutError"]);
  });

  claim("ctx.fetch ends with the call that made it, while other calls share the instance", async () => {
    const held = [];
    const both = resolvers();
    const server = await serve(({ url }, response) => {
      held[url.slice(1)] = response;
      if (held[0] && held[1]) both.resolve();
    });
    const body = 'await pause(1); return (await ctx.fetch(a + "/" + inputs.n)).text();';
    const { call, value } = await fetcher(runtime, [server], body);
    const controller = new AbortController();
    const [first, second] = [call({ signal: controller.signal }, { n: 0 }), value({}, { n: 1 })];
    await both.promise;
    controller.abort();
    await once(held[0], "close");
    held[1].end("still here");
    expect([(await first).error.code, await second]).toEqual(["CANCELLED", "still here"]);
  });

  claim("sends a large body with its length, and again after a redirect", async () => {
    const server = await serve(async (request, response) => {
      const { length } = await buffer(request);
      if (request.url === "/") response.writeHead(307, { location: "/there" }).end();
      else response.end(`${request.headers["content-length"]} ${length}`);
    });
    const body = `return (await fetch(a, { method: "PUT", body: new Uint8Array(${9 * MiB}) })).text();`;
    expect(await (await fetcher(runtime, [server], body)).value()).toBe(`${9 * MiB} ${9 * MiB}`);
  });

  claim("names the cause of a network error that the plugin does not catch", async () => {
    const server = await serve((request) => request.socket.destroy());
    const { error } = await (await fetcher(runtime, [server], "await fetch(a);")).call();
    expect(error.message).toMatch(/fetch failed\nCaused by: .*(UND_ERR_SOCKET|ECONNRESET)/);
  });

  claim("ctx.fetch stops working when its call ends", async () => {
    const server = await serve(echo);
    const body = "globalThis.kept ??= ctx.fetch; return outcome(kept(a));";
    const { value } = await fetcher(runtime, [server], body);
    expect([await value(), await value(), server.requests.length]).toEqual(["allowed", "CANCELLED", 1]);
  });

  claim("makes hundreds of requests at once, up to the call's limit", async () => {
    const server = await serve((_, response) => response.end("x"));
    const body = `const all = await Promise.all(Array.from({ length: 300 }, () => fetch(a)));
      return [(await Promise.all(all.map((each) => each.text()))).join("").length, await outcome(fetch(a))];`;
    const { value } = await fetcher(runtime, [server], body, { kernel: { limits: { fetchesPerCall: 300 } } });
    expect(await value()).toEqual([300, "LIMIT_EXCEEDED"]);
  });

  claim("fails with the standard TypeError when the connection breaks", async () => {
    const server = await serve((request, response) => {
      if (request.url === "/") request.socket.destroy();
      else response.writeHead(200, { "content-length": 9 }).write("cut", () => response.destroy());
    });
    const { value } = await fetcher(
      runtime,
      [server],
      `
      const why = (error) => [error instanceof TypeError, error.message, typeof error.cause.code];
      return [await fetch(a).catch(why), await fetch(a + "/cut").then((response) => response.text()).catch(why)];`,
    );
    expect(await value()).toEqual(Array(2).fill([true, "fetch failed", "string"]));
  });

  claim("follows redirects as the standard says", async () => {
    const b = await serve(echo);
    const a = await serve(({ url }, response) => {
      response
        .writeHead(Number(url.slice(1)) || 302, { location: url === "/loop" ? url : `${b.url}/end` })
        .end("moved");
    });
    const { value } = await fetcher(
      runtime,
      [a, b],
      `
      const unfinished = new ReadableStream({ start: (controller) => controller.enqueue(new Uint8Array(1)) });
      const post = async (path, body) => {
        const response = await fetch(a + path, { method: "POST", body, duplex: "half", headers: { authorization: "mine" } });
        const { method, body: got, headers } = await response.json();
        return [response.url, response.redirected, method, got, "authorization" in headers];
      };
      return [await post("/303", "data"), await post("/307", "data"), await outcome(post("/307", unfinished)),
        (await fetch(a + "/301", { redirect: "manual" })).headers.get("location"),
        await outcome(fetch(a + "/302", { redirect: "error" })), await outcome(fetch(a + "/loop"))];`,
    );
    const end = `${b.url}/end`;
    const refused = "BAD_REDIRECT";
    const followed = [
      [end, true, "GET", "", false],
      [end, true, "POST", "data", false],
    ];
    expect(await value()).toEqual([...followed, refused, end, refused, refused]);
  });

  claim("checks every redirect again", async () => {
    const inner = await serve(echo);
    const outer = await serve(({ url }, response) => {
      response.writeHead(302, { location: url === "/" ? inner.url : "data:,x" }).end();
    });
    const body = 'return [await outcome(fetch(a)), await outcome(fetch(a + "/data"))];';
    for (const network of [[outer.host], [outer.host, inner.host]]) {
      const { value } = await fetcher(runtime, [outer], body, { manifest: { network } });
      expect(await value()).toEqual(["PERMISSION_DENIED", "BAD_REDIRECT"]);
    }
    expect(inner.requests).toEqual([]);
    expect((await (await fetcher(runtime, [outer, inner], body)).value())[0]).toBe("allowed");
  });
});

test("revoking stops a download halfway, and other plugins' calls go on while it runs", async () => {
  const server = await endless();
  const download = `for await (const _ of (await fetch("${server.url}")).body) ctx.progress(0);`;
  const path = plugin("acme.net", { download }, { permissions: ["network_access"], network: [server.host] });
  const grants = [{ permission: "network_access", targets: [server.host] }];
  const limits = { fetchBytes: 2 ** 40, requestsPerCall: 1e9 };
  const kernel = await open({ limits, plugins: [{ path, grants }, plugin("acme.other", { ping: "" })] });
  const flowing = resolvers();
  const calling = kernel.call("download", {}, { onProgress: flowing.resolve });
  await flowing.promise;
  for (let round = 0; round < 20; round++) expect((await kernel.call("ping")).success).toBe(true);
  await kernel.plugins.revoke("acme.net", "network_access");
  expect((await calling).error.code).toBe("PERMISSION_DENIED");
  await server.closed;
});

test("a call cannot hold more than 128 connections busy", async () => {
  const server = await serve((_, response) => response.write("x"));
  const { call } = await fetcher("isolate", [server], "for (const kept = []; ; ) kept.push(await fetch(a));");
  expect((await call()).error.message).toContain("128 fetches under way");
  expect(server.requests).toHaveLength(128);
});
