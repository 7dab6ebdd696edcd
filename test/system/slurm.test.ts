// Against Debian's Slurm. See slurm/cluster.ts.

import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync, realpathSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { jobFolders, processesWith, prying, sh, textsOf, uniqueSeconds } from "../executors/support.ts";
import { runner, virtualenv } from "../python-host/support.ts";
import { CANARY, driver, GUESSER, holdout, part, project, score } from "../runs/support.ts";
import { folder } from "../support/files.ts";
import { walls } from "../support/jail.ts";
import { cli, open } from "../support/kernel.ts";
import { startCluster } from "./slurm/cluster.ts";

const SLURM = { id: "glovebox.slurm", grants: ["system_call"], unjailed: true };
const FLAGS = ["--json", "--grant", "glovebox.slurm=system_call", "--unjailed", "glovebox.slurm"];
const SLURMCTLD_PORT = 6817;
/** It runs until the test puts the file `go` in its workspace. */
const GATED = sh("echo begun; touch begun; until [ -e go ]; do sleep 0.1; done; echo 42 >answer", {
  outputs: ["answer"],
});
const jobStep = (inputs) => ({ steps: [{ id: "job", capability: "executor.slurm", inputs }] });

let cluster: Awaited<ReturnType<typeof startCluster>>;
const useCluster = (options) => {
  beforeAll(async () => {
    cluster = await startCluster(options);
    for (const [name, value] of Object.entries(cluster.env)) vi.stubEnv(name, value);
  });
  afterAll(async () => {
    vi.unstubAllEnvs();
    await cluster?.stop();
  });
};
const slurm = (options = {}) => open({ plugins: [SLURM], ...options });
const lastJob = () => cluster.submitted().at(-1);

/** Waits until a `GATED` job runs, and gives the function that lets it end. */
async function begun(dataDir) {
  const home = await cluster.until(() => jobFolders(dataDir).find((each) => existsSync(join(each, "files/begun"))));
  return () => writeFileSync(join(home, "files/go"), "");
}

/** Starts a run of one gated job in a process of its own, and kills that process once the job runs. */
async function killedInMidJob({ beforeStoring }) {
  const dataDir = join(folder(), "data");
  const before = cluster.submitted().length;
  if (beforeStoring) writeFileSync(cluster.stall, "");
  onTestFinished(() => rmSync(cluster.stall, { force: true }));
  const first = driver(["run", project(jobStep(GATED)), "--data-dir", dataDir, ...FLAGS]);
  const runId = await first.runId();
  const release = await begun(dataDir);
  if (!beforeStoring) await first.said(/Slurm job \d+/);
  await first.kill();
  rmSync(cluster.stall, { force: true });
  const kernel = await open({ dataDir });
  expect((await kernel.runs.show(runId)).status).toBe("interrupted");
  return { kernel, runId, release, submissions: () => cluster.submitted().length - before };
}

