import { spawn } from "node:child_process";
import { once } from "node:events";
import { fstatSync, readdirSync, readSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { FILE_BYTES, launch } from "../../host/jail/index.ts";
import { jailTest, walls } from "../support/jail.ts";
import { flagsOf, isRunning, kernelProgram, scriptOf, start, testBothWays } from "./confined.ts";

const SPIN = "say('spinning'); for (;;);";

testBothWays("a process has an empty environment, loads isolated-vm, and may do little else", async (jailed) => {
  const code = `say({
    env: process.env,
    sum: new (require(process.argv[3]).Isolate)().createContextSync().evalSync("1 + 1"),
    read: outcome(() => fs.readFileSync(process.execPath)),
    write: outcome(() => fs.writeFileSync(__filename, "")),
    program: outcome(() => require("node:child_process").spawnSync(process.execPath, ["--version"])),
    thread: outcome(() => new (require("node:worker_threads").Worker)("", { eval: true })),
  })`;
  const no = "ERR_ACCESS_DENIED";
  const isolate = { env: {}, sum: 2, read: no, write: no, program: no, thread: no };
  expect(await start(code, { jailed, nodeFlags: flagsOf("isolate") }).next()).toEqual(isolate);
  expect(await start(code, { jailed, nodeFlags: flagsOf("worker") }).next()).toEqual({ ...isolate, thread: "done" });
});

testBothWays("the journal can be read after a kill, has no name, and cannot grow past its cap", async (jailed) => {
  const { confined, next } = start(
    `fs.writeSync(5, "begun", 0); say(outcome(() => fs.writeSync(5, "x", ${FILE_BYTES}))); for (;;);`,
    { jailed },
  );
  expect(await next()).toBe("EFBIG");
  confined.kill();
  await confined.exited;
  const bytes = Buffer.alloc(16);
  expect(bytes.toString("utf8", 0, readSync(confined.journalFd, bytes, 0, 16, 0))).toBe("begun");
  expect(fstatSync(confined.journalFd).nlink).toBe(0);
});

testBothWays("a process cannot hold open files without end", async (jailed) => {
  const code = `let open = 0; say([outcome(() => { for (; open < 2000; open++) fs.openSync(__filename); }), open]);`;
  const [error, open] = await start(code, { jailed }).next();
  expect(error).toBe("EMFILE");
  expect(open).toBeLessThan(256);
});

jailTest("a jailed process holds no file of the host but its journal", async () => {
  const code = `say(fs.readdirSync("/proc/self/fd").filter((fd) => {
    try { return fs.readlinkSync("/proc/self/fd/" + fd).includes("glovebox-") || fd <= 2 && !fs.fstatSync(+fd).isSocket(); } catch {}
  }))`;
  expect(await start(code, { jailed: true, nodeFlags: ["--allow-fs-read=*"] }).next()).toEqual(["5"]);
});

testBothWays("a large write to a slow kernel blocks, and all of it arrives before the exit", async (jailed) => {
  const script = scriptOf("fs.writeSync(4, Buffer.alloc(4 << 20));");
  const confined = launch(walls, { runtime: "isolate", jailed, script });
  await once(confined.output, "readable");
  await new Promise((resolve) => setTimeout(resolve, 100));
  let bytes = 0;
  confined.output.on("data", (chunk) => (bytes += chunk.length)).resume();
  expect((await confined.exited).detail).toBe("exit code 0");
  expect(bytes).toBe(4 << 20);
  confined.release();
});

testBothWays("kill ends a spinning process, and may be called again", async (jailed) => {
  const { confined, next } = start(SPIN, { jailed });
  await next();
  const pid = await confined.pid;
  expect(isRunning(pid)).toBe(true);
  confined.kill();
  expect(await confined.exited).toEqual({ outOfMemory: false, evicted: false, detail: "signal SIGKILL" });
  expect(isRunning(pid)).toBe(false);
  confined.kill();
});

testBothWays("a kill at any moment of the start leaves no process behind", async (jailed) => {
  for (const delay of [0, 1, 2, 3, 4, 6, 8, 12, 16, 24, 48]) {
    const { confined } = start(SPIN, { jailed });
    if (delay) await new Promise((resolve) => setTimeout(resolve, delay));
    confined.kill();
    expect((await confined.exited).detail).toBe("signal SIGKILL");
    const pid = await confined.pid;
    if (pid) await expect.poll(() => isRunning(pid), { timeout: 10_000 }).toBe(false);
  }
});

test("with no jail, kill also ends a descendant that has left the process group", async () => {
  const code = `say(require("node:child_process").spawn("/bin/sleep", ["30"], { detached: true }).pid); for (;;);`;
  const { confined, next } = start(code, { jailed: false, nodeFlags: ["--allow-child-process"] });
  const pid = await next();
  expect(isRunning(pid)).toBe(true);
  confined.kill();
  await expect.poll(() => isRunning(pid), { timeout: 10_000 }).toBe(false);
});

testBothWays("a crash is told with a bounded tail of what was printed", async (jailed) => {
  const code = `for (let i = 0; i < 1000; i++) fs.writeSync(2, "x".repeat(1000)); fs.writeSync(2, "last words"); process.exit(3);`;
  const { outOfMemory, detail } = await start(code, { jailed }).confined.exited;
  expect(outOfMemory).toBe(false);
  expect(detail).toMatch(/^exit code 3\nx{1000,2000}last words$/);
});

test("an engine that has gone is an exit, not an exception", async () => {
  const gone = { ...walls, engine: { ...walls.engine, node: "/nonexistent/node" } };
  const confined = launch(gone, { runtime: "isolate", jailed: false });
  confined.input.write("lost");
  expect((await confined.exited).detail).toContain("/nonexistent/node");
  confined.release();
});

testBothWays("release frees every descriptor", async (jailed) => {
  async function cycle() {
    const { confined, next } = start(SPIN, { jailed });
    await next();
    confined.startWatch(1 << 30);
    await expect.poll(() => confined.cpuMs(), { timeout: 10_000 }).toBeGreaterThan(confined.cpuMs());
    confined.kill();
    await confined.exited;
    confined.release();
  }
  await cycle();
  const before = readdirSync("/dev/fd").length;
  for (let round = 0; round < 3; round++) await cycle();
  await expect.poll(() => readdirSync("/dev/fd").length, { timeout: 10_000 }).toBeLessThanOrEqual(before);
});

/** A kernel that starts a spinning process, prints its pid, and has nothing to keep it alive but its standard input. */
async function kernelDies(jailed: boolean, how: "ends" | "is killed", env = {}) {
  const program = kernelProgram(`
    const options = { runtime: "isolate", jailed: ${jailed}, script: ${JSON.stringify(scriptOf(SPIN))} };
    const confined = api.launch(${JSON.stringify(walls)}, options);
    process.stdin.resume();
    confined.output.once("data", async () => {
      confined.startWatch(1 << 30);
      console.log(String(await confined.pid));
    });`);
  const kernel = spawn(process.execPath, [program], { env: { ...process.env, ...env }, stdio: ["pipe", "pipe", 2] });
  onTestFinished(() => void kernel.kill("SIGKILL"));
  const pid = Number(String((await once(kernel.stdout, "data"))[0]));
  expect(isRunning(pid)).toBe(true);
  if (how === "ends") kernel.stdin.end();
  else kernel.kill("SIGKILL");
  expect(await once(kernel, "exit")).toEqual(how === "ends" ? [0, null] : [null, "SIGKILL"]);
  await expect.poll(() => isRunning(pid), { timeout: 10_000 }).toBe(false);
}

for (const how of ["ends", "is killed"] as const) {
  testBothWays(`a spinning process dies when the kernel ${how}`, (jailed) => kernelDies(jailed, how));
  test(`a spinning process dies when the kernel ${how}, with no jail and no setpriv`, () =>
    kernelDies(false, how, { PATH: "/nonexistent" }));
}
