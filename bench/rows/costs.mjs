// Starting, storing and standing idle, beside the least that each could cost.
const MiB = 1024 * 1024;

const node = { trial: "floors.bareNode" };
const worker = { runtime: "worker" };

const manyArtifacts = (name, title, task) => ({
  ...{ name, title, unit: "ms" },
  task: { trial: "store.useArtifacts", ...task },
  entrants: {
    "100,000 stored": { count: 100_000, quickCount: 1_000 },
    "1,000 stored": { count: 1_000, quickCount: 200 },
  },
  goals: [{ title: "time", of: "100,000 stored", against: "1,000 stored", must: 2 }],
});

export const COSTS = [
  {
    name: "new-scope",
    title: "First call in a new scope",
    unit: "ms",
    task: { trial: "starts.newScope", job: "echo", gapMs: 10 },
    entrants: { glovebox: {}, "glovebox worker": worker, "bare isolate": { trial: "floors.bareIsolate" } },
    goals: [{ title: "time", against: "bare isolate", must: 2, aim: 0.5 }],
  },
  {
    name: "new-worker-scope",
    title: "A worker's first call in a new scope, spare ready",
    unit: "ms",
    length: 2,
    task: { trial: "starts.newProcess", job: "echo" },
    entrants: { "glovebox worker": worker, "node -e 0": node },
    goals: [{ title: "time", of: "glovebox worker", against: "node -e 0", must: 0.5, aim: 0.2 }],
  },
  {
    name: "cold-plugin",
    title: "First call to a bundled plugin, spare ready",
    unit: "ms",
    length: 2,
    task: { trial: "starts.coldPlugin", job: "echo" },
    entrants: { glovebox: {}, "glovebox worker": worker, "node -e 0": node },
    goals: [{ title: "time", against: "node -e 0", must: 0.25, aim: 0.05 }],
  },
  {
    name: "nested-call",
    title: "A call with 1 KiB, made by a plugin",
    unit: "ms",
    task: { trial: "composing.calls", count: 100, each: true, warmUps: 200 },
    entrants: { nested: { way: "nested" }, direct: { way: "direct" } },
    goals: [{ title: "time", of: "nested", against: "direct", must: 1.5 }],
  },
  {
    name: "script",
    title: "A warm script that makes two calls",
    unit: "ms",
    length: 2,
    task: { trial: "composing.calls", count: 2, warmUps: 200 },
    entrants: { script: { way: "script" }, "the calls": { way: "direct" } },
    goals: [{ title: "time added", of: "script", against: "the calls", isDifference: true, must: 10 }],
  },
  {
    name: "read-artifact",
    title: "A plugin reads a 64 MiB artifact",
    unit: "ms",
    task: { trial: "store.readArtifact", job: "read", bytes: 64 * MiB, quickBytes: 2 * MiB },
    entrants: {
      glovebox: {},
      "glovebox, streamed": { streams: true },
      "glovebox worker": worker,
      "SHA-256": { trial: "floors.sha256" },
    },
    goals: Object.entries({ glovebox: 0.5, "glovebox, streamed": 0.35 }).map(([of, must]) => ({
      ...{ title: "speed", of, against: "SHA-256", isSpeed: true, isFloor: true },
      ...{ must, aim: 0.7 },
    })),
  },
  {
    name: "predictions",
    title: "Scoring 1,000,000 predicted classes",
    ...{ unit: "ms", rounds: 3, isCold: true },
    task: { trial: "predictions.evaluator", rows: 1_000_000, quickRows: 10_000 },
    entrants: { glovebox: {}, "pandas with scikit-learn": { trial: "predictions.pandas" } },
    goals: [{ title: "time", against: "pandas with scikit-learn", must: 0.25, aim: 0.1 }],
  },
  {
    name: "store-file",
    title: "Storing a 1 GiB file from the CLI",
    ...{ unit: "MiB", rounds: 1, isCold: true },
    task: { trial: "commands.storeFile", job: "record", bytes: 1024 * MiB, quickBytes: 8 * MiB },
    entrants: { glovebox: {} },
    goals: [{ title: "kernel's peak", must: 200 }],
  },
  {
    name: "idle-scope",
    title: "An idle scope",
    ...{ unit: "MiB", rounds: 3, isCold: true },
    task: { trial: "starts.idleScope", job: "echo" },
    entrants: { glovebox: {} },
    goals: [{ title: "private memory", must: 3, aim: 1.5 }],
  },
  {
    name: "idle-process",
    title: "An idle plugin process",
    ...{ unit: "MiB", rounds: 1, isCold: true },
    task: { trial: "starts.idleProcess", job: "echo" },
    entrants: { glovebox: {}, "glovebox worker": worker },
    goals: [{ title: "private memory", must: 25, aim: 15 }],
  },
  {
    name: "many-plugins",
    title: "Kernel.open and one call, with many plugins",
    unit: "ms",
    length: 2,
    task: { trial: "store.openAndCall", job: "echo" },
    entrants: { "1,000 installed": { count: 1_000, quickCount: 5 }, "10 installed": { count: 10, quickCount: 2 } },
    goals: [{ title: "time", of: "1,000 installed", against: "10 installed", must: 2 }],
  },
  {
    name: "many-tenants",
    title: "Kernel.open and one tenant's call, with many tenants",
    unit: "ms",
    length: 2,
    task: { trial: "store.openAndCallTenant", job: "echo" },
    entrants: { "10,000 tenants": { count: 10_000, quickCount: 20 }, "10 tenants": { count: 10, quickCount: 2 } },
    goals: [{ title: "time", of: "10,000 tenants", against: "10 tenants", must: 2 }],
  },
  manyArtifacts("many-artifacts-put", "Storing an artifact in a full store", {}),
  manyArtifacts("many-artifacts-list", "Listing a scope's 100 artifacts in a full store", { lists: true }),
  {
    name: "cli",
    title: "glovebox call, the second time",
    unit: "ms",
    length: 2,
    task: { trial: "commands.wholeCall", job: "echo" },
    entrants: { glovebox: {}, "node -e 0": node },
    goals: [{ title: "time", against: "node -e 0", must: 3.5, aim: 2.5 }],
  },
];
