import { expect, test } from "vitest";
import { readInputs } from "../../host/console/browser/try/inputs.tsx";

test("the Try page refuses an integer that it would round, and keeps the same digits as text", () => {
  const read = (type, text) => readInputs(new Map([["input id", text]]), [{ name: "id", type, required: true }]);
  const ID = "2574604874062343519";
  expect(() => read("integer", ID)).toThrow("type: string");
  expect(() => read("array", `[${ID}]`)).toThrow("type: string");
  expect([read("string", ID), read("integer", "9007199254740991")]).toEqual([{ id: ID }, { id: 2 ** 53 - 1 }]);
});
