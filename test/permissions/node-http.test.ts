// The clients of node:http and WebSocket in an isolate, against Node's own where it has one.
import * as http from "node:http";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { WebSocketServer } from "ws";
import { serve } from "../support/server.ts";
import { echo, fetcher, standstill } from "./network-support.ts";

const top = 'import * as http from "node:http"; import https from "node:https";';

function routes(request, response) {
  const { url } = request;
  if (url === "/silent") return;
  if (url === "/reset") return request.socket.destroy();
  if (url === "/stalled") return response.write("a");
  if (url === "/cut") return response.writeHead(200, { "content-length": 9 }).write("a", () => response.destroy());
  if (url === "/moved") return response.writeHead(302, { location: "/", "set-cookie": ["a=1", "b=2"] }).end();
  if (url === "/gzip") return response.writeHead(200, { "content-encoding": "gzip" }).end(gzipSync("zipped"));
  if (url === "/large") return response.end(Buffer.alloc(3_000_000, "x"));
  return echo(request, response);
}

/** Each case gives the events of one request, in order, and what the server saw or sent. */
const CASES = `
  const trace = (path, options, act = (request) => request.end(), onResponse = () => {}) => new Promise((resolve) => {
    const seen = { events: [] };
    let open = 1;
    const watch = (label, stream, names) => {
      for (const name of names) stream.on(name, (error) => seen.events.push(label + name + (error?.code ? " " + error.code : "")));
      stream.on("close", () => --open === 0 && resolve(seen));
    };
    const request = http.request(a + path, options, (response) => {
      const { statusCode, statusMessage, headers } = response;
      const chunks = [];
      open++;
      Object.assign(seen, { statusCode, statusMessage, cookies: headers["set-cookie"], coding: headers["content-encoding"] });
      watch("response ", response, ["aborted", "error", "end"]);
      response.on("data", (chunk) => chunks.push(chunk)).on("end", () => {
        const body = Buffer.concat(chunks);
        Object.assign(seen, { length: body[0] === 123 ? undefined : body.length, complete: response.complete });
        if (body[0] !== 123) return;
        const { headers: { connection, expect, ...headers }, ...rest } = JSON.parse(body);
        seen.echo = { ...rest, headers };
      });
      onResponse(request, response);
    });
    watch("", request, ["response", "timeout", "error"]);
    act(request);
  });
  const controller = new AbortController();
  const refused = (act) => { try { act(); } catch (error) { return error.code; } };
  return {
    get: await trace("//a?b=1", { headers: { "X-Count": 1, cookie: ["a=1", "b=2"] }, auth: "ada:é" }),
    whole: await trace("/", { method: "post" }, (request) => request.end("é")),
    getWithBody: await trace("/", { headers: { "content-length": 1 } }, (request) => request.end("a")),
    streamed: await trace("/", { method: "PUT" }, async (request) => {
      await new Promise((resolve) => request.write("a", resolve));
      request.end(Buffer.from("b"));
    }),
    expecting: await trace("/", { method: "PUT", headers: { expect: "100-continue", "content-length": 1 } },
      (request) => request.on("continue", () => request.end("a"))),
    head: await trace("/", { method: "HEAD" }),
    moved: await trace("/moved", {}),
    gzip: await trace("/gzip", {}),
    large: await trace("/large", {}),
    reset: await trace("/reset", {}),
    cut: await trace("/cut", {}),
    silent: await trace("/silent", {}, (request) => request.setTimeout(20, () => request.destroy()).end()),
    signalled: await trace("/silent", { signal: controller.signal }, (request) => { request.end(); controller.abort(); }),
    dropped: await trace("/stalled", {}, undefined, (request) => queueMicrotask(() => request.destroy())),
    refused: [
      refused(() => http.request(a, { headers: { a: "b\\r\\nc: d" } })),
      refused(() => http.request(a, { path: "/a b" })),
      refused(() => http.request("https://127.0.0.1:1")),
    ],
  };`;

test("a request of node:http in an isolate sends, receives and fails as Node's own does", async () => {
  const server = await serve(routes);
  const own = await new Function("http", "a", `return (async () => {${CASES}})()`)(http, server.url);
  expect(own.whole.echo.body).toBe("é");
  const { value } = await fetcher("isolate", [server], CASES, { top });
  expect(await value()).toEqual(own);
});

