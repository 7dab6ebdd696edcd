import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:net";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { CANARY, holdout, project } from "../runs/support.ts";
import { testClock } from "../support/clock.ts";
import { folder, ROOT } from "../support/files.ts";
import { jailTest } from "../support/jail.ts";
import { cli, open } from "../support/kernel.ts";
import { jobFolders, LOCAL, pidsWith, processesWith, prying, sh, textsOf, uniqueSeconds } from "./support.ts";

const local = (options = {}) => open({ plugins: [LOCAL], ...options });
const soon = (check) => vi.waitUntil(check, { timeout: 30_000 });

jailTest("a job gets its artifacts by name, and gives back its exit code, streams and outputs", async () => {
  const kernel = await local();
  const script = await kernel.artifacts.put({
    name: "a",
    content: "#!/bin/sh\nmkdir out; rev data/in >out/r.txt; echo o; echo e >&2",
  });
  const input = await kernel.artifacts.put({ name: "b", content: "abc\n" });
  const artifacts = { "run.sh": script.id, "data/in": input.id };
  const result = await kernel.call(
    "executor.local",
    { job_spec: { command: ["./run.sh"], outputs: ["out/r.txt"] } },
    { artifacts },
  );
  expect(result).toMatchObject({ success: true, observations: { exit_code: 0 } });
  expect(await textsOf(kernel, result)).toEqual({ "stdout.txt": "o\n", "stderr.txt": "e\n", "r.txt": "cba\n" });
  expect(result.artifacts[2].parents.toSorted()).toEqual([script.id, input.id].sort());
  expect(result.artifacts[2].producer.plugin).toBe("glovebox.local");
  expect(jobFolders(kernel.dataDir)).toEqual([]);
});

jailTest("a job that exits with another status than 0 fails, and keeps what it printed", async () => {
  const kernel = await local();
  const result = await kernel.call("executor.local", sh("echo half; echo broken >&2; exit 3", { outputs: ["never"] }));
  expect(result).toMatchObject({
    observations: { exit_code: 3 },
    error: { code: "PLUGIN_FAILED", pluginCode: "JOB_FAILED" },
  });
  expect(result.error.message).toMatch(/status 3.*broken/s);
  expect(await textsOf(kernel, result)).toEqual({ "stdout.txt": "half\n", "stderr.txt": "broken\n" });
});

jailTest("a job needs a system_call grant, which can be narrowed to some programs", async () => {
  const none = await (await open()).call("executor.local", sh("true"));
  expect(none.error).toMatchObject({
    code: "PERMISSION_DENIED",
    message: expect.stringContaining("plugins grant glovebox.local system_call"),
  });
  const kernel = await local({ plugins: [{ ...LOCAL, grants: [{ permission: "system_call", targets: ["true"] }] }] });
  expect((await kernel.call("executor.local", { job_spec: { command: ["true"] } })).success).toBe(true);
  expect((await kernel.call("executor.local", sh("true"))).error.code).toBe("PERMISSION_DENIED");
});

jailTest("a job inherits no environment, and no shell reads its words", async () => {
  const kernel = await local();
  const words = ["$(echo a)", "`b`; c", "*", "", "two\nlines"];
  const printed = await kernel.call("executor.local", { job_spec: { command: ["printf", "%s|", ...words] } });
  expect((await textsOf(kernel, printed))["stdout.txt"]).toBe(`${words.join("|")}|`);
  const env = await kernel.call("executor.local", { job_spec: { command: ["env"], env: { MINE: "$HOME" } } });
  const lines = (await textsOf(kernel, env))["stdout.txt"].trim().split("\n");
  expect(lines.map((line) => line.split("=")[0]).sort()).toEqual([
    "HOME",
    "LANG",
    "LOGNAME",
    "MINE",
    "PATH",
    "TMPDIR",
    "USER",
  ]);
  expect(lines).toContain("MINE=$HOME");
});

