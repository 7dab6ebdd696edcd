import fc from "fast-check";
import { expect, test } from "vitest";
import { artifact, classify, csv, execute, manifestOf, regress } from "./support.ts";

const LABELS = csv([1, 2]);
const declared = manifestOf("plugins/eval").capabilities.map(({ failureCodes }) => Object.keys(failureCodes));

const FAULTY = [
  ["ID_MISMATCH", "id,y\n1,1\n1.0,1\n2,2", 'line 3: The id "1.0" is also on line 2'],
  ["ID_MISMATCH", "id,y\n1,1\n,2", "line 3: The row has no id"],
  ["NOT_UTF8", Buffer.from(`\uFEFF${LABELS}`, "utf16le"), "CSV UTF-8"],
  ["NOT_UTF8", Buffer.from("id,é\n1,1\n2,2", "latin1"), "CSV UTF-8"],
  ["BAD_HEADER", "", "header"],
  ["BAD_HEADER", "1,1\n2,2", "header"],
  ["BAD_HEADER", "id,a,b\n1,1,2\n2,1,2", 'line 1: The header is "id, a, b"'],
  ["BAD_HEADER", "id,ID\n1,1\n2,2", "line 1"],
  ["BAD_ROW", "id,y\n1,1\n2,2,5", 'line 3: "5" is in no named column'],
  ["BAD_ROW", "id,y,\n1,1,5\n2,2,", "line 2"],
  ["BAD_ROW", 'id,y\n1,1\n2,"2\n', "line 3"],
  ["MISSING_VALUE", "Title\r\n\r\nid,y\r\n1,1\r\n\r\n2,", 'line 6: The id "2"'],
  ["MISSING_VALUE", csv([1, "NaN"]), 'line 3: The id "2" has "NaN"'],
  ["BAD_NUMBER", csv([1, "Infinity"]), 'line 3: "Infinity"'],
  ["BAD_NUMBER", csv([1, "1e101"]), 'line 3: "1e101"'],
  ["BAD_NUMBER", csv([1, "0x10"]), 'line 3: "0x10"'],
  ["BAD_NUMBER", csv([1, "1.2.3"]), 'line 3: "1.2.3"'],
  ["AMBIGUOUS_NUMBER", csv([1.5, '"1,234"']), "Write 1234 or 1,2340"],
  ["AMBIGUOUS_NUMBER", csv([1, "1,234"], ";"), "line 3"],
  ["AMBIGUOUS_NUMBER", csv([1, "1.234"], ";"), "line 3"],
  ["AMBIGUOUS_NUMBER", csv(["1,5", "1.234"], "\t"), "line 3"],
];

test.each([
  ...FAULTY,
  ["ID_MISMATCH", csv([1]), 'lacks 1 of 2 ids, first "2"'],
  ["ID_MISMATCH", csv([1, 2, 3]), 'line 4: The id "3" is not among the labels'],
])("faulty predictions get the declared code %s (%#)", async (code, file, detail) => {
  const { error } = await regress(LABELS, file);
  expect(error).toEqual({ code, message: expect.stringContaining(detail) });
  expect(error.message).toMatch(/^The predictions file/);
  for (const codes of declared) expect(codes).toContain(code);
});

test.each([...FAULTY, ["", "id,y\n", "no rows"]])(
  "faulty labels get an undeclared code, whatever is predicted (%#)",
  async (_code, file, detail) => {
    const { error } = await regress(file, LABELS);
    expect(error.message).toMatch(/^The labels file/);
    expect(error.message).toContain(detail);
    expect(declared.flat()).not.toContain(error.code);
    expect((await regress(file, "")).error).toEqual(error);
  },
);

test("labels that differ only by case are neither merged nor told apart", async () => {
  const { error } = await classify(csv(["a", "A"]), csv(["a", "a"]));
  expect(error.code).toBe("BAD_LABELS");
  expect(error.message).toContain('line 3: "A" would count as the same class as "a" on line 2');
});

test.each(["", "nan", "#N/A"])("the predicted class %j is refused as missing", async (value) => {
  expect((await classify(LABELS, csv([1, value]))).error.code).toBe("MISSING_VALUE");
});

test("a file past the size limit is refused unread", async () => {
  const huge = { size: 128 * 1024 * 1024 + 1 };
  expect((await execute("eval.regression", artifact(LABELS), huge)).error.code).toBe("TOO_LARGE");
});

test("an evaluation with no target named labels says so", async () => {
  expect((await execute("eval.regression", undefined, artifact(LABELS))).error).toContain('named "labels"');
});

test.each([
  ["classification", classify],
  ["regression", regress],
])("whether and how %s fails does not depend on the labels' values", async (_name, score) => {
  const label = fc.constantFrom("0", "1", "1,5", "-2.5", "1e100", "1e-300");
  const labels = fc.tuple(label, label);
  const cell = fc.oneof(label, fc.constantFrom("", "NaN", "cat", "1,234", "1.234", "-1e100", "1e200", '"'));
  const outcomes = new Set();
  const property = fc.asyncProperty(labels, labels, fc.array(cell, { maxLength: 3 }), async (one, other, cells) => {
    const code = (await score(csv(one, ";"), csv(cells, ";"))).error?.code;
    expect((await score(csv(other, "|"), csv(cells, ";"))).error?.code).toBe(code);
    outcomes.add(code);
  });
  await fc.assert(property, { seed: 1, numRuns: 300 });
  expect([...outcomes]).toEqual(expect.arrayContaining([undefined, "ID_MISMATCH", "AMBIGUOUS_NUMBER"]));
});
