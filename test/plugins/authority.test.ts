import { createHash } from "node:crypto";
import { join } from "node:path";
import { expect, test } from "vitest";
import { folder } from "../support/files.ts";
import { cli, EVALUATOR, open, plugin, pluginFiles } from "../support/kernel.ts";
import { answer, ID, refusal, release, serve, storedFiles } from "./support.ts";

const api = { read: () => 1, write: () => 2 };
const reader = (version, names = ["read"], name = "read") =>
  release(version, { permissions: ["user_data_access"], api: names }, `await ctx.api("${name}", {});`);
const sending = (hosts) => ({
  permissions: ["network_access"],
  network: ["a.example", "b.example"],
  secrets: { key: { hosts, header: "Authorization" } },
});

test("an update has no grant unless the operator passes it on, and a rollback has its own", async () => {
  const kernel = await open({ api });
  await serve(kernel, reader("1.0.0"));
  expect(await answer(kernel)).toBe("PERMISSION_DENIED");
  await kernel.plugins.grant(ID, "user_data_access");
  expect(await answer(kernel)).toBe("1.0.0");
  await serve(kernel, reader("1.1.0"));
  expect(await answer(kernel)).toBe("PERMISSION_DENIED");
  await kernel.plugins.rollback(ID);
  expect(await answer(kernel)).toBe("1.0.0");
  await serve(kernel, reader("1.1.0"), { keepAuthority: true });
  expect(await answer(kernel)).toBe("1.1.0");
});

test("a revoked grant does not come back with a rollback", async () => {
  const kernel = await open({ api });
  await serve(kernel, reader("1.0.0"));
  await kernel.plugins.grant(ID, "user_data_access");
  await serve(kernel, reader("1.1.0"), { keepAuthority: true });
  expect(await answer(kernel)).toBe("1.1.0");
  expect((await cli(["plugins", "revoke", ID, "user_data_access", "--data-dir", kernel.dataDir])).status).toBe(0);
  expect(await answer(kernel)).toBe("PERMISSION_DENIED");
  await kernel.plugins.rollback(ID);
  expect(await answer(kernel)).toBe("PERMISSION_DENIED");
});

test("keepAuthority never gives an update more than the old code had", async () => {
  const kernel = await open({ api });
  await serve(kernel, reader("1.0.0"));
  await kernel.plugins.grant(ID, "user_data_access");
  const { update } = await kernel.plugins.install(reader("1.1.0", ["read", "write"], "write"));
  expect(update).toMatchObject({ api: { added: ["write"] }, newRequests: [{ name: "user_data_access" }] });
  const { withheld } = await kernel.plugins.enable(ID, { keepAuthority: true });
  expect(withheld).toEqual([
    "The whole grant of user_data_access is withheld, even for what it covers today, since it would now also cover write.",
  ]);
  expect(await answer(kernel)).toBe("PERMISSION_DENIED");
  await kernel.plugins.grant(ID, "user_data_access", "write");
  expect(await answer(kernel)).toBe("1.1.0");
});

test("a grant is for the serving version, unless it names the waiting one", async () => {
  const kernel = await open({ api });
  await serve(kernel, reader("1.0.0"));
  await kernel.plugins.install(reader("1.1.0"));
  expect(await kernel.plugins.grant(ID, "user_data_access")).toMatchObject({ version: "1.0.0" });
  await kernel.plugins.grant(ID, "user_data_access", ["read"], { version: "1.1.0", userId: "ann" });
  await kernel.plugins.enable(ID);
  expect([await answer(kernel, { userId: "ann" }), await answer(kernel)]).toEqual(["1.1.0", "PERMISSION_DENIED"]);
});

