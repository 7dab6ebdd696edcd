import { once } from "node:events";
import { request } from "node:http";
import { expect, test, vi } from "vitest";
import { pageOf } from "../../host/mcp/messages.ts";
import { toolName } from "../../host/tools/names.ts";
import { open } from "../support/kernel.ts";
import { toolbox } from "../tools/support.ts";
import { connect, start, startHttp } from "./support.ts";

const flags = ["--plugin", toolbox()];
const WHO = toolName("lab.solver:run");
const initialize = (protocolVersion) => ({
  ...{ jsonrpc: "2.0", id: 0, method: "initialize" },
  params: { protocolVersion, capabilities: {}, clientInfo: { name: "tests", version: "1" } },
});

/** `fetch` cannot set Host. */
async function statusOf(url, more, body = JSON.stringify(initialize("2025-11-25"))) {
  const headers = { "content-type": "application/json", accept: "application/json, text/event-stream", ...more };
  const [response] = await once(request(url, { method: "POST", headers }).end(body), "response");
  response.resume();
  return response.statusCode;
}

test("HTTP is served on loopback, only with the token, and to no other Host or Origin", async () => {
  const { url, token, child, exit } = await startHttp(flags);
  const authorization = `Bearer ${token}`;
  expect(url).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/mcp$/);
  expect(await statusOf(url, { authorization })).toBe(200);
  for (const wrong of [undefined, "Bearer ", token, `Bearer ${token}x`, `Bearer ${token.slice(1)}`, `Basic ${token}`]) {
    expect(await statusOf(`${url}?token=${token}`, wrong ? { authorization: wrong } : {})).toBe(401);
  }
  for (const name of ["site.example", "localhost.site.example", "127.0.0.1.site.example"]) {
    expect(await statusOf(url, { authorization, host: name })).toBe(403);
    expect(await statusOf(url, { authorization, origin: `http://${name}` })).toBe(403);
  }
  expect(await statusOf(url, { authorization, origin: "null" })).toBe(403);
  expect(await statusOf(url, { authorization, "mcp-session-id": "mine" })).toBe(404);
  expect(await statusOf(url, { authorization }, "{")).toBe(400);
  expect(await statusOf(`${url}/other`, { authorization })).toBe(404);
  expect(await statusOf(url, { authorization, origin: new URL(url).origin })).toBe(200);
  child.kill("SIGTERM");
  expect(await exit).toEqual([0, null]);
});

test("the operator's own token is used and not printed, and a short one is refused", async () => {
  const token = "a-token-of-the-operator";
  const server = await startHttp([], { env: { GLOVEBOX_MCP_TOKEN: token } });
  expect(await statusOf(server.url, { authorization: `Bearer ${token}` })).toBe(200);
  expect(server.stdout + server.stderr).not.toContain(token);
  await expect(startHttp([], { env: { GLOVEBOX_MCP_TOKEN: "short" } })).rejects.toThrow(/16 or more/);
  const second = start(["--http", new URL(server.url).port]);
  await vi.waitFor(() => expect(second.stderr).toContain("Choose another"), { timeout: 50_000 });
});

test("a session belongs to a token or a stdio connection, and a client cannot choose it", async () => {
  const named = [...flags, "--user", "ada"];
  const server = await startHttp(named);
  const { dataDir } = server;
  const scopes = [];
  for (const way of [{ server, kind: "1.x" }, { server, kind: "2.x on 2026-07-28" }, { dataDir }, { dataDir }]) {
    const { client } = await connect(named, way);
    const _meta = { userId: "bob", sessionId: "chosen" };
    scopes.push((await client.callTool({ name: WHO, _meta })).structuredContent);
  }
  expect(scopes.map(({ user }) => user)).toEqual(["ada", "ada", "ada", "ada"]);
  expect(scopes[0]).toEqual(scopes[1]);
  expect(new Set([...scopes.map(({ session }) => session), "chosen"]).size).toBe(4);
});

