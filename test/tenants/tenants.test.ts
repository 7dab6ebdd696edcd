import { randomBytes } from "node:crypto";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { create, errors, submit } from "../evaluations/support.ts";
import { code, filesHolding } from "../store/support.ts";
import { folder } from "../support/files.ts";
import { cli, EVALUATOR, open, plugin, pluginFiles } from "../support/kernel.ts";
import { resolvers } from "../support/permissions.ts";
import { serve } from "../support/server.ts";
import { customer, FILES, ID, install, notebook, said } from "./support.ts";

const ANN = { userId: "ann" };

afterEach(() => vi.unstubAllEnvs());

test("tenants with the same plugin id, version and user share nothing, before and after a restart", async () => {
  let kernel = await open();
  const [red, blue] = [await customer(kernel, "red"), await customer(kernel, "blue")];
  await red.call("notes.write", { note: "red note" }, ANN);
  const { id } = await red.artifacts.put({ name: "a", content: "red bytes" }, ANN);
  await create(red);
  expect((await submit(red, "ann", errors(1, 1))).metrics).toMatchObject({ rmse: 1 });
  expect(await said(blue, "notes.who", {}, ANN)).toEqual({ mark: "blue", calls: 1 });
  await kernel.close();

  kernel = await open({ dataDir: kernel.dataDir });
  expect(
    kernel
      .tenant("red")
      .tools("mcp")
      .map(({ name }) => name),
  ).toContain("notes__who");
  expect(await said(kernel.tenant("red"), "notes.list", {}, ANN)).toEqual({ notes: ["red note"] });
  expect(await said(kernel.tenant("blue"), "notes.list", {}, ANN)).toEqual({ notes: [] });
  expect(await Array.from(await kernel.tenant("red").artifacts.read(id, ANN))).toHaveLength(9);
  expect(await said(kernel, "notes.who")).toBe("NOT_FOUND");
  for (const other of [kernel.tenant("blue"), kernel]) {
    await expect(other.artifacts.get(id, ANN)).rejects.toMatchObject({ code: "ARTIFACT_NOT_FOUND" });
    await expect(other.evaluations.leaderboard("prices")).rejects.toMatchObject({ code: "NOT_FOUND" });
    await other.forget(ANN);
  }
  expect(await kernel.tenant("red").evaluations.leaderboard("prices")).toMatchObject([ANN]);
  expect((await kernel.tenants.list()).map((each) => each.id)).toEqual(["red", "blue"]);
  expect(await kernel.verify()).toEqual({ ok: true, problems: [] });
  for (const bad of [undefined, "", 7]) expect(() => kernel.tenant(bad)).toThrow("tenant's id");
});

test("identical code is bundled once, and shares no instance", async () => {
  const kernel = await open();
  const bundles = () => readdirSync(join(kernel.dataDir, "bundles"));
  const red = await customer(kernel, "red", "same");
  expect([await said(red, "notes.who"), await said(red, "notes.who")]).toMatchObject([{ calls: 1 }, { calls: 2 }]);
  const before = bundles();
  expect(await said(await customer(kernel, "blue", "same"), "notes.who")).toEqual({ mark: "same", calls: 1 });
  expect([before.length, bundles()]).toEqual([1, before]);
});

test("a tenant cannot trust, unjail, or grant a folder, a private address or what the operator has not allowed", async () => {
  const server = await serve((_, response) => response.end());
  const kernel = await open({ safeMode: false });
  const red = kernel.tenant("red");
  const network = [server.host, `localhost:${server.port}`, "example.com"];
  const handlers = { get: `await fetch("${server.url}");`, list: "await ctx.files.list();" };
  await install(red, {
    files: pluginFiles("acme.net", handlers, { permissions: ["network_access", ...FILES], network }),
  });
  await red.plugins.install({ files: pluginFiles("acme.judge", { judge: "" }, EVALUATOR) });
  const refused = (promise, why) => expect(promise).rejects.toMatchObject(code("PERMISSION_DENIED", why));

  expect(await said(red, "list")).toBe("PERMISSION_DENIED");
  await refused(red.plugins.grant("acme.net", "file_read"), /mayGrant/);
  await kernel.tenants.set("red", { mayGrant: ["network_access", ...FILES] });
  await refused(red.plugins.trust("acme.judge"), /cannot trust/);
  await refused(red.plugins.unjail("acme.net"), /cannot unjail/);
  await refused(red.plugins.load(notebook("x")), /cannot load/);
  // The same answer for a folder that is not there, so that it cannot map the machine.
  for (const path of [folder(), "/no/such/folder"])
    await refused(red.plugins.grant("acme.net", "file_read", path), /a folder/);
  for (const host of network.slice(0, 2))
    await refused(red.plugins.grant("acme.net", "network_access", host), /private address/);
  await red.plugins.grant("acme.net", "network_access");
  expect([await said(red, "get"), server.requests]).toEqual(["PERMISSION_DENIED", []]);

  await red.plugins.grant("acme.net", "file_read");
  expect(await said(red, "list")).toEqual({});
  await (await open({ dataDir: kernel.dataDir })).tenants.set("red", { mayGrant: [] });
  expect(await said(red, "list")).toBe("PERMISSION_DENIED");
});

