import fc from "fast-check";
import { expect, test } from "vitest";
import { selectRows } from "../../src/values/holdout.ts";
import { range, sides } from "./support.ts";

test("the split is a partition, rounded down, that depends on the set of ids and not on their order", () => {
  const ids = fc.uniqueArray(fc.string(), { minLength: 100, maxLength: 200 });
  const property = fc.property(ids, fc.integer({ min: 1, max: 99 }), (all, percent) => {
    const { selected: heldBack, counts } = selectRows(all, "held_back", percent / 100);
    expect(counts).toEqual([heldBack.length, Math.floor((all.length * percent) / 100)]);
    expect(selectRows(all, "feedback", percent / 100).selected).toEqual(all.filter((id) => !heldBack.includes(id)));
    expect(selectRows(all.toReversed(), "held_back", percent / 100).selected).toEqual(heldBack.toReversed());
  });
  fc.assert(property, { seed: 1, numRuns: 50 });
});

test("the split never changes, since stored evaluations depend on it", () => {
  expect(sides(range(12)).heldBack).toMatchInlineSnapshot(`
    [
      "2",
      "6",
      "7",
      "9",
      "10",
      "12",
    ]
  `);
});

test("ids that count up are split evenly, in every tenth and for every last digit", () => {
  const { heldBack } = sides(range(10_000));
  for (const groupOf of [(id) => Math.floor((id - 1) / 1000), (id) => id % 10]) {
    for (let group = 0; group < 10; group++) {
      expect(Math.abs(heldBack.filter((id) => groupOf(id) === group).length - 500)).toBeLessThan(60);
    }
  }
});

test("rows that share an id stay together, and a side with no row is refused", () => {
  expect(selectRows([1, 1, 1, 2, 2, 2], "feedback", 0.5).selected).toEqual(
    expect.toBeOneOf([
      [1, 1, 1],
      [2, 2, 2],
    ]),
  );
  expect(() => selectRows(["only"], "feedback", 0.5)).toThrow(/No row would be held back.*holdout to 0/);
  expect(() => selectRows(["a", "b"], "held_back", 0.5, ["a", "b"])).toThrow("No row would be left for feedback");
});
