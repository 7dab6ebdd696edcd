// Many users and many plugins on one kernel. bench/neighbours has the figures for the same cases.
import { readFileSync } from "node:fs";
import { expect, onTestFinished } from "vitest";
import { MiB } from "../../src/limits.ts";
import { HOLDING, instanceOf, processesOf, subject, subjectFolder } from "../containment/support.ts";
import { jailTest } from "../support/jail.ts";
import { open } from "../support/kernel.ts";

const LONG_MS = 900_000;
/** However slow the machine, nothing is late and nothing has been idle for long. */
const UNHURRIED = { timeoutMs: 600_000, idleProcessMs: LONG_MS };
const names = (length: number, prefix: string) => Array.from({ length }, (_, n) => `${prefix}${n}`);
const errorsOf = (results) => results.flatMap(({ error }) => error ?? []);

/** The most that the plugin processes held together, by Linux's own count. */
function peakMb() {
  let peak = 0;
  const pids = new Set<number>();
  const heldBy = (pid: number) => {
    try {
      return 1024 * Number(/RssAnon:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1] ?? 0);
    } catch {
      return 0;
    }
  };
  const timer = setInterval(() => {
    for (const { confined } of processesOf()) pids.add(confined.root()?.pid);
    peak = Math.max(
      peak,
      [...pids].reduce((sum, pid) => sum + heldBy(pid), 0),
    );
  }, 10);
  onTestFinished(() => clearInterval(timer));
  return () => peak / MiB;
}

jailTest(
  "20 users of a worker plugin all stay warm",
  async () => {
    const { call } = await subject("worker", {}, { kernel: { limits: { ...UNHURRIED, totalMemoryMb: 2048 } } });
    const round = () => Promise.all(names(20, "u").map((userId) => instanceOf(call("ping", { userId }))));
    const first = await round();
    for (let again = 0; again < 3; again++) expect(await round()).toEqual(first);
  },
  LONG_MS,
);

jailTest(
  "200 plugins that are called in turn all stay warm",
  async () => {
    const ids = names(200, "p");
    const kernel = await open({
      plugins: ids.map((id) => subjectFolder(id)),
      limits: { ...UNHURRIED, totalMemoryMb: 8192 },
    });
    const rounds = [[], []];
    for (const round of rounds) for (const id of ids) round.push(await instanceOf(kernel.call(`${id}.ping`)));
    expect(rounds[1]).toEqual(rounds[0]);
  },
  LONG_MS,
);

for (const runtime of ["isolate", "worker"]) {
  jailTest(
    `200 tenants of a ${runtime} plugin each make one SQL call at once: each is served or told of overload`,
    async () => {
      const query = 'return { observations: (await ctx.db.query("SELECT ? AS who", [ctx.userId]))[0] };';
      const more = { permissions: ["database_access"], kernel: { safeMode: false, limits: { totalMemoryMb: 4096 } } };
      const { call } = await subject(runtime, { query }, more);
      const users = names(200, "u");
      const results = await Promise.all(users.map((userId) => call("query", { userId })));
      const served = results.filter(({ observations }, n) => observations.who === users[n]);
      const refused = errorsOf(results).filter(({ message }) => /overloaded/.test(message));
      expect(errorsOf(results)).toEqual(refused);
      expect(served.length + refused.length).toBe(200);
      expect(served.length).toBeGreaterThan(0);
    },
    LONG_MS,
  );
}

jailTest(
  "24 plugins that hold 200 MiB each are all served within 1 GiB",
  async () => {
    const ids = names(24, "p");
    const plugins = ids.map((id) => subjectFolder(id, HOLDING));
    const kernel = await open({ plugins, limits: { ...UNHURRIED, totalMemoryMb: 1024 } });
    const peak = peakMb();
    expect(errorsOf(await Promise.all(ids.map((id) => kernel.call(`${id}.keep`, { mb: 200 }))))).toEqual([]);
    expect(peak()).toBeGreaterThan(400);
    // The watch looks every 10 ms, and in that time a process can take a little more.
    expect(peak()).toBeLessThan(1024 + 128);
  },
  LONG_MS,
);

jailTest(
  "one user's three sessions of a plugin that asks for 2 GiB take turns, and leave room for another user",
  async () => {
    const more = { limits: { memory_mb: 2048 }, kernel: { limits: { ...UNHURRIED, totalMemoryMb: 2560 } } };
    const { call } = await subject("worker", HOLDING, more);
    const peak = peakMb();
    const sessions = Promise.all(
      names(3, "s").map((sessionId) => call("keep", { userId: "eve", sessionId }, { mb: 1500 })),
    );
    const first = await Promise.race([
      sessions.then(() => "eve"),
      instanceOf(call("ping", { userId: "ann" })).then(() => "ann"),
    ]);
    expect([first, errorsOf(await sessions)]).toEqual(["ann", []]);
    expect(peak()).toBeGreaterThan(1500);
    expect(peak()).toBeLessThan(2560 + 128);
  },
  LONG_MS,
);