jailTest("only plain files inside the workspace are collected", async () => {
  const kernel = await local();
  const secret = join(folder({ secret: CANARY }), "secret");
  const cases = [
    [`ln -s ${secret} out`, "out", "OUTPUT_REFUSED"],
    [`ln -s ${dirname(secret)} dir`, "dir/secret", "OUTPUT_REFUSED"],
    ["mkfifo out", "out", "OUTPUT_REFUSED"],
    ["mkdir out", "out", "OUTPUT_REFUSED"],
    ["true", "out", "OUTPUT_MISSING"],
    [`ln -sf ${secret} stdout.txt; echo fine >out`, "out", undefined],
  ];
  for (const [script, output, pluginCode] of cases) {
    const result = await kernel.call("executor.local", sh(script, { outputs: [output] }));
    expect(result.error?.pluginCode, script).toBe(pluginCode);
    expect(JSON.stringify(await textsOf(kernel, result))).not.toContain(CANARY);
  }
});

test("a wrong job spec is refused with the field at fault", async () => {
  const kernel = await local();
  const wrong = [
    [{ command: "echo hi" }, /job_spec.command.*list/],
    [{ command: [] }, /job_spec.command/],
    [{ command: ["true"], timeout: 3 }, /timeout/],
    [{ command: ["true"], outputs: ["../x"] }, /inside the job's workspace/],
    [{ command: ["true"], outputs: ["/etc/hostname"] }, /inside the job's workspace/],
    [{ command: ["true"], outputs: ["a/x", "b/x"] }, /both be the artifact/],
    [{ command: ["true"], resources: { cpus: "2 --wrap" } }, /resources.cpus/],
    [{ command: ["true"], env: { "A=B": "c" } }, /job_spec.env/],
  ];
  for (const [spec, message] of wrong) {
    const { error } = await kernel.call("executor.local", { job_spec: spec });
    expect(error).toMatchObject({ code: "INVALID_INPUT", message: expect.stringMatching(message) });
  }
  const { id } = await kernel.artifacts.put({ name: "a", content: "" });
  const { error } = await kernel.call("executor.local", sh("true"), { artifacts: { "../up": id } });
  expect(error.code).toBe("INVALID_INPUT");
});

jailTest("timeout_seconds holds past a call's usual deadline, and up to the operator's ceiling", async () => {
  const clock = testClock();
  const kernel = await local({ limits: { timeoutMs: 30_000, maxTimeoutMs: 400_000 } });
  const [first, second] = [uniqueSeconds(), uniqueSeconds()];
  const calls = Promise.all([
    kernel.call("executor.local", sh(`sleep ${first}; true`, { timeout_seconds: 400 })),
    kernel.call("executor.local", sh(`echo begun; sleep ${second}`, { timeout_seconds: 50 })),
    kernel.call("executor.local", sh("true", { timeout_seconds: 401 })),
  ]);
  await soon(() => processesWith(first) === 1 && processesWith(second) === 1);
  clock.skip(50_000);
  await soon(() => processesWith(second) === 0);
  process.kill(pidsWith(first)[0]);
  const [long, late, greedy] = await calls;
  expect(long.error).toBeUndefined();
  expect(late.error.code).toBe("TIMEOUT");
  expect((await textsOf(kernel, late))["stdout.txt"]).toBe("begun\n");
  expect(greedy.error).toMatchObject({ code: "LIMIT_EXCEEDED", message: expect.stringContaining("maxTimeoutMs") });
  expect((await kernel.call("executor.local", sh("sleep 100"), { timeoutMs: 500 })).error.code).toBe("TIMEOUT");
});

jailTest("a job is held to its memory_mb", async () => {
  const kernel = await local();
  const command = ["python3", "-c", "import time; held = b'x' * (200 << 20); time.sleep(100)"];
  const result = await kernel.call("executor.local", { job_spec: { command, resources: { memory_mb: 64 } } });
  expect(result.error.code).toBe("MEMORY_LIMIT");
});

jailTest("cancelling a job ends its whole process tree", async () => {
  const kernel = await local();
  const seconds = uniqueSeconds();
  const controller = new AbortController();
  const call = kernel.call("executor.local", sh(`setsid sleep ${seconds} & sleep ${seconds}`), {
    signal: controller.signal,
  });
  await soon(() => processesWith(seconds) === 2);
  controller.abort();
  expect((await call).error.code).toBe("CANCELLED");
  await soon(() => processesWith(seconds) === 0);
});

jailTest(
  "steps side by side each get a fresh workspace, and waiting for a turn does not count as their time",
  async () => {
    const kernel = await local({ limits: { processesPerPlugin: 4 } });
    const members = [1, 2, 3, 4, 5, 6].map((n) => sh(`echo ${n} >>mine; touch ${n}; sleep 0.2; ls; cat mine`));
    const report = await kernel.run(project({ steps: [{ id: "s", capability: "executor.local", for_each: members }] }));
    expect(report.status).toBe("succeeded");
    for (const [at, step] of report.steps.entries()) {
      expect((await textsOf(kernel, step))["stdout.txt"]).toBe(`${at + 1}\nmine\nstderr.txt\nstdout.txt\n${at + 1}\n`);
    }
  },
);

jailTest(
  "a job cannot read the labels, the data folder or the network, even with the labels' folder granted",
  async () => {
    const server = createServer((socket) => socket.destroy()).listen(0, "127.0.0.1");
    onTestFinished(() => void server.close());
    await once(server, "listening");
    const dataDir = join(folder(), "data");
    const home = folder({ "labels.csv": `id,label\n1,${CANARY}\n`, "open.txt": "open" });
    const paths = [join(home, "open.txt"), join(home, "labels.csv"), dataDir];
    const spec = prying(paths, server.address().port);
    const file = project({
      evaluations: holdout({ targets: { labels: paths[1] } }),
      steps: [{ id: "pry", capability: "executor.local", inputs: { job_spec: spec } }],
    });
    const grants = ["system_call", { permission: "file_read", targets: [home, dirname(dataDir)] }];
    const kernel = await open({ dataDir, plugins: [{ ...LOCAL, grants }] });
    const report = await kernel.run(file, { allowPaths: [home] });
    expect(JSON.parse((await textsOf(kernel, report.steps[0]))["stdout.txt"])).toEqual({
      read: [paths[0]],
      network: false,
    });
    // Outside the jail, the same script reaches all of it.
    expect(JSON.parse(execFileSync("/usr/bin/python3", spec.command.slice(1)))).toEqual({ read: paths, network: true });
  },
);

jailTest("the Python example is accepted, and glovebox call runs a job too", async () => {
  const flags = ["--json", "--data-dir", join(folder(), "data"), "--grant", "glovebox.local=system_call"];
  const { json } = await cli([
    "run",
    join(ROOT, "examples/python/contract.yaml"),
    "--allow-path",
    join(ROOT, "examples/penguins"),
    ...flags,
  ]);
  expect(json.status).toBe("succeeded");
  expect(json.metrics.accuracy).toBeGreaterThan(0.9);
  const file = join(folder({ "x.txt": "hello" }), "x.txt");
  const call = await cli([
    "call",
    "executor.local",
    "--input",
    JSON.stringify(sh("grep -q hello in")),
    "--artifact",
    `in=${file}`,
    ...flags,
  ]);
  expect(call.json).toMatchObject({ success: true, observations: { exit_code: 0 } });
});

jailTest("an output that is too large costs a job neither its other files nor its exit status", async () => {
  const kernel = await open({ plugins: [LOCAL], limits: { artifactBytes: 1000 } });
  const job = sh("echo said; head -c 2000 /dev/zero >big; echo kept >small", { outputs: ["big", "small"] });
  const result = await kernel.call("executor.local", job);
  expect(result.error).toMatchObject({ code: "LIMIT_EXCEEDED", message: expect.stringContaining("artifactBytes") });
  expect(result.observations).toEqual({ exit_code: 0 });
  expect(await textsOf(kernel, result)).toEqual({ "stdout.txt": "said\n", "stderr.txt": "", small: "kept\n" });
});
