import { expect, test } from "vitest";
import { changes, uploads } from "../../host/console/changes.ts";
import { serveConsole } from "../../host/console/index.ts";
import { reads } from "../../host/console/reads.ts";
import { EVALUATOR, pluginFiles } from "../support/kernel.ts";
import { served, zipOf } from "./support.ts";

const files = (more = {}) => pluginFiles("acme.notes", { "notes.add": "" }, { permissions: ["file_read"], ...more });

async function withPlugin() {
  const site = await served({ engine: false });
  const { id, digest } = await site.kernel.plugins.install({ files: files() });
  const lastEvent = async () => (await site.kernel.inspect.events({ newestFirst: true })).items[0].seq;
  const grants = async () => (await site.kernel.plugins.show(id)).grants;
  return { ...site, id, digest, grant: { id, digest, permission: "file_read" }, lastEvent, grants };
}

test("a request with no token, or from another origin, changes nothing and reads nothing", async () => {
  const { kernel, read, change, upload, authorised, token, origin, port, id, grant, ...site } = await withPlugin();
  const zip = await zipOf(files({ version: "1.1.0" }));
  const before = await site.lastEvent();
  const strangers = [
    [401, {}],
    [401, { authorization: "Bearer " }],
    [401, { authorization: `Bearer ${token.slice(1)}` }],
    [401, { cookie: `token=${token}`, origin }],
    [403, { ...authorised, origin: "https://example.com" }],
    [403, { ...authorised, origin: "null" }],
    [403, { ...authorised, origin: `http://127.0.0.1:${Number(port) + 1}` }],
    [403, { ...authorised, "sec-fetch-site": "same-site" }],
    [403, { ...authorised, "sec-fetch-site": "cross-site" }],
    [403, { ...authorised, host: `example.com:${port}`, origin: `http://example.com:${port}` }],
    [403, { ...authorised, host: `localhost.example.com:${port}` }],
  ];
  for (const [status, headers] of strangers) {
    const answers = await Promise.all([
      ...Object.keys(reads(kernel)).map((name) => read(name, {}, headers)),
      ...Object.keys(changes(kernel)).map((name) => change(name, name === "grant" ? grant : { id }, headers)),
      ...Object.keys(uploads(kernel)).map((name) => upload(name, {}, zip, headers)),
    ]);
    for (const answer of answers) {
      expect([answer.status, Object.keys(answer.json)], JSON.stringify(headers)).toEqual([status, ["error"]]);
      expect(answer.text).not.toContain(id);
    }
  }
  expect(await site.lastEvent()).toBe(before);

  const own = { ...authorised, origin, "sec-fetch-site": "same-origin" };
  expect((await read("plugins", {}, own)).text).toContain(id);
  await change("grant", grant, own);
  expect(await site.grants()).toEqual([{ permission: "file_read" }]);
  expect((await upload("install", {}, zip, own)).json.version).toBe("1.1.0");
});

test("no GET changes anything, even with the token", async () => {
  const { kernel, send, authorised, id, grant, lastEvent } = await withPlugin();
  const before = await lastEvent();
  for (const name of [...Object.keys(changes(kernel)), ...Object.keys(uploads(kernel)), "constructor"]) {
    const args = encodeURIComponent(JSON.stringify(name === "grant" ? grant : { id }));
    for (const route of ["change", "upload", "read"]) {
      expect((await send("GET", `/api/${route}/${name}?args=${args}`, authorised)).status, name).toBe(404);
    }
  }
  expect(await lastEvent()).toBe(before);
});

test("every answer forbids inline script, framing and referrers, and none sets a cookie or allows another origin", async () => {
  const { send, read, token, url } = await served({ engine: false });
  expect(url).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/#token=[\w-]{43}$/);
  const preflight = { origin: "https://example.com", "access-control-request-method": "POST" };
  const answers = [
    ...[await send("GET", "/"), await send("GET", "/console.js"), await send("GET", "/", { host: "example.com" })],
    ...[await read("runs"), await read("runs", {}, {}), await send("OPTIONS", "/api/change/grant", preflight)],
  ];
  expect(answers.map(({ status }) => status)).toEqual([200, 200, 403, 200, 401, 403]);
  for (const { headers, text } of answers) {
    expect(headers["content-security-policy"]).toMatch(
      /default-src 'none'; script-src 'self';.*frame-ancestors 'none'/,
    );
    expect(headers["content-security-policy"]).not.toMatch(/unsafe|blob|\*/);
    expect(headers).toMatchObject({ "referrer-policy": "no-referrer", "x-content-type-options": "nosniff" });
    expect(Object.keys(headers).join()).not.toMatch(/cookie|access-control/);
    expect(text).not.toContain(token);
  }
});

