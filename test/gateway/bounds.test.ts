// What a jail can cost the kernel through its gateway.
import { createHash, randomBytes } from "node:crypto";
import { brotliCompressSync, constants } from "node:zlib";
import { expect, test } from "vitest";
import { MiB } from "../../src/limits.ts";
import { ROUTE_PORT } from "../../src/protocol/route.ts";
import { fetcher } from "../permissions/network-support.ts";
import { wrapped } from "../servers/support.ts";
import { jailTest } from "../support/jail.ts";
import { serve } from "../support/server.ts";
import { GET, RAW, serveTls } from "./support.ts";

const hello = (_request, response) => response.end("hello");

jailTest(
  "a tunnel or an upgrade behind an unanswered request closes the connection, and the kernel goes on",
  async () => {
    const api = await serve(hello);
    const { run } = await wrapped({ hosts: [api.host] });
    const request = `GET ${api.url}/ HTTP/1.1\r\n`;
    for (const second of [
      `CONNECT ${api.host} HTTP/1.1\r\nglovebox-quiet: 1\r\n\r\n${request}\r\n`,
      `${request}Connection: upgrade\r\nUpgrade: h2c\r\n\r\n`,
      `${request}Connection: upgrade\r\nUpgrade: websocket\r\n\r\n`,
    ]) {
      // Given a first answer, it would ask again, and the answers would be out of order.
      const reply = await run(`const socket = (await import("node:net")).connect(${ROUTE_PORT}, "127.0.0.1");
      socket.write(${JSON.stringify(`${request}\r\n${second}`)});
      let reply = "", hasAsked = false;
      try {
        for await (const chunk of socket) {
          reply += chunk;
          if (reply.split("hello").length > 2) break;
          if (hasAsked || !reply.includes("hello")) continue;
          hasAsked = true;
          socket.write(${JSON.stringify(`${request}\r\n`)});
        }
      } catch {}
      return reply;`);
      expect(reply).toBe("");
    }
    expect(await run(`${GET} return get("${api.url}")`)).toEqual([200, "hello"]);
  },
);

jailTest("connections and messages that send nothing out are limited too, for each call", async () => {
  const api = await serve(hello);
  const { run } = await wrapped({ hosts: [api.host] }, { limits: { fetchesPerCall: 2 } });
  const answered = await run(`${RAW} let count = 0;
    while (count < 500 && (await raw("GET /authority HTTP/1.0\\r\\n\\r\\n")).includes("CERTIFICATE")) count++;
    return count;`);
  expect(answered).toBe((8 * 2 + 256) / 2);
  expect(await run(`${GET} return get("${api.url}")`)).toEqual([200, "hello"]);
});

jailTest("a server's variables cannot change how its Node hands the kernel its listener", async () => {
  const api = await serve(hello);
  const { run } = await wrapped({ hosts: [api.host], env: { NODE_CHANNEL_SERIALIZATION_MODE: "advanced" } });
  expect(await run(`${GET} return get("${api.url}")`)).toEqual([200, "hello"]);
});

test("the window of a Brotli body counts as held memory while the body is open", async () => {
  const params = { [constants.BROTLI_PARAM_LGWIN]: 24, [constants.BROTLI_PARAM_QUALITY]: 2 };
  const packed = brotliCompressSync(Buffer.alloc(17 * MiB), { params });
  const server = await serve((_request, response) => response.writeHead(200, { "content-encoding": "br" }).end(packed));
  const body = `const readers = [];
    const begin = async () => {
      readers.push((await fetch(a)).body.getReader());
      return outcome(readers.at(-1).read());
    };
    const outcomes = [await begin(), await begin(), await begin()];
    await readers[0].cancel();
    return [...outcomes, await begin()];`;
  const { value } = await fetcher("isolate", [server], body, { kernel: { limits: { heldBytes: 36 * MiB } } });
  expect(await value()).toEqual(["allowed", "allowed", "LIMIT_EXCEEDED", "allowed"]);
});

jailTest("a large body arrives whole at a reader that pauses, with a length or in chunks of any size", async () => {
  const body = randomBytes(6 * MiB);
  const handler = (request, response) => {
    if (request.url === "/length") return response.end(body);
    for (let at = 0, size = 1; at < body.length; at += size, size += 1 + (size >> 4)) {
      response.write(body.subarray(at, at + size));
    }
    response.end();
  };
  const servers = [await serve(handler), await serveTls(handler)];
  const { run } = await wrapped({ hosts: servers.map(({ host }) => host) });
  for (const url of servers.flatMap(({ url }) => [`${url}/length`, `${url}/chunks`])) {
    const hash = await run(`const { get } = await import("node:${url.split(":")[0]}");
      const hash = (await import("node:crypto")).createHash("sha256");
      for await (const chunk of await new Promise((resolve) => get("${url}", resolve))) {
        hash.update(chunk);
        await new Promise((resolve) => setTimeout(resolve));
      }
      return hash.digest("hex");`);
    expect(hash).toBe(createHash("sha256").update(body).digest("hex"));
  }
});
