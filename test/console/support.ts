import { request } from "node:http";
import { buffer } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { ZipFile } from "yazl";
import { serveConsole } from "../../host/console/index.ts";
import { open } from "../support/kernel.ts";

export function zipOf(files) {
  const zip = new ZipFile();
  for (const [name, content] of Object.entries(files)) zip.addBuffer(Buffer.from(content), name);
  zip.end();
  return buffer(zip.outputStream);
}

/** A console on a real kernel. `send` is plain HTTP, since `fetch` would not let a test choose the Host. */
export async function served(options = {}) {
  const kernel = await open(options);
  const { url, close } = await serveConsole(kernel, 0);
  onTestFinished(close);
  const { origin, port, hash } = new URL(url);
  const token = hash.replace("#token=", "");
  const authorised = { authorization: `Bearer ${token}` };

  const send = (method, path, headers = {}, body = undefined) =>
    new Promise((resolve, reject) => {
      const sent = request({ host: "127.0.0.1", port, method, path, headers, agent: false }, (answer) => {
        buffer(answer).then((bytes) => {
          const text = bytes.toString();
          const json = answer.headers["content-type"]?.includes("json") && text ? JSON.parse(text) : undefined;
          resolve({ status: answer.statusCode, headers: answer.headers, bytes, text, json });
        }, reject);
      });
      sent.on("error", reject).end(body);
    });
  const query = (args) => `?args=${encodeURIComponent(JSON.stringify(args))}`;
  return {
    ...{ kernel, url, origin, port, token, authorised, send },
    read: (name, args = {}, headers = authorised) => send("GET", `/api/read/${name}${query(args)}`, headers),
    change: (name, args = {}, headers = authorised) =>
      send("POST", `/api/change/${name}`, headers, JSON.stringify(args)),
    upload: (name, args, body, headers = authorised) =>
      send("POST", `/api/upload/${name}${query(args)}`, headers, body),
  };
}
