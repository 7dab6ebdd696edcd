// Warm calls, beside the peers.
import { availableParallelism } from "node:os";

const KiB = 1024;

const OURS = {
  glovebox: { contender: "glovebox", runtime: "isolate" },
  "glovebox worker": { contender: "glovebox", runtime: "worker" },
};
const piscina = { contender: "piscina" };
const comlink = { contender: "comlink" };
const SERVERS = { "MCP stdio": { contender: "mcp" }, workerd: { contender: "workerd" } };
const BESIDE_PISCINA = { ...OURS, piscina };
/** The worker runtime would need a process for each user. */
const SHARED = { glovebox: OURS.glovebox, piscina };
const WITH_PLAIN = { ...BESIDE_PISCINA, "plain Node": { contender: "plain" } };

const row = (name, title, task, entrants, goals = []) => ({
  ...{ name, title, entrants, goals },
  unit: task.lanes ? "calls/s" : "ms",
  task: { trial: "calls.warm", job: "order", ...task },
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
  row("call", "One call at a time", {}, { ...BESIDE_PISCINA, ...SERVERS }, [time(0.5, 0.3)]),
  row("spaced", "Calls 2 ms apart", { gapMs: 2 }, BESIDE_PISCINA, [time(1.25, 1)]),
  row("flight", "64 in flight, one user", FLIGHT, BESIDE_PISCINA, [rate(1.2, 2)]),
  row("users-64", "64 in flight, 64 users in turn", { ...FLIGHT, scopes: 64 }, { ...SHARED, ...SERVERS }, [
    rate(1, 2),
    ...Object.keys(SERVERS).map((against) => ({ ...rate(2, 4), against })),
  ]),
  row("users-1000", "64 in flight, 1,000 users in turn", { ...FLIGHT, scopes: 1_000 }, SHARED, [rate(0.4, 1)]),
  row("one-core", "One call at a time, on one core", { isPinned: true }, SHARED, [time(2, 1)]),
  {
    ...row("idle-cpu", "CPU when idle", { trial: "calls.idle" }, BESIDE_PISCINA, [{ title: "CPU", must: 1 }]),
    ...{ unit: "% of a core", rounds: 3, isCold: true },
  },
  row(
    "http",
    "Over HTTP: 1 KiB of JSON, 64 in flight",
    { job: "json", bytes: KiB, lanes: 64, overTcp: true },
    { glovebox: { contender: "served" }, workerd: SERVERS.workerd },
    [{ ...rate(0.75, 1.5), against: "workerd" }],
  ),
  row("json-100k", "Echo of 100 KiB of JSON", { job: "json", bytes: 100 * KiB }, BESIDE_PISCINA, [time(1.5, 1)]),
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
    BESIDE_PISCINA,
    eachRuntime(rate(0.9)),
  ),
  row("package", "An npm package: marked renders 7 KiB", { job: "markdown" }, WITH_PLAIN),
  row("ctx", "100 ctx calls back to the caller", { job: "lookups" }, { ...OURS, comlink }, [
    { ...time(1, 0.5), of: "glovebox worker", against: "comlink" },
  ]),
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
