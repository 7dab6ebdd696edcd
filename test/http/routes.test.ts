import { createHash, randomBytes } from "node:crypto";
import { gzipSync } from "node:zlib";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import Ajv from "ajv/dist/2020.js";
import { expect, onTestFinished, test, vi } from "vitest";
import { Telemetry } from "../../host/calls/telemetry.ts";
import { Artifacts } from "../../host/kernel/artifacts.ts";
import { Censor } from "../../host/kernel/censor.ts";
import { Kernel } from "../../host/kernel/index.ts";
import { COMMAND, serverFolder } from "../servers/support.ts";
import { folder } from "../support/files.ts";
import { jailTest } from "../support/jail.ts";
import { EVALUATOR, pluginFiles } from "../support/kernel.ts";
import { install } from "../tenants/support.ts";
import { challenge, client, LABELS, serving, WRONG, zip } from "./support.ts";

const DEMO = {
  "demo.echo": {
    body: "return { observations: { ...inputs, user: ctx.userId ?? null } };",
    input_schema: { someKey: { type: "string", required: false } },
  },
  "demo.fail": 'throw new Error("No.");',
  "demo.size": {
    body: 'return { artifacts: [{ name: "page.html", content: "<script>" + (await ctx.resolvedArtifacts.file.bytes()).length }] };',
    artifact_inputs: { file: {} },
  },
};
const demo = (more) => pluginFiles("demo", DEMO, more);

test("an admin installs a ZIP, and a call that ran gives 200 also when it failed", async () => {
  const { as } = await serving();
  const ask = await as({ role: "admin", tenantId: "acme" });
  expect((await ask("POST /v1/plugins", await zip(demo()))).json).toMatchObject({ id: "demo", needs_enable: true });
  expect((await ask("POST /v1/plugins/demo/enable")).status).toBe(200);

  const echoed = await ask("POST /v1/calls/demo.echo", { inputs: { someKey: "é" }, user_id: "ada" });
  expect(echoed.json).toMatchObject({ success: true, observations: { someKey: "é", user: "ada" }, resource_usage: {} });
  const failed = await ask("POST /v1/calls/demo.fail");
  expect([failed.status, failed.json.error.code]).toEqual([200, "PLUGIN_THREW"]);

  const refusals = [
    ["demo.nothing", {}, 404],
    ["demo.echo", { inputs: { someKey: 1 } }, 400],
    ["demo.echo", { userId: "ada" }, 400],
    ["demo.echo", { run_id: "r" }, 400],
    ["demo.echo", { tenant_id: "other" }, 400],
    ["demo.echo?user_id=ada", {}, 400],
    ["demo.echo", "{", 400],
    ["demo.echo", "[]", 400],
    ["demo.echo", Buffer.from([0xff]), 400],
    ["demo.echo", '{"inputs":{"n":12345678901234567891}}', 400],
    ["demo%zz", {}, 400],
    ["demo.size", { artifacts: { file: "0".repeat(32) } }, 404],
  ];
  for (const [name, body, status] of refusals) {
    const answer = await ask(`POST /v1/calls/${name}`, body);
    expect([answer.status, answer.json.error.message], `${name} ${JSON.stringify(body)}`).toEqual([
      status,
      expect.any(String),
    ]);
  }
  expect((await ask("POST /v1/calls/demo.echo", "\uFEFF{}\r\n")).status).toBe(200);
  expect((await ask("GET /v1/calls/demo.echo")).headers.get("allow")).toBe("POST");
  expect((await ask("GET /v1/calls/demo.echo")).json.error.message).toContain("That path takes POST.");
  expect((await ask("GET /v1/tools?format=anthropic")).json.map(({ name }) => name)).toContain("demo__echo");

  // The document describes what was just sent and received.
  const { paths } = (await ask("GET /openapi.json")).json;
  const { requestBody, responses } = paths["/v1/calls/{name}"].post;
  const fits = ({ content }, value) => new Ajv().validate(content["application/json"].schema, value);
  expect(
    [{ inputs: {}, user_id: "ada" }, { run_id: "r" }, { inputs: 1 }].map((each) => fits(requestBody, each)),
  ).toEqual([true, false, false]);
  expect([echoed.json, failed.json, {}].map((each) => fits(responses[200], each))).toEqual([true, true, false]);
});

