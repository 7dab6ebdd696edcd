// Sequences of updates that once leaked, lost data or led nowhere.
import { createHash } from "node:crypto";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import { expect, test } from "vitest";
import { ADA } from "../store/format-1/inputs.mjs";
import { unpack } from "../store/format-1/support.ts";
import { folder } from "../support/files.ts";
import { cli, open } from "../support/kernel.ts";
import { answer, BROKEN, FILES, ID, notebook, notesOf, refusal, release, serve } from "./support.ts";

const KEEP = { keepAuthority: true };
const saying = (text) => expect.arrayContaining([expect.stringMatching(text)]);
const api = { read: () => 1, write: () => 2 };
const reader = (version) =>
  release(version, { permissions: ["user_data_access"], api: ["read", "write"] }, 'await ctx.api("read", {});');

/** 1.0.0 serves, with its grants and one note. */
async function withNotes() {
  const kernel = await open();
  const grant = async () => {
    for (const permission of FILES) await kernel.plugins.grant(ID, permission);
  };
  const write = async (note) => expect((await kernel.call("notes.write", { note })).error).toBeUndefined();
  await serve(kernel, notebook("1.0.0"));
  await grant();
  await write("first");
  return { kernel, plugins: kernel.plugins, grant, write };
}

test("after an update is installed and the plugin disabled, the old version can be enabled and the update discarded", async () => {
  const { kernel, plugins } = await withNotes();
  const packages = () => readdirSync(join(kernel.dataDir, "content"));
  const before = packages();
  await plugins.install(notebook("1.1.0", BROKEN));
  await plugins.disable(ID);
  expect(await plugins.show(ID)).toMatchObject({ version: "1.0.0", status: "disabled", pendingVersion: "1.1.0" });
  await expect(plugins.enable(ID)).rejects.toMatchObject(refusal("LOAD_FAILED", /--for-version 1\.0\.0/));
  expect((await plugins.enable(ID, { version: "1.0.0" })).effects).toContain("1.1.0 goes on waiting.");
  expect(await notesOf(kernel)).toEqual(["first"]);

  await plugins.disable(ID);
  const { digest } = await plugins.grant(ID, "file_read", undefined, { version: "1.1.0" });
  await expect(plugins.discard(ID, { digest: "other" })).rejects.toMatchObject({ code: "CONFLICT" });
  expect(await plugins.discard(ID, { digest })).toMatchObject({ version: "1.1.0", effects: saying(/erases 1\.1\.0/) });
  await expect(plugins.discard(ID)).rejects.toMatchObject(refusal("NOT_FOUND", /No version of acme\.echo waits/));
  await plugins.enable(ID);
  expect(await notesOf(kernel)).toEqual(["first"]);
  expect(await kernel.verify()).toEqual({ ok: true, problems: [] });
  expect(packages()).toEqual(before);

  // Its number is free again, and its decisions went with it.
  await plugins.install(notebook("1.1.0"));
  await plugins.discard(ID);
  await plugins.install(notebook("1.1.0", BROKEN));
  expect(await kernel.inspect.authority(ID, { version: "1.1.0" })).toMatchObject({ grants: [] });
  // What was installed last is what `enable` loads.
  expect((await plugins.install(notebook("1.0.0"))).effects).toEqual(saying(/1\.1\.0 no longer waits/));
  expect(await plugins.enable(ID)).toMatchObject({ version: "1.0.0" });
});

test("an update without the flag has neither the data nor the grants that an earlier one with it passed on", async () => {
  const { kernel, plugins, grant, write } = await withNotes();
  await serve(kernel, notebook("1.1.0"), KEEP);
  await plugins.rollback(ID);
  await write("second");
  await plugins.install(notebook("1.1.0"));
  expect((await plugins.show(ID)).pending.grants).toEqual([]);
  const planned = await kernel.inspect.plan(ID, { command: "enable" });
  expect(await plugins.enable(ID)).toMatchObject(planned);
  expect(planned.effects).toEqual(saying(/loses what an earlier update passed on to it: the grant of file_read/));
  expect(await notesOf(kernel)).toBe("PERMISSION_DENIED");
  await grant();
  expect(await notesOf(kernel)).toEqual([]);
  await plugins.rollback(ID);
  expect(await notesOf(kernel)).toEqual(["first", "second"]);
});

test("nor has it what was passed on earlier while it is tried out", async () => {
  const kernel = await open();
  const resources = { model: { sha256: createHash("sha256").update("weights").digest("hex") } };
  const model = (version) =>
    release(version, { resources, methods: 'async start({ asset }) { await asset("model"); }' });
  await kernel.plugins.install(model("1.0.0"));
  await kernel.plugins.supply(ID, "model", Buffer.from("weights"));
  await kernel.plugins.enable(ID);
  await serve(kernel, model("1.1.0"), KEEP);
  await kernel.plugins.rollback(ID);
  await expect(serve(kernel, model("1.1.0"))).rejects.toMatchObject(refusal("LOAD_FAILED", /plugins supply/));
});

