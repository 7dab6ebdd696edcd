import { createHash } from "node:crypto";
import { readdirSync, statSync, truncateSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeEach, expect, test, vi } from "vitest";
import { CACHE_BYTES } from "../../host/packages/cache.ts";
import { readSdk } from "../../host/packages/compile.ts";
import {
  deserializeBundle,
  discover,
  mapStack,
  missingPackages,
  openPackage,
  pack,
  serializeBundle,
} from "../../host/packages/index.ts";
import { withEsbuild } from "../../host/packages/service.ts";
import { readZip } from "../../host/packages/zip.ts";
import { DEFAULT_LIMITS } from "../../src/limits.ts";
import { folder, writeFiles } from "../support/files.ts";
import { build, exportOf, failure, MANIFEST, npmPackage, options, plugin, run, snapshot } from "./support.ts";

vi.mock("../../host/packages/service.ts", { spy: true });
vi.mock("../../host/packages/compile.ts", { spy: true });
beforeEach(() => vi.clearAllMocks());

const CODE = "import a from 'a';\nimport b from './b';\nexport default () => {\n  throw new Error(a + b);\n}";
const FILES = plugin(CODE, {
  "plugin.yaml": `${MANIFEST}assets: [data/*.csv]\ndependencies: ["npm:a@^1.0.0"]\n`,
  "b.ts": "export default 'b'",
  "data/table.csv": "x,y",
  "README.md": "Read me",
  LICENSE: "Mine",
  ".env": "TOKEN=hidden",
  "notes.ts": "hidden",
  ...npmPackage("node_modules/a", "module.exports = 'a'"),
  "node_modules/a/other.js": "module.exports = 'hidden'",
  "node_modules/a/LICENSE.md": "Theirs",
});
const thrownBy = (bundle) => failure(run(bundle).then((go) => go()));
const digestOf = async (source) => (await build(source)).digest;

test("the digest is the same for a copy, the files, the ZIP and the snapshot, and ignores unused files", async () => {
  const dir = folder(FILES);
  const sources = [
    folder({ ...FILES, "notes.ts": "" }),
    { files: FILES },
    await pack(dir, options()),
    await snapshot(dir, options()),
  ];
  expect(await Promise.all(sources.map(digestOf))).toEqual(Array(4).fill(await digestOf(dir)));
});

test.each([
  ["the manifest", { "plugin.yaml": `${FILES["plugin.yaml"]}tags: [a]` }],
  ["a source", { "b.ts": "export default 'c'" }],
  ["an asset", { "data/table.csv": "x,z" }],
  ["the list of assets", { "data/more.csv": "" }],
  ["a package", { "node_modules/a/index.js": "module.exports = 'c'" }],
  ["where an import leads", { "node_modules/a/package.json": '{"main":"other.js"}' }],
  ["a file that wins resolution", { "b.json": '"c"' }],
])("a change to %s changes the digest, through the cache and whatever the dates say", async (_, change) => {
  const [dir, given] = [folder(FILES), options()];
  const backdate = () => {
    for (const name of readdirSync(dir, { recursive: true })) utimesSync(join(dir, name), 1, 1);
  };
  backdate();
  const before = await build(dir, given);
  writeFiles(dir, change);
  backdate();
  const after = await build(dir, given);
  expect(after.digest).not.toBe(before.digest);
  expect(after.digest).toBe(await digestOf(dir));
});

test("opening does not bundle, and a second build does not either", async () => {
  const [dir, given] = [folder(FILES), options()];
  const pkg = await openPackage(dir, given);
  expect(withEsbuild).not.toHaveBeenCalled();
  const first = await pkg.build();
  expect({ ...(await build(dir, given)) }).toEqual({ ...first });
  expect(withEsbuild).toHaveBeenCalledOnce();
});

test("a new SDK or a damaged cache entry bundles again, with the same digest", async () => {
  const [dir, given] = [folder(FILES), options()];
  const { digest } = await build(dir, given);
  const [entry] = readdirSync(join(given.dataDir, "bundles"));
  writeFileSync(join(given.dataDir, "bundles", entry), "x", { flag: "a" });
  expect((await build(dir, given)).digest).toBe(digest);
  vi.mocked(readSdk).mockReturnValueOnce(Buffer.from("export {}"));
  expect((await build(dir, given)).digest).toBe(digest);
  expect(withEsbuild).toHaveBeenCalledTimes(3);
});

test("the cache drops its oldest entries when it is full", async () => {
  const given = options();
  const old = join(given.dataDir, "bundles", "old");
  writeFiles(given.dataDir, { "bundles/old": "" });
  truncateSync(old, CACHE_BYTES);
  utimesSync(old, 1, 1);
  await build(folder(FILES), given);
  expect(statSync(old, { throwIfNoEntry: false })).toBeUndefined();
  expect(readdirSync(join(given.dataDir, "bundles"))).toHaveLength(1);
});

