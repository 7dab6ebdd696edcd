import { sandboxed } from "glovebox/testing";
import { afterAll, expect, test } from "vitest";
import { decide } from "./index.ts";

const walled = await sandboxed(import.meta.dirname);
afterAll(() => walled.close());

test("it begins in the middle of the range", () => {
  expect(decide({ inputs: { low: 0, high: 8 }, steps: [], memo: null })).toMatchObject({ inputs: { x: 4 } });
});

test("the example contract finds the square root of 2", async () => {
  const { status, steps } = await walled.run("contract.yaml");
  expect(status).toBe("succeeded");
  expect(steps.at(-1)?.inputs.x).toBeCloseTo(Math.SQRT2, 3);
}, 30_000);
