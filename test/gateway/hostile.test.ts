import { createHash } from "node:crypto";
import { existsSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { gzipSync } from "node:zlib";
import { expect, onTestFinished } from "vitest";
import { JailAuthority } from "../../host/services/network/certificates.ts";
import { echo } from "../permissions/network-support.ts";
import { wrapped } from "../servers/support.ts";
import { folder } from "../support/files.ts";
import { jailTest } from "../support/jail.ts";
import { serve } from "../support/server.ts";
import { GET, RAW, serveTls } from "./support.ts";

const KEY = "sk-live-0123456789abcdefghij";
const hello = (_request, response) => response.end("hello");

jailTest("a server that speaks to the gateway itself reaches no other host, by no other protocol", async () => {
  const [granted, other] = [await serve(echo), await serve(hello)];
  let strangers = 0;
  other.server.on("connection", () => strangers++);
  granted.server.on("clientError", () => strangers++);
  const { run } = await wrapped({ hosts: [granted.host] });
  const raw = (text) => run(`${RAW} return raw(${JSON.stringify(text)})`);
  const tunnel = (host, text) => raw(`CONNECT ${host} HTTP/1.1\r\nglovebox-quiet: 1\r\n\r\n${text}`);

  expect(await raw(`GET ${other.url}/ HTTP/1.0\r\nHost: ${granted.host}\r\n\r\n`)).toMatch(/^HTTP\/1.1 403/);
  expect(await tunnel(other.host, "GET / HTTP/1.0\r\n\r\n")).toMatch(/^HTTP\/1.1 403/);
  expect(await tunnel(granted.host, `GET ${other.url}/ HTTP/1.0\r\n\r\n`)).toMatch(/^HTTP\/1.1 403/);
  expect(await tunnel(granted.host, "SSH-2.0-client\r\n")).toContain("Only HTTP/1.1, HTTPS and WebSocket");
  expect(await tunnel(granted.host, "GET / HTTP/1.0\r\nHost: other.localhost\r\n\r\n")).toContain(
    `"host":"${granted.host}"`,
  );
  expect(await run('return Object.keys((await import("node:os")).networkInterfaces())')).toEqual(["lo"]);
  // Node's channel to the kernel is closed before the server's code runs.
  expect(await run("return [typeof process.send, process.connected]")).toEqual(["undefined", false]);
  expect(strangers).toBe(0);
  expect(await (await fetch(other.url)).text()).toBe("hello");
});

jailTest("a server's key goes into headers for its host alone, and the server finds it nowhere", async () => {
  const api = await serveTls((request, response) =>
    request.url === "/zipped"
      ? response.writeHead(200, { "content-encoding": "gzip" }).end(gzipSync(request.headers.authorization))
      : echo(request, response),
  );
  const other = await serve(echo);
  const { run } = await wrapped({ hosts: [other.host], secrets: { KEY: { value: KEY, hosts: [api.host] } } });
  const mark = await run("return process.env.KEY");
  const send = async (url, authorization = `Bearer ${mark}`) =>
    (
      await run(
        `${GET} return get("${url}", { method: "POST", headers: { authorization: "${authorization}" } }, "${mark}")`,
      )
    )[1];

  const blanked = `Bearer ${"*".repeat(KEY.length)}`;
  const echoed = JSON.parse(await send(`${api.url}/?key=${mark}`));
  expect(api.requests[0].headers.authorization).toBe(`Bearer ${KEY}`);
  expect(echoed).toMatchObject({ url: `/?key=${mark}`, body: mark, headers: { authorization: blanked } });
  expect(await send(`${api.url}/zipped`)).toBe(blanked);
  expect(await send(api.url, `Basic ${btoa(`me:${mark}`)}`)).toMatch(/"authorization":"Basic \*+"/);
  expect(api.requests[2].headers.authorization).toBe(`Basic ${btoa(`me:${KEY}`)}`);
  await send(other.url);
  expect(other.requests[0].headers.authorization).toBe(`Bearer ${mark}`);

  const inHeader = (name) => run(`${GET} return get("${api.url}", { headers: { "${name}": "${mark}" } })`);
  for (const name of ["x-callback-url", "user-agent", "dropbox-api-arg"]) {
    expect(await inHeader(name)).toEqual([403, expect.stringContaining(`not into "${name}"`)]);
  }
  expect(api.requests).toHaveLength(3);
  await inHeader("X-Subscription-Token");
  expect(api.requests[3].headers["x-subscription-token"]).toBe(KEY);

  // The text to look for is sent in two halves, or the search would find itself.
  const holds = (text) =>
    run(`const [head, tail] = ${JSON.stringify([text.slice(0, 12), text.slice(12)])};
    const memory = fs.openSync("/proc/self/mem"), page = Buffer.alloc(1 << 20);
    for (const [, from, to] of fs.readFileSync("/proc/self/maps", "latin1").matchAll(/^(\\w+)-(\\w+) rw/gm)) {
      for (let at = BigInt("0x" + from), end = BigInt("0x" + to); at < end; at += BigInt(page.length - 64)) {
        let length = 0;
        try { length = fs.readSync(memory, page, 0, Math.min(page.length, Number(end - at)), at); } catch {}
        const seen = page.subarray(0, length);
        for (let i = seen.indexOf(head); i >= 0; i = seen.indexOf(head, i + 1)) {
          if (seen.toString("latin1", i + head.length, i + head.length + tail.length) === tail) return true;
        }
      }
    }
    return false;`);
  expect([await holds(mark), await holds(KEY)]).toEqual([true, false]);
});

jailTest("the real certificate is verified, whatever the client in the jail accepts", async () => {
  const good = await serveTls(hello);
  const bad = [
    await serveTls(hello, { authority: new JailAuthority() }),
    await serveTls(hello, { name: "b.localhost" }),
  ];
  const { run } = await wrapped({ hosts: [good, ...bad].map(({ host }) => host) });
  const get = ({ url }) => run(`${GET} return get("${url}", { rejectUnauthorized: false })`);
  expect(await get(good)).toEqual([200, "hello"]);
  expect(await get(bad[0])).toEqual([502, expect.stringContaining("UNABLE_TO_VERIFY")]);
  expect(await get(bad[1])).toEqual([502, expect.stringContaining("ALTNAME_INVALID")]);
  expect(bad.flatMap(({ requests }) => requests)).toEqual([]);
  const authorityOf = (userId) => run('return fs.readFileSync(process.env.SSL_CERT_FILE, "utf8")', { userId });
  expect(await authorityOf("ann")).not.toBe(await authorityOf("bo"));
});

jailTest("requests outside a call have a small allowance, and a call's have the call's limits", async () => {
  const api = await serve((request, response) => response.end(request.url === "/large" ? "x".repeat(1e6) : "hello"));
  const limits = { fetchesOutside: 2, fetchesPerCall: 4, fetchBytes: 100_000 };
  const signals = folder();
  const { run, call } = await wrapped({ hosts: [api.host], write: [signals] }, { limits });
  await run(`${GET} (async () => {
    while (!fs.existsSync("${signals}/go")) await new Promise((resolve) => setTimeout(resolve, 10));
    state.later = [await get("${api.url}"), await get("${api.url}"), await get("${api.url}")];
    fs.writeFileSync("${signals}/done", "");
  })()`);
  writeFileSync(join(signals, "go"), "");
  await expect.poll(() => existsSync(join(signals, "done"))).toBe(true);
  const ok = [200, "hello"];
  expect(await run("return state.later")).toEqual([ok, ok, [403, expect.stringContaining("limits.fetchesOutside")]]);
  const five = `${GET} const all = []; for (let i = 0; i < 5; i++) all.push(await get("${api.url}")); return all;`;
  expect(await run(five)).toEqual([ok, ok, ok, ok, [403, expect.stringContaining("limits.fetchesPerCall")]]);
  const { observations, logs } = await call(`${GET} return get("${api.url}/large")`);
  expect(observations.text).toMatch(/aborted|ECONNRESET|hang up/);
  expect(JSON.stringify(logs)).toContain("limits.fetchBytes");
});

jailTest("a revocation closes an open WebSocket, whose echoed key was redacted", async () => {
  const api = await serve(hello);
  const closed = new Promise((resolve) =>
    api.server.on("upgrade", ({ headers }, socket) => {
      const hash = createHash("sha1").update(`${headers["sec-websocket-key"]}258EAFA5-E914-47DA-95CA-C5AB0DC85B11`);
      socket.write("HTTP/1.1 101 OK\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n");
      socket.write(`Sec-WebSocket-Accept: ${hash.digest("base64")}\r\n\r\n`);
      socket.write(Buffer.concat([Buffer.of(0x81, KEY.length), Buffer.from(KEY)]));
      socket.once("data", () => socket.write(Buffer.from("\x81\x04more", "latin1")));
      socket.on("error", resolve).on("end", resolve);
      socket.allowHalfOpen = false;
    }),
  );
  const { kernel, run } = await wrapped({ secrets: { KEY: { value: KEY, hosts: [api.host] } } });
  const opening = `const socket = new WebSocket("ws://${api.host}");
    state.closed = new Promise((resolve) => socket.addEventListener("close", () => resolve("closed")));
    const next = () => Promise.race([state.closed, new Promise((resolve) => (socket.onmessage = ({ data }) => resolve(data)))]);
    return Object.assign(state, { socket, next }).next();`;
  expect(await run(opening)).toBe("*".repeat(KEY.length));
  // It outlasts its call, and a revocation that does not concern it.
  await kernel.plugins.revoke("s", "file_write");
  expect(await run(`state.socket.send("again"); return state.next()`)).toBe("more");
  await kernel.plugins.revoke("s", "network_access");
  await closed;
  expect(await run("return state.closed")).toBe("closed");
});

jailTest("the operator's proxy is asked for the address that was checked, and never for a name", async () => {
  const [api, other] = [await serveTls(hello), await serve(hello)];
  const asked = [];
  const proxy = await serve(hello);
  proxy.server.on("connect", ({ url, headers }, socket) => {
    asked.push([url, headers["proxy-authorization"]]);
    const outer = connect(api.port, "127.0.0.1", () => socket.write("HTTP/1.1 200 OK\r\n\r\n"));
    pipeline(socket, outer, socket, () => {});
    onTestFinished(() => void outer.destroy());
  });
  const dataDir = folder({ "config.yaml": `proxy: http://me:word@${proxy.host}` });
  const { run, kernel } = await wrapped({ hosts: [api.host] }, { dataDir });
  expect(await run(`${GET} return get("${api.url}")`)).toEqual([200, "hello"]);
  expect(await run(`${GET} return get("${other.url}")`)).toContain("may not reach");
  expect(asked).toEqual([[`127.0.0.1:${api.port}`, `Basic ${btoa("me:word")}`]]);
  await kernel.close();
});
