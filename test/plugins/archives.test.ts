// test/packages/zip.test.ts has every rule for entries. These show that each way in keeps to them.
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { writeZip } from "../../host/packages/zip.ts";
import { MiB } from "../../src/limits.ts";
import { options, snapshot } from "../packages/support.ts";
import { folder } from "../support/files.ts";
import { cli, open } from "../support/kernel.ts";
import { answer, ID, refusal, release, serve, storedFiles } from "./support.ts";

const { files: FILES } = release("1.0.0");
const zip = (files) => writeZip(new Map(Object.entries(files)));
const saved = (bytes) => join(folder({ "plugin.zip": bytes }), "plugin.zip");

/** A ZIP library writes no odd name, so it is put in afterwards. */
const renamed = (bytes, from, to) => Buffer.from(bytes.toString("latin1").replaceAll(from, to), "latin1");

/** A ZIP with one more entry, in whose record in the central directory two bytes are changed. */
async function patched(offset, value, content = "x") {
  const bytes = await zip({ ...FILES, zzz: content });
  bytes.writeUInt16LE(value, bytes.lastIndexOf("PK\x01\x02") + offset);
  return bytes;
}

test.each([
  ["..\\", async () => renamed(await zip({ ...FILES, "xx/a": "" }), "xx/a", "..\\a"), /climbs out/],
  ["a symlink", () => patched(40, 0o120777), /is a symlink/],
  ["an encrypted entry", () => patched(8, 1), /is encrypted/],
  ["Deflate64", () => patched(10, 9), /Deflate64\. Use plain Deflate/],
  ["a.js and A.js", () => zip({ ...FILES, "a.js": "", "A.js": "" }), /"A.js" and "a.js"/],
  ["a file and a folder of one name", () => zip({ ...FILES, a: "", "a/b": "" }), /"a" and "a\/b"/],
  ["513 files", () => zip({ ...FILES, ...Array(511).fill("") }), /zipFiles/],
  ["over 10 MiB", async () => Buffer.concat([await zip(FILES), Buffer.alloc(10 * MiB)]), /zipBytes/],
  ["51 MiB that claim to be none", () => patched(26, 0, "0".repeat(51 * MiB)), /zipUnpackedBytes/],
  ["the store's own format", () => snapshot({ files: FILES }, options()), /not a ZIP/],
])("install, load and a plugins entry all refuse a package with %s, and keep nothing", async (_, make, cause) => {
  const kernel = await open({ engine: false });
  const bytes = await make();
  const refused = refusal("INVALID_PACKAGE", cause);
  for (const source of [bytes, saved(bytes)]) {
    await expect(kernel.plugins.install(source)).rejects.toMatchObject(refused);
    await expect(kernel.plugins.load(source)).rejects.toMatchObject(refused);
  }
  await expect(open({ engine: false, plugins: [saved(bytes)] })).rejects.toMatchObject(refused);
  expect(storedFiles(kernel)).toEqual([]);
});

test("--plugin refuses the store's own format", async () => {
  const file = saved(await snapshot({ files: FILES }, options()));
  const { status, json } = await cli(["call", "echo.say", "--plugin", file, "--json", "--data-dir", folder()]);
  expect([status, json.error]).toEqual([2, refusal("INVALID_PACKAGE", /not a ZIP/)]);
});

test("ZIPs from Finder and from Windows install as the same plugin", async () => {
  const kernel = await open();
  const wrapped = Object.fromEntries(Object.entries(FILES).map(([name, text]) => [`My plugin/${name}`, text]));
  const { digest } = await serve(
    kernel,
    await zip({ ...wrapped, ".DS_Store": "", "__MACOSX/My plugin/._plugin.yaml": "" }),
  );
  expect(await answer(kernel)).toBe("1.0.0");
  const windows = renamed(await zip(wrapped), "My plugin/", "My plugin\\");
  expect(await kernel.plugins.install(saved(windows))).toMatchObject({ digest });
});

test("a damaged archive is installed whole, or refused with a cause and no trace", async () => {
  const kernel = await open({ engine: false });
  const whole = await zip(FILES);
  const { digest } = await kernel.plugins.install(whole);
  await kernel.plugins.remove(ID);
  const outcomes = new Set();
  const edits = fc.array(fc.tuple(fc.nat(whole.length - 1), fc.nat(255)), { minLength: 1, maxLength: 3 });
  const property = fc.asyncProperty(edits, fc.option(fc.nat(whole.length), { freq: 2 }), async (changes, length) => {
    const bytes = Buffer.from(whole);
    for (const [at, value] of changes) bytes[at] = value;
    const outcome = await kernel.plugins.install(bytes.subarray(0, length ?? undefined)).catch((error) => error);
    outcomes.add(outcome.code ?? outcome.digest);
    if (outcome instanceof Error) expect(outcome.message).toMatch(/ZIP|entry/);
    else await kernel.plugins.remove(ID);
    expect(storedFiles(kernel)).toEqual([]);
  });
  await fc.assert(property, { seed: 5, numRuns: 200 });
  expect(outcomes).toEqual(new Set([digest, "INVALID_PACKAGE"]));
});

test("a manifest and a contract with a BOM, CRLF and accents, in folders with spaces, read the same", async () => {
  const kernel = await open();
  const { "plugin.yaml": yaml, "index.ts": code } = release("1.0.0", { description: "Écho, 反響." }).files;
  const windows = (text) => `\uFEFF${text.replaceAll("\n", "\r\n")}`;
  const json = JSON.stringify(parse(yaml), null, 2);
  const manifests = [];
  for (const [name, text] of [
    ["plugin.yaml", yaml],
    ["plugin.yml", windows(yaml)],
    ["plugin.json", windows(json)],
  ]) {
    if (manifests.length > 0) await kernel.plugins.remove(ID);
    const dir = folder({ [`Mes outils/é b/${name}`]: text, "Mes outils/é b/index.ts": windows(code) });
    manifests.push((await kernel.plugins.install(join(dir, "Mes outils/é b"))).manifest);
  }
  expect(manifests).toEqual(Array(3).fill({ ...manifests[0], description: "Écho, 反響." }));
  await kernel.plugins.enable(ID);
  const dir = folder({
    "mes essais/é.yaml": windows("# Été\nname: echo\nsteps:\n  - id: one\n    capability: echo.say\n"),
  });
  expect(await kernel.run(join(dir, "mes essais/é.yaml"))).toMatchObject({ status: "succeeded" });
});

test("version: 1.0 gets a message that names the cause", async () => {
  const { plugins } = await open({ engine: false });
  const files = { ...FILES, "plugin.yaml": FILES["plugin.yaml"].replace("1.0.0", "1.0") };
  await expect(plugins.install({ files })).rejects.toMatchObject(
    refusal("INVALID_MANIFEST", /version.*number.*1\.0\.0/),
  );
});