test("a tenant calls only the operator's plugins that it is given, with the operator's grants and its own data", async () => {
  const path = folder(notebook("operator").files);
  const kernel = await open({ plugins: [{ path, grants: ["file_read", { permission: "file_write", ...ANN }] }] });
  const red = kernel.tenant("red");
  await kernel.call("notes.write", { note: "operator's" }, ANN);
  expect(await said(kernel, "notes.who")).toMatchObject({ calls: 1 });
  expect(await said(red, "notes.who")).toBe("NOT_FOUND");
  expect((await red.plugins.list()).map(({ id }) => id)).toEqual(["glovebox.eval"]);

  await kernel.tenants.set("red", { plugins: [ID] });
  expect(await said(red, "notes.who")).toEqual({ mark: "operator", calls: 1 });
  expect(await said(red, "notes.list", {}, ANN)).toEqual({ notes: [] });
  // The operator's ann is not the tenant's.
  expect(await said(red, "notes.write", { note: "x" }, ANN)).toBe("PERMISSION_DENIED");
  await kernel.plugins.grant(ID, "file_write");
  expect(await said(red, "notes.write", { note: "red's" }, ANN)).toEqual({});
  expect(await said(kernel, "notes.list", {}, ANN)).toEqual({ notes: ["operator's"] });

  await expect(red.plugins.install(notebook("red"))).rejects.toMatchObject(code("CONFLICT", /operator's plugin/));
  for (const managing of [
    () => red.plugins.show(ID),
    () => red.plugins.revoke(ID, "file_read"),
    () => red.plugins.disable(ID),
  ])
    await expect(managing()).rejects.toMatchObject({ code: "PERMISSION_DENIED" });
  expect(JSON.stringify(await red.plugins.list())).not.toContain(path);
  await kernel.plugins.revoke(ID, "file_read");
  expect(await said(red, "notes.list", {}, ANN)).toBe("PERMISSION_DENIED");
  await kernel.tenants.set("red", { plugins: [] });
  expect(await said(red, "notes.who")).toBe("NOT_FOUND");
});

test("an operator's folder grant opens no tenant's store to another", async () => {
  const parent = folder({ "open.txt": "open" });
  const read = {
    body: "return { observations: { found: await ctx.files.list(inputs.path) } };",
    input_schema: { path: "string" },
  };
  const path = plugin("acme.reader", { read }, { permissions: ["file_read"] });
  const dataDir = join(parent, "data");
  const kernel = await open({ dataDir, plugins: [{ path, grants: [{ permission: "file_read", targets: [parent] }] }] });
  await kernel.tenants.set("red", { plugins: ["acme.reader"] });
  const red = kernel.tenant("red");
  expect(await said(red, "read", { path: parent })).toMatchObject({ found: [{ name: "open.txt" }] });
  for (const closed of [dataDir, join(dataDir, "tenants")])
    expect(await said(red, "read", { path: closed })).toBeTypeOf("string");
});

test("api functions and hooks are told the tenant, the digest and the trace id", async () => {
  const told = [];
  const kernel = await open({ api: { note: (_, who) => void told.push(who) } });
  for (const name of ["call.before", "plugin.executed", "plugin.log"])
    kernel.on(name, (event) => void told.push(event));
  await kernel.tenants.set("red", { mayGrant: ["user_data_access"] });
  const red = kernel.tenant("red");
  const manifest = { permissions: ["user_data_access"], api: ["note"] };
  await install(
    red,
    { files: pluginFiles(ID, { go: 'await ctx.api(`note`); console.log("hi");' }, manifest) },
    manifest.permissions,
  );
  expect(await said(red, "go", {}, { traceId: "t1" })).toEqual({});
  const { digest } = await red.plugins.show(ID);
  const facts = { tenantId: "red", digest, traceId: "t1" };
  expect(told).toMatchObject([facts, facts, { tenantId: "red", message: "hi" }, facts]);
});

test("remove ends a tenant's calls in every kernel, and leaves no trace of it on the disk", async () => {
  const kernel = await open();
  const [gone, kept] = [await customer(kernel, "canary-id", "canary-code"), await customer(kernel, "kept")];
  await gone.call("notes.write", { note: "canary-note" }, { userId: "canary-user" });
  await gone.artifacts.put({ name: "a", content: "canary-bytes" });
  const other = await open({ dataDir: kernel.dataDir });
  const begun = resolvers();
  const waiting = said(other.tenant("canary-id"), "notes.wait", {}, { onProgress: begun.resolve });
  await begun.promise;
  for (const trace of ["id", "code", "note", "bytes"]) expect(filesHolding(kernel, `canary-${trace}`)).not.toEqual([]);

  await kernel.tenants.remove("canary-id");
  expect(await waiting).toBe("CANCELLED");
  expect((await kernel.tenants.list()).map(({ id }) => id)).toEqual(["kept"]);
  expect(await said(kept, "notes.who")).toMatchObject({ mark: "kept" });
  await other.close();
  expect(filesHolding(kernel, "canary-")).toEqual([]);
  expect(await said(gone, "notes.who")).toBe("NOT_FOUND");
  expect((await kernel.tenants.list()).at(-1)).toMatchObject({ id: "canary-id", mayGrant: [] });
});

test("one key encrypts every tenant's secrets, and one rotation moves them all", async () => {
  const [first, second] = [0, 1].map(() => randomBytes(32).toString("base64"));
  let kernel = await open();
  const { dataDir } = kernel;
  const secrets = { key: { hosts: ["example.com"], header: "X-Key" } };
  const manifest = { permissions: ["network_access"], network: ["example.com"], secrets };
  await kernel.tenant("red").plugins.install({ files: pluginFiles(ID, { go: "" }, manifest) });
  await kernel.tenant("red").secrets.set(ID, "key", "Canary-31aa");
  const reopen = async (key) => {
    await kernel.close();
    vi.stubEnv("GLOVEBOX_SECRET_KEY", key);
    kernel = await open({ dataDir });
  };
  const stored = () =>
    kernel.openTenants.using("red", (_, { store }) =>
      store.decisions.reveal(ID, "key", store.decisions.get(store.decisions.pins(ID)[0]).secrets.get("key")),
    );
  await reopen(first);
  await reopen(second);
  await expect(stored()).rejects.toThrow("is not their key");
  await expect(kernel.tenant("red").secrets.set(ID, "key", "other")).rejects.toThrow("is not their key");
  await kernel.secrets.rotateKey({ oldKey: first });
  expect(await stored()).toBe("Canary-31aa");
  await kernel.close();
  expect(filesHolding(kernel, "Canary-31aa")).toEqual([]);
});

test("--tenant runs a command as that tenant, and the tenants commands manage it", async () => {
  const dataDir = join(folder(), "data");
  const glovebox = (line, ...more) => cli([...line.split(" "), ...more, "--data-dir", dataDir, "--json"]);
  const set = await glovebox("tenants set red --may-grant file_read,file_write --quota", '{"cpu_ms":9000,"per":"day"}');
  expect(set.json).toMatchObject({ id: "red", may_grant: FILES, quota: { cpu_ms: 9000, per: "day" }, plugins: [] });
  await glovebox("plugins install --tenant red", folder(notebook("red").files));
  await glovebox(`plugins enable ${ID} --tenant red`);
  expect((await glovebox("call notes.who --tenant red")).json.observations).toMatchObject({ mark: "red" });
  expect((await glovebox("call notes.who")).json.error.code).toBe("NOT_FOUND");
  expect((await glovebox("tenants list --tenant red")).json.error.code).toBe("PERMISSION_DENIED");
  expect((await glovebox("call notes.who --tenant", "")).status).toBe(2);
  await glovebox("tenants remove red");
  expect((await glovebox("tenants list")).json).toEqual([]);
});
