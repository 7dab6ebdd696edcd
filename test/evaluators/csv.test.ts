import { parse } from "csv-parse/sync";
import fc from "fast-check";
import { expect, test } from "vitest";
import { CsvReader } from "../../plugins/eval/csv.ts";
import { IdIndex } from "../../plugins/eval/id-index.ts";

/** Each record with its line, and then the code of the error, if there is one. */
function outcome(read) {
  const seen = [];
  try {
    read((cells, line) => void seen.push([line, cells]));
  } catch (error) {
    seen.push(error.code);
  }
  return seen;
}

const ours = (text, separator) =>
  outcome((add) => {
    const reader = new CsvReader(text, separator);
    for (let cells = reader.next(); cells; cells = reader.next()) add(cells, reader.line);
  });

const DIALECT = { record_delimiter: "\n", trim: true, relax_column_count: true, skip_empty_lines: true };
const trimmed = (cells) => cells.map((cell) => cell.trim());
const theirs = (text, delimiter) =>
  outcome((add) => parse(text, { ...DIALECT, delimiter, on_record: (cells, { lines }) => add(trimmed(cells), lines) }));

/** csv-parse takes a wide space after a closing quote for text, and opens an empty cell's quotes a second time. */
const QUIRKS = /"[ \t]*\u00a0|""[^\S\n]+"/;

test("the reader gives csv-parse's records, lines and errors", () => {
  const pieces = fc.constantFrom(...'ab1é😀,,,;\t  \u00a0\0\n\n\n"', '""', '"a"', '"a,\n""b"');
  const texts = fc.string({ unit: pieces, maxLength: 14 }).filter((text) => !QUIRKS.test(text));
  const agree = (text, separator) => void expect(ours(text, separator)).toEqual(theirs(text, separator));
  fc.assert(fc.property(texts, fc.constantFrom(",", ";", "\t", " "), agree), { numRuns: 5000 });
});

test("any space may pad a quoted cell, and no second quote may follow one", () => {
  expect(ours('"a"\u00a0,b', ",")).toEqual([[1, ["a", "b"]]]);
  expect(ours('"" "a",b', ",")).toEqual(["INVALID_OPENING_QUOTE"]);
});

test("ids with the same hash stay apart", () => {
  const index = new IdIndex(["costarring", "liquid", "declinate", "liquid"]);
  expect([...index.firstRows]).toEqual([0, 1, 2, 1]);
  expect([...index.rowsOf(["liquid", "macallums", "costarring"])]).toEqual([1, -1, 0]);
});
