// Which process the memory budget lets start. The clock and the sizes are the test's own, except in the last case.
import { expect, onTestFinished, test, vi } from "vitest";
import { MemoryBudget } from "../../host/budget/memory.ts";
import { MiB } from "../../src/limits.ts";
import { jailTest } from "../support/jail.ts";
import { open } from "../support/kernel.ts";
import { subjectFolder } from "./support.ts";

const claim = (kind, more = {}) => ({ kind, plugin: "p", user: "u", limitBytes: 256 * MiB, since: 0, ...more });

function budgetOf(totalMemoryMb: number) {
  let now = 0;
  const clock = vi.spyOn(performance, "now").mockImplementation(() => now);
  onTestFinished(() => clock.mockRestore());
  const budget = new MemoryBudget({ totalMemoryMb });
  const watch = { growthBytes: () => 4 * MiB, countIn() {}, setKillRank() {} };
  /** Starts a process that stays busy, and lets two seconds pass in which it does not grow. */
  const settle = (wanted) => {
    budget.occupy(budget.grant(wanted), { watch, idleSince: () => undefined, isEnding: () => false, stop() {} });
    budget.review();
    now += 2_000;
    budget.review();
  };
  return { budget, settle };
}

test.each([
  ["user", 256, () => ({})],
  ["plugin", 256, (n) => ({ user: `u${n}` })],
  ["full", 256, (n) => ({ user: `u${n}`, plugin: `p${n}` })],
  ["full", 48, (n) => ({ user: `u${n}`, plugin: `p${n}` })],
])("a program can start when databases have met the obstacle '%s', at a limit of %i MiB", (obstacle, mb, ownerOf) => {
  const { budget, settle } = budgetOf(400);
  const nth = (kind, n) => claim(kind, { ...ownerOf(n), limitBytes: mb * MiB });
  let n = 0;
  while (!budget.obstacleTo(nth("database", n))) settle(nth("database", n++));
  expect(budget.obstacleTo(nth("database", n))).toBe(obstacle);
  expect(budget.obstacleTo(nth("program", 0))).toBeUndefined();
});

test("programs that are starting do not hold back the start of a plugin", () => {
  const { budget } = budgetOf(2 ** 22);
  while (!budget.obstacleTo(claim("program"))) budget.grant(claim("program"));
  expect(budget.obstacleTo(claim("program"))).toBe("starts");
  expect(budget.obstacleTo(claim("plugin", { plugin: "q", user: "v" }))).toBeUndefined();
});

test("what is set aside for a call that runs again comes free once its process stops growing", () => {
  const { budget, settle } = budgetOf(400);
  settle(claim("plugin", { plugin: "other", user: "w" }));
  settle(claim("plugin", { limitBytes: 1024 * MiB, needBytes: 600 * MiB }));
  expect(budget.obstacleTo(claim("plugin", { plugin: "q", user: "v" }))).toBeUndefined();
});

jailTest("calls that write to a database and then run a program all end", async () => {
  const handlers = {
    create: 'await ctx.db.exec("CREATE TABLE t (n)");',
    both: 'await ctx.db.run("INSERT INTO t VALUES (1)"); await ctx.exec("true");',
  };
  const manifest = { permissions: ["database_access", "system_call"], programs: ["true"] };
  const plugins = [subjectFolder("p", handlers, manifest)];
  const kernel = await open({ plugins, safeMode: false, limits: { totalMemoryMb: 400 } });
  expect((await kernel.call("p.create")).error).toBeUndefined();
  const results = await Promise.all(Array.from({ length: 16 }, () => kernel.call("p.both")));
  expect(results.flatMap(({ error }) => error ?? [])).toEqual([]);
});
