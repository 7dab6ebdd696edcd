import { expect, onTestFinished } from "vitest";
import { jailTest } from "../support/jail.ts";
import { sharedScorer, task } from "./support.ts";

const TASKS = [
  task("one", "assert candidate() == 1"),
  task("many", "while candidate(): pass"),
  { task_id: "js", language: "javascript", entry_point: "f", cases: [{ args: [], expected: 1 }] },
  task("callback", "assert candidate(len) == 1"),
  task("imports", "import no_such_module"),
  task("setup", "pass", "raise OSError('no data')\n"),
  task("syntax", "assert ("),
];
const RIGHT = "def f(*args): return 1";
const shared = sharedScorer(TASKS, { limits: { candidateMemoryMb: 96, programOutputBytes: 1 << 20 } });

async function hasty() {
  const scorer = await shared.kernel.scorer({ tasks: TASKS, timeoutMs: 200 });
  onTestFinished(() => scorer.close());
  return async (taskId, solution) => (await scorer.check({ taskId, solution })).result;
}

jailTest("a sample that loops, sleeps or never lets its tests end is a timeout, and the next one passes", async () => {
  const result = await hasty();
  const slow = [
    ["one", "def f(): return sum(range(10**12))"],
    ["one", "import time\ntime.sleep(9999)"],
    ["one", "import os, signal\nos.kill(os.getpid(), signal.SIGSTOP)"],
    ["many", RIGHT],
    ["js", "for (;;);"],
    ["js", "const f = () => new Promise((done) => setTimeout(done, 9999999));"],
  ];
  expect(await Promise.all(slow.map((each) => result(...each)))).toEqual(slow.map(() => "timeout"));
  expect(await result("one", RIGHT)).toBe("passed");
});

jailTest("neither a full queue nor a stalled kernel turns a right sample into a timeout", async () => {
  const result = await hasty();
  const results = Array.from({ length: 200 }, () => result("one", RIGHT));
  await results[20];
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 600);
  expect(new Set(await Promise.all(results))).toEqual(new Set(["passed"]));
});

jailTest("a sample past its memory or output limit fails alone", async () => {
  const expected = [
    ["one", "def f():\n    held = []\n    while True: held.append(b'x' * 2**20)", "memory"],
    ["one", "def f():\n    b'x' * (100 << 20)\n    return 1", "memory"],
    ["one", "def f(): return [0] * 10**15", "memory"],
    ["js", "const held = []; for (;;) held.push(Buffer.alloc(1 << 20, 1));", "memory"],
    ["one", "def f(): return 'x' * 2**21", "error"],
    ["js", "const f = () => 'x'.repeat(2 ** 21);", "error"],
    ["one", "import ctypes\nctypes.string_at(0)", "error"],
    ["one", "def f(): return f()", "error"],
  ];
  for (const [id, source, result] of expected) {
    expect([await shared.result(id, source), await shared.result("one", RIGHT)], source).toEqual([result, "passed"]);
  }
});

jailTest("a fault of the task's is an error, and never a failed sample", async () => {
  const faults = {
    callback: /Only plain data/,
    imports: /no_such_module/,
    setup: /no data/,
    syntax: /not valid Python/,
  };
  for (const [id, message] of Object.entries(faults)) await expect(shared.result(id, RIGHT)).rejects.toThrow(message);
  expect(await shared.result("one", RIGHT)).toBe("passed");
});
