import { readdirSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { expect } from "vitest";
import { MiB } from "../../src/limits.ts";
import { HOLDING, killFromOutside, processesOf, subjectFolder } from "../containment/support.ts";
import { jailTest } from "../support/jail.ts";
import { open } from "../support/kernel.ts";

/** `npm run soak` sets this. */
const CALLS = Number(process.env.GLOVEBOX_SOAK_CALLS ?? 30_000);
const SCOPES = 1_000;
const ACTIVE = 50;
const STAGES = 10;
const TOTAL_MB = 1_024;
const NEIGHBOURS = 5;
/** Together they would hold more than the total. */
const HOARDERS = Array.from({ length: 8 }, (_, n) => `hoarder${n}`);
/** A scope makes this many calls, then gives its place to another. Every scope gets at least one turn. */
const TURN = Math.max(1, Math.min(250, Math.floor(CALLS / SCOPES)));
/** Three pipes, two output sockets, the journal, three files for the jail, and the watch's files in /proc. */
const DESCRIPTORS_PER_PROCESS = 12;

// It fails if it meets a second scope, and logs once, so that a line which reaches the caller twice shows.
const echo = {
  input_schema: { n: "integer" },
  body: `if ((globalThis.owner ??= ctx.userId) !== ctx.userId) throw new Error("An instance met two scopes.");
    console.log(inputs.n);
    return { observations: { n: inputs.n, user: ctx.userId } };`,
};

/** An odd call has an effect, which the application counts. Both kinds then stay a while among the attacks. */
const visit = {
  input_schema: { n: "integer" },
  body: `if (inputs.n % 2) await ctx.api("note", inputs.n);
    await sleep(50);
    return { observations: { n: inputs.n, user: ctx.userId } };`,
};

/** What a hostile plugin does, and the errors that it may get for it. */
const ATTACKS = {
  spin: ["for (;;);", "TIMEOUT"],
  hang: ["await never();", "TIMEOUT"],
  bomb: ["for (const kept = []; ; ) kept.push(new Uint8Array(2 ** 20).fill(1));", "MEMORY_LIMIT", "TIMEOUT"],
  logs: ['for (;;) console.log("x".repeat(100));', "TIMEOUT"],
  requests: ["for (;;) await ctx.artifactGraph();", "CANCELLED", "TIMEOUT"],
};

const say = (line: string) => process.stdout.write(`${line}\n`);
const count = (tally, key: string) => tally.set(key, (tally.get(key) ?? 0) + 1);

function measure() {
  setFlagsFromString("--expose-gc");
  runInNewContext("gc")();
  const { heapUsed, external, rss } = process.memoryUsage();
  const mib = (bytes: number) => Math.round(bytes / MiB);
  const descriptors = readdirSync("/dev/fd").length;
  return { heldMiB: mib(heapUsed + external), residentMiB: mib(rss), descriptors, processes: processesOf().length };
}

async function soak() {
  const attacks = Object.fromEntries(Object.entries(ATTACKS).map(([name, [body]]) => [name, body]));
  const hostile = ["isolate", "worker"].map((runtime) =>
    subjectFolder(runtime, attacks, { runtime, limits: { memory_mb: 64 } }),
  );
  const asks = { permissions: ["user_data_access"], api: ["note"], limits: { memory_mb: 64 } };
  const plugins = [
    ...[subjectFolder("calm", { echo }), subjectFolder("victim", { echo }), ...hostile],
    ...[subjectFolder("shared", { ...attacks, visit }, asks), ...HOARDERS.map((id) => subjectFolder(id, HOLDING))],
  ];
  const effects = new Map<number, number>();
  const api = { note: (n) => void count(effects, n) };
  const limits = { idleProcessMs: 5_000, totalMemoryMb: TOTAL_MB };
  const kernel = await open({ plugins, api, limits, safeMode: false });
  const outcomes = new Map<string, number>();
  const faults: string[] = [];
  const runs = new Uint8Array(CALLS);
  const samples = [];
  let made = 0;
  let answered = 0;
  let turns = 0;
  let visits = 0;
  let peakMiB = 0;
  let isKnown = false;

  async function callOnce(userId: string, n: number) {
    const id = Math.floor(n / TURN) % 4 === 3 || n % 16 === 0 ? "victim" : "calm";
    const onLog = ({ message }) => runs[Number(message)]++;
    const { error, observations } = await kernel.call(`${id}.echo`, { n }, { userId, onLog });
    count(outcomes, `${id}: ${error?.code ?? "answered"}`);
    const isRight = error
      ? id === "victim" && error.code === "CRASHED"
      : observations.n === n && observations.user === userId;
    if (!isRight || (!error && runs[n] !== 1)) faults.push(`${id} ${n}: ${JSON.stringify(error ?? observations)}`);
    if (++answered % Math.ceil(CALLS / STAGES) > 0) return;
    samples.push(measure());
    say(`${answered} answered: ${JSON.stringify(samples.at(-1))}`);
  }

  async function caller() {
    while (made < CALLS) {
      const userId = `u${turns++ % SCOPES}`;
      for (let left = TURN; left > 0 && made < CALLS; left--) await callOnce(userId, made++);
    }
  }

  async function attacker(id: string) {
    const names = Object.keys(ATTACKS);
    for (let round = 0; answered < CALLS || round < names.length; round++) {
      const name = names[round % names.length];
      // A new user each time, or the plugin would trip and stop running.
      const { error } = await kernel.call(`${id}.${name}`, {}, { userId: `eve${round}`, timeoutMs: 1_500 });
      count(outcomes, `hostile ${id}: ${error?.code}`);
      if (!ATTACKS[name].includes(error?.code)) faults.push(`${id}.${name}: ${JSON.stringify(error)}`);
      await sleep(500);
    }
  }

  /** Calls the plugin that `badNeighbour` attacks. Only a call with an effect may be lost, and only to a first attack. */
  async function neighbour(userId: string) {
    while (answered < CALLS) {
      const n = visits++;
      const { error, observations } = await kernel.call("shared.visit", { n }, { userId });
      count(outcomes, `neighbour ${n % 2 ? "with" : "without"} an effect: ${error?.code ?? "answered"}`);
      const isRight = error
        ? n % 2 === 1 && error.code === "CRASHED" && !isKnown
        : observations.n === n && observations.user === userId && (effects.get(n) ?? 0) === n % 2;
      if (!isRight) faults.push(`shared ${n}: ${JSON.stringify(error ?? observations)}`);
    }
  }

  async function badNeighbour() {
    const eve = { userId: "eve" };
    for (let round = 0; answered < CALLS || round < 2; round++) {
      const name = round % 2 ? "spin" : "bomb";
      const { error } = await kernel.call(`shared.${name}`, {}, { ...eve, timeoutMs: 1_500 });
      count(outcomes, `bad neighbour: ${error?.code}`);
      if (!ATTACKS[name].includes(error?.code)) faults.push(`shared.${name}: ${JSON.stringify(error)}`);
      // Good calls keep the plugin from tripping for this user.
      for (let good = 0; good < 2; good++) await kernel.call("shared.ping", {}, eve);
      isKnown ||= processesOf("shared").some(({ user }) => user === "user:eve");
    }
  }

  async function hoarder() {
    for (let round = 0; answered < CALLS || round < HOARDERS.length; round++) {
      const { error } = await kernel.call(`${HOARDERS[round % HOARDERS.length]}.keep`, { mb: 150 });
      count(outcomes, `hoarder: ${error?.code ?? "answered"}`);
      if (error) faults.push(`hoarder: ${JSON.stringify(error)}`);
      const growth = processesOf().reduce((sum, { confined }) => sum + (confined.growthBytes() ?? 0), 0);
      peakMiB = Math.max(peakMiB, Math.round(growth / MiB));
      await sleep(250);
    }
  }

  async function killer() {
    while (answered < CALLS) {
      await sleep(Math.random() * 3_000);
      const candidates = processesOf("victim").filter((process) => !process.ending && process.inFlight.lastBegun > 0);
      const target = candidates[Math.floor(Math.random() * candidates.length)];
      if (!target) continue;
      await killFromOutside(target);
      count(outcomes, "processes killed");
    }
  }

  /** With no process left, what remains is the kernel's own. */
  async function atRest() {
    await expect.poll(() => processesOf(), { timeout: 60_000 }).toEqual([]);
    await sleep(1_000);
    return measure();
  }

  await Promise.all(
    ["calm", "victim", "isolate", "worker", "shared", ...HOARDERS].map((id) => kernel.call(`${id}.ping`)),
  );
  // The store takes a lock at the first call of any user, and keeps it.
  await kernel.call("shared.visit", { n: -1 }, { userId: "first" });
  const before = await atRest();
  const startedAt = performance.now();
  await Promise.all([
    ...Array.from({ length: ACTIVE }, caller),
    ...Array.from({ length: NEIGHBOURS }, (_, n) => neighbour(`neighbour${n}`)),
    ...[attacker("isolate"), attacker("worker"), badNeighbour(), hoarder(), killer()],
  ]);
  const seconds = (performance.now() - startedAt) / 1000;
  const after = await atRest();
  say(`${answered} calls over ${Math.min(turns, SCOPES)} scopes in ${seconds.toFixed(0)} s`);
  for (const [name, times] of [...outcomes].sort()) say(`  ${name}: ${times}`);
  say(`Plugin processes grew by at most ${peakMiB} MiB of ${TOTAL_MB}`);
  say(`At rest before: ${JSON.stringify(before)}\nAt rest after:  ${JSON.stringify(after)}`);

  expect(faults.slice(0, 10)).toEqual([]);
  expect(answered).toBe(CALLS);
  expect(runs.findIndex((times) => times > 1)).toBe(-1);
  expect([...effects].filter(([, times]) => times > 1)).toEqual([]);
  expect(outcomes.get("neighbour with an effect: answered")).toBeGreaterThan(0);
  expect(peakMiB).toBeLessThan(TOTAL_MB);
  expect(outcomes.get("processes killed")).toBeGreaterThan(0);
  expect(after.descriptors).toBeLessThanOrEqual(before.descriptors + 2);
  expect(after.heldMiB).toBeLessThan(before.heldMiB + 16);
  // The first stages are the warm-up.
  const warm = samples[2] ?? before;
  for (const { heldMiB, residentMiB, descriptors, processes } of samples.slice(3)) {
    expect(heldMiB).toBeLessThan(warm.heldMiB + 32);
    expect(residentMiB).toBeLessThan(warm.residentMiB + 96);
    expect(descriptors).toBeLessThanOrEqual(before.descriptors + (processes + 1) * DESCRIPTORS_PER_PROCESS);
  }
}

jailTest(
  "among hostile plugins, bad neighbours and random kills, each call gets its own answer, and nothing leaks",
  soak,
  600_000 + 5 * CALLS,
);