test("every route needs a token of its role, but for the two that need none", async () => {
  const { url, as } = await serving({ engine: false });
  const nobody = client(url);
  expect((await nobody("GET /healthz")).status).toBe(200);
  const { paths } = (await nobody("GET /openapi.json")).json;
  const lines = Object.entries(paths)
    .filter(([path]) => path !== "/healthz" && path !== "/openapi.json")
    .flatMap(([path, methods]) =>
      Object.keys(methods).map((method) => `${method.toUpperCase()} ${path.replace(/{\w+}/g, "x")}`),
    );
  expect(lines.length).toBeGreaterThan(20);
  const asks = {};
  for (const role of ["caller", "admin", "scorer"]) asks[role] = await as({ role, userId: "ada" });
  for (const line of lines) {
    const roles = /score/.test(line) ? ["scorer"] : /plugins|usage|logs/.test(line) ? ["admin"] : ["caller", "admin"];
    expect((await nobody(line)).status, line).toBe(401);
    for (const [role, ask] of Object.entries(asks)) {
      expect((await ask(line)).status === 403, `${role}: ${line}`).toBe(!roles.includes(role));
    }
  }
});

test("a token with a user acts for no other, and a browser cannot run what it downloads", async () => {
  const { kernel, as } = await serving();
  await install(kernel, { files: demo() });
  const [ada, bob, anyone] = [
    await as({ role: "caller", userId: "ada" }),
    await as({ role: "caller", userId: "bob" }),
    await as({ role: "caller" }),
  ];
  const bytes = randomBytes(3 << 20);
  const { id, sha256 } = (await ada("POST /v1/artifacts?name=big.bin", new Blob([bytes]).stream())).json;
  expect(sha256).toBe(createHash("sha256").update(bytes).digest("hex"));

  const [page] = (await ada("POST /v1/calls/demo.size", { artifacts: { file: id }, user_id: "ada" })).json.artifacts;
  expect(page.media_type).toBe("text/html");
  const { text, headers } = await ada(`GET /v1/artifacts/${page.id}`);
  expect(text).toBe(`<script>${bytes.length}`);
  expect(Object.fromEntries(headers)).toMatchObject({
    "content-type": "application/octet-stream",
    "content-disposition": expect.stringMatching(/^attachment; filename="page.html"/),
    "content-security-policy": "default-src 'none'; sandbox",
    "x-content-type-options": "nosniff",
  });
  expect((await anyone(`GET /v1/artifacts/${id}?user_id=ada`)).text).toBe(bytes.toString());

  expect((await bob(`GET /v1/artifacts/${id}`)).status).toBe(404);
  for (const line of [
    `GET /v1/artifacts/${id}?user_id=ada`,
    "POST /v1/artifacts?name=a&user_id=ada",
    "POST /mcp?user_id=ada",
  ]) {
    expect((await bob(line)).status, line).toBe(403);
  }
  expect((await bob("POST /v1/calls/demo.echo", { user_id: "ada" })).status).toBe(403);
  expect((await ada("POST /v1/artifacts?name=a&visibility=evaluator_private", "a")).status).toBe(400);
});

test("participants submit and read the leaderboard, and a token with no user makes no attempt by any route", async () => {
  const { kernel, as } = await serving();
  await challenge(kernel.tenant("acme"), { maxCalls: 1 });
  const token = (more) => as({ role: "caller", tenantId: "acme", ...more });
  const [ada, bob, anyone] = [await token({ userId: "ada" }), await token({ userId: "bob" }), await token({})];
  const SUBMIT = "POST /v1/evaluations/pets/attempts";

  const form = new FormData();
  form.set("file", new Blob([LABELS]));
  expect((await ada(SUBMIT, form)).json.error.message).toContain("--data-binary");
  expect((await bob(SUBMIT, WRONG)).json.metrics.accuracy).toBe(0);
  expect((await ada(SUBMIT, LABELS)).json.metrics.accuracy).toBe(1);
  const stored = () => kernel.tenant("acme").artifacts.list({ userId: "ada" });
  const before = await stored();
  expect(await ada(SUBMIT, LABELS)).toMatchObject({ status: 429, json: { error: { code: "BUDGET_EXCEEDED" } } });
  expect(await stored()).toEqual(before);

  expect((await anyone(SUBMIT, LABELS)).status).toBe(403);
  const predictions = (await anyone("POST /v1/artifacts?name=p.csv&user_id=eve", LABELS)).json.id;
  const call = { inputs: { evaluation_id: "pets" }, artifacts: { predictions }, user_id: "eve" };
  expect((await anyone("POST /v1/calls/eval.classification", call)).status).toBe(403);
  const params = { name: "eval__classification", arguments: { evaluation_id: "pets", predictions } };
  const headers = { accept: "application/json, text/event-stream", "content-type": "application/json" };
  const tool = await anyone(
    "POST /mcp?user_id=eve",
    { jsonrpc: "2.0", id: 1, method: "tools/call", params },
    { headers },
  );
  expect(tool.text).toContain('"isError":true');
  expect((await (await token({ userId: "eve" }))("POST /v1/calls/eval.classification", call)).json.success).toBe(true);

  const board = (await anyone("GET /v1/evaluations/pets/leaderboard")).json;
  expect(board.map(({ rank, user_id, attempts }) => [rank, user_id, attempts])).toEqual([
    [1, "ada", 1],
    [1, "eve", 1],
    [3, "bob", 1],
  ]);
  expect((await (await token({ tenantId: "other" }))("GET /v1/evaluations/pets/leaderboard")).status).toBe(404);
});

