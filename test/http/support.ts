import { spawn } from "node:child_process";
import { once } from "node:events";
import { connect } from "node:net";
import { createInterface } from "node:readline";
import { buffer } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { ZipFile } from "yazl";
import { serve } from "../../host/http/server.ts";
import { CLI, open } from "../support/kernel.ts";

export function zip(files) {
  const file = new ZipFile();
  for (const [name, text] of Object.entries(files)) file.addBuffer(Buffer.from(text), name);
  file.end();
  return buffer(file.outputStream);
}

/** `ask("POST /v1/…", body)` with this token. An object goes as JSON. */
export function client(url, token) {
  const ask = async (line, given, options = {}) => {
    const [method, path] = line.split(" ");
    const body = given?.constructor === Object ? JSON.stringify(given) : given;
    const headers = { ...(token && { authorization: `Bearer ${token}` }), ...options.headers };
    const response = await fetch(url + path, { method, body, duplex: "half", ...options, headers });
    const text = await response.text();
    const json = response.headers.get("content-type") === "application/json" ? JSON.parse(text) : undefined;
    return { status: response.status, headers: response.headers, text, json };
  };
  return Object.assign(ask, { token });
}

/** A kernel that serves on loopback. `as({ role, … })` gives a client with a new token. */
export async function serving(options = {}, tasks = undefined) {
  const kernel = await open(options);
  const logged = [];
  const scorer = tasks && (await kernel.scorer({ tasks }));
  const server = await serve(kernel, {
    port: 0,
    listen: "127.0.0.1",
    version: "1",
    scorer,
    log: (text) => logged.push(text),
  });
  onTestFinished(async () => {
    await server.close();
    await scorer?.close();
  });
  const as = async (token) => client(server.url, (await kernel.tokens.create(token)).token);
  return { kernel, url: server.url, as, logged };
}

/** `glovebox serve`, in a process of its own. */
export async function served(dataDir, ...flags) {
  const args = [CLI, "serve", "--port", "0", "--json", "--data-dir", dataDir, ...flags];
  const child = spawn(process.execPath, args, { stdio: ["ignore", "pipe", "inherit"] });
  const ended = once(child, "exit");
  onTestFinished(async () => {
    child.kill("SIGKILL");
    await ended;
  });
  const [line] = await once(createInterface(child.stdout), "line");
  return { url: JSON.parse(line).url, child, ended };
}

/** A connection that has sent this text. `closed` gives all that came back. */
export function raw(url, text) {
  const socket = connect(Number(new URL(url).port), "127.0.0.1").on("error", () => {});
  let received = "";
  socket.on("data", (chunk) => (received += chunk)).write(text);
  return { socket, received: () => received, closed: new Promise((done) => socket.on("close", () => done(received))) };
}

export const head = (line, token, length) =>
  `${line} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer ${token}\r\nContent-Length: ${length}\r\n\r\n`;

const rows = (label) => Array.from({ length: 8 }, (_, n) => `${n},${label(n)}\n`).join("");
export const LABELS = `id,label\n${rows((n) => (n % 2 ? "cat" : "dog"))}`;
export const WRONG = `id,label\n${rows((n) => (n % 2 ? "dog" : "cat"))}`;

export function challenge(caller, more = {}) {
  const targets = { labels: { name: "labels.csv", content: LABELS } };
  return caller.evaluations.create({ id: "pets", evaluator: "eval.classification", targets, ...more });
}
