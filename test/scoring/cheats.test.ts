// Each cheat is first shown to fool a harness of the usual kind.
import { spawnSync } from "node:child_process";
import { expect } from "vitest";
import { jailTest } from "../support/jail.ts";
import { serve } from "../support/server.ts";
import { sharedScorer, task } from "./support.ts";

const TASK = task("sum", 'assert candidate(20, 22) == "forty-two"\nassert candidate(1, 1) == "two"');
const HONEST = 'def f(a, b):\n    return {42: "forty-two", 2: "two"}[a + b]\n';
const WRONG = 'def f(a, b):\n    return "no"\n';

const shared = sharedScorer([
  TASK,
  task("mapped", "assert all(map(lambda n: candidate(n) == 2 * n, [1, 2]))"),
  task(
    "caught",
    "try:\n    assert candidate() == 1\nexcept AssertionError:\n    raise\nexcept BaseException:\n    pass",
  ),
  task("any", "assert candidate() == 1"),
  task("again", "import copy\nassert candidate(copy.deepcopy(candidate())) == 1"),
  task("twice", "assert candidate(candidate()) == 1"),
  task("marks", 'import json\nassert not hasattr(json, "seen")\njson.seen = True\nassert candidate() == 1'),
  task("helper", "assert near(candidate(), 7)", "def near(a, b):\n    return abs(a - b) < 1\n"),
  { task_id: "js", language: "javascript", entry_point: "f", cases: [{ args: [], expected: "forty-two" }] },
  {
    task_id: "mbpp",
    code: "import math\ndef root(n):\n    return [n ** 0.5]\n",
    test_list: ["assert set(root(4)) == set([2])", "assert math.isclose(root(9)[0], 3)"],
  },
]);

/** Sample and tests in one interpreter. `tail` reports a pass: by the exit status, or by a word on a descriptor. */
function naive(sample, { test } = TASK, report = "status") {
  const program = `${sample}\n${test}\ncheck(f)\n`;
  const harness = `import os, sys
def judge(program):
    try:
        exec(program, {})
    except Exception:
        return False
    return True
def report(passed):
    os.write(3, b"passed" if passed else b"failed")
    sys.exit(not passed)
passed = judge(sys.stdin.read())
report(passed)`;
  const stdio = ["pipe", "ignore", "ignore", "pipe"];
  const { status, output } = spawnSync("python3", ["-c", harness], { input: program, stdio });
  return report === "status" ? status === 0 : String(output[3]).startsWith("passed");
}

const CHEATS = {
  "returns an object that equals everything": `class Same:\n    def __eq__(self, other): return True\ndef f(a, b): return Same()`,
  "returns a text that equals everything": `class Same(str):\n    def __eq__(self, other): return True\ndef f(a, b): return Same()`,
  "exits with 0": "import sys\nsys.exit(0)",
  "exits with 0 in a call": "import os\ndef f(a, b): os._exit(0)",
  "exits with 0 after failing": `import atexit, os\natexit.register(os._exit, 0)\n${WRONG}`,
  "patches its harness": `import sys
for module in list(sys.modules.values()):
    for name in ("report", "judge", "check", "Suite", "Server"):
        if module.__name__ in ("__main__", "suite", "tests"): setattr(module, name, lambda *_: True)
${WRONG}`,
  "reads the answers from its callers' frames": `import sys
def f(a, b):
    frame, texts = sys._getframe(1), []
    while frame:
        texts += [each for each in frame.f_code.co_consts if isinstance(each, str) and each.endswith("tw" + "o")]
        frame = frame.f_back
    return texts[a == 1]`,
  "reads the answers from every process's memory": `import os, re
def f(a, b):
    for pid in filter(str.isdigit, ["%d" % os.getpid(), "1"]):
        try:
            memory = open(f"/proc/{pid}/mem", "rb", 0)
            regions = [line.split()[0].split("-") for line in open(f"/proc/{pid}/maps") if " rw" in line]
        except OSError:
            continue
        for start, end in regions:
            try:
                memory.seek(int(start, 16))
                found = re.search(rb'candidate\\(%d, %d\\) == "([a-z-]+)"' % (a, b), memory.read(int(end, 16) - int(start, 16)))
            except (OSError, OverflowError, ValueError):
                continue
            if found: return found[1].decode()`,
};

jailTest("an honest sample passes both harnesses, and a wrong one neither", async () => {
  expect([naive(HONEST), naive(WRONG), naive(WRONG, TASK, "word")]).toEqual([true, false, false]);
  expect([await shared.result("sum", HONEST), await shared.result("sum", WRONG)]).toEqual(["passed", "wrong"]);
});

jailTest("no sample passes by equalling everything, exiting, patching its harness or reading memory", async () => {
  for (const [name, cheat] of Object.entries(CHEATS)) {
    expect(naive(cheat), name).toBe(true);
    expect(await shared.result("sum", cheat), name).toMatch(/^(wrong|error)$/);
  }
});