test("no token names a path on the server, or passes on what only the operator can give", async () => {
  const { kernel, as } = await serving();
  const ask = await as({ role: "admin" });
  const asks = { permissions: ["file_read", "network_access"], network: ["127.0.0.1:9", "example.com"] };
  const path = folder(demo(asks));
  for (const body of [path, { path }])
    expect((await ask("POST /v1/plugins", body)).json.error.code).toBe("INVALID_PACKAGE");
  await install(kernel, path);

  const grant = (permission, targets) => ask("POST /v1/plugins/demo/grant", { permission, targets });
  const [real, unreal] = [await grant("file_read", [path]), await grant("file_read", [`${path}/nothing`])];
  expect([real.status, real.text]).toEqual([403, unreal.text]);
  expect((await grant("network_access", ["127.0.0.1:9"])).status).toBe(403);
  expect((await grant("network_access", ["example.com"])).status).toBe(200);
  for (const act of ["trust", "unjail", "python"]) expect((await ask(`POST /v1/plugins/demo/${act}`)).status).toBe(404);
  expect((await ask("POST /v1/calls/executor.local")).status).toBe(403);

  const update = async (files, id = "demo") => {
    await ask("POST /v1/plugins", await zip(files));
    return ask(`POST /v1/plugins/${id}/enable`, { keep_authority: true });
  };
  expect((await update(demo({ ...asks, version: "1.1.0" }))).status).toBe(200);
  await kernel.plugins.grant("demo", "file_read", path);
  expect((await update(demo({ ...asks, version: "1.2.0" }))).status).toBe(403);
  await kernel.plugins.disable("demo");
  expect((await ask("POST /v1/plugins/demo/enable", { keep_authority: true })).status).toBe(403);

  const judge = (version) =>
    pluginFiles("judge", { "judge.mark": { body: "", metrics: ["score"] } }, { ...EVALUATOR, version });
  await install(kernel, { files: judge("1.0.0") });
  await kernel.plugins.trust("judge");
  expect((await update(judge("1.1.0"), "judge")).status).toBe(403);
});

test("what an update inherits is judged when it takes over, and not only when it is asked for", async () => {
  const { kernel, as } = await serving();
  const ask = await as({ role: "admin" });
  const judge = (version) =>
    pluginFiles("judge", { "judge.mark": { body: "", metrics: ["score"] } }, { ...EVALUATOR, version });
  await install(kernel, { files: judge("1.0.0") });
  await ask("POST /v1/plugins", await zip(judge("1.1.0")));
  // The operator trusts the version that serves while the upload is being tried out.
  const { invoker } = Kernel.coreOf(kernel).calls;
  const start = invoker.start.bind(invoker);
  vi.spyOn(invoker, "start").mockImplementationOnce(async (...given) => {
    await kernel.plugins.trust("judge");
    return start(...given);
  });
  expect((await ask("POST /v1/plugins/judge/enable", { keep_authority: true })).status).toBe(403);
  expect(await kernel.plugins.show("judge")).toMatchObject({ version: "1.0.0", trusted: true });
});