test("no stored decision exceeds the manifest", async () => {
  const kernel = await open();
  const { plugins, secrets } = kernel;
  await plugins.install(reader("1.0.0"));
  await expect(plugins.grant(ID, "llm_call")).rejects.toMatchObject(refusal("INVALID_INPUT", /not declare llm_call/));
  await expect(plugins.grant(ID, "user_data_access", "write")).rejects.toMatchObject(refusal("INVALID_INPUT", /write/));
  await expect(plugins.grant(ID, "user_data_access", [])).rejects.toMatchObject(
    refusal("INVALID_INPUT", /targets is empty. Omit it/),
  );
  await expect(plugins.trust(ID)).rejects.toMatchObject(refusal("INVALID_INPUT", /does not ask for trust/));
  await expect(secrets.set(ID, "key", "x")).rejects.toMatchObject(refusal("INVALID_INPUT", /declares no secret/));
  await expect(plugins.revoke("nobody", "llm_call")).rejects.toMatchObject(refusal("NOT_FOUND", /nobody/));
  expect(await plugins.show(ID)).toMatchObject({ grants: [], trusted: false });
});

test("revoking for one user is refused, and not passed over, while a grant for everyone stands", async () => {
  const kernel = await open({ api });
  await serve(kernel, reader("1.0.0"));
  await kernel.plugins.grant(ID, "user_data_access");
  const revoke = () => kernel.plugins.revoke(ID, "user_data_access", { userId: "ada" });
  await expect(revoke()).rejects.toMatchObject(refusal("CONFLICT", /Nothing was revoked/));
  await kernel.plugins.revoke(ID, "user_data_access");
  for (const userId of ["ada", "bo"]) await kernel.plugins.grant(ID, "user_data_access", undefined, { userId });
  expect((await revoke()).grants).toEqual([{ permission: "user_data_access", userId: "bo" }]);
});

test("keepAuthority after the switch says that nothing was passed on, and how to pass it", async () => {
  const kernel = await open({ api });
  await serve(kernel, reader("1.0.0"));
  await kernel.plugins.grant(ID, "user_data_access");
  await serve(kernel, reader("1.1.0"));
  const keep = { keepAuthority: true };
  await expect(kernel.plugins.enable(ID, keep)).rejects.toMatchObject(refusal("CONFLICT", /plugins rollback/));
  await kernel.plugins.rollback(ID);
  // Twice, as a deployment that is run again would.
  for (let round = 0; round < 2; round++) await serve(kernel, reader("1.1.0"), keep);
  expect(await answer(kernel)).toBe("1.1.0");
});

test("settings given by id hold for an update, and grants given by id do not", async () => {
  const first = await open();
  await serve(first, reader("1.0.0"));
  const entry = { id: ID, config: { custom: { region: "eu" } }, grants: ["user_data_access"] };
  const kernel = await open({ api, dataDir: first.dataDir, plugins: [entry] });
  const methods = 'start({ config }) { if (config.region !== "eu") throw new Error("no region"); }';
  const more = { permissions: ["user_data_access"], api: ["read"], methods };
  await serve(kernel, release("1.1.0", more, 'await ctx.api("read", {});'));
  expect(await answer(kernel)).toBe("PERMISSION_DENIED");
});

test("revoke also ends a grant that was given at opening", async () => {
  const kernel = await open({ api, plugins: [{ path: folder(reader("1.0.0").files), grants: ["user_data_access"] }] });
  expect(await answer(kernel)).toBe("1.0.0");
  await kernel.plugins.revoke(ID, "user_data_access");
  expect(await answer(kernel)).toBe("PERMISSION_DENIED");
});

test("a secret passes only with keepAuthority, and only to where it went before", async () => {
  const kernel = await open();
  const { plugins, secrets } = kernel;
  const isSet = async () => (await secrets.list(ID))[0].isSet;
  await serve(kernel, release("1.0.0", sending(["a.example"])));
  const shown = [await secrets.set(ID, "key", "CANARY")];
  shown.push(await serve(kernel, release("1.1.0", sending(["a.example"])), { keepAuthority: true }));
  expect(await isSet()).toBe(true);
  expect(JSON.stringify([shown, await plugins.show(ID), await plugins.list()])).not.toContain("CANARY");
  await serve(kernel, release("1.2.0", sending(["b.example"])), { keepAuthority: true });
  expect(await isSet()).toBe(false);
  await plugins.rollback(ID);
  await serve(kernel, release("1.3.0", sending(["a.example"])));
  expect(await isSet()).toBe(false);
  await secrets.remove(ID, "key");
  await plugins.rollback(ID);
  expect(await isSet()).toBe(false);
});

