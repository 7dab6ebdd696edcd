import fc from "fast-check";
import { expect, test } from "vitest";
import { parseInSteps, piecesOf, steadyCopy, stringifyInSteps } from "../../host/store/json-pieces.ts";
import { atOnce } from "../../host/store/turns.ts";

const PIECE = 65_536;
const outcomeOf = (parse) => {
  try {
    return JSON.stringify(parse());
  } catch (error) {
    return error.name;
  }
};

test("a text that is parsed in pieces gives what JSON.parse gives, or fails as it does", () => {
  const long = " ".repeat(PIECE + 1);
  const blank = fc.constantFrom("", "", " ", long);
  const key = fc.constantFrom(`"${long}"`, '"a"', '"b"', '"1"', '"__proto__"', '""', '"\\",]"');
  const { value } = fc.letrec((again) => ({
    value: fc
      .tuple(
        blank,
        fc.oneof({ maxDepth: 3 }, fc.constantFrom("1", "null", '"[\\\\"', `"${long}"`), again("list"), again("table")),
        blank,
      )
      .map((parts) => parts.flat()),
    list: fc
      .array(again("value"), { maxLength: 3 })
      .map((all) => ["[", ...all.flatMap((each) => [",", ...each]).slice(1), "]"]),
    table: fc
      .array(fc.tuple(key, again("value")), { maxLength: 3 })
      .map((all) => ["{", ...all.flatMap(([name, each]) => [",", name, ":", ...each]).slice(1), "}"]),
  }));
  const token = fc.constantFrom("", ",", "[", "]", "{", "}", ":", "1", '"', long, `[${long}]`, "\u00a0");
  const damage = fc.array(fc.tuple(fc.nat(), fc.nat(1), token), { maxLength: 2 });
  const outcomes = new Set();
  const agrees = (tokens, changes) => {
    for (const [at, removed, added] of changes) tokens.splice(at % tokens.length, removed, added);
    const text = tokens.join("");
    const expected = outcomeOf(() => JSON.parse(text));
    outcomes.add(expected === "SyntaxError");
    expect(outcomeOf(() => atOnce(parseInSteps(text)))).toBe(expected);
  };
  fc.assert(fc.property(value, damage, agrees), { seed: 1, numRuns: 1500 });
  expect(outcomes.size).toBe(2);
});

test("a large value is written in short pieces, which join to what JSON.stringify gives", () => {
  const rows = Array.from({ length: 20_000 }, (_, id) => ({ id, gone: undefined, at: new Date(id) }));
  const texts = ["😀".repeat(PIECE), `x${"😀".repeat(PIECE)}`, '"\ud800'.repeat(PIECE)];
  const unset = Object.fromEntries(rows.map(({ id }) => [`k${id}`, undefined]));
  const value = { ...unset, ["__proto__"]: rows, 7: texts, nested: [[rows], unset], last: undefined };
  const pieces = [...piecesOf(value)];
  expect(Math.max(...pieces.map(({ length }) => length))).toBeLessThan(7 * PIECE);
  const text = JSON.stringify(value);
  expect(atOnce(stringifyInSteps(value)) === text).toBe(true);
  expect(JSON.stringify(atOnce(parseInSteps(text))) === text).toBe(true);
});

test("a long string is parsed in pieces, wherever its escapes fall", () => {
  for (const escapes of ["\\\\", '\\"', "\\u00e9", "\\ud83d\\ude00", "\\\\u\\\\\\n", "😀", "\\u12"]) {
    for (let shift = 0; shift < 13; shift++) {
      const text = `["${"x".repeat(shift)}${escapes.repeat((2.5 * PIECE) / escapes.length)}"]`;
      expect(outcomeOf(() => atOnce(parseInSteps(text))) === outcomeOf(() => JSON.parse(text))).toBe(true);
    }
  }
});

test("a steady copy keeps its JSON while the original changes", () => {
  const rows = Array.from({ length: 20_000 }, (_, id) => ({ id, tags: [id], at: new Date(id), gone: undefined }));
  const value = { ["__proto__"]: rows, own: { toJSON: () => rows } };
  const [text, copy] = [JSON.stringify(value), steadyCopy(value)];
  rows[19_000].tags.push(0);
  rows[19_000].at.setTime(0);
  rows.shift();
  expect(atOnce(stringifyInSteps(copy)) === text).toBe(true);
});
