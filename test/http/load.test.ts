import { once } from "node:events";
import { request } from "node:http";
import { connect } from "node:net";
import { expect, onTestFinished, test, vi } from "vitest";
import { Exchange } from "../../host/http/exchange.ts";
import { open, pluginFiles } from "../support/kernel.ts";
import { install } from "../tenants/support.ts";
import { client, head, raw, served, serving } from "./support.ts";

const PATIENT = { timeout: 30_000 };

/** `gate.pass` waits in the application until the test opens the gate, or the call ends. */
async function gated(limits = {}, runtime = "isolate") {
  const [waiting, gate] = [[], new EventTarget()];
  const pass = async (_, { signal }) => {
    waiting.push(signal);
    await once(gate, "open", { signal });
  };
  const server = await serving({ limits, api: { pass } });
  const more = { runtime, permissions: ["user_data_access"], api: ["pass"] };
  await install(server.kernel, { files: pluginFiles("gate", { "gate.pass": 'await ctx.api("pass");' }, more) }, [
    "user_data_access",
  ]);
  const arrived = (count) => vi.waitFor(() => expect(waiting).toHaveLength(count), PATIENT);
  return { ...server, arrived, release: () => gate.dispatchEvent(new Event("open")) };
}

test("a closed connection cancels its call", async () => {
  const { kernel, url, as, arrived } = await gated();
  const { socket } = raw(url, head("POST /v1/calls/gate.pass", (await as({ role: "caller" })).token, 0));
  await arrived(1);
  const failed = new Promise((resolve) => kernel.on("plugin.failed", ({ error }) => resolve(error.code)));
  socket.destroy();
  expect(await failed).toBe("CANCELLED");
});

test("a token with too much under way gets 429 with Retry-After, and other tokens are served", async () => {
  const { as, arrived, release } = await gated({ requestsPerToken: 2, heldBytes: 4096 });
  const [greedy, other] = [await as({ role: "caller" }), await as({ role: "caller" })];
  const [CALL, LARGE] = ["POST /v1/calls/gate.pass", `{}${" ".repeat(2000)}`];
  const expectBusy = ({ status, headers }) => expect([status, headers.get("retry-after")]).toEqual([429, "1"]);
  const calls = [greedy(CALL, LARGE)];
  await arrived(1);
  expectBusy(await greedy(CALL, LARGE));
  calls.push(greedy(CALL));
  await arrived(2);
  expectBusy(await greedy("GET /v1/tools"));
  calls.push(other(CALL, LARGE));
  await arrived(3);
  release();
  expect((await Promise.all(calls)).map(({ json }) => json.success)).toEqual([true, true, true]);
  expect((await greedy("GET /v1/tools")).status).toBe(200);
});

test.each(["a call", "MCP"])(
  "replies that a token leaves unread are bounded, and cost others none: %s",
  async (way) => {
    const { kernel, url, as } = await serving({ limits: { heldBytes: 24 << 20 } });
    await install(kernel, {
      files: pluginFiles("big", { big: 'return { observations: { text: "x".repeat(4e6) } };' }),
    });
    const [idle, other] = [await as({ role: "caller", userId: "a" }), await as({ role: "caller", userId: "b" })];
    const headers = { accept: "application/json, text/event-stream", "content-type": "application/json" };
    const [line, body] =
      way === "MCP"
        ? ["POST /mcp", { jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: "big" } }]
        : ["POST /v1/calls/big", {}];
    const isWhole = (ask) =>
      ask(line, body, { headers }).then(
        ({ text }) => text.length > 4e6,
        () => false,
      );
    expect(await isWhole(idle)).toBe(true);

    // The system's buffers take some replies whole, so it takes several.
    const unread = [];
    onTestFinished(() => unread.forEach((each) => void each.destroy()));
    while (unread.length < 20 && (await isWhole(idle))) {
      const done = new Promise((resolve) => kernel.on("plugin.executed", resolve));
      const options = { method: "POST", headers: { ...headers, authorization: `Bearer ${idle.token}` }, agent: false };
      unread.push(
        request(url + line.slice(5), options, (reply) => reply.on("error", () => {}))
          .on("error", () => {})
          .end(JSON.stringify(body)),
      );
      await done;
    }
    expect([unread.length < 20, await isWhole(other)]).toEqual([true, true]);
    for (const each of unread) each.destroy();
    await expect.poll(() => isWhole(idle), PATIENT).toBe(true);
  },
);

test("a refusal that quotes a long field is cut, and leaves the room for replies as it was", async () => {
  const { kernel, as } = await serving({ limits: { heldBytes: 1 << 20 } });
  await install(kernel, { files: pluginFiles("big", { big: 'return { observations: { text: "x".repeat(4e5) } };' }) });
  const ask = await as({ role: "caller" });
  const refused = await ask("POST /v1/calls/big", { ["x".repeat(4e5)]: 1 });
  expect([refused.status, (await ask("POST /v1/calls/big", {})).status]).toEqual([400, 200]);
  expect(refused.text.length).toBeLessThan(4e4);
});