test("what a version wrote before it was given another's data is set aside with a word, and can be had back", async () => {
  const { kernel, plugins, grant, write } = await withNotes();
  await serve(kernel, notebook("1.1.0"));
  await grant();
  await write("newer");
  await plugins.rollback(ID);
  const run = async (...args) => (await cli(["plugins", ...args, "--data-dir", kernel.dataDir])).stdout;
  const word = /data that 1\.1\.0 stored earlier is set aside, not erased.*enable acme\.echo --for-version 1\.1\.0/;
  expect(await run("install", folder(notebook("1.1.0").files))).toMatch(word);
  expect(await run("discard", ID)).toContain("it stays installed, with its decisions and data");
  expect((await serve(kernel, notebook("1.1.0"), KEEP)).effects).toEqual(saying(word));
  expect(await notesOf(kernel)).toEqual(["first"]);
  await plugins.rollback(ID);
  expect(await run("enable", ID, "--for-version", "1.1.0")).toContain("It uses the data that 1.1.0 stored.");
  expect(await notesOf(kernel)).toEqual(["newer"]);
});

test("another author and a lower version are shown in the difference", async () => {
  const kernel = await open();
  await serve(kernel, release("1.2.0"));
  expect((await kernel.inspect.package(release("1.10.0"))).update.cautions).toEqual([]);
  const other = release("1.1.0", { author: "Someone else" });
  const cautions = [
    "1.1.0 is a lower version than 1.2.0.",
    '1.1.0 names another author: "Someone else", in place of "Tests".',
  ];
  expect((await kernel.inspect.package(other)).update.cautions).toEqual(cautions);
  const { stdout } = await cli(["plugins", "install", folder(other.files), "--data-dir", kernel.dataDir]);
  for (const caution of cautions) expect(stdout.split("If you run")[0]).toContain(caution);
});

test("a rollback only ever goes back, and a version that has served can be named even if that breaks callers", async () => {
  const kernel = await open();
  const { plugins } = kernel;
  for (const source of [release("1.0.0"), release("1.1.0"), notebook("2.0.0")]) await serve(kernel, source);
  expect([(await plugins.rollback(ID)).version, (await plugins.rollback(ID)).version]).toEqual(["1.1.0", "1.0.0"]);
  expect((await plugins.show(ID)).previousVersion).toBeNull();
  await expect(plugins.rollback(ID)).rejects.toMatchObject(refusal("NOT_FOUND", /no earlier version/));
  await plugins.enable(ID, { version: "2.0.0" });
  await expect(plugins.install(release("1.1.0"))).rejects.toMatchObject(
    refusal("INVALID_PACKAGE", /--for-version 1\.1/),
  );
  await expect(plugins.enable(ID, { version: "1.1.1" })).rejects.toMatchObject(refusal("NOT_FOUND", /"1\.1\.0"/));
  await plugins.enable(ID, { version: "1.1.0" });
  expect(await answer(kernel)).toBe("1.1.0");
});

test("one grant is taken back alone, in every version and from another kernel's entry", async () => {
  const kernel = await open({ api });
  const { plugins, dataDir } = kernel;
  const permission = "user_data_access";
  await serve(kernel, reader("1.0.0"));
  await plugins.grant(ID, permission, ["read", "write"]);
  await serve(kernel, reader("1.1.0"));
  await plugins.grant(ID, permission, "read");
  await plugins.grant(ID, permission, "read", { userId: "ann" });
  const grants = [
    { permission, targets: ["read"] },
    { permission, userId: "bob" },
  ];
  const other = await open({ api, dataDir, plugins: [{ id: ID, grants }] });
  const answers = (of) => Promise.all(["ann", "bob", "cy"].map((userId) => answer(of, { userId })));

  await expect(plugins.revoke(ID, permission, { exactly: true })).rejects.toMatchObject(
    refusal("NOT_FOUND", /no such/),
  );
  await expect(plugins.revoke(ID, permission, { targets: ["read"] })).rejects.toMatchObject({ code: "INVALID_INPUT" });
  const { json } = await cli([
    "plugins",
    "revoke",
    ID,
    permission,
    "read",
    "--exactly",
    "--json",
    "--data-dir",
    dataDir,
  ]);
  expect(json.grants).toEqual([{ permission, targets: ["read"], user_id: "ann" }]);
  expect(await answers(kernel)).toEqual(["1.1.0", "PERMISSION_DENIED", "PERMISSION_DENIED"]);
  expect(await answers(other)).toEqual(["1.1.0", "1.1.0", "PERMISSION_DENIED"]);
  await other.plugins.revoke(ID, permission, { exactly: true, userId: "bob" });
  expect(await answers(other)).toEqual(["1.1.0", "PERMISSION_DENIED", "PERMISSION_DENIED"]);
  await plugins.rollback(ID);
  expect(await answer(kernel, { userId: "cy" })).toBe("PERMISSION_DENIED");
});