test("no resource or result holds a private artifact, or one of another scope", async () => {
  const { client, call, dataDir } = await connect([...flags, "--include", "evaluator"]);
  const { user: userId, session: sessionId } = (await call(WHO)).structuredContent;
  const operator = await open({ dataDir });
  const put = async (who, more) =>
    (await operator.artifacts.put({ name: "a.txt", content: "canary", ...more }, who)).id;
  const own = await put({ userId, sessionId });
  expect((await call("box__read", { file: own })).structuredContent).toEqual({ text: "canary" });

  const labels = { name: "labels.csv", content: "id,label\n1,canary\n2,b\n" };
  await operator.evaluations.create({ id: "test", evaluator: "eval.classification", targets: { labels }, holdout: 0 });
  const predictions = await put({ userId, sessionId }, { name: "p.csv", content: "id,label\n1,a\n2,b\n" });
  const scored = await call("eval__classification", { evaluation_id: "test", predictions });
  expect(scored.structuredContent._glovebox.metrics.accuracy).toBe(0.5);

  await put({ userId, sessionId }, { visibility: "evaluator_private" });
  await put({ userId, sessionId: "other" });
  await put({ userId: "other", sessionId });
  await put({});
  const { resources } = await client.listResources();
  const listed = resources.map(({ uri }) => uri.split("/").at(-1));
  expect(listed).toEqual([own, predictions, scored.structuredContent._glovebox.artifacts[0].id]);
  const all = (await operator.inspect.artifacts({ includePrivate: true })).items;
  const hidden = all.filter(({ id }) => !listed.includes(id));
  expect(hidden.length).toBeGreaterThanOrEqual(5);

  const answersTo = async (id) => {
    const { code, message } = await client.readResource({ uri: `glovebox://artifacts/${id}` }).catch((error) => error);
    return [code, message.replace(id, ""), await call("box__read", { file: id })];
  };
  const madeUp = await answersTo("0".repeat(32));
  const seen = JSON.stringify([scored, await client.readResource(resources.at(-1))]);
  expect(seen).not.toContain("canary");
  for (const { id } of hidden) {
    expect(await answersTo(id)).toEqual(madeUp);
    expect(seen).not.toContain(id);
  }
});

test("over stdio every line is a message, an old client gets no links, and the server ends with its input", async () => {
  const server = start(flags);
  const calls = [
    { name: "box__add", arguments: { a: 1 } },
    { name: "box__draw" },
    { name: "box__wait", _meta: { progressToken: 1 } },
  ].map((params, index) => ({ jsonrpc: "2.0", id: index + 1, method: "tools/call", params }));
  for (const message of [initialize("2024-11-05"), { jsonrpc: "2.0", method: "notifications/initialized" }, ...calls]) {
    server.child.stdin.write(`${JSON.stringify(message)}\n`);
  }
  await vi.waitFor(() => expect(server.stdout).toMatch(/(?=.*"sum")(?=.*dot\.png)(?=.*half)/s), { timeout: 50_000 });
  server.child.stdin.end();
  expect(await server.exit).toEqual([0, null]);
  const messages = server.stdout
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect(messages.find(({ id }) => id === 2).result.content.map(({ type }) => type)).toEqual(["text", "image"]);
  expect(server.stdout).not.toContain("adding");
  expect(server.stderr).toContain("adding");
});

test("a request with params: null, or any line that is no message, gets an error reply", async () => {
  const invalid = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/list", params: null });
  const server = start([]);
  const notice = '{"jsonrpc":"2.0","method":"notifications/initialized","params":null}';
  const ping = '{"jsonrpc":"2.0","id":2,"method":"ping"}';
  server.child.stdin.write([JSON.stringify(initialize("2025-11-25")), notice, "", invalid, "{", ping, ""].join("\n"));
  await vi.waitFor(() => expect(server.stdout).toContain('"id":2'), { timeout: 50_000 });
  const replies = server.stdout
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect(replies.flatMap(({ id, error }) => (error ? [[id, error.code]] : []))).toEqual([
    [1, -32600],
    [null, -32700],
  ]);
  server.child.kill("SIGTERM");
  expect(await server.exit).toEqual([0, null]);

  const { url, token } = await startHttp([]);
  expect(await statusOf(url, { authorization: `Bearer ${token}` }, invalid)).toBe(400);
});

test("a list too large for one message comes in pages that hold every item once", () => {
  const items = ["a", "b", "c"].map((letter) => letter.repeat(4e6));
  const first = pageOf(items);
  const second = pageOf(items, first.nextCursor);
  expect([first, second].map(({ page }) => page.map((item) => item[0]))).toEqual([["a", "b"], ["c"]]);
  expect(second.nextCursor).toBeUndefined();
  expect(() => pageOf(items, "next")).toThrow(/cursor/);
});
