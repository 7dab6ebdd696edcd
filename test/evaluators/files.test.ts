import { expect, test } from "vitest";
import { classify, csv, regress } from "./support.ts";

const CLEAN = "id,y\n1,cat\n2,sea lion\n3,cat\n";

test.each([
  ["a BOM and CRLF", "\uFEFFid,y\r\n1,cat\r\n2,sea lion\r\n3,cat\r\n"],
  ["CR alone", "id,y\r1,cat\r2,sea lion\r3,cat"],
  ["semicolons", "id;y, final\n1;cat\n2;sea lion\n3;cat"],
  ["tabs and an index", "\tid\ty\n0\t1\tcat\n1\t2\tsea lion\n2\t3\tcat"],
  ["pipes", "id|y\n1|cat\n2|sea lion\n3|cat"],
  ["a sep= line", "sep=:\nid:y\n1:cat\n2:sea lion\n3:cat"],
  ["quotes and padding", '"id" , " y"\n 1 ,"cat "\n"2", "sea\nlion"\n3,\u00a0cat'],
  ["empty rows and columns", "\nid,y,,\n1,cat,,\n,,,\n\n2,sea lion\n  \n3,cat,\n,"],
  ["titles", 'Run "7, by id\nid\n\nid,y\n1,cat\n2,sea lion\n3,cat'],
  ["the id last, in capitals", "Class,ID\ncat,1\nsea lion,2\ncat,3"],
  ["pandas' indexes", ",Unnamed: 0,id,y\n0,0,1,cat\n1,1,2,sea lion\n2,2,3,cat"],
  ["ids written as floats", "id;y\n1.0;cat\n2,0;sea lion\n3.000e+00;cat"],
  ["other case and spacing", "id,y\n1,CAT\n2,Sea  Lion\n3,CAT"],
])("a file with %s reads as a clean one, on either side", async (_name, file) => {
  const perfect = { metrics: { accuracy: 1, balanced_accuracy: 1, macro_f1: 1 } };
  expect(await classify(CLEAN, file)).toEqual(perfect);
  expect(await classify(file, CLEAN)).toEqual(perfect);
});

test.each([
  ["1", "1.0", 1],
  ["1", "1.000000000000000000e+00", 1],
  ["07", "7", 1],
  ["0", "-0.0", 1],
  ["New York", "newyork", 1],
  ["Ad\u00e9lie", "ADE\u0301LIE", 1],
  ["__proto__", "__proto__", 1],
  ["None", "none", 1],
  ["1", "10", 0],
  ["1", "-1", 0],
  ["9007199254740992", "9007199254740993", 0],
])("the class %s against %s scores %d", async (label, prediction, accuracy) => {
  expect((await classify(csv([label]), csv([prediction]))).metrics.accuracy).toBe(accuracy);
});

test("ids that only look alike stay apart", async () => {
  const file = "id,y\n7,a\n007,b\n1.1,c\n1.10,d\nx,e\nX,f\n1e5,g\n100000,h";
  expect((await classify(file, file)).metrics.accuracy).toBe(1);
});

test.each([
  [";", ["1,5", "1,234", "-0,125"], [1.5, 1.234, -0.125]],
  [";", ["1.5", "1.234"], [1.5, 1.234]],
  [";", ["1.234,5", "1 234", "1,5E+3"], [1234.5, 1234, 1500]],
  [",", ["1.234", '"1,234.5"', '"1,234,567"', "−.5"], [1.234, 1234.5, 1234567, -0.5]],
])("with %s between columns, %j are read as %j", async (separator, cells, numbers) => {
  expect((await regress(csv(numbers), csv(cells, separator))).metrics.mae).toBe(0);
});