test("trust and unjail are for one digest, pass with keepAuthority, and can be taken back", async () => {
  const kernel = await open();
  const { plugins } = kernel;
  const scorer = (version) => ({ files: pluginFiles(ID, { "echo.score": "" }, { ...EVALUATOR, version }) });
  await serve(kernel, scorer("1.0.0"));
  await plugins.trust(ID);
  await plugins.unjail(ID);
  await serve(kernel, scorer("1.1.0"), { keepAuthority: true });
  expect(await plugins.show(ID)).toMatchObject({ trusted: true, unjailed: true });
  await serve(kernel, scorer("1.2.0"));
  expect(await plugins.show(ID)).toMatchObject({ trusted: false, unjailed: false });
  await plugins.rollback(ID);
  expect(await plugins.trust(ID, { off: true })).toMatchObject({ trusted: false, unjailed: true });
  expect(await plugins.unjail(ID, { off: true })).toMatchObject({ unjailed: false });
});

test("a decision about a built-in plugin is stored", async () => {
  const kernel = await open();
  expect(await kernel.plugins.show("glovebox.eval")).toMatchObject({ origin: "builtin", unjailed: false });
  expect((await cli(["plugins", "unjail", "glovebox.eval", "--data-dir", kernel.dataDir])).status).toBe(0);
  expect(await kernel.plugins.show("glovebox.eval")).toMatchObject({ trusted: true, unjailed: true });
});

test("code that comes and goes gets nothing from an installed twin", async () => {
  const kernel = await open({ api });
  await serve(kernel, reader("1.0.0"));
  const { digest } = await kernel.plugins.grant(ID, "user_data_access");
  const twin = await kernel.plugins.load(reader("1.0.0"));
  expect([twin.digest, await answer(kernel), await answer(twin)]).toEqual([digest, "1.0.0", "PERMISSION_DENIED"]);
});

test("a resource is checked against its hash, and is there for start()", async () => {
  const kernel = await open();
  const { plugins } = kernel;
  const weights = Buffer.alloc(3 << 20, "weights");
  const model = (version) =>
    plugin(
      ID,
      { "echo.say": "return { observations: { version: size } };" },
      {
        version,
        resources: { model: { sha256: createHash("sha256").update(weights).digest("hex") } },
        top: "let size;",
        methods: 'async start({ asset }) { size = (await asset("model")).length; }',
      },
    );
  const unsupplied = refusal("LOAD_FAILED", /glovebox plugins supply acme\.echo model/);
  await expect(serve(kernel, model("1.0.0"))).rejects.toMatchObject(unsupplied);
  const before = storedFiles(kernel);
  await expect(plugins.supply(ID, "model", weights.subarray(1))).rejects.toMatchObject(
    refusal("INVALID_INPUT", /SHA-256/),
  );
  await expect(plugins.supply(ID, "modle", weights)).rejects.toMatchObject(refusal("INVALID_INPUT", /"model"/));
  await expect(plugins.supply(ID, "model", folder())).rejects.toMatchObject(refusal("INVALID_INPUT", /cannot be read/));
  expect(storedFiles(kernel)).toEqual(before);
  await plugins.supply(ID, "model", join(folder({ "my model.bin": weights }), "my model.bin"));
  await plugins.enable(ID);
  expect(await answer(kernel)).toBe(weights.length);

  await expect(serve(kernel, model("1.1.0"))).rejects.toMatchObject(unsupplied);
  await plugins.enable(ID, { keepAuthority: true });
  expect(await answer(kernel)).toBe(weights.length);
});
