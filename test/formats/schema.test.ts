import fc from "fast-check";
import { expect, test } from "vitest";
import { compileInputs } from "../../src/formats/schema.ts";
import { manifestWith } from "./support.ts";

const checker = (input_schema) => compileInputs(manifestWith({}, { input_schema }).capabilities[0].inputSchema);

test("defaults are filled in at every level, in a copy", () => {
  const rows = { type: "array", items: { type: "object", properties: { n: { type: "integer", default: 1 } } } };
  const check = checker({ rows, tags: { type: "array", default: ["a"] } });
  const inputs = { rows: [{}, { n: 0 }] };
  check(inputs).value.tags.push("changed");
  expect(check(inputs)).toEqual({ value: { rows: [{ n: 1 }, { n: 0 }], tags: ["a"] } });
  expect(inputs).toEqual({ rows: [{}, { n: 0 }] });
});

test.each([
  ["integer", "5"],
  ["integer", 1.5],
  ["integer", true],
  ["number", false],
  ["string", 5],
  ["string", null],
  ["boolean", "true"],
  ["array", {}],
  ["object", []],
  ["object", new Date(0)],
])("the type %s refuses %j", (type, x) => {
  expect(checker({ x: type })({ x }).faults).toEqual([expect.stringMatching(/^inputs\.x must be /)]);
});

test("a Date is its ISO text", () => {
  expect(checker({ at: "string" })({ at: new Date(0) })).toEqual({ value: { at: "1970-01-01T00:00:00.000Z" } });
});

test("every fault is listed, with its path and its mend", () => {
  const check = checker({ column: "string", modes: { type: "array", items: { type: "string", enum: ["a", "b"] } } });
  expect(check({ colum: "x", modes: ["a", "c", 1] }).faults).toEqual([
    'inputs.colum is not declared. Did you mean "column"?',
    'inputs.modes[1] must be one of "a", "b", not the text "c".',
    "inputs.modes[2] must be a string, not the number 1.",
    "inputs.column is missing. Give a string.",
  ]);
});

test("the list of faults is bounded", () => {
  const { faults } = checker({ x: { type: "array", items: "integer" } })({ x: Array(1e5).fill("y".repeat(1e4)) });
  expect(faults).toHaveLength(21);
  expect(faults.join().length).toBeLessThan(4096);
});

test("absent inputs are an empty object, and so is an undefined key", () => {
  expect(checker({})(undefined)).toEqual({ value: {} });
  expect(checker({})({ x: undefined })).toEqual({ value: {} });
  expect(checker({})([]).faults).toEqual(["inputs must be an object, not an array."]);
});

test("an enum compares objects whatever their key order, and tells 1 from its text", () => {
  const check = checker({ x: { type: "object", enum: [{ a: 1, b: 2 }] } });
  expect(check({ x: { b: 2, a: 1 } })).toHaveProperty("value");
  expect(check({ x: { b: 2, a: "1" } })).toHaveProperty("faults");
});

test("a nested list of required names makes the others optional", () => {
  const check = checker({ x: { type: "object", properties: { a: "string", b: "string" }, required: ["a"] } });
  expect(check({ x: {} }).faults).toEqual(["inputs.x.a is missing. Give a string."]);
});

test("inherited names are neither declared nor given", () => {
  expect(checker({ constructor: "string" })({ toString: "x" }).faults).toEqual([
    expect.stringContaining("toString is not declared"),
    expect.stringContaining("constructor is missing"),
  ]);
});

test("what passes comes back unchanged, whatever its keys", () => {
  const name = fc.oneof(fc.constantFrom("__proto__", "constructor", "toJSON"), fc.string({ minLength: 1 }));
  fc.assert(
    fc.property(name, fc.json(), (name, json) => {
      const text = JSON.stringify(JSON.parse(`{${JSON.stringify(name)}:[${json}]}`));
      const check = compileInputs([{ name, type: "array", description: "", required: true }]);
      expect(JSON.stringify(check(JSON.parse(text)).value)).toBe(text);
    }),
    { seed: 1 },
  );
});

test("defaults cannot blow small inputs up past the size limit", () => {
  const row = { type: "object", properties: { note: { type: "string", default: "x".repeat(100_000) } } };
  const check = checker({ rows: { type: "array", items: row } });
  expect(check({ rows: Array(1000).fill({}) }).faults).toEqual([expect.stringContaining("size limit")]);
  expect(check({ rows: [{}] })).toHaveProperty("value");
});