jailTest("no token reads a wrapped server's variables or arguments", async () => {
  const { kernel, as } = await serving();
  await kernel.plugins.wrap("s", serverFolder(), { args: [...COMMAND, "canary-1"], env: { KEY: "canary-2" } });
  expect(JSON.stringify(await kernel.plugins.show("s"))).toMatch(/canary-1.*canary-2|canary-2.*canary-1/);
  const ask = await as({ role: "admin" });
  for (const line of [
    "GET /v1/plugins",
    "GET /v1/plugins/s",
    "POST /v1/plugins/s/disable",
    "POST /v1/plugins/s/enable",
  ]) {
    const { status, text } = await ask(line);
    expect([status, text.includes("canary")], line).toEqual([200, false]);
  }
});

test("an admin sets secrets and resources, rolls back and removes, and no secret comes back", async () => {
  const { kernel, as } = await serving();
  const ask = await as({ role: "admin", tenantId: "acme" });
  const more = {
    ...{ permissions: ["network_access"], network: ["example.com"], secrets: { KEY: { hosts: ["example.com"] } } },
    resources: { model: { sha256: createHash("sha256").update("weights").digest("hex") } },
  };
  const ok = async (line, body) => {
    const { status, json, text } = await ask(line.replace("~", "/v1/plugins/demo"), body);
    expect([status, text.includes("canary")], text).toEqual([200, false]);
    return json;
  };
  await ok("POST /v1/plugins", await zip(demo(more)));
  expect((await ok("PUT ~/resources/model", "weights")).resources[0].is_supplied).toBe(true);
  await ok("PUT ~/secrets/KEY", { value: "a-canary-value" });
  await ok("POST ~/enable");
  expect(await ok("GET ~/secrets")).toMatchObject([{ name: "KEY", is_set: true }]);
  expect((await ask("POST /v1/plugins/demo/grant", { permission: "network_access" })).status).toBe(403);
  await kernel.tenants.set("acme", { mayGrant: ["network_access"] });
  expect((await ok("POST ~/grant", { permission: "network_access", user_id: "ada" })).grants).toMatchObject([
    { user_id: "ada" },
  ]);
  expect((await ok("POST ~/revoke", { permission: "network_access" })).grants).toEqual([]);
  expect((await ok("DELETE ~/secrets/KEY")).secrets[0].is_set).toBe(false);

  await ok("POST /v1/plugins", await zip(demo({ version: "2.0.0" })));
  await ok("POST ~/enable", { version: "2.0.0" });
  await ok("POST ~/rollback");
  await ok("POST /v1/plugins", await zip(demo({ version: "3.0.0" })));
  await ok("POST ~/discard");
  await ok("POST ~/disable");
  expect(await ok("GET ~")).toMatchObject({ version: "1.0.0", pending: null, is_enabled: false });
  await ok("DELETE ~");
  expect((await ok("GET /v1/plugins")).map(({ id }) => id)).not.toContain("demo");
});

test("an admin reads its own tenant's usage and logs, and a call past the quota gets 429", async () => {
  const { kernel, as } = await serving();
  await install(kernel.tenant("acme"), { files: demo() });
  await kernel.tenants.set("acme", { quota: { calls: 2, per: "month" } });
  // So that the month cannot end meanwhile.
  vi.spyOn(Date, "now").mockReturnValue(Date.now());
  const [ask, other] = [await as({ role: "admin", tenantId: "acme" }), await as({ role: "admin", tenantId: "other" })];
  const fail = async (user_id) => (await ask("POST /v1/calls/demo.fail", { user_id })).status;
  expect([await fail("a"), await fail("b"), await fail("c")]).toEqual([200, 200, 429]);

  expect((await ask("GET /v1/usage?since=2020-01-01")).json).toMatchObject({
    calls: 2,
    plugins: { demo: { calls: 2, fetch_bytes: 0 } },
  });
  const { items, next } = (await ask("GET /v1/logs?plugin_id=demo&limit=2")).json;
  expect(items.map(({ code }) => code)).toEqual(["BUDGET_EXCEEDED", "PLUGIN_THREW"]);
  expect((await ask(`GET /v1/logs?cursor=${next}`)).json.items).toMatchObject([{ user_id: "a", plugin_id: "demo" }]);
  expect([(await other("GET /v1/usage")).json.calls, (await other("GET /v1/logs")).json]).toEqual([0, { items: [] }]);
});

test("a request's traceparent reaches its call", async () => {
  const { as } = await serving({ engine: false });
  const begin = vi.spyOn(Telemetry.prototype, "begin");
  const traceparent = `00-${"a".repeat(32)}-${"b".repeat(16)}-01`;
  await (await as({ role: "caller", userId: "ada" }))(
    "POST /v1/calls/eval.classification",
    {},
    { headers: { traceparent } },
  );
  expect(begin.mock.calls.map((args) => args.at(-1))).toEqual([traceparent]);
});

