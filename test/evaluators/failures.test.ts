import fc from "fast-check";
import { expect, test } from "vitest";
import { artifact, check, classify, csv, EXACT, execute, FEEDBACK, manifestOf, regress, sides } from "./support.ts";

const LABELS = csv([1, 2]);
const declared = Object.fromEntries(
  manifestOf("plugins/eval").capabilities.map(({ id, failureCodes }) => [id, failureCodes]),
);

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
  ["BAD_ROW", "id,y\n1,1,5\n2,2,5", 'line 2: "5" is in no named column'],
  ["BAD_ROW", "```\nid,y\n1,1\n2,1\n```\nOr:\n```\nid,y\n1,1\n2,2\n```", "more than one Markdown fence"],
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
  ["AMBIGUOUS_NUMBER", csv([999, "1.001"], "\t"), "line 3"],
  ["BAD_NUMBER", csv([1, "1,234 567.5"], ";"), "line 3"],
  ["AMBIGUOUS_NUMBER", csv(["1,5", "1.234"], "\t"), "line 3"],
];

test.each([
  ...FAULTY,
  ["BAD_ROW", "id,y,note\n1,1,\n2,2,5,", "line 3: The row has 4 cells, and the first has 3"],
  ["BAD_HEADER", "id,y,Y\n1,1,1\n2,2,2", 'name exactly one "y"'],
  ["BAD_HEADER", '"","x"\n"1",1\n"2",2', "names a column of ids"],
  ["ID_MISMATCH", csv([1]), 'lacks 1 of 2 ids, first "2"'],
  ["ID_MISMATCH", csv([1, 2, 3]), 'line 4: The id "3" is not among the labels'],
])("faulty predictions get the declared code %s (%#)", async (code, file, detail) => {
  const { error } = await regress(LABELS, file);
  expect(error).toEqual({ code, message: expect.stringContaining(detail) });
  expect(error.message).toMatch(/^The predictions file/);
  expect(declared["eval.regression"]).toHaveProperty(code);
});

test.each([
  ...FAULTY,
  ["", "id,y\n", "no rows"],
  ["", "id,y\n1,1\n2,2\nTotal,3", 'line 4: The row "Total" looks like a summary'],
  ["", "id,y\n1,1\nid,y\n2,2", 'line 3: The row "id" looks like a summary or a second header'],
  ["", "id,y,Usage\n1,1,Public\n2,2,Test", 'line 3: Its Usage is "Test". Write Public, Private or Ignored.'],
  ["", "id,y,Usage\n1,1,Ignored", "Every row is Ignored"],
  ["", "name,y\nann,1", "names a column of ids"],
])(
  "faulty labels are refused at creation, and get an undeclared code whatever is predicted (%#)",
  async (_code, file, detail) => {
    const { error } = await regress(file, LABELS);
    expect(error.message).toMatch(/^The labels file/);
    expect(error.message).toContain(detail);
    expect(Object.values(declared).flatMap(Object.keys)).not.toContain(error.code);
    await expect(check("eval.regression", file)).rejects.toThrow(error.message);
    expect((await regress(file, "")).error).toEqual(error);
  },
);

test.each([
  ["a", "A"],
  ["250.1", "250.10"],
  ["01234", "1234"],
  ["1", "True"],
  ["250", "250.0", "250.1"],
])("the labels %j and %j are refused, and are two classes with classes: exact", async (one, other, ...rest) => {
  const labels = csv([one, other, ...rest]);
  const fault = `line 3: "${other}" would count as the same class as "${one}" on line 2`;
  for (const capability of ["eval.classification", "eval.probability"]) {
    await expect(check(capability, labels)).rejects.toThrow(new RegExp(`${fault}.*classes: exact`));
    await check(capability, labels, EXACT);
  }
  const { metrics } = await classify(labels, csv([one, one, ...rest]), EXACT);
  expect(metrics.accuracy).toBe((1 + rest.length) / (2 + rest.length));
});

test.each([
  [csv([0, 1]), csv([0.2, 1]), "NOT_CLASSES"],
  [csv(["cat", "dog"]), csv(["0,2", "9e-1"], ";"), "NOT_CLASSES"],
  [csv(["cat", "dog"]), "id,cat,dog\n1,0.9,0.1\n2,0.2,0.8", "BAD_HEADER"],
])("probabilities for classes get a failure that names eval.probability (%#)", async (labels, predictions, code) => {
  expect((await classify(labels, predictions)).error.code).toBe(code);
  expect(declared["eval.classification"][code]).toContain("eval.probability");
});

test("classes that are fractions are not taken for probabilities", async () => {
  expect((await classify(csv([0.5, 1]), csv([0.5, 0.5]))).metrics.accuracy).toBe(0.5);
});

test.each(["", "nan", "#N/A", "#DIV/0!"])("the predicted class %j is refused as missing", async (value) => {
  expect((await classify(LABELS, csv([1, value]))).error.code).toBe("MISSING_VALUE");
});

test("NA is a missing label among numbers, and a class among words", async () => {
  await expect(check("eval.classification", csv([0, 1, "NA"]))).rejects.toThrow('line 4: "NA" looks like a missing');
  await check("eval.classification", csv([0, 1, "NA"]), EXACT);
  await check("eval.classification", sides([1, "NA"], ["EU"]), FEEDBACK);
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
  const label = fc.constantFrom("0", "1", "1,5", "-2.5", "1e100", "-1e-300");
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