test("a path that is no asset gives the page, and no other file", async () => {
  const { send } = await served({ engine: false });
  const page = await send("GET", "/");
  expect(page.text).toContain("<title>Glovebox</title>");
  for (const path of ["/runs/1", "/../cli.js", "/..%2fcli.js"]) expect((await send("GET", path)).text).toBe(page.text);
});

test("a yes is for the code that the page showed", async () => {
  const { kernel, change, id, digest, grant, grants } = await withPlugin();
  await kernel.plugins.remove(id);
  await kernel.plugins.install({ files: files({ top: "console.log('other code')" }) });
  expect((await change("grant", grant)).json.error.code).toBe("CONFLICT");
  expect((await change("enable", { id, digest })).json.error.code).toBe("CONFLICT");
  expect((await change("allow", { id, digest, decision: "unjail" })).json.error.code).toBe("CONFLICT");
  expect(await grants()).toEqual([]);
});

test("the kernel itself refuses a decision that was made for other code", async () => {
  const { kernel } = await served();
  const { plugins, secrets } = kernel;
  const asking = { permissions: ["network_access"], network: ["api.example.com"] };
  const key = { hosts: ["api.example.com"], header: "X-Key" };
  const notes = await plugins.install({ files: files({ ...asking, secrets: { key } }) });
  const judge = await plugins.install({ files: pluginFiles("acme.judge", { "judge.mark": "" }, EVALUATOR) });
  const decisions = [
    [notes, (options) => plugins.grant(notes.id, "network_access", undefined, options)],
    [notes, (options) => secrets.set(notes.id, "key", "a made-up value", options)],
    [notes, (options) => plugins.unjail(notes.id, options)],
    [notes, (options) => plugins.enable(notes.id, options)],
    [judge, (options) => plugins.trust(judge.id, options)],
  ];
  const logged = async () => (await kernel.inspect.events()).items.length;
  for (const [{ digest }, decide] of decisions) {
    const before = await logged();
    await expect(decide({ digest: "0".repeat(64) })).rejects.toMatchObject({ code: "CONFLICT" });
    expect(await logged()).toBe(before);
    await decide({ digest });
    expect(await logged()).toBeGreaterThan(before);
  }
});

test("a rollback that two pages agree to happens once, and does not bring back the code that was left", async () => {
  const { kernel, change } = await served();
  const { id, digest } = await kernel.plugins.install({ files: files() });
  await kernel.plugins.enable(id);
  await kernel.plugins.install({ files: files({ version: "1.1.0" }) });
  await kernel.plugins.enable(id);
  expect((await change("rollback", { id, digest })).json.version).toBe("1.0.0");
  expect((await change("rollback", { id, digest })).json.error.code).toBe("CONFLICT");
  expect((await kernel.plugins.show(id)).version).toBe("1.0.0");
});

test("a review says what a package asks for and changes, and stores nothing", async () => {
  const { kernel, upload } = await served();
  const asking = files({ version: "1.1.0", permissions: ["network_access"], network: ["api.example.com"] });
  const first = await upload("review", {}, await zipOf(asking));
  expect(first.json).toMatchObject({ update: null, requests: [{ text: expect.stringContaining("api.example.com") }] });
  expect((await kernel.inspect.events()).items).toEqual([]);

  await kernel.plugins.install({ files: files() });
  await kernel.plugins.enable("acme.notes");
  const { json } = await upload("review", {}, await zipOf(asking));
  expect(json.update).toMatchObject({ from: "1.0.0", hosts: { added: ["api.example.com"] } });
  expect(json.digest).toBe((await kernel.plugins.install(await zipOf(asking))).digest);
});

test("bad input gets an error that names the cause", async () => {
  const limits = { zipBytes: 2_000, valueBytes: 4_000 };
  const { kernel, port, send, read, change, upload, authorised } = await served({ engine: false, limits });
  const message = async (answer) => (await answer).json.error.message;
  expect(await message(send("POST", "/api/change/disable", authorised, "{"))).toContain("not JSON");
  const long = '{"id":2574604874062343519}';
  expect(await message(send("POST", "/api/change/disable", authorised, long))).toContain("cannot hold exactly");
  expect(await message(change("disable", { id: 1 }))).toContain("at id");
  expect(await message(change("disable", { id: "x".repeat(5_000) }))).toContain("too large");
  expect(await message(read("runs", { cursor: -1 }))).toContain("at cursor");
  expect(await message(upload("review", {}, "plain text"))).toContain("ZIP");
  expect(await message(upload("install", {}, Buffer.alloc(3_000)))).toContain("too large");
  await expect(serveConsole(kernel, Number(port))).rejects.toThrow("--port");
});