test("an error shows none of the server's paths, and its cause goes to the server's log", async () => {
  const { kernel, as, logged } = await serving({ engine: false });
  vi.spyOn(Artifacts.prototype, "get").mockRejectedValue(new Error(`EIO: ${kernel.dataDir}/content`));
  const { status, json } = await (await as({ role: "caller" }))("GET /v1/artifacts/x");
  expect([status, json.error.message.includes(kernel.dataDir)]).toEqual([500, false]);
  expect(logged).toEqual([`${/[\da-f]{12}/.exec(json.error.message)[0]} INTERNAL: EIO: ${kernel.dataDir}/content`]);
  const read = { jsonrpc: "2.0", id: 1, method: "resources/read", params: { uri: "glovebox://artifacts/x" } };
  const headers = { accept: "application/json, text/event-stream", "content-type": "application/json" };
  const { text } = await (await as({ role: "caller" }))("POST /mcp", read, { headers });
  expect([text.includes("Its log has the cause"), text.includes(kernel.dataDir)]).toEqual([true, false]);

  const censor = new Censor("/var/my data", () => {});
  const message =
    'The Python "/usr/local/env/bin/python3" lacks x, in /var/my data/tenants/ab/main.py. See /v1/plugins/a, https://a.org/usr/b.';
  expect(censor.error({ code: "LOAD_FAILED", message }).message).toBe(
    'The Python "…/python3" lacks x, in …/main.py. See /v1/plugins/a, https://a.org/usr/b.',
  );
});

test.each(["legacy", "auto"])(
  "an MCP client (%s) gets the tools of its token's tenant, as its token's user",
  async (mode) => {
    const { kernel, url, as } = await serving();
    await install(kernel.tenant("acme"), { files: demo() });
    const connect = async (tenantId) => {
      const { token } = await as({ role: "caller", tenantId, userId: "ada" });
      const mcp = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode } });
      const requestInit = { headers: { authorization: `Bearer ${token}` } };
      await mcp.connect(new StreamableHTTPClientTransport(new URL(`${url}/mcp`), { requestInit }));
      onTestFinished(() => mcp.close());
      return mcp;
    };
    const acme = await connect("acme");
    expect((await acme.listTools()).tools.map(({ name }) => name)).toContain("demo__echo");
    expect(JSON.stringify(await acme.callTool({ name: "demo__echo", arguments: {} }))).toContain("ada");
    expect((await (await connect("other")).listTools()).tools).toEqual([]);
  },
);

test("a scorer token gets a verdict for each sample, in order, and nothing of the tests", async () => {
  const tasks = [
    { task_id: "add", language: "javascript", entry_point: "add", cases: [{ args: [2, 3], expected: 5 }] },
  ];
  const ask = await (await serving({}, tasks)).as({ role: "scorer" });
  const samples = ["a - b", "a + b"].map((sum) => ({
    task_id: "add",
    solution: `function add(a, b) { return ${sum}; }`,
  }));
  const results = [
    { task_id: "add", passed: false, result: "wrong" },
    { task_id: "add", passed: true, result: "passed" },
  ];
  for (const body of [{ samples }, JSON.stringify(samples), samples.map((each) => JSON.stringify(each)).join("\r\n")]) {
    expect((await ask("POST /v1/score", body)).json).toEqual({ results });
  }
  for (const wrong of [{ task_id: "other", solution: "" }, { task_id: "add" }, { ...samples[0], tasks: "/etc" }]) {
    expect((await ask("POST /v1/score", { samples: [wrong] })).status).toBe(400);
  }
});

test("samples cannot unpack or parse to more than a call's inputs may", async () => {
  const tasks = [{ task_id: "t", language: "javascript", entry_point: "f", cases: [{ args: [], expected: 1 }] }];
  const ask = await (await serving({ limits: { valueBytes: 65_536, valueParts: 5_000 } }, tasks)).as({
    role: "scorer",
  });
  const packed = gzipSync(JSON.stringify({ task_id: "t", solution: " ".repeat(500_000) }));
  expect((await ask("POST /v1/score", packed)).status).toBe(400);
  expect((await ask("POST /v1/score", { samples: Array(9_000).fill({}) })).status).toBe(413);
});
