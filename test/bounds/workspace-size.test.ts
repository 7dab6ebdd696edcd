import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, statSync, writeFileSync } from "node:fs";
import { mkdir } from "node:fs/promises";
import { basename, join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import { expect, onTestFinished, test, vi } from "vitest";
import { Folder } from "../../host/services/stores/folder.ts";
import { ENTRY_BYTES } from "../../host/store/usage.ts";
import { MiB } from "../../src/limits.ts";
import { ADA, BO, filesUnder } from "../permissions/storage-support.ts";
import { codeRunner, runner } from "../python-host/support.ts";
import { ROOT } from "../support/files.ts";
import { jailTest } from "../support/jail.ts";
import { open, plugin } from "../support/kernel.ts";

vi.mock("node:fs/promises", async (original) => {
  const real = await original<typeof import("node:fs/promises")>();
  return { ...real, mkdir: vi.fn(real.mkdir) };
});

const FULL = "LIMIT_EXCEEDED";
const grants = ["file_read", "file_write", "system_call"];
const input_schema = { name: "string", bytes: "integer" };
const HANDLERS = {
  write: "await ctx.files.write(inputs.name, new Uint8Array(inputs.bytes));",
  remove: "await ctx.files.remove(inputs.name, { recursive: true });",
  program: `await ctx.exec("truncate", ["-s", String(inputs.bytes), inputs.name]);`,
  linger: "await ctx.files.write(inputs.name, new Uint8Array(inputs.bytes)); await new Promise(() => {});",
  // Stays in the middle of a write.
  stall: `await ctx.files.write(inputs.name, (async function* () {
    yield new Uint8Array(inputs.bytes);
    await new Promise(() => {});
  })());`,
};

async function start(limits = { workspaceBytes: 1000 }) {
  const handlers = Object.entries(HANDLERS).map(([name, body]) => [name, { body: `${body} return {};`, input_schema }]);
  const plugins = [
    { path: plugin("a.b", Object.fromEntries(handlers), { permissions: grants, programs: ["truncate"] }), grants },
  ];
  const kernel = await open({ plugins, limits });
  const { dataDir } = kernel;
  const call = async (what, name, bytes = 0) => (await kernel.call(what, { name, bytes }, ADA)).error?.code ?? "done";
  const files = () => filesUnder(join(dataDir, "stores"));
  /** Makes the call in a kernel of another process. */
  const elsewhere = (what, name, bytes) => {
    const program = `import { Kernel } from "glovebox";
      const [options, ...call] = JSON.parse(process.argv[1]);
      const kernel = await Kernel.open(options);
      process.exitCode = (await kernel.call(...call)).success ? 0 : 1;
      await kernel.close();`;
    const words = JSON.stringify([{ dataDir, plugins, limits }, what, { name, bytes }, ADA]);
    const child = spawn(process.execPath, ["--input-type=module", "-e", program, words], { cwd: ROOT });
    onTestFinished(() => void child.kill("SIGKILL"));
    return { child, ended: once(child, "exit").then(([code]) => code) };
  };
  return { kernel, call, files, elsewhere };
}

function countListings() {
  const entries = vi.spyOn(Folder.prototype, "entries").mockClear();
  onTestFinished(() => entries.mockRestore());
  return () => entries.mock.calls.length;
}

/** As on a full disk, a folder cannot be made. Gives the function that makes room again. */
function fillDisk() {
  const real = vi.mocked(mkdir).getMockImplementation();
  const full = Object.assign(new Error("No space left on device"), { code: "ENOSPC" });
  vi.mocked(mkdir).mockImplementation((path, options) =>
    existsSync(path) ? real(path, options) : Promise.reject(full),
  );
  const makeRoom = () => void vi.mocked(mkdir).mockImplementation(real);
  onTestFinished(makeRoom);
  return makeRoom;
}

test("calls that write, replace and remove files walk no folder, and the user's count stays exact", async () => {
  const { kernel, call } = await start({ userBytes: 100_000 });
  const listings = countListings();
  expect(await call("write", "a/first", 10_000)).toBe("done");
  expect(await call("write", "old/inner/file", 50_000)).toBe("done");
  expect(await call("remove", "old")).toBe("done");
  const before = listings();
  expect(before).toBeGreaterThan(0);
  const steps = [
    ["write", "b", 30_000],
    ["write", "b", 20_000],
    ["write", "c", 40_000],
    ["remove", "c"],
    ["write", "d", 5_000],
  ];
  for (const step of steps) expect(await call(...step)).toBe("done");
  expect(listings()).toBe(before);
  await kernel.close();
  const db = new DatabaseSync(join(kernel.dataDir, "store.db"));
  const counted = db.prepare("SELECT bytes FROM usage_items WHERE kind = 'files'").all();
  db.close();
  expect(counted).toEqual([{ bytes: 35_000 + 4 * ENTRY_BYTES }]);
});

test("calls that replace or remove one file at once free its room once", async () => {
  const { call } = await start();
  await call("write", "kept", 300);
  for (const what of ["write", "remove"]) {
    await call("write", "a", 300);
    await Promise.all(Array.from({ length: 8 }, () => call(what, "a")));
  }
  expect([await call("write", "b", 701), await call("write", "b", 700)]).toEqual([FULL, "done"]);
});

jailTest("what a program has written counts in the next call", async () => {
  const { call } = await start();
  expect([await call("write", "a", 100), await call("program", "b", 800)]).toEqual(["done", "done"]);
  expect([await call("write", "c", 101), await call("write", "c", 100)]).toEqual([FULL, "done"]);
});

jailTest("what Python has written through its mount counts in the next kernel", async () => {
  const options = {
    plugins: [{ path: runner("py", { permissions: grants }), grants }],
    limits: { workspaceBytes: 1000 },
  };
  const first = await open(options);
  await codeRunner(first, "py").run(`context.files.write("a", bytes(100))`, ADA);
  await codeRunner(first, "py").run(`(context.workspace / "b").write_bytes(bytes(800))`, ADA);
  await first.close();
  const { attempt } = codeRunner(await open({ ...options, dataDir: first.dataDir }), "py");
  expect((await attempt(`context.files.write("c", bytes(101))`, ADA)).error.message).toContain("workspaceBytes");
  expect((await attempt(`context.files.write("c", bytes(10))`, ADA)).error).toBeUndefined();
});

jailTest("on a full disk, Python can remove its files, and write again once there is room", async () => {
  const options = { plugins: [{ path: runner("py", { permissions: grants }), grants }] };
  const first = await open(options);
  await codeRunner(first, "py").run(`context.files.write("a", bytes(100))`, ADA);
  await first.close();
  const { run } = codeRunner(await open({ ...options, dataDir: first.dataDir }), "py");
  await run("pass", BO);
  const makeRoom = fillDisk();
  await run(`context.files.remove("a")`, ADA);
  makeRoom();
  await run(`context.files.write("b", bytes(100))`, ADA);
  expect(await run("result = os.listdir(context.workspace)", ADA)).toEqual(["b"]);
});

test("what another kernel has written counts, with no walk", async () => {
  const { call, elsewhere } = await start();
  await call("write", "a", 100);
  expect(await elsewhere("write", "b", 700).ended).toBe(0);
  const listings = countListings();
  expect([await call("write", "c", 100), listings()]).toEqual(["done", 0]);
  expect(await call("write", "d", 101)).toBe(FULL);
});

test("what another kernel writes during a call counts after it", async () => {
  const { kernel, call, elsewhere, files } = await start();
  const stop = new AbortController();
  const calling = kernel.call("linger", { name: "a", bytes: 100 }, { ...ADA, signal: stop.signal });
  await vi.waitFor(() => expect(files().map((file) => basename(file))).toEqual(["a"]), 20_000);
  expect(await elsewhere("write", "b", 800).ended).toBe(0);
  stop.abort();
  await calling;
  expect([await call("write", "c", 101), await call("write", "c", 100)]).toEqual([FULL, "done"]);
});

test("what a killed kernel left in mid-write counts, and walks end once it is gone", async () => {
  const { call, elsewhere, files } = await start({ workspaceBytes: 3 * MiB });
  await call("write", "a", 100);
  const { child, ended } = elsewhere("stall", "b", 2 * MiB);
  const stored = () => files().reduce((sum, file) => sum + statSync(file).size, 0);
  await vi.waitFor(() => expect(stored()).toBeGreaterThan(MiB), 20_000);
  child.kill("SIGKILL");
  await ended;
  expect(await call("write", "c", 3 * MiB - stored() + 1)).toBe(FULL);
  const listings = countListings();
  expect([await call("write", "c", 100), listings()]).toEqual(["done", 0]);
});

test("a forgotten user starts from nothing", async () => {
  const { kernel, call } = await start({ userBytes: 100_000 });
  await call("write", "a", 60_000);
  await kernel.forget({ userId: ADA.userId });
  expect(await call("write", "b", 100)).toBe("done");
  await kernel.artifacts.put({ name: "a", content: new Uint8Array(60_000) }, ADA);
  expect(await call("write", "c", 60_000)).toBe(FULL);
});

test("a file that the operator adds by hand counts within ten minutes", async () => {
  const { call, files } = await start();
  await call("write", "a", 100);
  writeFileSync(`${files()[0]}.more`, new Uint8Array(800));
  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 10 * 60_000 });
  onTestFinished(() => void vi.useRealTimers());
  expect(await call("write", "c", 101)).toBe(FULL);
});

test("removing a file that the operator added by hand never counts as less than nothing", async () => {
  const { kernel, call, files } = await start({ userBytes: 100_000 });
  await call("write", "a", 100);
  writeFileSync(`${files()[0]}.more`, new Uint8Array(500_000));
  expect(await call("remove", "a.more")).toBe("done");
  const putting = kernel.artifacts.put({ name: "a", content: new Uint8Array(200_000) }, ADA);
  await expect(putting).rejects.toThrow("userBytes");
});
