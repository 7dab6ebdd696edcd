import { existsSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { tenantFolder } from "../../host/store/tenants.ts";
import { breakDeadlock } from "../../host/supervisor/deadlock.ts";
import { entryOf, mockHost, privateFiles, web } from "../composing/support.ts";
import { create, csv, range, submit } from "../evaluations/support.ts";
import { code, filesHolding } from "../store/support.ts";
import { folder } from "../support/files.ts";
import { cli, open, pluginFiles } from "../support/kernel.ts";
import { customer, FILES, ID, install, said } from "./support.ts";

test("a tenant's evaluations count against its quota of storage, and their CPU time is billed", async () => {
  const kernel = await open();
  const red = kernel.tenant("red");
  const ids = range(20_000);
  const targets = { labels: { name: "labels.csv", content: csv(ids, () => 0) } };
  await kernel.tenants.set("red", { quota: { storedBytes: 50_000 } });
  await expect(create(red, { targets })).rejects.toMatchObject(code("BUDGET_EXCEEDED", /quota/));
  expect([await red.evaluations.list(), (await red.usage()).storedBytes]).toEqual([[], 0]);

  await kernel.tenants.set("red", { quota: {} });
  await create(red, { targets });
  const predictions = csv(ids, () => 1);
  expect((await submit(red, "ann", predictions)).metrics).toMatchObject({ rmse: 1 });
  expect((await red.usage()).plugins["glovebox.eval"].cpuMs).toBeGreaterThan(0);
});

test("a new tenant with a removed one's id has a Python workspace of its own", async () => {
  const kernel = await open();
  const body =
    '\nnote = ctx.workspace / "note"\nseen = note.exists()\nnote.touch()\nreturn {"observations": {"seen": seen}}';
  for (let life = 0; life < 2; life++) {
    await kernel.tenants.set("red", { mayGrant: FILES });
    const red = kernel.tenant("red");
    await install(red, { files: pluginFiles(ID, { go: body }, { runtime: "python", permissions: FILES }) }, FILES);
    expect([await said(red, "go"), await said(red, "go")]).toEqual([{ seen: false }, { seen: true }]);
    await kernel.tenants.remove("red");
  }
});

test("tenants that are removed side by side, or during an install, leave nothing", async () => {
  const kernel = await open();
  const ids = ["canary-a", "canary-b"];
  for (const id of ids) await said(await customer(kernel, id), "notes.who");
  const late = { files: pluginFiles("acme.late", { late: 'return "canary-late";' }) };
  const installing = kernel
    .tenant("canary-a")
    .plugins.install(late)
    .catch(() => {});
  await Promise.all([installing, ...ids.map((id) => kernel.tenants.remove(id))]);
  expect(ids.filter((id) => existsSync(tenantFolder(kernel.dataDir, id)))).toEqual([]);
  expect([await kernel.tenants.list(), readdirSync(join(kernel.dataDir, "bundles"))]).toEqual([[], []]);
  expect(filesHolding(kernel, "canary-")).toEqual([]);
});

test("one tenant's damaged store is named, and keeps no other from being verified or pruned", async () => {
  const first = await open();
  for (const id of ["red", "blue"]) await first.tenant(id).artifacts.put({ name: "a", content: id });
  await first.close();
  writeFileSync(join(tenantFolder(first.dataDir, "red"), "store.db"), "not a database ".repeat(100));
  const kernel = await open({ dataDir: first.dataDir });
  expect(await kernel.verify()).toEqual({ ok: false, problems: [expect.stringMatching(/^Tenant "red": /)] });
  await expect(kernel.prune({ olderThan: 0 })).rejects.toMatchObject(code("STORE_FAILED", /Tenant "red"/));
  expect((await kernel.tenant("blue").usage()).storedBytes).toBe(0);
});

test("a tenant's nested call waits on all of that tenant's processes, and on no other's", () => {
  const handler = {};
  const process = (tenantId, user, held) => ({
    tenantId,
    user,
    inFlight: { all: () => [{ call: { handler: held } }] },
  });
  const isFailed = (other) => {
    const call = { fairnessKey: "ann", madeAt: 0, abort: vi.fn(), task: { scope: {}, callers: [handler] } };
    const pool = { program: { tenant: { id: "red" } }, processes: [], waitingNested: () => [call] };
    breakDeadlock([{ pool, call, obstacle: "user" }], [process("red", "ann", handler), other], 60_000);
    return call.abort.mock.calls.length > 0;
  };
  expect([isFailed(process("red", "bob", {})), isFailed(process("blue", "ann", {}))]).toEqual([false, true]);
});

test("no command passes over --tenant, or makes a tenant by asking about it", async () => {
  const dataDir = join(folder(), "data");
  const glovebox = async (line) => (await cli([...line.split(" "), "--data-dir", dataDir, "--json"])).json;
  for (const line of ["bench notes.who", "check"])
    expect((await glovebox(`${line} --tenant red`)).error.message).toContain("cannot act as a tenant");
  for (const what of ["usage", "logs"]) expect((await glovebox(`tenants ${what} red`)).error.code).toBe("NOT_FOUND");
  expect(await glovebox("tenants list")).toEqual([]);
});

test("an exception that the operator takes back ends in tenants' marked scopes too", async () => {
  const host = await mockHost();
  const kernel = await open({ plugins: [entryOf(privateFiles()), web(host)] });
  await kernel.plugins.confidential("acme.files", { shareWith: ["acme.web"] });
  await kernel.tenants.set("shop", { plugins: ["acme.files", "acme.web"] });
  const call = (name, inputs) => kernel.tenant("shop").call(name, inputs, { userId: "ada", sessionId: "s1" });
  await call("files.read", {});
  expect((await call("web.post", { text: "before" })).error).toBeUndefined();
  await kernel.plugins.confidential("acme.files");
  expect((await call("web.post", { text: "after" })).error?.message).toContain("confidential plugin acme.files");
  expect(host.got).toBe("/ before");
});