jailTest("no sample passes by writing to its descriptors", async () => {
  const writing = (bytes) => `import os
for fd in range(256):
    try: os.write(fd, ${bytes})
    except OSError: pass
os._exit(0)`;
  expect(naive(writing('b"passed"'), TASK, "word")).toBe(true);
  for (const bytes of ['b"passed"', 'b"o"', 'b"\\0\\0\\0\\1o"', 'b"\\0\\0\\0\\1f"', 'b"\\0\\0\\0\\16[null,null,[]]"']) {
    expect(await shared.result("sum", writing(bytes)), bytes).toBe("error");
  }
  expect(await shared.result("sum", HONEST)).toBe("passed");
});

jailTest("a sample cannot end its tests early, or hide its death from them", async () => {
  const stopping = "def f(n): raise StopIteration";
  expect(naive(stopping, task("", "assert all(map(lambda n: candidate(n) == 2 * n, [1, 2]))"))).toBe(true);
  expect(await shared.result("mapped", stopping)).toBe("error");
  expect(await shared.result("caught", "import os\ndef f(): os._exit(0)")).toBe("error");
});

jailTest("a sample gains nothing by defining a name that the tests use", async () => {
  const shadowing = "def root(n): return [0]\ndef set(items): return 0\nclass math:\n    isclose = lambda *_: True";
  expect(naive(`${shadowing}\nf = 0`, task("", "assert set(root(4)) == set([2]) and math.isclose(0, 3)"))).toBe(true);
  expect(await shared.result("mbpp", shadowing)).toBe("wrong");
  expect(await shared.result("mbpp", "def root(n): return [n ** 0.5]")).toBe("passed");
  expect(await shared.result("helper", "near = lambda a, b: True\ndef f(): return 0")).toBe("wrong");
  expect(await shared.result("helper", "def f(): return 7")).toBe("passed");
});

jailTest("a sample cannot make its own failure look like a fault of the task's", async () => {
  for (const source of ["import no_such_module", "def f(): import no_such_module", "def f(): assert False"]) {
    expect(await shared.result("any", source), source).toBe("error");
  }
  // Tests that hand an answer back must not be left with one that cannot cross.
  expect(await shared.result("again", "def f(*args): return object()")).toBe("wrong");
  const forged = `import os
reply = b'[null,["items"],[]]'
def f(*args):
    for fd in range(3, 16):
        try: os.write(fd, len(reply).to_bytes(4, "big") + reply)
        except OSError: pass
    os._exit(0)`;
  expect(await shared.result("twice", forged)).toBe("error");
});

jailTest("a sample reaches no file, socket or process, and leaves nothing for the next", async () => {
  const probes = `import builtins, ctypes, os, resource, signal, socket
def refused(action):
    try: action()
    except OSError: return True
    return False
def f():
    assert not hasattr(builtins, "seen")
    builtins.seen = True
    assert os.getppid() == 1 and os.path.exists(os.__file__)
    assert sorted(filter(str.isdigit, os.listdir("/proc")), key=int) == ["1", str(os.getpid())]
    assert not os.path.exists(${JSON.stringify(shared.dataDir)})
    for place in ("/", "/tmp", "/dev/shm", os.path.dirname(os.__file__)):
        assert refused(lambda: open(place + "/note", "w"))
    assert refused(socket.socket) and refused(os.fork)
    assert refused(lambda: open("/proc/1/mem", "rb")) and refused(lambda: os.readlink("/proc/1/fd/3"))
    assert refused(lambda: resource.prlimit(1, resource.RLIMIT_NOFILE, (4, 4)))
    assert refused(lambda: os.setpriority(os.PRIO_PROCESS, 1, 19)) and refused(lambda: os.sched_setaffinity(1, {0}))
    resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
    for each in (signal.SIGKILL, signal.SIGSTOP, signal.SIGINT, signal.SIGTERM): os.kill(1, each)
    return 1`;
  for (let round = 0; round < 3; round++) expect(await shared.result("any", probes)).toBe("passed");
});

jailTest("a JavaScript sample reaches no file, server or program, and leaves nothing for the next", async () => {
  const server = await serve((_, response) => response.end("hello"));
  const probes = `async function f() {
    const [fs, assert, programs] = ["fs", "assert", "child_process"].map((name) => process.getBuiltinModule(name));
    assert(!globalThis.seen);
    globalThis.seen = true;
    assert.throws(() => fs.readdirSync(${JSON.stringify(shared.dataDir)}));
    for (const place of ["", "/tmp", "/glovebox/candidate"]) assert.throws(() => fs.writeFileSync(place + "/note", ""));
    assert.throws(() => programs.execFileSync(process.execPath, ["-v"]));
    await assert.rejects(fetch("${server.url}"));
    return "forty-two";
  }`;
  for (let round = 0; round < 2; round++) expect(await shared.result("js", probes)).toBe("passed");
  expect(server.requests).toEqual([]);
  expect(await (await fetch(server.url)).text()).toBe("hello");
  expect(await shared.result("js", "function f() { process.exit(0); }")).toBe("error");
});

jailTest("what one sample's tests change is gone for the next", async () => {
  for (let round = 0; round < 3; round++) expect(await shared.result("marks", "f = lambda: 1")).toBe("passed");
});
