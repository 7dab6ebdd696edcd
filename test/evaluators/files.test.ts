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
  ["NumPy's header", "# id,y\n1,cat\n2,sea lion\n3,cat"],
  ["a comment that repeats the header", "# id, class\nid,y\n1,cat\n2,sea lion\n3,cat"],
  ["R's write.csv", '"","id","y"\n"1",3,"cat"\n"2",2,"sea lion"\n"3",1,"cat"'],
  ["R's write.table", '"id","y"\n"1",2,"sea lion"\n"2",1,"cat"\n"3",3,"cat"'],
  ["a Markdown fence", "Here you are:\n\n```csv\nid,y\n1,cat\n2,sea lion\n3,cat\n```\n\nGood luck, and ask again."],
  ["a Markdown table", "| id | y |\n|:--|---|\n| 1 | cat |\n| 2 | sea lion |\n| 3 | cat |"],
  ["PassengerId", "PassengerId,Survived\n1,cat\n2,sea lion\n3,cat"],
  ["PASSENGERID", "PASSENGERID,SURVIVED\n1,cat\n2,sea lion\n3,cat"],
  ["row_id last", "valid,row_id\ncat,1\nsea lion,2\ncat,3"],
  ["a title that names an id", "Run ID,7\nid,y\n1,cat\n2,sea lion\n3,cat"],
  ["a Usage column", "id,y,Usage\n1,cat,Public\n2,sea lion,PRIVATE\n3,cat,public"],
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
  ["cat", "\u200bcat\0", 1],
  ["1", "True", 1],
  ["FALSE", "0.0", 1],
  ["1", "WAHR", 1],
  ["no", "false", 1],
  ["1", "False", 0],
  ["2", "True", 0],
  ["1", "10", 0],
  ["1", "-1", 0],
  ["9007199254740992", "9007199254740993", 0],
])("the class %s against %s scores %d", async (label, prediction, accuracy) => {
  expect((await classify(csv([label]), csv([prediction]))).metrics.accuracy).toBe(accuracy);
});

test("yes is not 1 among other answers", async () => {
  expect((await classify(csv(["yes", "1", "2", "red"]), csv(["1", "yes", "2", "red"]))).metrics.accuracy).toBe(0.5);
});

test.each([
  ["extra columns", "fold,PassengerId,score,Sale.Price,note\n9,2,0.5,20,\n9,1,0.5,10,sure"],
  ["another column of ids", "id,passenger_id,sale price\n2,1,10\n1,2,20"],
  ["R's row names, unquoted", "id,y\n7,2,20\n8,1,10"],
])("the labels' header says what is meant in predictions with %s", async (_name, file) => {
  expect((await regress("PassengerId,Sale Price\n1,10\n2,20", file)).metrics.mae).toBe(0);
});

test("the label id does not make its row the header", async () => {
  const file = "TextId,language\n1,en\n2,id\n3,no";
  expect((await classify(file, csv(["en", "id", "en"]))).metrics.accuracy).toBe(2 / 3);
});

test("a column named Usage holds the labels when it is the only one", async () => {
  expect((await regress("id,Usage\n1,10\n2,20", csv([10, 22]))).metrics.mae).toBe(1);
});

test("ids that only look alike stay apart", async () => {
  const file = "id,y\n7,a\n007,b\n1.1,c\n1.10,d\nx,e\nX,f\n1e5,g\n100000,h";
  expect((await classify(file, file)).metrics.accuracy).toBe(1);
});
