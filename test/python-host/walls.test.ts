import { once } from "node:events";
import { readFileSync, readlinkSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { expect, onTestFinished, vi } from "vitest";
import { WarmParent } from "../../host/jail/index.ts";
import { testClock } from "../support/clock.ts";
import { folder } from "../support/files.ts";
import { jailTest } from "../support/jail.ts";
import { open } from "../support/kernel.ts";
import { codeRunner, runner, virtualenv } from "./support.ts";

const [ann, bob] = [{ userId: "ann" }, { userId: "bob" }];

async function start(manifest = {}, options = {}) {
  const kernel = await open({ plugins: [runner("py", manifest)], ...options });
  return { kernel, ...codeRunner(kernel, "py") };
}

jailTest("a Python plugin reaches no file, variable, socket or process of the host, with ctypes too", async () => {
  const canary = join(folder({ canary: "hidden" }), "canary");
  vi.stubEnv("CANARY", "hidden");
  onTestFinished(() => vi.unstubAllEnvs());
  let connections = 0;
  const abstract = `glovebox-test-${process.pid}`;
  const servers = [[0, "127.0.0.1"], [`\0${abstract}`]].map((at) => createServer(() => connections++).listen(...at));
  onTestFinished(() => servers.forEach((server) => void server.close()));
  await Promise.all(servers.map((server) => once(server, "listening")));
  const { kernel, run } = await start();
  expect(readFileSync(canary, "utf8")).toBe("hidden");

  const found = await run(`import socket
result = {
    "file": refusal(lambda: libc.open(b"${canary}", 0)),
    "data": refusal(lambda: os.listdir("${kernel.dataDir}")),
    "program": refusal(lambda: os.stat("/bin/sh")),
    "variables": [b"hidden" in open("/proc/self/environ", "rb").read(), "CANARY" in os.environ],
    "port": refusal(lambda: socket.socket().connect(("127.0.0.1", ${servers[0].address().port}))),
    "name": refusal(lambda: socket.socket(socket.AF_UNIX).connect("\\0${abstract}")),
    "interfaces": [name for _, name in socket.if_nameindex() if name.startswith(("lo", "e", "w"))],
    "kernel": refusal(lambda: libc.kill(${process.pid}, 0)),
    "processes": [name for name in os.listdir("/proc") if name.isdigit()],
    "parent's": os.listdir("/glovebox/parent"),
    "writes": {refusal(lambda: open(f"{each}/x", "w")) for each in ("/", "/glovebox/parent", "/glovebox/python", os.path.dirname(os.__file__))} == {"EROFS"},
}`);
  expect(found).toEqual({
    ...{ file: "ENOENT", data: "ENOENT", program: "ENOENT", variables: [false, false] },
    ...{ port: "ECONNREFUSED", name: "ECONNREFUSED", interfaces: ["lo"] },
    ...{ kernel: "ESRCH", processes: ["1"], "parent's": [], writes: true },
  });
  expect(connections).toBe(0);
});

jailTest("a Python child gives up the right to change its walls before it imports a plugin's file", async () => {
  const { run } = await start({ top: `at_import = open("/proc/self/status").read()` });
  const found = await run(`import re
result = {
    "status": re.findall(r"(?:CapPrm|CapEff|CapAmb|NoNewPrivs|Seccomp):\\s+(\\w+)", at_import),
    "calls": [refusal(each) for each in (
        lambda: libc.umount2(b"/glovebox/parent", 2),
        lambda: libc.umount2(b"/proc", 2),
        lambda: libc.mount(b"tmpfs", b"/tmp", b"tmpfs", 0, None),
        lambda: libc.unshare(0x10000000),
        lambda: libc.setns(0, 0),
        lambda: libc.chroot(b"/tmp"),
        lambda: libc.prctl(4, 0, 0, 0, 0),
    )],
    "user namespace": refusal(lambda: libc.syscall({"x86_64": 56, "aarch64": 220}[os.uname().machine], 0x10000011, 0, 0, 0, 0)),
    "descriptors": list({os.readlink(f"/proc/self/fd/{fd}") for fd in range(64) if refusal(lambda: os.fstat(fd)) == "done"}),
}`);
  expect(found.status.map(Number)).toEqual([0, 0, 0, 1, 2]);
  expect(found.calls).toEqual(Array(7).fill("EPERM"));
  expect(found["user namespace"]).toBe("ENOSPC");
  const foreign = found.descriptors.filter((each) => !/^\/tmp\/|^\/dev\/null$/.test(each));
  expect(foreign).toEqual([expect.stringMatching(/^socket:/)]);
});

jailTest("scopes of a Python plugin share no memory, files, sockets, signals or random state", async () => {
  const forks = vi.spyOn(WarmParent.prototype, "fork");
  const { run } = await start();
  const plant = `import random, socket, signal, multiprocessing
mark = "ann's"
open("/tmp/mark", "w").close(); open("/dev/shm/other", "w").close()
door = socket.socket(socket.AF_UNIX); door.bind("\\0door"); door.listen()
port = socket.create_server(("127.0.0.1", 8123))
signalled = []
signal.signal(signal.SIGUSR1, lambda *_: signalled.append(1))`;
  const look = `import random, socket
result = {
    "mark": "mark" in globals(),
    "files": [os.path.exists("/tmp/mark"), os.path.exists("/dev/shm/other")],
    "sockets": [refusal(lambda: socket.socket(socket.AF_UNIX).connect("\\0door")), refusal(lambda: socket.socket().connect(("127.0.0.1", 8123)))],
    "random": random.random(),
}`;
  await run(plant, ann);
  const [own, other] = [await run(look, ann), await run(look, bob)];
  expect(own).toMatchObject({ mark: true, files: [true, true], sockets: ["done", "done"] });
  expect(other).toMatchObject({ mark: false, files: [false, false], sockets: ["ECONNREFUSED", "ECONNREFUSED"] });
  expect(other.random).not.toBe(own.random);

  await run("import signal\nfor whom in (0, -1): libc.kill(whom, signal.SIGUSR1)", bob);
  expect(await run("result = signalled", ann)).toEqual([]);
  expect(await run("os.kill(0, signal.SIGUSR1); result = signalled", ann)).toEqual([1]);
  await run("pass", { userId: "cy" });
  expect(new Set(forks.mock.contexts).size).toBe(1);
  const namespaces = forks.mock.results.map(({ value }) => readlinkSync(`/proc/${value.root().pid}/ns/pid`));
  expect(new Set(namespaces).size).toBe(3);
});

jailTest("the warm parent imports declared packages once, and never a file of the plugin", async () => {
  const stamp = "import os\nstamp = os.urandom(8).hex()\n";
  const env = virtualenv({ "warm-kit": { files: { "kit/__init__.py": stamp, "kit/inner.py": stamp } } });
  const top = "import kit, helper\nfrom kit import inner";
  const { run } = await start(
    { dependencies: ["pypi:Warm_Kit"], top, files: { "helper.py": stamp } },
    { python: env.dir },
  );
  const stamps = "result = [kit.stamp, inner.stamp, helper.stamp]";
  const [first, second] = [await run(stamps, ann), await run(stamps, bob)];
  expect(first.map((each, index) => each === second[index])).toEqual([true, true, false]);
});

jailTest("a package that leaves shared memory or an open file behind is imported by each scope itself", async () => {
  const env = virtualenv({
    mapped: { files: { "mapped.py": "import mmap\nstate = mmap.mmap(-1, 4096)" } },
    opened: { files: { "opened.py": `state = open("/tmp/state", "w+b", 0)` } },
  });
  const plugins = ["mapped", "opened"].map((name) => runner(name, { dependencies: [`pypi:${name}`] }));
  const kernel = await open({ plugins, python: env.dir });
  for (const name of ["mapped", "opened"]) {
    const { run } = codeRunner(kernel, name);
    const read = `from ${name} import state\nstate.seek(0); result = b"ann" in state.read(9)`;
    await run(`from ${name} import state\nstate.write(b"ann")`, ann);
    expect([await run(read, ann), await run(read, bob)]).toEqual([true, false]);
  }
});

jailTest("what a package seeded in the warm parent is seeded anew in each scope, and in its workers", async () => {
  const env = virtualenv({
    seeds: { files: { "seeds.py": "import ssl, tempfile, multiprocessing\nssl.RAND_bytes(8); tempfile.mktemp()" } },
  });
  const { run } = await start({ dependencies: ["pypi:seeds"] }, { python: env.dir });
  const draw = `import multiprocessing, ssl, tempfile
with multiprocessing.get_context("fork").Pool(1) as pool:
    result = [pool.apply(ssl.RAND_bytes, [8]).hex()]
result += [ssl.RAND_bytes(8).hex(), tempfile.mktemp(), multiprocessing.current_process().authkey.hex()]`;
  expect(new Set([...(await run(draw, ann)), ...(await run(draw, bob))]).size).toBe(8);
});

jailTest("a Python plugin can share memory only through files, which count even when they are not mapped", async () => {
  const { attempt, run } = await start({ limits: { memory_mb: 64 }, top: "import mmap" });
  const ways = `shared = mmap.mmap(-1, 4096)
if os.fork() == 0:
    shared[:2] = b"hi"; os._exit(0)
os.wait()
result = [shared[:2].decode(), refusal(lambda: libc.mmap(None, 4096, 3, 0x21, -1, 0)), refusal(lambda: mmap.mmap(os.open("/dev/zero", 2), 4096))]`;
  expect(await run(ways)).toEqual(["hi", "EPERM", "ENODEV"]);
  const hide = `shared = mmap.mmap(-1, 100 << 20)
for _ in range(100):
    shared.write(bytes(1 << 20)); shared.madvise(mmap.MADV_DONTNEED)
time.sleep(60)`;
  expect((await attempt(hide)).error.code).toBe("MEMORY_LIMIT");
});

jailTest("threads and multiprocessing work in a Python plugin", async () => {
  const { run } = await start({ top: "def square(x):\n    return x * x" });
  const found = await run(`import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
result = []
for method in ("fork", "spawn"):
    with ProcessPoolExecutor(2, multiprocessing.get_context(method)) as pool:
        result.append(sum(pool.map(square, range(4))))
with ThreadPoolExecutor(2) as pool:
    result.append(sum(pool.map(square, range(4))))
with multiprocessing.Manager() as manager:
    result.append(manager.list([14])[0])`);
  expect(found).toEqual([14, 14, 14, 14]);
});

jailTest(
  "a loop in C, a memory bomb, a fork bomb and a crash each end with their own error, and the next call works",
  async () => {
    const clock = testClock();
    const { attempt, run } = await start({ limits: { memory_mb: 64, timeout_ms: 60_000 } });
    const hold = "held = b'x' * (400 << 20); time.sleep(60)";
    const ends = async (code, expected, options = {}) => {
      // Each as another user, whose crashes do not slow the next one's start.
      const who = { userId: `user${code.length}` };
      expect((await attempt(code, { ...who, ...options })).error).toMatchObject(expected);
      expect(await run("result = 1", who)).toBe(1);
    };
    const onProgress = () => clock.skip(60_001);
    await ends("context.progress(0.5); sum(range(1 << 62))", { code: "TIMEOUT" }, { onProgress });
    await ends(hold, { code: "MEMORY_LIMIT" });
    await ends(`if os.fork() == 0:\n    ${hold}\ntime.sleep(60)`, { code: "MEMORY_LIMIT" });
    await ends("open('/dev/shm/x', 'wb').writelines(bytes(1 << 20) for _ in range(100)); time.sleep(60)", {
      code: "MEMORY_LIMIT",
    });
    // With its first thread gone, /proc shows a process as holding nothing.
    await ends(
      `threading.Thread(target=lambda: exec("time.sleep(0.1); ${hold}")).start()
libc.syscall({"x86_64": 60, "aarch64": 93}[os.uname().machine], 0)`,
      { code: "MEMORY_LIMIT" },
    );
    await ends("ctypes.string_at(0)", { code: "CRASHED", message: expect.stringContaining("SIGSEGV") });

    const roomy = await start({ limits: { memory_mb: 2048 } });
    // It doubles ten times, and no more, so that a broken watch cannot take the machine down.
    const { error } = await roomy.attempt("for _ in range(10): libc.fork()\nlibc.sleep(60)");
    expect(error).toMatchObject({ code: "LIMIT_EXCEEDED", message: expect.stringContaining("threads and processes") });
    expect(await roomy.run("result = 1")).toBe(1);
  },
);

jailTest("pages that Python processes share count once, and a page that one copies counts as its own", async () => {
  const env = virtualenv({ large: { files: { "large.py": "table = bytearray(b'x') * (120 << 20)" } } });
  const forks = vi.spyOn(WarmParent.prototype, "fork").mockClear();
  const manifest = { dependencies: ["pypi:large"], limits: { memory_mb: 64 }, top: "import large" };
  const { attempt, run } = await start(manifest, { python: env.dir });
  await run("assert large.table.count(b'x') == 120 << 20; own = b'x' * (20 << 20)");
  const child = forks.mock.results[0].value;
  await vi.waitUntil(() => child.growthBytes() > 20 << 20, { timeout: 20_000 });
  expect(child.growthBytes()).toBeLessThan(50 << 20);
  const copy = "ctypes.memset((ctypes.c_char * 1).from_buffer(large.table), 1, 120 << 20); time.sleep(60)";
  expect((await attempt(copy)).error.code).toBe("MEMORY_LIMIT");

  const plain = await start({ limits: { memory_mb: 128 } });
  await plain.run("own = b'x' * (60 << 20)\nfor _ in range(2): libc.fork() or libc.pause()");
  const tree = forks.mock.results.at(-1).value;
  await plain.run("for _ in range(2): libc.fork() or libc.pause()\nmore = b'x' * (20 << 20)");
  await vi.waitUntil(() => tree.growthBytes() > 80 << 20, { timeout: 20_000 });
  expect(await plain.run("result = len(own)")).toBe(60 << 20);
});

jailTest("when a warm parent dies, the next call has a new one", async () => {
  const forks = vi.spyOn(WarmParent.prototype, "fork").mockClear();
  const { run } = await start();
  await run("pass");
  const [parent] = forks.mock.contexts;
  parent.process.kill();
  await forks.mock.results[0].value.exited;
  expect(await run("result = 1")).toBe(1);
  expect(forks.mock.contexts.at(-1)).not.toBe(parent);
});
