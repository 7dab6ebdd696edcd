import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { expect, test } from "vitest";
import { readRecords } from "../../src/formats/samples.ts";
import { lines } from "./support.ts";

async function read(content, size = 1 << 20) {
  const bytes = Buffer.from(content);
  async function* chunks() {
    for (let at = 0; at < bytes.length; at += size) yield bytes.subarray(at, at + size);
  }
  const values = [];
  for await (const { value } of readRecords(chunks(), "s.jsonl")) values.push(value);
  return values;
}

const FORMS = [
  lines,
  (records) => `\uFEFF\r\n${lines(records).replaceAll("\n", "\r\n\r\n")}`,
  (records) => JSON.stringify(records, null, 2),
  (records) => gzipSync(lines(records)),
];

test("records read alike in every form, wherever the chunks end", async () => {
  const text = fc.string({ unit: fc.constantFrom(...'\\"{}[],\n aé😀') });
  const records = fc.array(fc.record({ task_id: text, more: fc.array(fc.record({ text })) }));
  const holds = async (given, form, size) => {
    expect(await read(form(given), size)).toEqual(given);
  };
  await fc.assert(fc.asyncProperty(records, fc.constantFrom(...FORMS), fc.integer({ min: 2, max: 40 }), holds), {
    seed: 1,
  });
});

test("a damaged file is refused with its line, and never read in part", async () => {
  const good = lines([{ task_id: 1 }]);
  await expect(read(`${good}{"task_id": 2`)).rejects.toThrow(/line 2, is not JSON.*cut off/);
  await expect(read(`${good}{'task_id': 2}`)).rejects.toThrow("line 2, is not JSON");
  await expect(read(`${good}{"a": "b\nc"}`)).rejects.toThrow("a string is not closed");
  await expect(read(gzipSync(good.repeat(99)).subarray(0, -9))).rejects.toThrow("s.jsonl");
  await expect(read(Buffer.from('{"a": "é"}', "latin1"))).rejects.toThrow("not UTF-8");
});
