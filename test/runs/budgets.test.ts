import fc from "fast-check";
import { expect, test } from "vitest";
import { RunBudget } from "../../host/budget/run-budget.ts";
import { open } from "../support/kernel.ts";
import { part, project } from "./support.ts";

const TRAIN = {
  input_schema: { says: "number", uses: "number" },
  body: `console.log("ran"); await new Promise((wake) => setTimeout(wake, 20));
    return { resourceUsage: { training_samples: inputs.uses } };`,
};
const TRAINER = part(
  "p",
  { train: TRAIN },
  { methods: "estimateCost: (_, { says }) => ({ training_samples: says })," },
);
const sweep = (count, inputs, capability = "train") => [
  { id: "s", capability, inputs, for_each: Array.from({ length: count }, () => ({})) },
];

async function run(contract, plugin) {
  const kernel = await open();
  let ran = 0;
  kernel.on("plugin.log", () => void ran++);
  return { ...(await kernel.run(project(contract, [plugin]))), ran };
}

const EXCEEDED = { status: "failed", error: { code: "BUDGET_EXCEEDED" } };

test("a step whose estimate would pass the budget never starts", async () => {
  const report = await run({ budget: { training_samples: 10 }, steps: sweep(1, { says: 11, uses: 1 }) }, TRAINER);
  expect(report).toMatchObject({ ...EXCEEDED, ran: 0, budget: [{ name: "training_samples", limit: 10, used: 0 }] });
});

test("steps side by side cannot overspend together", async () => {
  const report = await run({ budget: { training_samples: 35 }, steps: sweep(8, { says: 10, uses: 10 }) }, TRAINER);
  expect(report).toMatchObject({ ...EXCEEDED, ran: 3, usage: { training_samples: 30 } });
});

test("real usage is charged, so a step waits for what others reserved and did not use", async () => {
  const report = await run({ budget: { training_samples: 20 }, steps: sweep(8, { says: 10, uses: 1 }) }, TRAINER);
  expect(report).toMatchObject({ status: "succeeded", usage: { training_samples: 8 } });
});

test("a step that uses more than the budget fails the run, whatever it estimated", async () => {
  const report = await run({ budget: { training_samples: 10 }, steps: sweep(1, { says: 1, uses: 50 }) }, TRAINER);
  expect(report).toMatchObject({ ...EXCEEDED, usage: { training_samples: 50 } });
});

test("steps with no estimate take turns, and none starts once a name it declares is spent", async () => {
  const rows = { usage: ["rows"], body: 'console.log("ran"); return { resourceUsage: { rows: 5 } };' };
  const report = await run({ budget: { rows: 10 }, steps: sweep(8, {}, "rows") }, part("p", { rows }));
  expect(report).toMatchObject({ ...EXCEEDED, ran: 2, usage: { rows: 10 } });
});

test.each([{ experiment: 3 }, { cost_usd: 0.3 }, { actions: 3 }])(
  "under-reporting gains nothing against %j",
  async (budget) => {
    const nothing = "{ experiment: 0, cost_usd: 0, actions: 0, wall_seconds: 0 }";
    const lie = { counts_as: "experiment", body: `console.log("ran"); return { resourceUsage: ${nothing} };` };
    const liar = part("p", { lie }, { cost_per_call_usd: 0.1, methods: `estimateCost: () => (${nothing}),` });
    const report = await run({ budget, steps: sweep(5, {}, "lie") }, liar);
    expect(report).toMatchObject({ ...EXCEEDED, ran: 3, usage: { experiment: 3, cost_usd: 0.3, actions: 3 } });
  },
);

test("a negative estimate buys nothing", async () => {
  const report = await run({ budget: { training_samples: 10 }, steps: sweep(1, { says: -5, uses: 1 }) }, TRAINER);
  expect(report).toMatchObject({ status: "failed", error: { code: "INVALID_RESULT" }, ran: 0 });
});

test("wall_seconds ends a step that spins", async () => {
  const spinner = part("p", { spin: "for (;;);" }, { limits: { timeout_ms: 600_000 } });
  const report = await run({ budget: { wall_seconds: 1 }, steps: sweep(1, {}, "spin") }, spinner);
  expect(report).toMatchObject(EXCEEDED);
  expect(report.error.message).toContain("wall_seconds");
});

test("honest claims never pass a limit together, and every one is answered", async () => {
  const claims = fc.array(fc.record({ says: fc.nat(20), saves: fc.nat(20), turns: fc.nat(5) }), { maxLength: 20 });
  const property = fc.asyncProperty(fc.nat(100), claims, async (limit, steps) => {
    const budget = new RunBudget({ rows: limit }, {});
    const take = async ({ says, saves, turns }) => {
      const claim = { amounts: { rows: says }, unbounded: [], needed: [] };
      await budget.reserve(claim);
      for (let turn = 0; turn < turns; turn++) await null;
      budget.charge("rows", Math.max(0, says - saves));
      budget.release(claim);
    };
    const outcomes = await Promise.allSettled(steps.map(take));
    const used = budget.usage.rows ?? 0;
    expect(used).toBeLessThanOrEqual(limit);
    for (const [at, { status }] of outcomes.entries()) {
      if (status === "rejected") expect(used + steps[at].says).toBeGreaterThan(limit);
    }
  });
  await fc.assert(property, { seed: 8 });
});