test("fileHashes holds what went in, and a serialized bundle comes back whole", async () => {
  const bundle = await build(folder(FILES));
  const names = ["plugin.yaml", "index.ts", "b.ts", "data/table.csv", "node_modules/a/index.js"];
  expect(bundle.fileHashes).toEqual(
    new Set(names.map((name) => createHash("sha256").update(FILES[name]).digest("hex"))),
  );
  const bytes = serializeBundle(bundle);
  expect({ ...deserializeBundle(bytes) }).toEqual({ ...bundle });
  expect(() => deserializeBundle(bytes.subarray(0, -1))).toThrow(/damaged/);
});

test("pack gives the same bytes anywhere, and takes only what the plugin needs", async () => {
  const bytes = Buffer.from(await pack(folder(FILES), options()));
  vi.stubEnv("TZ", "Asia/Tokyo");
  expect(bytes.equals(await pack(folder(FILES), options()))).toBe(true);
  vi.unstubAllEnvs();
  const entries = await readZip(bytes, DEFAULT_LIMITS);
  expect(entries.map(({ name }) => name)).toEqual([
    "LICENSE",
    "README.md",
    "THIRD-PARTY-LICENSES.txt",
    "data/table.csv",
    "plugin.code.json",
    "plugin.yaml",
  ]);
  const text = entries.map(({ content }) => content).join();
  expect(text).toContain("Theirs");
  expect(text).not.toMatch(/hidden|glovebox-test-/);
});

test("a packed plugin runs, has its packages, and shows the author's lines", async () => {
  const pkg = await openPackage(await pack(folder(FILES), options()), options());
  expect(await missingPackages(pkg)).toEqual([]);
  const error = await thrownBy(await pkg.build());
  expect(error.message).toBe("ab");
  expect(mapStack(await pkg.build(), error.stack)).toMatch(/index\.ts:4:9\)?$/);
});

test("packed code cannot hide behind a harmless entrypoint", async () => {
  const entries = await readZip(Buffer.from(await pack(folder(FILES), options())), DEFAULT_LIMITS);
  const files = { ...Object.fromEntries(entries.map(({ name, content }) => [name, content])), "index.ts": "" };
  expect((await failure(build({ files }))).message).toMatch(/hold different code/);
});

test("pack refuses what could not be installed, and a snapshot is not held to a ZIP's limits", async () => {
  const [dir, given] = [folder(FILES), options({ zipFiles: 2 })];
  expect((await failure(pack(dir, given))).message).toContain("zipFiles");
  expect((await build(await snapshot(dir, given), given)).assets.size).toBe(1);
});

test("a snapshot runs no code, and outlives its folder's edits", async () => {
  await snapshot(folder(plugin("for (;;);")), options());
  const dir = folder(plugin("export default 1"));
  const bytes = await snapshot(dir, options());
  writeFiles(dir, { "index.ts": "export default 2" });
  expect(await exportOf(bytes)).toBe(1);
});

test("a missing or wrong version of an npm dependency is named", async () => {
  const dir = folder({ ...FILES, "plugin.yaml": `${MANIFEST}dependencies: ["npm:a@^2", "npm:absent", other.plugin]` });
  expect(await missingPackages(await openPackage(dir, options()))).toEqual([
    expect.stringContaining('a@^2, but "1.0.0" is installed'),
    expect.stringContaining("absent@*, but it is not installed"),
  ]);
});

test("an asset pattern that matches nothing, or backtracks without end, is refused", async () => {
  const withGlob = (glob) =>
    folder(plugin("", { "plugin.yaml": `${MANIFEST}assets: ["${glob}"]`, ["a".repeat(200)]: "" }));
  expect((await failure(build(withGlob("*.csv")))).message).toMatch(/"\*\.csv" matches no file/);
  expect((await failure(build(withGlob(`${"*a".repeat(12)}b`)))).message).toMatch(/too hard to match/);
});

test("discover finds a plugin, a ZIP, or those in a folder", async () => {
  const dir = folder({ ...plugin("", {}, "b/"), "a.zip": "", "docs/x.md": "", ...plugin("", {}, ".hidden/") });
  expect(await discover(dir)).toEqual([join(dir, "a.zip"), join(dir, "b")]);
  expect(await discover(join(dir, "b"))).toEqual([join(dir, "b")]);
  await expect(discover(join(dir, "docs"))).rejects.toThrow(/holds no plugin/);
  await expect(discover(join(dir, "docs/x.md"))).rejects.toThrow(/not a folder or a \.zip/);
  await expect(discover(join(dir, "absent"))).rejects.toThrow(/no folder or ZIP/);
});