test("one MCP request cannot hold many", async () => {
  const ask = await (await serving({ engine: false })).as({ role: "caller", userId: "a" });
  const headers = { accept: "application/json, text/event-stream", "content-type": "application/json" };
  const pings = [1, 2].map((id) => ({ jsonrpc: "2.0", id, method: "ping" }));
  const statusOf = async (body) => (await ask("POST /mcp", JSON.stringify(body), { headers })).status;
  expect([await statusOf(pings[0]), await statusOf(pings)]).toEqual([200, 400]);
});

test("a call that finds the kernel's queue full gets 429 with Retry-After", async () => {
  const { as, arrived, release } = await gated({ processesPerPlugin: 1, queuedCalls: 1 }, "worker");
  const ask = await as({ role: "caller" });
  const hangUp = new AbortController();
  // A worker's process serves one scope, so of the other two users one waits, and one has no place.
  const call = (user_id) => ask("POST /v1/calls/gate.pass", { user_id }, { signal: hangUp.signal }).catch(() => {});
  const first = call("a");
  await arrived(1);
  const { status, headers, json } = await Promise.race([call("b"), call("c")]);
  expect([status, headers.get("retry-after"), json.error.code]).toEqual([429, "1", "LIMIT_EXCEEDED"]);
  hangUp.abort();
  release();
  await first;
});

test("a body past its limit gets 413, whether or not it states its length, and nothing is stored", async () => {
  const { kernel, url, as } = await serving({
    engine: false,
    limits: { valueBytes: 1000, zipBytes: 1000, artifactBytes: 1000 },
  });
  const ask = await as({ role: "admin" });
  for (const line of ["POST /v1/calls/x", "POST /v1/plugins", "POST /v1/artifacts?name=a", "POST /mcp"]) {
    expect((await ask(line, new Blob([" ".repeat(3000)]).stream())).status, line).toBe(413);
    const { socket, received } = raw(url, head(line, ask.token, 1e12));
    await vi.waitFor(() => expect(received()).toMatch(/^HTTP\/1.1 413/), PATIENT);
    socket.destroy();
  }
  expect(await kernel.artifacts.list()).toEqual([]);
  expect((await ask("POST /v1/artifacts?name=a", " ".repeat(1000))).status).toBe(200);
});

test("a client that sends or reads too slowly is dropped, and a slow call is not", async () => {
  // Each of the server's seconds then takes 5 ms.
  const everySecond = setInterval;
  const tick = Exchange.prototype.tick;
  let [ticks, isFast] = [0, false];
  vi.spyOn(globalThis, "setInterval").mockImplementation((run, ms) => everySecond(run, ms === 1000 ? 5 : ms));
  vi.spyOn(Exchange.prototype, "tick").mockImplementation(function () {
    if (this.request.url.includes("gate")) ticks++;
    if (isFast) tick.call(this);
  });
  const { kernel, url, as, arrived, release } = await gated();
  const ask = await as({ role: "caller" });
  const { id } = await kernel.artifacts.put({ name: "large", content: Buffer.alloc(64 << 20) });
  const slowCall = ask("POST /v1/calls/gate.pass");
  await arrived(1);
  [ticks, isFast] = [0, true];

  for (const line of ["POST /v1/calls/x", "POST /v1/artifacts?name=a"]) {
    const { socket, closed } = raw(url, head(line, ask.token, 1e6));
    const drip = everySecond(() => socket.write(" "), 5);
    expect(await closed).toBe("");
    clearInterval(drip);
  }
  const stream = vi.spyOn(Exchange.prototype, "stream");
  const reader = raw(url, head(`GET /v1/artifacts/${id}`, ask.token, 0));
  reader.socket.pause();
  await vi.waitFor(() => expect(stream.mock.settledResults[0]?.type).toBe("rejected"), PATIENT);
  reader.socket.destroy();

  await vi.waitFor(() => expect(ticks).toBeGreaterThan(100), PATIENT);
  isFast = false;
  release();
  expect((await slowCall).json.success).toBe(true);
  expect(await kernel.artifacts.list()).toHaveLength(1);
});

test("SIGTERM lets a request under way finish, and takes no new connection", async () => {
  const kernel = await open();
  await install(kernel, { files: pluginFiles("demo", { demo: "return { observations: { done: true } };" }) });
  const { token } = await kernel.tokens.create({ role: "caller" });
  const { url, child, ended } = await served(kernel.dataDir);
  // An idle connection, which must not keep it running.
  await client(url)("GET /healthz");
  const under = raw(url, head("POST /v1/calls/demo", token, 2).replace("\r\n", "\r\nExpect: 100-continue\r\n"));
  await once(under.socket, "data");

  child.kill("SIGTERM");
  const probe = async () => {
    const socket = connect(Number(new URL(url).port), "127.0.0.1");
    await expect(once(socket, "connect").finally(() => socket.destroy())).rejects.toThrow();
  };
  await vi.waitFor(probe, PATIENT);
  under.socket.write("{}");
  expect(await under.closed).toMatch(/HTTP\/1.1 200.*"done":true/s);
  expect(await ended).toEqual([0, null]);
});
