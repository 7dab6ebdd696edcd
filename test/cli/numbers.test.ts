import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { milliseconds } from "../../host/cli/describe.ts";
import { Output } from "../../host/cli/output.ts";
import { exact, rounded } from "../../src/figures.ts";
import { formatBytes, MiB } from "../../src/limits.ts";
import { part, project } from "../runs/support.ts";
import { cli, open, plugin } from "../support/kernel.ts";

const read = (text) => Number(text.replace(/[≈,]/g, ""));

test("any number reads back as itself, unless it is marked as rounded", () => {
  const numbers = fc.oneof(
    fc.double({ min: 0, max: 1e300, noNaN: true }),
    fc.nat(),
    fc.nat(9999).map((n) => n / 100),
  );
  fc.assert(
    fc.property(numbers, (value) => {
      expect(read(exact(value))).toBe(value);
      const text = rounded(value);
      expect(text.startsWith("≈")).toBe(read(text) !== value);
      expect(Math.abs(read(text) - value)).toBeLessThanOrEqual(value * 0.00501);
    }),
    { seed: 1, numRuns: 2000 },
  );
});

test("a size that its unit rounds comes with its exact bytes", () => {
  expect([0, 1023, 1536, 10 * MiB, 10 * MiB + 1].map(formatBytes)).toEqual([
    ...["0 B", "1,023 B", "1.5 KiB", "10 MiB"],
    "≈10 MiB (10,485,761 B)",
  ]);
});

test("a report and the list of plugins print each stored number whole, or marked with the whole in --json", async () => {
  const kernel = await open();
  const run = (...args) => cli([...args, "--data-dir", kernel.dataDir]);
  const make = {
    metrics: ["mean"],
    body: `return { metrics: { mean: 1234561.5 }, artifacts: [{ name: "a.txt", content: "x".repeat(123457) }] };`,
  };
  const cost = { cost_per_call_usd: 0.00001234567 };
  const contract = { steps: [{ id: "make", capability: "make" }], budget: { cost_usd: 0.123456789 } };
  const { runId, steps } = await kernel.run(project(contract, [part("maker", { make }, cost)]));
  const { stdout } = await run("runs", "show", runId);
  expect(stdout).toContain("mean 1234561.5");
  expect(stdout).toContain("≈121 KiB (123,457 B)");
  expect(stdout).toContain("cost_usd 0.00001234567 of 0.123456789");
  expect(stdout).toContain(`make, ${rounded(steps[0].durationMs)} ms`);
  expect((await run("runs", "show", runId, "--json")).json.steps[0].duration_ms).toBe(steps[0].durationMs);

  await kernel.plugins.install(plugin("acme.paid", { "paid.do": "" }, cost));
  await kernel.plugins.enable("acme.paid");
  await run("call", "paid.do");
  const listed = (await run("plugins", "list", "--json")).json.find(({ id }) => id === "acme.paid");
  expect((await run("plugins", "list")).stdout).toContain(
    `\t${rounded(listed.latency_ms.median)} ms\t$0.00001234567\t`,
  );
});

test("a terminal is told where the exact numbers are, if any was rounded", () => {
  const remark = (ms) => {
    let text = "";
    const stdout = vi.spyOn(process, "stdout", "get").mockReturnValue({ isTTY: true, on() {}, write() {} });
    const stderr = vi.spyOn(process, "stderr", "get").mockReturnValue({ on() {}, write: (part) => (text += part) });
    const output = new Output(false);
    output.result({ ms }, () => output.line(milliseconds(ms)));
    for (const spy of [stdout, stderr]) spy.mockRestore();
    return text;
  };
  expect(remark(12.5)).toBe("");
  expect(remark(12.51)).toContain("With --json, every number is exact");
});
