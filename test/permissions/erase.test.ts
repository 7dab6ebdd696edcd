import { spawnSync } from "node:child_process";
import { readdirSync, utimesSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { folder, ROOT } from "../support/files.ts";
import { jailTest } from "../support/jail.ts";
import { cli, open, plugin, pluginFiles } from "../support/kernel.ts";
import { ADA, BO, filesHolding, filesUnder, granted } from "./storage-support.ts";

const STORES = ["file_read", "file_write", "database_access", "vector_store"];
const KEEP = `const text = "CANARY-" + ctx.userId;
  await ctx.files.write("note", text);
  await ctx.db.exec("CREATE TABLE t (v)");
  await ctx.db.run("INSERT INTO t VALUES (?)", [text]);
  await ctx.vectors.upsert([{ id: text, vector: [1] }]);`;
const COUNT = `[await ctx.files.list(), await ctx.db.query("SELECT * FROM sqlite_schema"), await ctx.vectors.query([1])]
  .map((list) => list.length)`;
const HANDLERS = { keep: KEEP, count: `return ${COUNT}` };

/** A database and its log count as one. */
const storesHolding = ({ dataDir }, text) =>
  new Set(filesHolding(dataDir, text).map((path) => path.replace(/-wal$/, ""))).size;

test("after forget, no file holds a user's canary, others' data is whole, and verify passes", async () => {
  const { kernel, run } = await granted(STORES, HANDLERS);
  const gone = { userId: "forgettable", sessionId: "s1" };
  for (const who of [gone, BO]) {
    await run("keep", who);
    await kernel.artifacts.put({ name: "a.txt", content: `An artifact: CANARY-${who.userId}` }, who);
  }
  expect(storesHolding(kernel, "CANARY-forgettable")).toBe(4);
  await kernel.forget({ userId: "forgettable" });
  expect(filesHolding(kernel.dataDir, "forgettable")).toEqual([]);
  expect(storesHolding(kernel, "CANARY-bo")).toBe(4);
  expect(await kernel.verify()).toEqual({ ok: true, problems: [] });
  expect([await run("count", gone), await run("count", BO)]).toEqual([
    [0, 0, 0],
    [1, 1, 1],
  ]);

  expect((await cli(["forget", "bo", "--data-dir", kernel.dataDir])).status).toBe(0);
  expect(await run("count", BO)).toEqual([0, 0, 0]);
});

test("forget erases nothing unless it is given just a user", async () => {
  const kernel = await open();
  await kernel.artifacts.put({ name: "a", content: "a" }, ADA);
  for (const who of [{}, { userId: "" }, ADA, "ada"]) {
    await expect(kernel.forget(who)).rejects.toMatchObject({ code: "INVALID_INPUT" });
  }
  expect(await kernel.artifacts.list(ADA)).toHaveLength(1);
});

jailTest("forget erases whatever a program left, and follows no link", async () => {
  const outside = folder({ kept: "x" });
  const perl = `symlink "${outside}", "link"; open F, ">\\xff"; mkdir "locked"; open F, ">locked/a"; chmod 0, "locked";
    for (1..300) { mkdir "d" x 20; chdir "d" x 20 } open F, ">deep"`;
  const body = `await codeOf(ctx.exec("perl", ["-e", ${JSON.stringify(perl)}])); return (await ctx.files.list()).length`;
  const { kernel, run } = await granted(["system_call", "file_read"], { mess: body }, { programs: ["perl"] });
  expect(await run("mess")).toBe(4);
  await kernel.forget({ userId: "ada" });
  expect([readdirSync(join(kernel.dataDir, "stores")), readdirSync(outside)]).toEqual([[], ["kept"]]);
});

test("a run's steps share stores, which end with the run", async () => {
  const handlers = { keep: KEEP, count: `return { observations: { counts: ${COUNT} } };` };
  const path = plugin("acme.keeper", handlers, { permissions: STORES });
  const kernel = await open({ plugins: [{ path, grants: STORES }], limits: { stepsAtOnce: 1 } });
  const dir = folder({ "c.yaml": "name: c\nsteps: [{ id: a, capability: keep }, { id: b, capability: count }]" });
  const { steps } = await kernel.run(join(dir, "c.yaml"));
  expect(steps[1].observations.counts).toEqual([1, 1, 1]);
  expect(readdirSync(join(kernel.dataDir, "stores"))).toEqual([]);
  expect(filesUnder(join(kernel.dataDir, "databases"))).toEqual([]);
});

test("the stores of code loaded without a storeKey end at unload", async () => {
  const kernel = await open();
  const files = pluginFiles("a.b", { keep: KEEP }, { permissions: STORES });
  const handle = await kernel.plugins.load({ files }, { grants: STORES });
  await handle.call("keep", {}, ADA);
  expect(storesHolding(kernel, "CANARY")).toBe(3);
  await handle.unload();
  expect(filesHolding(kernel.dataDir, "CANARY")).toEqual([]);
});

test("the stores of code loaded without a storeKey end with the kernel, however that ends", async () => {
  const kernel = await open();
  const { dataDir } = kernel;
  const files = pluginFiles("a.b", { keep: KEEP }, { permissions: STORES });
  await (await kernel.plugins.load({ files }, { grants: STORES })).call("keep", {}, ADA);
  await (await kernel.plugins.load({ files }, { grants: STORES, storeKey: "kept" })).call("keep", {}, { userId: "cy" });
  const program = `import { Kernel } from "glovebox";
    const [dataDir, files, grants] = JSON.parse(process.argv[1]);
    const { plugins } = await Kernel.open({ dataDir });
    await (await plugins.load({ files }, { grants })).call("keep", {}, { userId: "bo" });
    process.kill(process.pid, "SIGKILL");`;
  const args = ["--input-type=module", "-e", program, JSON.stringify([dataDir, files, STORES])];
  expect(spawnSync(process.execPath, args, { cwd: ROOT }).signal).toBe("SIGKILL");
  const held = () => ["ada", "bo", "cy"].map((user) => storesHolding(kernel, `CANARY-${user}`));
  expect(held()).toEqual([3, 3, 3]);
  await open({ dataDir, engine: false });
  expect(held()).toEqual([3, 0, 3]);
  await kernel.close();
  expect(held()).toEqual([0, 0, 3]);
});

test("prune erases workspaces unused for that long, and keeps databases and vectors", async () => {
  const { kernel, run } = await granted(STORES, HANDLERS);
  for (const who of [ADA, BO]) await run("keep", who);
  const note = filesHolding(kernel.dataDir, "CANARY-ada").find((path) => path.endsWith("note"));
  const then = new Date(Date.now() - 31 * 86_400_000);
  utimesSync(dirname(dirname(note)), then, then);
  const prune = (age) => cli(["prune", "--older-than", age, "--json", "--data-dir", kernel.dataDir]);
  expect((await prune("30")).status).toBe(2);
  for (const olderThan of ["6m", "-1d", "soon", undefined])
    await expect(kernel.prune({ olderThan })).rejects.toThrow("30d");
  expect(await kernel.prune({ olderThan: "5 weeks" })).toEqual({ runs: 0, artifacts: 0, bytes: 0 });
  expect((await prune("30d")).json).toEqual({ runs: 0, artifacts: 0, bytes: "CANARY-ada".length });
  expect(filesUnder(kernel.dataDir)).not.toContain(note);
  expect([await run("count"), await run("count", BO)]).toEqual([
    [0, 1, 1],
    [1, 1, 1],
  ]);
});
