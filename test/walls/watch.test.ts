import * as childProcess from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import { afterEach, beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { processTrees } from "../../host/jail/watch-thread.ts";
import { MiB } from "../../src/limits.ts";
import { isRunning, start, testBothWays } from "./confined.ts";

/** Takes that much and keeps it, so that a slow watch on a loaded machine still finds it. */
const take = (mib: number) => `globalThis.held = Buffer.alloc(${mib * MiB}, 1); setInterval(() => {}, 1000);`;

async function watched(code: string, limit: number, options: Parameters<typeof start>[1]) {
  const started = start(`onGo(() => { ${code} }); say("hello");`, options);
  await started.next();
  started.confined.startWatch(limit);
  return started;
}

describe.each(["proc", "ps"])("by %s", (route) => {
  beforeEach(() => void vi.stubEnv("GLOVEBOX_MEMORY_WATCH", route));
  afterEach(() => void vi.unstubAllEnvs());

  testBothWays("a process past its limit is killed while the kernel's loop is blocked", async (jailed) => {
    const { confined, go } = await watched(take(128), 64 * MiB, { jailed });
    const pid = await confined.pid;
    confined.setBusy(true);
    go();
    // Nothing is awaited here, so only the watch's own thread can do it.
    const giveUp = Date.now() + 20_000;
    while (isRunning(pid) && Date.now() < giveUp) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 50);
    expect(isRunning(pid)).toBe(false);
    expect(await confined.exited).toEqual({
      outOfMemory: true,
      evicted: false,
      detail: "signal SIGKILL, past its memory limit",
    });
    expect(confined.growthBytes()).toBeGreaterThan(64 * MiB);
  });

  testBothWays("the limit is on growth, can be changed, and holds for a process that is not busy", async (jailed) => {
    const { confined, go } = await watched(take(24), 48 * MiB, { jailed });
    go();
    await expect.poll(() => confined.growthBytes(), { timeout: 20_000 }).toBeGreaterThan(22 * MiB);
    expect(isRunning(await confined.pid)).toBe(true);
    confined.setMemoryLimit(8 * MiB);
    expect((await confined.exited).outOfMemory).toBe(true);
  });

  test("a descendant's memory counts, and it is killed too", async () => {
    const child = JSON.stringify(`${take(160)} setTimeout(process.exit, 30_000);`);
    const code = `say(require("node:child_process").spawn(process.execPath, ["-e", ${child}], { detached: true }).pid);`;
    const { confined, go, next } = await watched(code, 128 * MiB, {
      jailed: false,
      nodeFlags: ["--allow-child-process"],
    });
    confined.setBusy(true);
    go();
    const pid = await next();
    expect((await confined.exited).outOfMemory).toBe(true);
    await expect.poll(() => isRunning(pid), { timeout: 10_000 }).toBe(false);
  });

  test("the CPU time of a spinning process is seen", async () => {
    const { confined, go } = await watched("for (;;);", 64 * MiB, { jailed: false });
    const before = confined.cpuMs();
    go();
    await expect.poll(() => confined.cpuMs(), { timeout: 30_000 }).toBeGreaterThan(before + 100);
  });
});

testBothWays("WebAssembly memory in an isolate counts", async (jailed) => {
  const grow = "globalThis.held = new Uint8Array(new WebAssembly.Memory({ initial: 3200 }).buffer).fill(1); for (;;);";
  const code = `new (require(process.argv[3]).Isolate)({ memoryLimit: 64 }).createContextSync().evalSync("${grow}");`;
  const { confined, go } = await watched(code, 64 * MiB, { jailed });
  go();
  expect((await confined.exited).detail).toContain("past its memory limit");
});

testBothWays("V8 giving up for want of heap is out of memory too", async (jailed) => {
  const code = "const held = []; for (;;) held.push({ at: held.length });";
  const { confined } = start(code, { jailed, nodeFlags: ["--max-old-space-size=16"] });
  expect((await confined.exited).outOfMemory).toBe(true);
});

test("on a Linux with no children files in /proc, a descendant is still measured and killed", async () => {
  const hiding =
    (method) =>
    (path, ...rest) =>
      method(path.replace(/\/children$/, "/missing"), ...rest);
  const trees = processTrees(
    "proc",
    { ...fs, existsSync: hiding(fs.existsSync), readFileSync: hiding(fs.readFileSync) },
    childProcess,
  );
  const code = `${take(160)} setTimeout(process.exit, 30_000); console.log(process.pid);`;
  const shell = childProcess.spawn("sh", ["-c", '("$0" -e "$1"; true); true', process.execPath, code]);
  const pid = Number(await once(shell.stdout, "data"));
  const tree = trees.open({ pid: shell.pid, parent: process.pid });
  onTestFinished(() => tree.close());
  expect(tree.measure(true).residentBytes).toBeGreaterThan(160 * MiB);
  tree.kill();
  await expect.poll(() => isRunning(pid), { timeout: 10_000 }).toBe(false);
});