test("node:http and WebSocket reach only granted hosts, whatever the path, header or agent says", async () => {
  const [granted, other] = [await serve(echo), await serve(echo)];
  other.server.on("upgrade", (request) => other.requests.push(request));
  const body = `
    const get = (client, ...args) => new Promise((resolve) =>
      client.get(...args, (response) => resolve(response.resume().statusCode)).on("error", (error) => resolve(error.code)));
    const agent = Object.assign(new http.Agent(), { createConnection: () => ({ port: ${other.port} }) });
    return [
      await get(http, "${other.url}"),
      await get(https, "https://${other.host}"),
      await get(http, a, { path: "${other.url}/" }),
      await get(http, a, { path: "@${other.host}/", headers: { host: "${other.host}" }, agent }),
      await new Promise((resolve) => { new WebSocket("ws://${other.host}").onerror = ({ message }) => resolve(message); }),
    ];`;
  const { value } = await fetcher("isolate", [granted], body, { top });
  const denied = "PERMISSION_DENIED";
  expect(await value()).toEqual([denied, denied, denied, 200, expect.stringContaining(other.host)]);
  expect([granted.requests[0].headers.host, other.requests]).toEqual([granted.host, []]);
  expect((await fetch(other.url)).status).toBe(200);
});

test("a TLS option that would make a request stricter is refused by name, on the request or its agent", async () => {
  const server = await serve(echo);
  const body = `
    const tried = (options) => {
      try {
        https.request(a.replace("http:", "https:"), options).on("error", () => {}).destroy();
        return "made";
      } catch ({ message }) { return message.split(" cannot")[0]; }
    };
    return [
      { ca: "PEM" }, { checkServerIdentity() {} }, { agent: new https.Agent({ cert: "PEM" }) }, { minVersion: "TLSv1.3" },
      { ca: undefined, rejectUnauthorized: true, minVersion: "TLSv1.2", agent: new https.Agent({ keepAlive: true }) },
      { checkServerIdentity },
    ].map(tried);`;
  const imports = `${top} import { checkServerIdentity } from "node:tls";`;
  const { value } = await fetcher("isolate", [server], body, { top: imports });
  const refused = ["ca", "checkServerIdentity", "cert", "minVersion"].map((name) => `The TLS option ${name}`);
  expect(await value()).toEqual([...refused, "made", "made"]);
});

test("a response that is not read is not fetched", async () => {
  let sent = 0;
  const server = await serve((_request, response) => {
    const more = () => {
      do sent++;
      while (response.write(Buffer.alloc(65_536)));
    };
    response.on("drain", more);
    more();
  });
  const { value, go } = await fetcher("isolate", [server], "http.get(a, () => {}); await untilGo(ctx);", { top });
  const running = value();
  expect(await standstill(() => sent)).toBeLessThan(1000);
  await go();
  await running;
});

test("a WebSocket carries text and bytes, closes cleanly, and ends with its call", async () => {
  const server = await serve(echo);
  const closed = [];
  new WebSocketServer({ server: server.server, perMessageDeflate: true }).on("connection", (socket, { headers }) => {
    closed.push(new Promise((resolve) => socket.on("close", (code, reason) => resolve([code, `${reason}`]))));
    socket.on("message", (data, binary) => socket.send(data, { binary }));
    socket.ping();
    socket.once("pong", () => socket.send(`hello ${headers["x-name"]}`));
  });
  const body = `
    const next = (socket, type) => new Promise((resolve) => socket.addEventListener(type, resolve, { once: true }));
    const socket = new WebSocket(a, { protocols: ["chat"], headers: { "x-name": "ada" } });
    const echoed = async (data) => { socket.send(data); return (await next(socket, "message")).data; };
    const got = [socket.readyState, (await next(socket, "message")).data, socket.protocol, await echoed("é")];
    got.push(await (await echoed(new Blob(["blob"]))).text());
    socket.binaryType = "arraybuffer";
    got.push((await echoed(new Uint8Array(2_000_000))).byteLength);
    socket.close(4000, "done");
    const { code, reason, wasClean } = await next(socket, "close");
    await next(new WebSocket(a), "open");
    return [...got, code, reason, wasClean, socket.readyState];`;
  const { value } = await fetcher("isolate", [server], body);
  expect(await value()).toEqual([0, "hello ada", "chat", "é", "blob", 2_000_000, 4000, "done", true, 3]);
  expect(await Promise.all(closed)).toEqual([
    [4000, "done"],
    [1006, ""],
  ]);
});