test("what 0.1.0 passed on to an update ends as well, when it is enabled anew without the flag", async () => {
  const kernel = await open({ dataDir: unpack() });
  const id = "fixture.notes";
  await kernel.plugins.rollback(id);
  await kernel.plugins.enable(id, { version: "1.1.0" });
  expect((await kernel.plugins.show(id)).grants).toEqual([]);
  for (const permission of ["database_access", "vector_store", "file_read"]) await kernel.plugins.grant(id, permission);
  const read = () => kernel.call("notes.read", {}, ADA);
  expect((await read()).error.message).toContain("no such table: notes");
  await kernel.plugins.rollback(id);
  expect((await read()).observations.rows).toHaveLength(2);
});

test("what the operator decided under 0.1.0 after such an update is that version's own, and stays", async () => {
  const dataDir = unpack();
  const db = new DatabaseSync(join(dataDir, "store.db"));
  const id = "fixture.notes";
  const version = "SELECT record ->> 'digest' AS digest FROM install_versions WHERE id = ? AND version = '1.1.0'";
  const { digest } = db.prepare(version).get(id);
  const grant = { permission: "file_write", userId: "ann" };
  const name = JSON.stringify(grant);
  db.prepare("INSERT INTO decisions VALUES (?, ?, 'grant', ?, ?)").run(id, digest, name, name);
  db.exec(`CREATE TEMP TABLE made AS SELECT * FROM events WHERE type = 'grant.set' AND plugin_id = '${id}' LIMIT 1`);
  db.prepare("UPDATE made SET seq = (SELECT max(seq) + 1 FROM events), data = ?").run(
    JSON.stringify({ digest, ...grant }),
  );
  db.exec("INSERT INTO events SELECT * FROM made; UPDATE chain_head SET seq = seq + 1");
  db.close();
  const { plugins } = await open({ dataDir });
  await plugins.rollback(id);
  await plugins.enable(id, { version: "1.1.0" });
  expect((await plugins.show(id)).grants).toEqual([grant]);
});

test("a command does what the operator agreed to, or nothing, even if the change comes while the code starts", async () => {
  const { kernel, plugins } = await withNotes();
  const shown = async (command) => ({ effects: (await kernel.inspect.plan(ID, command)).effects });
  const changed = refusal("CONFLICT", /nothing was done/);
  const removal = await shown({ command: "remove" });
  await plugins.install(notebook("1.1.0"));
  await expect(plugins.remove(ID, removal)).rejects.toMatchObject(changed);

  const update = { ...KEEP, ...(await shown({ command: "enable", ...KEEP })) };
  const enabling = expect(plugins.enable(ID, update)).rejects.toMatchObject(changed);
  await plugins.unjail(ID, { version: "1.0.0" });
  await enabling;
  await expect(plugins.enable(ID, update)).rejects.toMatchObject(changed);
  await plugins.unjail(ID, { off: true });
  expect(await plugins.enable(ID, update)).toMatchObject({ version: "1.1.0", effects: update.effects });
});

test("the command that a rollback gives for returning brings back the version's grants and data", async () => {
  const { kernel, plugins, write } = await withNotes();
  await serve(kernel, notebook("1.1.0"), KEEP);
  await write("newer");
  const [, command] = (await plugins.rollback(ID)).effects.join("\n").match(/To return to it, run: glovebox (.*)/);
  await cli([...command.split(" "), "--data-dir", kernel.dataDir]);
  expect([(await plugins.show(ID)).version, await notesOf(kernel)]).toEqual(["1.1.0", ["first", "newer"]]);
});

test("discarding a package that claims the id of a plugin given by path leaves that plugin's decisions", async () => {
  const kernel = await open({ plugins: [folder(notebook("1.0.0").files)] });
  await kernel.plugins.grant(ID, "file_read");
  await kernel.plugins.install(release("9.0.0"));
  await kernel.plugins.discard(ID);
  expect((await kernel.plugins.show(ID)).grants).toEqual([{ permission: "file_read" }]);
});

test("a call to a disabled version is told to enable that one, and not the update that waits", async () => {
  const { kernel, plugins } = await withNotes();
  await plugins.install(release("2.0.0"));
  await plugins.disable(ID);
  const { error } = await kernel.call("notes.list").catch((error) => ({ error }));
  expect(error.message).toContain("enable acme.echo --for-version 1.0.0");
});

test("a plugin that 0.1.0 had rolled back offers no rollback to the newer version", async () => {
  const dataDir = unpack();
  const db = new DatabaseSync(join(dataDir, "store.db"));
  db.exec("UPDATE installs SET serving = previous, previous = serving WHERE id = 'fixture.notes'");
  db.close();
  const { plugins } = await open({ dataDir, engine: false });
  expect(await plugins.show("fixture.notes")).toMatchObject({
    version: "1.0.0",
    previousVersion: null,
    versions: [{}, {}],
  });
});
