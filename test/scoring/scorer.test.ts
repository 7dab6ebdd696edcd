import { execFileSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { passAtK } from "../../host/evaluations/samples.ts";
import { folder, writeFiles } from "../support/files.ts";
import { jailTest } from "../support/jail.ts";
import { open } from "../support/kernel.ts";
import { lines, task } from "./support.ts";

const TASKS = [task("one", "assert candidate() == 1")];

test("pass@k is the share of all draws of k samples that hold a pass", () => {
  const ones = (bits) => bits.toString(2).replaceAll("0", "").length;
  for (let samples = 1; samples <= 7; samples++) {
    for (let k = 1; k <= samples; k++) {
      const draws = Array.from({ length: 2 ** samples }, (_, bits) => bits).filter((bits) => ones(bits) === k);
      for (let passed = 0; passed <= samples; passed++) {
        const share = draws.filter((bits) => bits % 2 ** passed > 0).length / draws.length;
        expect(passAtK(samples, passed, k)).toBeCloseTo(share, 12);
      }
    }
  }
  expect(passAtK(100_000, 1, 50_000)).toBeCloseTo(0.5, 9);
});

jailTest("a stopped score goes on where it was, unless its samples or settings have changed", async () => {
  const kernel = await open();
  const samples = Array.from({ length: 400 }, (_, at) => ({ task_id: "one", solution: `f = lambda: ${at % 4}` }));
  const dir = folder({ "s.jsonl": lines(samples), "other.jsonl": lines(samples.slice(0, 8)) });
  const [scorer, other] = [
    await kernel.scorer({ tasks: TASKS }),
    await kernel.scorer({ tasks: TASKS, timeoutMs: 9999 }),
  ];
  async function stoppedAt(count, by, name) {
    const stop = new AbortController();
    let last = {};
    const onProgress = (progress) => {
      last = progress;
      if (progress.done >= count) stop.abort();
    };
    await by
      .score(join(dir, name), { signal: stop.signal, onProgress })
      .catch(({ code }) => expect(code).toBe("CANCELLED"));
    return last;
  }
  const { done } = await stoppedAt(20, scorer, "s.jsonl");
  expect(done).toBeLessThan(400);
  expect(await stoppedAt(4, other, "s.jsonl")).toMatchObject({ resumed: 0 });
  expect(await stoppedAt(4, scorer, "other.jsonl")).toMatchObject({ resumed: 0 });

  const [passed, progress] = [[], []];
  const score = await scorer.score(join(dir, "s.jsonl"), {
    onProgress: (each) => progress.push(each),
    onResult: (line) => passed.push(JSON.parse(line).passed),
  });
  expect(progress.at(-1)).toEqual({ done: 400, total: 400, resumed: done });
  expect(score).toMatchObject({ passAt: { 1: 0.25 }, attempt: 1 });
  expect(passed).toEqual(samples.map((_, at) => at % 4 === 1));
});

jailTest("a tasks file that lies inside the Python environment is closed to samples", async () => {
  const python = join(folder(), "venv");
  execFileSync("python3", ["-m", "venv", "--without-pip", python]);
  const packages = join(python, "lib", readdirSync(join(python, "lib"))[0], "site-packages");
  const tasks = lines([task("word", 'assert candidate() == "walrus"')]);
  writeFiles(packages, { "tasks.jsonl": tasks, "copy.jsonl": tasks });
  const scorer = await (await open()).scorer({ tasks: join(packages, "tasks.jsonl"), python });
  const reading = async (name) => {
    const solution = `import re\nf = lambda: re.search("wal...", open(${JSON.stringify(join(packages, name))}).read())[0]`;
    return (await scorer.check({ taskId: "word", solution })).result;
  };
  expect([await reading("copy.jsonl"), await reading("tasks.jsonl")]).toEqual(["passed", "error"]);
});

jailTest("a benchmark that is installed as a package is closed to samples, whichever copy is scored", async () => {
  const python = join(folder(), "venv");
  execFileSync("python3", ["-m", "venv", "--without-pip", python]);
  const packages = join(python, "lib", readdirSync(join(python, "lib"))[0], "site-packages");
  const tasks = [task("word", 'assert candidate() == "walrus"')];
  const files = { "bench/tasks.jsonl.gz": gzipSync(lines(tasks)), "bench/words.jsonl.gz": gzipSync('{"a":"walrus"}') };
  const RECORD = [...Object.keys(files), "bench/gone.jsonl"].map((name) => `${name},,\r\n`).join("");
  writeFiles(packages, { ...files, "bench-1.0.dist-info/RECORD": RECORD });
  const scorer = await (await open()).scorer({ tasks, python });
  const reading = async (name) => {
    const solution = `import gzip, re\nf = lambda: re.search("wal...", gzip.open("${packages}/bench/${name}.jsonl.gz", "rt").read())[0]`;
    return (await scorer.check({ taskId: "word", solution })).result;
  };
  expect([await reading("words"), await reading("tasks")]).toEqual(["passed", "error"]);
});

jailTest("any text is a sample, and what is no sample is refused", async () => {
  const scorer = await (await open()).scorer({ tasks: TASKS });
  for (const completion of ["", "\0", "\ud800", "```", "(".repeat(5000)]) {
    expect(await scorer.check({ taskId: "one", completion }), completion).toMatchObject({ passed: false });
  }
  await expect(scorer.check({ taskId: "two", completion: "" })).rejects.toThrow('names the task "two"');
  await expect(scorer.check({ taskId: "one" })).rejects.toThrow("needs a completion");
  await expect(scorer.check({ taskId: "one", completion: "", solution: "f = lambda: 1" })).rejects.toThrow("has both");
  const running = expect(scorer.check({ taskId: "one", solution: "while True: pass" })).rejects;
  await Promise.all([running.toMatchObject({ code: "CANCELLED" }), scorer.close()]);
  await expect(scorer.check({ taskId: "one", completion: "" })).rejects.toMatchObject({ code: "CANCELLED" });
});

jailTest("a tasks file that any sample would pass, or that is unclear, is refused with its line", async () => {
  const kernel = await open();
  const faults = [
    [[], "has no tasks"],
    [[...TASKS, ...TASKS], "line 2: an earlier task has"],
    [[{ task_id: 1, entry_point: "f", cases: [] }], "any sample would pass"],
    [[{ task_id: 1, code: "def f(): pass", test_list: ["assert True"] }], "uses no function"],
    [[{ task_id: 1, entry_point: "f", cases: [{ args: [] }] }], "cases[0] needs"],
    [[{ task_id: 1, language: "go", cases: [] }], "python or javascript"],
  ];
  for (const [tasks, message] of faults) {
    const file = join(folder({ "t.jsonl": lines(tasks) }), "t.jsonl");
    await expect(kernel.scorer({ tasks: file })).rejects.toThrow(message);
  }
});
