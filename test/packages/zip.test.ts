import { join } from "node:path";
import { crc32, deflateRawSync } from "node:zlib";
import fc from "fast-check";
import { expect, test } from "vitest";
import { openPackage } from "../../host/packages/index.ts";
import { toFiles } from "../../host/packages/names.ts";
import { readZip } from "../../host/packages/zip.ts";
import { DEFAULT_LIMITS, MiB } from "../../src/limits.ts";
import { folder } from "../support/files.ts";
import { exportOf, failure, MANIFEST, options, plugin } from "./support.ts";

/** Numbers in little-endian order, each given as `[width, value]`. */
const fields = (...pairs) =>
  Buffer.concat(
    pairs.map(([width, value]) => {
      const bytes = Buffer.alloc(width);
      bytes.writeUIntLE(value, 0, width);
      return bytes;
    }),
  );

/** Writes what no ZIP library will: any name, flag, method or claimed size. */
function zip(entries) {
  const locals = [];
  const central = [];
  let offset = 0;
  for (const { name, content = "", method = 8, flags = 0, mode = 0, localName = name, ...forged } of entries) {
    const bytes = Buffer.from(content);
    const { data = method === 8 ? deflateRawSync(bytes) : bytes, size = bytes.length, crc = crc32(bytes) } = forged;
    const shared = fields(
      [2, 20],
      [2, flags],
      [2, method],
      [4, 0],
      [4, crc],
      [4, data.length],
      [4, size],
      [2, Buffer.byteLength(name)],
      [2, 0],
    );
    central.push(
      fields([4, 0x02014b50], [2, 0x0314]),
      shared,
      fields([6, 0], [2, 0], [2, mode], [4, offset]),
      Buffer.from(name),
    );
    locals.push(Buffer.concat([fields([4, 0x04034b50]), shared, Buffer.from(localName), data]));
    offset += locals.at(-1).length;
  }
  const directory = Buffer.concat(central);
  const end = fields(
    [4, 0x06054b50],
    [4, 0],
    [2, entries.length],
    [2, entries.length],
    [4, directory.length],
    [4, offset],
    [2, 0],
  );
  return Buffer.concat([...locals, directory, end]);
}

const entriesOf = (files) => Object.entries(files).map(([name, content]) => ({ name, content }));
const GOOD = entriesOf(plugin("export default 1"));

async function refusal(source, limits = {}) {
  const error = await failure(openPackage(source, options(limits)));
  expect(error.code).toBe("INVALID_PACKAGE");
  return error.message;
}

test("a ZIP from macOS Finder opens, with a name that is not ASCII", async () => {
  const files = plugin(
    "export { default } from './\u00e9.json'",
    { "": "", ".DS_Store": "x", "e\u0301.json": "2" },
    "My Plugin/",
  );
  const litter = { "__MACOSX/": "", "__MACOSX/My Plugin/._plugin.yaml": "x", ".DS_Store": "x" };
  const dir = folder({ "A.ZIP": zip(entriesOf({ ...files, ...litter })) });
  expect(await exportOf(join(dir, "A.ZIP"))).toBe(2);
});

test("a ZIP from Windows opens", async () => {
  const files = plugin("export { default } from './lib/a.json'", { "lib\\": "", "lib\\a.json": "3" }, "p\\");
  expect(await exportOf(zip(entriesOf(files)))).toBe(3);
});

test.each([
  [["/etc/a"], /"\/etc\/a" is an absolute path/],
  [["C:\\a"], /is an absolute path/],
  [["a/../../b"], /climbs out/],
  [["..\\a"], /climbs out/],
  [["a\u001b[2J"], /"a\\u001b\[2J" holds a control character/],
  [["a".repeat(2000)], /is longer than/],
  [["a.js", "./a.js"], /"a.js" and ".\/a.js" have the same name/],
  [["a.js", "A.js"], /"a.js" and "A.js" have the same name/],
  [["\u00e9", "e\u0301"], /have the same name/],
  [["a", "a/b"], /"a" and "a\/b" make one name both a file and a folder/],
  [["plugin.json"], /more than one manifest/],
  [["other/plugin.yaml"], /more than one manifest/],
])("the names %j are refused, in a ZIP and as files", async (names, message) => {
  const files = plugin("", Object.fromEntries(names.map((name) => [name, ""])));
  expect(await refusal(zip(entriesOf(files)))).toMatch(message);
  expect(await refusal({ files })).toMatch(message);
});