describe("a cluster", () => {
  useCluster();

  test("a job succeeds, with its inputs, outputs and resources, in a jobs folder that is a link", async () => {
    const kernel = await slurm();
    const shared = folder();
    symlinkSync(shared, join(kernel.dataDir, "jobs"));
    const { id } = await kernel.artifacts.put({ name: "a", content: "abc\n" });
    const spec = { outputs: ["out"], timeout_seconds: 100, resources: { cpus: 2, memory_mb: 300 } };
    const result = await kernel.call("executor.slurm", sh("rev in >out; echo o; echo e >&2", spec), {
      artifacts: { in: id },
    });
    expect(result.error).toBeUndefined();
    expect(result.observations).toEqual({ exit_code: 0, job_id: lastJob() });
    expect(await textsOf(kernel, result)).toEqual({ "stdout.txt": "o\n", "stderr.txt": "e\n", out: "cba\n" });
    const shown = await cluster.run("scontrol", "show", "job", `${lastJob()}`);
    for (const word of ["JobState=COMPLETED", "NumCPUs=2", "MinMemoryNode=300M", "TimeLimit=00:03:00"])
      expect(shown).toContain(word);
    expect([readdirSync(shared).length, jobFolders(kernel.dataDir)]).toEqual([1, []]);
  });

  test("a job's failure keeps its exit status and what it printed, from the command line too", async () => {
    const input = JSON.stringify(sh("echo broken >&2; exit 7"));
    const { status, json } = await cli(["call", "executor.slurm", "--input", input, "--data-dir", folder(), ...FLAGS]);
    expect([status, json.observations.exit_code, json.error.plugin_code]).toEqual([1, 7, "JOB_FAILED"]);
    expect(json.error.message).toContain("broken");
    expect(await cluster.stateOf(lastJob())).toBe("FAILED");
  });

  test("it needs both its grant and to be unjailed, and passes on what sbatch refuses", async () => {
    const before = cluster.submitted();
    const errorWith = async (entry, spec) =>
      (await (await open({ plugins: [{ ...SLURM, ...entry }] })).call("executor.slurm", sh("true", spec))).error;
    expect((await errorWith({ grants: [] })).message).toContain("plugins grant glovebox.slurm system_call");
    expect((await errorWith({ unjailed: false })).message).toContain("plugins unjail glovebox.slurm");
    expect((await errorWith({}, { resources: { memory_mb: 1e6 } })).message).toMatch(/sbatch failed.*Memory/s);
    expect((await errorWith({ config: { custom: { sbatch: ["--partition=none"] } } })).message).toMatch(
      /invalid partition/i,
    );
    expect(cluster.submitted()).toEqual(before);
  });

  test("a job is stopped at its timeout_seconds, with all that it started", async () => {
    const kernel = await slurm();
    const seconds = uniqueSeconds();
    const result = await kernel.call(
      "executor.slurm",
      sh(`echo begun; setsid sleep ${seconds} & sleep ${seconds}`, { timeout_seconds: 2 }),
    );
    expect(result.error.code).toBe("TIMEOUT");
    expect((await textsOf(kernel, result))["stdout.txt"]).toBe("begun\n");
    await cluster.until(() => processesWith(seconds) === 0);
  });

  test("a job that overfills its workspace is stopped, and its folder is erased", async () => {
    const kernel = await slurm({ limits: { workspaceFiles: 20 } });
    const { error } = await kernel.call("executor.slurm", sh("touch $(seq 30); sleep 600"));
    expect(error).toMatchObject({ code: "LIMIT_EXCEEDED", message: expect.stringContaining("workspaceFiles") });
    await cluster.reaches(lastJob(), "FAILED");
    expect(jobFolders(kernel.dataDir)).toEqual([]);
  });

  test.each(["stored", "lost"])("a resume that cannot reach Slurm waits for a job whose id was %s", async (id) => {
    const { kernel, runId, release, submissions } = await killedInMidJob({ beforeStoring: id === "lost" });
    const squeue = join(cluster.env.PATH.split(":")[0], "squeue");
    const working = readFileSync(squeue);
    onTestFinished(() => writeFileSync(squeue, working));
    writeFileSync(squeue, "#!/bin/sh\necho Unable to contact slurm controller >&2; exit 1\n");
    const onProgress = ({ message }) => {
      if (!message.includes("Unable to contact")) return;
      writeFileSync(squeue, working);
      release();
    };
    expect([(await kernel.runs.resume(runId, { onProgress })).status, submissions()]).toEqual(["succeeded", 1]);
  });

  test("a pending job shows its reason, and one that can never start fails with it and leaves the queue", async () => {
    const kernel = await slurm();
    const partition = (...settings) => cluster.run("scontrol", "update", "PartitionName=main", ...settings);
    onTestFinished(() => partition("State=UP", "MaxTime=UNLIMITED"));
    await partition("State=DOWN");
    const onProgress = (_, message) =>
      message.endsWith("pending (PartitionDown)") && partition("State=UP", "MaxTime=5");
    expect((await kernel.call("executor.slurm", sh("true", { timeout_seconds: 60 }), { onProgress })).success).toBe(
      true,
    );
    const { error } = await kernel.call("executor.slurm", sh("true", { timeout_seconds: 600 }));
    expect(error).toMatchObject({ pluginCode: "JOB_REFUSED", message: expect.stringContaining("PartitionTimeLimit") });
    expect(await cluster.stateOf(lastJob())).toBe("CANCELLED");
  });

  test("a job that is too long for one of its partitions waits for the other", async () => {
    await cluster.run("scontrol", "create", "PartitionName=short", "Nodes=node", "MaxTime=5");
    const main = (state) => cluster.run("scontrol", "update", "PartitionName=main", `State=${state}`);
    onTestFinished(async () => {
      await main("UP");
      await cluster.run("scontrol", "delete", "PartitionName=short");
    });
    await main("DOWN");
    const kernel = await slurm({ plugins: [{ ...SLURM, config: { custom: { sbatch: ["--partition=main,short"] } } }] });
    let sightings = 0;
    const onProgress = (_, message) => message.endsWith("(PartitionTimeLimit)") && ++sightings === 2 && main("UP");
    const { error } = await kernel.call("executor.slurm", sh("true", { timeout_seconds: 600 }), { onProgress });
    expect([error, sightings >= 2]).toEqual([undefined, true]);
  });

  test("time in which a job is suspended does not count against it", async () => {
    const kernel = await slurm();
    const call = kernel.call("executor.slurm", { job_spec: { ...GATED.job_spec, timeout_seconds: 12 } });
    const release = await begun(kernel.dataDir);
    await cluster.run("scontrol", "suspend", `${lastJob()}`);
    await sleep(14_000);
    await cluster.run("scontrol", "resume", `${lastJob()}`);
    // Long enough for the script to look at the time again.
    await sleep(2_500);
    release();
    expect((await call).error).toBeUndefined();
  });

  test("a job has Slurm's own limit on open files, and knows its user and localhost", async () => {
    const kernel = await slurm();
    const bare = folder();
    const id = await cluster.run(
      "sbatch",
      "--parsable",
      "--propagate=NONE",
      `--output=${bare}/said`,
      "--wrap=ulimit -n",
    );
    await cluster.reaches(id, "COMPLETED");
    const limit = readFileSync(`${bare}/said`, "utf8");
    expect(Number(limit)).toBeGreaterThan(1024);
    const result = await kernel.call("executor.slurm", sh("ulimit -n; whoami; getent hosts localhost >/dev/null"));
    expect([result.error, (await textsOf(kernel, result))["stdout.txt"]]).toEqual([undefined, `${limit}nobody\n`]);
  });

  test("a job that --clusters sends elsewhere is followed there, and cancelled there", async () => {
    const other = await startCluster();
    onTestFinished(() => other.stop());
    onTestFinished(cluster.joinTo("other", other));
    const kernel = await slurm({ plugins: [{ ...SLURM, config: { custom: { sbatch: ["--clusters=other"] } } }] });
    const before = cluster.submitted();
    const controller = new AbortController();
    const said = [];
    const onProgress = (_, message) => said.push(message) && message.endsWith("running") && controller.abort();
    const { error } = await kernel.call("executor.slurm", GATED, { signal: controller.signal, onProgress });
    expect([error.code, cluster.submitted(), said.at(-1)]).toEqual(["CANCELLED", before, "Slurm job 1: running"]);
    await other.reaches(1, "CANCELLED");
    expect((await kernel.call("executor.slurm", sh("true"))).observations).toEqual({ exit_code: 0, job_id: 2 });
  });

  test("runs cancel fails with scancel's words when that fails", async () => {
    const { kernel, runId } = await killedInMidJob({ beforeStoring: false });
    const scancel = join(cluster.env.PATH.split(":")[0], "scancel");
    const working = readFileSync(scancel);
    onTestFinished(() => writeFileSync(scancel, working));
    writeFileSync(scancel, "#!/bin/sh\necho Unable to contact slurm controller >&2; exit 1\n");
    const { status, stderr } = await cli(["runs", "cancel", runId, "--data-dir", kernel.dataDir]);
    expect([status, (await kernel.runs.show(runId)).status]).toEqual([1, "cancelled"]);
    expect(stderr).toMatch(/could not be cancelled.*Unable to contact/s);
  });

  test("Slurm's own time limit is a TIMEOUT too", async () => {
    const kernel = await slurm();
    const call = kernel.call("executor.slurm", GATED);
    await begun(kernel.dataDir);
    await cluster.run("scontrol", "update", `JobId=${lastJob()}`, "EndTime=now+1");
    expect((await call).error.code).toBe("TIMEOUT");
    expect(await cluster.stateOf(lastJob())).toBe("TIMEOUT");
  });

  test("cancelling a call cancels its job and its whole tree, and a job cancelled in Slurm fails its call", async () => {
    const kernel = await slurm();
    const seconds = uniqueSeconds();
    const controller = new AbortController();
    const call = kernel.call("executor.slurm", sh(`setsid sleep ${seconds} & sleep ${seconds}`), {
      signal: controller.signal,
    });
    await cluster.until(() => processesWith(seconds) === 2);
    controller.abort();
    expect((await call).error.code).toBe("CANCELLED");
    await cluster.reaches(lastJob(), "CANCELLED");
    await cluster.until(() => processesWith(seconds) === 0);

    const other = kernel.call("executor.slurm", GATED);
    await begun(kernel.dataDir);
    await cluster.run("scancel", `${lastJob()}`);
    expect((await other).error).toMatchObject({
      pluginCode: "JOB_LOST",
      message: expect.stringContaining("cancelled"),
    });
  });

  test("a pause leaves the job running, and a resume picks it up", async () => {
    const kernel = await slurm();
    const pause = new AbortController();
    const running = kernel.run(project(jobStep(GATED)), { pauseSignal: pause.signal });
    const release = await begun(kernel.dataDir);
    pause.abort();
    const { runId, status } = await running;
    const id = lastJob();
    expect([status, await cluster.stateOf(id)]).toEqual(["paused", "RUNNING"]);
    release();
    const report = await kernel.runs.resume(runId);
    expect([report.status, report.steps[0].observations.job_id, lastJob()]).toEqual(["succeeded", id, id]);
  });

  test.each(["library", "command line"])("cancelling an interrupted run from the %s ends its job", async (how) => {
    const { kernel, runId } = await killedInMidJob({ beforeStoring: how === "library" });
    expect(await cluster.stateOf(lastJob())).toBe("RUNNING");
    if (how === "library") await kernel.runs.cancel(runId);
    else expect((await cli(["runs", "cancel", runId, "--data-dir", kernel.dataDir])).status).toBe(0);
    await cluster.until(async () => /CANCELLED|FAILED/.test(await cluster.stateOf(lastJob())));
    expect(await cluster.stateOf(lastJob())).toBe("CANCELLED");
  });

  test("cancelling a paused run from the command line takes its job off the queue", async () => {
    await cluster.run("scontrol", "update", "PartitionName=main", "State=DOWN");
    onTestFinished(() => cluster.run("scontrol", "update", "PartitionName=main", "State=UP"));
    const dataDir = join(folder(), "data");
    const first = driver(["run", project(jobStep(GATED)), "--data-dir", dataDir, ...FLAGS]);
    const runId = await first.runId();
    await first.said(/Slurm job \d+/);
    await first.kill("SIGINT");
    expect(await cluster.stateOf(lastJob())).toBe("PENDING");
    expect((await cli(["runs", "cancel", runId, "--data-dir", dataDir])).status).toBe(0);
    expect(await cluster.stateOf(lastJob())).toBe("CANCELLED");
  });

  test.each([
    ["in mid-job", false],
    ["between submitting and storing", true],
  ])("a kernel killed %s picks the same job up, with no second submission", async (_, beforeStoring) => {
    const { kernel, runId, release, submissions } = await killedInMidJob({ beforeStoring });
    const report = await kernel.runs.resume(runId, { onProgress: ({ message }) => message && release() });
    expect([report.status, submissions(), report.steps[0].observations.job_id]).toEqual(["succeeded", 1, lastJob()]);
    expect(await textsOf(kernel, report.steps[0])).toMatchObject({ "stdout.txt": "begun\n", answer: "42\n" });
  });

  test("no word of a job spec is read by a shell or by sbatch, and a job inherits no environment", async () => {
    const kernel = await slurm();
    const words = ["$(echo a)", "'; echo b; '", "--partition=none", "\n#SBATCH --hold\n", "", "*"];
    const printed = await kernel.call("executor.slurm", { job_spec: { command: ["printf", "%s|", ...words] } });
    expect((await textsOf(kernel, printed))["stdout.txt"]).toBe(`${words.join("|")}|`);
    const env = await kernel.call("executor.slurm", {
      job_spec: { command: ["env"], env: { SBATCH_PARTITION: "$HOME" } },
    });
    const lines = (await textsOf(kernel, env))["stdout.txt"].trim().split("\n");
    expect(lines.map((line) => line.split("=")[0]).sort()).toEqual([
      "HOME",
      "LANG",
      "LOGNAME",
      "PATH",
      "SBATCH_PARTITION",
      "TMPDIR",
      "USER",
    ]);
    expect(lines).toContain("SBATCH_PARTITION=$HOME");
  });

  test("a job is jailed on its node: no labels, no data folder, no network, and no output through a link", async () => {
    const dataDir = join(folder(), "data");
    const home = folder({ "labels.csv": `id,label\n1,${CANARY}\n`, "open.txt": "open" });
    const paths = [join(home, "open.txt"), join(home, "labels.csv"), dataDir];
    const spec = prying(paths, SLURMCTLD_PORT);
    const grants = ["system_call", { permission: "file_read", targets: [home, dirname(dataDir)] }];
    const kernel = await open({ dataDir, plugins: [{ ...SLURM, grants }] });
    const file = project({ evaluations: holdout({ targets: { labels: paths[1] } }), ...jobStep({ job_spec: spec }) });
    const report = await kernel.run(file, { allowPaths: [home] });
    expect(JSON.parse((await textsOf(kernel, report.steps[0]))["stdout.txt"])).toEqual({
      read: [paths[0]],
      network: false,
    });
    const linked = await kernel.call("executor.slurm", sh(`ln -s ${paths[1]} out`, { outputs: ["out"] }));
    expect(linked.error.pluginCode).toBe("OUTPUT_REFUSED");

    // Submitted by hand, the same script reaches all of it.
    const bare = folder({ "pry.py": `#!/usr/bin/python3\n${spec.command[2]}` });
    const id = await cluster.run(
      "sbatch",
      "--parsable",
      `--output=${bare}/said`,
      `${bare}/pry.py`,
      ...spec.command.slice(3),
    );
    await cluster.reaches(id, "COMPLETED");
    expect(JSON.parse(readFileSync(`${bare}/said`, "utf8"))).toEqual({ read: paths, network: true });
  });

  test("a 20-way sweep of plugin steps gives what it gives at home, is scored at home, and stages no private byte", async () => {
    const kernel = await slurm();
    const members = Array.from({ length: 20 }, (_, at) => ({ right: at % 4 }));
    const contract = (placing) => ({
      evaluations: holdout({ max_calls: 20, best: { metric: "accuracy", goal: "max" } }),
      steps: [{ id: "guess", capability: "guess", for_each: members, ...placing }, score("guess/p.csv")],
    });
    const before = cluster.submitted().length;
    const staged = new Map();
    const look = () => {
      for (const home of jobFolders(kernel.dataDir).filter((each) => !staged.has(each))) {
        if (!existsSync(join(home, "control/launch")) || existsSync(join(home, "control/started"))) continue;
        const files = readdirSync(home, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
        staged.set(home, files.map(({ parentPath, name }) => readFileSync(join(parentPath, name), "latin1")).join());
      }
    };
    // No job starts until all twenty have been looked at.
    await cluster.run("scontrol", "update", "PartitionName=main", "State=DOWN");
    const running = kernel.run(project(contract({ executor: "executor.slurm" }), [GUESSER]));
    await cluster.until(() => cluster.submitted().length === before + 20).finally(look);
    await cluster.run("scontrol", "update", "PartitionName=main", "State=UP");
    const placed = await running;
    expect([placed.error, placed.metrics.accuracy, cluster.submitted().length - before]).toEqual([undefined, 0.75, 20]);
    expect(staged.size).toBe(20);
    for (const bytes of staged.values())
      expect([bytes.includes('"right"'), bytes.includes(CANARY)]).toEqual([true, false]);

    const atHome = await kernel.run(project(contract({}), [GUESSER]));
    const outputs = ({ steps }) =>
      steps
        .filter(({ id }) => id.startsWith("guess"))
        .map(({ metrics, artifacts: [{ sha256, producer, mediaType }] }) => [metrics, sha256, producer, mediaType]);
    expect(outputs(placed)).toEqual(outputs(atHome));
  });

  const RICH = part(
    "rich",
    {
      make: {
        artifact_inputs: { table: {} },
        artifact_outputs: ["model"],
        body: `console.log("making");
          const refusal = await ctx.files.list().catch((error) => error.code);
          return { observations: { refusal, someKey: ctx.resolvedArtifacts.table.name }, resourceUsage: { rowsSeen: 2 }, artifacts: [
            { name: "m", kind: "model", metadata: { someKey: 1 }, content: await ctx.resolvedArtifacts.table.text() },
            { name: "n", parentNames: ["m"], content: "" }] };`,
      },
      fail: `throw Object.assign(new Error("no good"), { code: "MINE" });`,
    },
    { permissions: ["file_read"] },
  );
  const MAKE = { id: "s", capability: "make", artifacts: { table: "table" }, executor: "executor.slurm" };
  const placing = (step) => project({ artifacts: { table: "t.csv" }, steps: [step] }, [RICH], { "t.csv": "a,b" });

  test("a placed step has its artifacts and no grants, and its result, lineage, logs and failure come home", async () => {
    const kernel = await slurm();
    const [step] = (await kernel.run(placing(MAKE), { plugins: [{ id: "rich", grants: ["file_read"] }] })).steps;
    expect(step.error).toBeUndefined();
    expect(step).toMatchObject({
      observations: { refusal: "PERMISSION_DENIED", someKey: "t.csv" },
      resourceUsage: { rowsSeen: 2 },
    });
    const [model, note] = step.artifacts;
    expect(model).toMatchObject({
      kind: "model",
      metadata: { someKey: 1 },
      sha256: createHash("sha256").update("a,b").digest("hex"),
    });
    expect(note.parents.toSorted()).toEqual([model.id, ...model.parents].sort());
    expect(step.logs).toMatchObject([{ plugin: "rich", message: "making" }]);
    const failed = await kernel.run(placing({ id: "s", capability: "fail", executor: "executor.slurm" }));
    expect(failed.steps[0].error).toMatchObject({ code: "PLUGIN_THREW", pluginCode: "MINE" });
  });

  test("a placed Python step runs in the environment that the kernel at home has for it", async () => {
    const kernel = await slurm();
    const { dir } = virtualenv({ kit: { files: { "kit.py": "" } } });
    const inputs = { code: "import kit; result = [sys.prefix, os.getpid()]" };
    const steps = [{ id: "s", capability: "py.run", inputs, executor: "executor.slurm" }];
    const plugins = [{ path: runner("py", { dependencies: ["pypi:kit"] }), python: dir }];
    const before = cluster.submitted().length;
    const [step] = (await kernel.run(project({ steps }, []), { plugins })).steps;
    expect([step.error, step.observations.result]).toEqual([undefined, [dir, 1]]);
    expect(cluster.submitted().length).toBe(before + 1);
  });

  test("a placed step's store is open only on its node's own disk, and is gone once the job is cancelled", async () => {
    const kernel = await slurm();
    const waiter = part("waiter", { wait: "await new Promise((resolve) => setTimeout(resolve, 25_000));" });
    const controller = new AbortController();
    const steps = [{ id: "s", capability: "wait", executor: "executor.slurm" }];
    const running = kernel.run(project({ steps }, [waiter]), { signal: controller.signal });
    const noted = () =>
      jobFolders(kernel.dataDir)
        .map((home) => join(home, "control/local"))
        .find(existsSync);
    const local = await cluster.until(() => noted() && readFileSync(noted(), "utf8"));
    await cluster.until(() => existsSync(join(local, "store.db-wal")));
    const shared = readdirSync(join(kernel.dataDir, "jobs"), { recursive: true });
    expect(shared.filter((name) => /-(wal|shm)$/.test(name))).toEqual([]);
    controller.abort();
    await running;
    await cluster.until(() => !existsSync(local));
  });

  test.each([
    [
      "an undeclared metric",
      (home) => edit(join(home, "control/stdout.txt"), '"metrics":{}', '"metrics":{"accuracy":1}'),
      /not declared/,
    ],
    [
      "changed bytes",
      (home) => edit(join(home, "files/data/content", createHash("sha256").update("a,b").digest("hex")), "a", "b"),
      /damaged/,
    ],
  ])("a placed step that comes back with %s is refused at home", async (_, change, message) => {
    const kernel = await slurm();
    const pause = new AbortController();
    const onProgress = (progress) => progress.message && pause.abort();
    const { runId, status } = await kernel.run(placing(MAKE), { pauseSignal: pause.signal, onProgress });
    expect(status).toBe("paused");
    await cluster.reaches(lastJob(), "COMPLETED");
    change(jobFolders(kernel.dataDir)[0]);
    const [step] = (await kernel.runs.resume(runId)).steps;
    expect(step).toMatchObject({
      artifacts: [],
      error: { code: "INVALID_RESULT", message: expect.stringMatching(message) },
    });
  });
});

function edit(file, from, to) {
  const text = readFileSync(file, "utf8");
  rmSync(file);
  writeFileSync(file, text.replace(from, to));
}

describe("a cluster that soon forgets its jobs", () => {
  useCluster({ forgetAfter: 2 });

  test("a job that Slurm has forgotten still gives its outcome, and is not submitted again", async () => {
    const stored = await killedInMidJob({ beforeStoring: false });
    const unstored = await killedInMidJob({ beforeStoring: true });
    for (const { release } of [stored, unstored]) release();
    for (const id of cluster.submitted()) await cluster.reaches(id, "");
    for (const { kernel, runId } of [stored, unstored]) {
      const { status, steps } = await kernel.runs.resume(runId);
      expect([status, steps[0].observations.exit_code, (await textsOf(kernel, steps[0])).answer]).toEqual([
        "succeeded",
        0,
        "42\n",
      ]);
    }
    expect(cluster.submitted()).toHaveLength(2);
  });
});

describe("a cluster whose node has no bubblewrap", () => {
  useCluster({ without: [realpathSync(walls.jail.bwrap)] });

  test("neither a program nor a placed step runs there, and the error says why", async () => {
    const kernel = await slurm();
    const mark = join(folder(), "ran");
    const { error } = await kernel.call("executor.slurm", sh(`touch ${mark}`));
    expect(error).toMatchObject({ code: "JAIL_MISSING", message: expect.stringContaining("bubblewrap") });
    expect(existsSync(mark)).toBe(false);
    const step = { id: "s", capability: "guess", inputs: { right: 1 }, executor: "executor.slurm" };
    expect((await kernel.run(project({ steps: [step] }, [GUESSER]))).error.code).toBe("JAIL_MISSING");
  });
});
