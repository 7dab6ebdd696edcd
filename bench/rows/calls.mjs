// Warm calls, beside the peers.
import { availableParallelism } from "node:os";

const KiB = 1024;

const OURS = {
  glovebox: { contender: "glovebox", runtime: "isolate" },
  "glovebox worker": { contender: "glovebox", runtime: "worker" },
};
const piscina = { contender: "piscina" };
const IN_PROCESS = { comlink: { contender: "comlink" }, "isolated-vm": { contender: "isolated-vm" } };
const ALL = { ...OURS, piscina, ...IN_PROCESS, "MCP stdio": { contender: "mcp" }, workerd: { contender: "workerd" } };
const WITH_DEFAULTS = { ...ALL, "piscina, defaults": { ...piscina, hasDefaults: true } };
const WITH_PLAIN = { ...ALL, "plain Node": { contender: "plain" } };

const row = (name, title, task, entrants, goals = []) => ({
  ...{ name, title, entrants, goals },
  unit: task.lanes ? "calls/s" : "ms",
  task: { trial: "calls.warm", job: "echo", ...task },
  length: task.lanes || task.job === "primes" ? 4 : 1,
  // Code that runs once for a batch of calls reaches its last compiler tier long after the job's own.
  warmRounds: task.drains || task.overTcp ? 3 : 1,
});
const time = (must, aim) => ({ title: "time", against: "piscina", must, aim });
const rate = (must, aim) => ({ title: "rate", against: "piscina", isFloor: true, must, aim });
const eachRuntime = (goal) => Object.keys(OURS).map((of) => ({ ...goal, of }));

const FLIGHT = { lanes: 64, drains: true };
const BUSY_LANES = 2 * availableParallelism();

export const CALLS = [
  row("echo", "Warm echo, back to back", {}, WITH_DEFAULTS, [time(0.6, 0.3)]),
  row("echo-spaced", "Echo, calls 2 ms apart", { gapMs: 2 }, ALL, [time(1.5, 1)]),
  row("echo-pinned", "Echo, pinned to one core", { isPinned: true }, ALL, [time(2, 1)]),
  row("flight", "Echo, 64 in flight, one scope", FLIGHT, WITH_DEFAULTS),
  row("scopes", "Echo, 64 in flight, 64 scopes", { ...FLIGHT, scopes: 64 }, { glovebox: OURS.glovebox, piscina }, [
    rate(1.2, 3),
  ]),
  {
    ...row("idle-cpu", "CPU when idle", { trial: "calls.idle" }, { ...OURS, piscina }, [{ title: "CPU", must: 1 }]),
    ...{ unit: "% of a core", rounds: 3, isCold: true },
  },
  row("json-1k", "Echo of 1 KiB of JSON", { job: "json", bytes: KiB }, ALL),
  row(
    "http",
    "Over HTTP: 1 KiB of JSON, 64 in flight",
    { job: "json", bytes: KiB, lanes: 64, overTcp: true },
    { glovebox: { contender: "served" }, workerd: ALL.workerd },
    [{ ...rate(0.75, 1.5), against: "workerd" }],
  ),
  row("json-100k", "Echo of 100 KiB of JSON", { job: "json", bytes: 100 * KiB }, ALL, [time(1.5, 1)]),
  row("json-1m", "Echo of 1 MiB of JSON", { job: "json", bytes: 1024 * KiB }, ALL),
  row(
    "compute",
    "CPU-bound: counting primes",
    { job: "primes" },
    WITH_PLAIN,
    eachRuntime({ title: "time", against: "plain Node", must: 1.1 }),
  ),
  row(
    "compute-flight",
    "CPU-bound, two calls in flight a core",
    { job: "primes", lanes: BUSY_LANES },
    { ...OURS, piscina },
    eachRuntime(rate(0.9)),
  ),
  row("package", "An npm package: marked renders 7 KiB", { job: "markdown" }, WITH_PLAIN),
  row("ctx", "100 ctx calls back to the caller", { job: "lookups" }, { ...OURS, ...IN_PROCESS }),
  {
    name: "wrapped-call",
    title: "Reading a small file with the filesystem server",
    ...{ unit: "ms", warmRounds: 10 },
    task: { trial: "servers.smallFile" },
    entrants: { glovebox: {}, "bare server": { isBare: true } },
    goals: [{ title: "time", against: "bare server", must: 2 }],
  },
  {
    name: "wrapped-start",
    title: "The first call to the filesystem server",
    unit: "ms",
    task: { trial: "servers.firstCall" },
    entrants: { glovebox: {}, "bare server": { isBare: true } },
    goals: [{ title: "time", against: "bare server", must: 1.25 }],
  },
  ...["http", "https"].map((scheme) => ({
    name: `download-${scheme}`,
    title: `Downloading 128 MiB over ${scheme.toUpperCase()} through the gateway`,
    unit: "ms",
    task: { trial: "download.large", scheme },
    entrants: { glovebox: {}, direct: { isDirect: true } },
    goals: [{ title: "time", against: "direct", must: 2 }],
  })),
];
