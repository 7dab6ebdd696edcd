import { execFile, spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { gzipSync } from "node:zlib";
import { expect } from "vitest";
import { folder, ROOT } from "../support/files.ts";
import { jailTest } from "../support/jail.ts";
import { CLI, cli } from "../support/kernel.ts";
import { lines, task } from "./support.ts";

const EXAMPLE = join(ROOT, "examples", "scoring");
const TASKS = lines(["a", "b"].map((id) => task(id, "assert candidate() == 1")));
const sample = (id, value, more) => ({ task_id: id, solution: `def f(): return ${value}`, ...more });
const sha256 = (bytes) => createHash("sha256").update(bytes).digest("hex");

function place(files) {
  const cwd = folder({ "tasks.jsonl": TASKS, ...files });
  const env = { GLOVEBOX_DATA_DIR: join(cwd, "data") };
  const read = (name) => readFileSync(join(cwd, name), "utf8");
  return { cwd, env, read, glovebox: (line) => cli(line.split(" "), { cwd, env }) };
}

jailTest("the example's samples get the verdicts that the guide shows, by command and as rewards", async () => {
  const { cwd, env, read } = place({});
  const files = ["tasks.jsonl", "samples.jsonl"].map((name) => join(EXAMPLE, name));
  const { json, status } = await cli(["score", ...files, "--k", "1,2", "-o", "out.jsonl", "--json"], { cwd, env });
  expect([status, json]).toEqual([0, { tasks: 6, samples: 12, pass_at: { 1: 0.5, 2: 1 } }]);
  const results = read("out.jsonl").match(/(?<="result":")\w+/g);
  expect(results).toEqual(["wrong", "wrong", "error", "wrong", "wrong", "wrong"].flatMap((each) => ["passed", each]));

  const options = { cwd: ROOT, env: { ...process.env, ...env, FORCE_COLOR: undefined } };
  const { stdout } = await promisify(execFile)(process.execPath, [join(EXAMPLE, "reward.mjs")], options);
  expect(stdout).toBe("1 0 1 0 1 0 1 0 1 0 1 0\n");

  const [, program] = /^```js\n(.*?)^```/ms.exec(readFileSync(join(ROOT, "docs", "scoring.md"), "utf8"));
  const guide = await promisify(execFile)(process.execPath, ["--input-type=module", "--eval", program], options);
  expect(guide.stdout).toBe("[ 1, 0 ]\n");
});

jailTest("a task with no sample counts as failed, and a sample's own verdict counts for nothing", async () => {
  const claimed = lines([sample("a", 2, { passed: true, result: "passed" })]);
  const seeded = '{"task_id": "a", "solution": "f = lambda: 1", "seed": 12345678901234567890}';
  const { glovebox, read } = place({ "s.jsonl": `${claimed}${seeded}\n` });
  const { json, stderr, status } = await glovebox("score tasks.jsonl s.jsonl --json -o out.jsonl");
  expect([status, json]).toEqual([0, { tasks: 2, samples: 2, pass_at: { 1: 0.25 } }]);
  expect(stderr).toContain('no sample for 1 of 2 tasks ("b")');
  const judged = lines([sample("a", 2, { passed: false, result: "wrong" })]);
  expect(read("out.jsonl")).toBe(`${judged}${seeded.slice(0, -1)},"passed":true,"result":"passed"}\n`);
});

jailTest("an unknown task, too high a k and an output that is an input are refused, and no file changes", async () => {
  const samples = lines([sample("a", 1), sample("b", 1)]);
  const { glovebox, read } = place({ "s.jsonl": samples, "odd.jsonl": samples + lines([sample("c", 1)]), out: "old" });
  const refusals = {
    "odd.jsonl -o out": 'odd.jsonl, line 3, names the task "c"',
    "s.jsonl --k 1,2 -o out": "pass@2 needs",
    "s.jsonl -o s.jsonl": "one of the inputs",
    "s.jsonl -o out --receipt out": "the same file",
  };
  for (const [flags, message] of Object.entries(refusals)) {
    const { status, stderr } = await glovebox(`score tasks.jsonl ${flags}`);
    expect([status > 0, stderr], flags).toEqual([true, expect.stringContaining(message)]);
  }
  expect([read("out"), read("s.jsonl")]).toEqual(["old", samples]);
});

jailTest("a score's receipt names the samples and the attempt, and the tasks only under a salt", async () => {
  const [samples, tasks] = [lines([sample("a", 1), sample("b", 2)]), gzipSync(TASKS)];
  const { cwd, glovebox } = place({ "s.jsonl": samples, "tasks.gz": tasks });
  await glovebox("score tasks.gz s.jsonl");
  await glovebox("score tasks.gz s.jsonl --timeout 7 --receipt r.json");
  writeFileSync(join(cwd, "key.pem"), (await glovebox("receipts key")).stdout);
  const [{ salt }] = (await glovebox("receipts salt r.json --json")).json;
  const { json } = await glovebox(`receipts verify r.json --key key.pem --target tasks.gz --salt ${salt} --json`);
  expect(json.subject).toEqual([{ name: "s.jsonl", digest: { sha256: sha256(samples) } }]);
  expect(json.predicate.evaluations).toMatchObject([
    {
      evaluator: { capability: "eval.code", digest: expect.any(String) },
      settings: { k: [1], timeout_ms: 7000 },
      results: [{ attempt: 2, tasks: 2, samples: 2, pass_at: { 1: 0.5 } }],
    },
  ]);
  expect(JSON.stringify(json)).not.toContain(sha256(tasks));
});

jailTest("Ctrl-C writes no result, and fails none of the samples that were running", async () => {
  // The second sample cannot end, so the interruption always finds it running.
  const slow = { task_id: "b", solution: "import time\ntime.sleep(9999)" };
  const first = { task_id: "a", solution: "import time\ntime.sleep(1.1)\nf = lambda: 1" };
  const { cwd, env } = place({ "s.jsonl": lines([first, slow]) });
  async function interrupted(sign) {
    const args = [CLI, "score", "tasks.jsonl", "s.jsonl", "--timeout", "9000", "-o", "out.jsonl"];
    const child = spawn(process.execPath, args, { cwd, env: { ...process.env, ...env }, detached: true });
    let said = "";
    await new Promise((resolve) => {
      child.on("exit", resolve).stderr.on("data", (chunk) => {
        said += chunk;
        if (said.includes(sign)) resolve();
      });
    });
    // As a terminal does, to the whole group.
    process.kill(-child.pid, "SIGINT");
    expect((await once(child, "close"))[0]).toBeGreaterThan(0);
    return said;
  }
  expect(await interrupted("1 of 2 samples")).toContain("Run it again to go on");
  expect(await interrupted("Going on")).toContain("Run it again to go on");
  expect(existsSync(join(cwd, "out.jsonl"))).toBe(false);
});