test.each([
  ["a duplicate", { name: "index.ts" }, /have the same name/],
  ["a symlink", { name: "a", content: "b", mode: 0o120777 }, /"a" is a symlink/],
  ["a pipe", { name: "a", mode: 0o010644 }, /"a" is not a plain file/],
  ["an encrypted entry", { name: "a", flags: 1 }, /"a" is encrypted/],
  ["Deflate64", { name: "a", method: 9 }, /Deflate64\. Use plain Deflate/],
  ["a wrong checksum", { name: "a", content: "b", crc: 1 }, /"a" fails its checksum/],
  ["a wrong size", { name: "a", content: "b", size: 5 }, /not of the size/],
  ["two names for one entry", { name: "a", localName: "b" }, /two different names/],
])("%s is refused", async (_, entry, message) => {
  expect(await refusal(zip([...GOOD, entry]))).toMatch(message);
});

test("what is no package is refused with a cause", async () => {
  expect(await refusal(zip([{ name: "index.ts" }]))).toMatch(/no manifest/);
  expect(await refusal(zip([{ name: "p/plugin.yaml", content: MANIFEST }, { name: "a" }]))).toMatch(/"a" lies outside/);
  expect(await refusal(Buffer.from("text"))).toMatch(/not a ZIP/);
  expect(await refusal(join(folder({ "a.tar": zip(GOOD) }), "a.tar"))).toMatch(/\.zip file/);
  expect(await refusal({ files: { a: 1 } })).toMatch(/"a" must be a string/);
});

test("512 files open and 513 do not", async () => {
  const files = (count) => plugin("", Object.fromEntries(Array.from({ length: count - 2 }, (_, n) => [`f${n}`, ""])));
  for (const as of [(count) => zip(entriesOf(files(count))), (count) => ({ files: files(count) })]) {
    expect((await openPackage(as(512), options())).manifest.id).toBe("test.plugin");
    expect(await refusal(as(513))).toContain("zipFiles");
  }
});

test("a ZIP over 10 MiB is refused, as bytes and as a file", async () => {
  const bytes = zip([...GOOD, { name: "a", content: Buffer.alloc(10 * MiB), method: 0 }]);
  expect(await refusal(bytes)).toContain("zipBytes");
  expect(await refusal(join(folder({ "a.zip": bytes }), "a.zip"))).toContain("zipBytes");
});

test("the unpacked limit counts all files together", async () => {
  const files = plugin("", { a: "a".repeat(600), b: "b".repeat(600) });
  expect(await refusal(zip(entriesOf(files)), { zipUnpackedBytes: 1000 })).toContain("zipUnpackedBytes");
  expect(await refusal({ files }, { zipUnpackedBytes: 1000 })).toContain("zipUnpackedBytes");
});

test("an entry that claims 10 bytes and holds 4 GiB is refused by the bytes really read", async () => {
  const block = deflateRawSync(Buffer.alloc(MiB), { finishFlush: 3 });
  const data = Buffer.concat([...Array(4096).fill(block), deflateRawSync("")]);
  expect(await refusal(zip([...GOOD, { name: "a", data, size: 10 }]))).toContain("zipUnpackedBytes");
});

test("a damaged ZIP is read whole or refused with a cause", async () => {
  const entries = [...GOOD, { name: "lib/a.txt", content: "stored", method: 0 }];
  const whole = zip(entries);
  const read = async (bytes) => toFiles(await readZip(bytes, DEFAULT_LIMITS));
  const expected = await read(whole);
  const edits = fc.array(fc.tuple(fc.nat(whole.length - 1), fc.nat(255)), { minLength: 1, maxLength: 3 });
  const property = fc.asyncProperty(edits, fc.option(fc.nat(whole.length), { freq: 2 }), async (changes, length) => {
    const bytes = Buffer.from(whole);
    for (const [at, value] of changes) bytes[at] = value;
    const outcome = await read(bytes.subarray(0, length ?? undefined)).catch((error) => error);
    if (outcome instanceof Error) expect(outcome.code).toBe("INVALID_PACKAGE");
    else expect(outcome).toEqual(expected);
  });
  await fc.assert(property, { seed: 5, numRuns: 1500 });
});

test("a ZIP that counts fewer entries than it holds is refused", async () => {
  const bytes = zip([...GOOD, { name: "hidden" }]);
  bytes.writeUInt16LE(GOOD.length, bytes.length - 12);
  expect(await refusal(bytes)).toMatch(/damaged/);
});
