import { execFileSync } from "node:child_process";
import { mkdirSync, rmSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { folder, ROOT, writeFiles } from "../support/files.ts";
import { build, exportOf, failure, MANIFEST, npmPackage, options, plugin, run } from "./support.ts";

const CANARY = "canary-7f3a";
const SECRETS = {
  "secret/labels.json": JSON.stringify(CANARY),
  "secret/broken.js": `${CANARY} ${CANARY}`,
  "secret/tsconfig.json": `{ ${CANARY}`,
  "secret/code.map": JSON.stringify({ version: 3, sources: [CANARY], mappings: "AAAA" }),
  "project/package.json": '{ "name": "project" }',
  "project/labels.json": JSON.stringify(CANARY),
};

/** A plugin in `p/`, with or without secrets beside it. `ROOT/` in its files stands for the folder above it. */
function world(code, files = {}, links = {}, secrets = SECRETS) {
  const root = folder({ ...secrets, ...npmPackage("node_modules/hoisted", "") });
  const own = Object.entries(plugin(code, files, "p/"));
  writeFiles(root, Object.fromEntries(own.map(([name, text]) => [name, text.replaceAll("ROOT/", `${root}/`)])));
  for (const [name, target] of Object.entries(links)) {
    mkdirSync(dirname(join(root, "p", name)), { recursive: true });
    symlinkSync(join(root, target), join(root, "p", name));
  }
  return root;
}

const from = (specifier, attributes = "") => `export { default } from "${specifier}" ${attributes}`;
const OUT = "../../../secret/labels.json";
/** So that an isolate gets the package's web build. */
const NEEDS_SOCKETS = 'require("node:net");';
const withAssets = (glob) => ({ "plugin.yaml": `${MANIFEST}assets: ["${glob}"]\n` });

test("the same file is bundled when it lies in the plugin's folder", async () => {
  expect(await exportOf(join(world(from("./secret/labels.json"), SECRETS), "p"))).toBe(CANARY);
});

test("a browser field is followed when it stays in its package", async () => {
  const files = {
    ...npmPackage("node_modules/a", NEEDS_SOCKETS, { browser: { "./index.js": "./labels.json" } }),
    "node_modules/a/labels.json": JSON.stringify(CANARY),
  };
  expect(await exportOf(join(world(from("a"), files), "p"))).toBe(CANARY);
});

test.each([
  ["a relative import", from("../secret/labels.json")],
  ["a file that would be quoted", from("../secret/broken.js")],
  ["an absolute import", from("ROOT/secret/labels.json")],
  ["an absolute require", "require('ROOT/secret/labels.json')"],
  ["a file URL", from("file://ROOT/secret/labels.json")],
  ["a text import", from("../secret/broken.js", "with { type: 'text' }")],
  ["a path through a package", from("hoisted/../../secret/labels.json")],
  ["a scope that climbs", from("@a/../../secret/labels.json")],
  ["a scope's parent", from("@a/.."), { "node_modules/@a/x": "" }],
  ["a linked file", from("./a.json"), {}, { "a.json": "secret/labels.json" }],
  ["a linked folder", from("./a/labels.json"), {}, { a: "secret" }],
  ["a package that links to a folder", from("a/labels.json"), {}, { "node_modules/a": "secret" }],
  ["a package that links to a project", from("project/labels.json"), {}, { "node_modules/project": "project" }],
  ["a linked node_modules", from("project/labels.json"), {}, { node_modules: "." }],
  [
    "a link in a package",
    from("a/b.json"),
    npmPackage("node_modules/a", ""),
    { "node_modules/a/b.json": "secret/labels.json" },
  ],
  ["main", from("a"), { "node_modules/a/package.json": JSON.stringify({ main: OUT }) }],
  ["browser", from("a"), npmPackage("node_modules/a", NEEDS_SOCKETS, { browser: { "./index.js": OUT } })],
  ["exports", from("a"), npmPackage("node_modules/a", "", { exports: `./${OUT}` })],
  ["an exports pattern", from(`a/${OUT}`), npmPackage("node_modules/a", "", { exports: { "./*": "./*" } })],
  ["imports", from("#a"), { "package.json": '{"imports":{"#a":"./../secret/labels.json"}}' }],
  ["tsconfig paths", from("a"), { "tsconfig.json": '{"compilerOptions":{"paths":{"a":["../secret/labels.json"]}}}' }],
  ["a linked entrypoint", "", { "plugin.yaml": MANIFEST.replace("index.ts", "a.js") }, { "a.js": "secret/broken.js" }],
  ["a linked asset", "", withAssets("a.json"), { "a.json": "secret/labels.json" }],
  ["assets in a linked folder", "", withAssets("a/*"), { a: "secret" }],
  ["an asset glob that climbs", "", withAssets("{..,a}/secret/*")],
])("%s cannot reach outside, or tell whether anything is there", async (_, code, files = {}, links = {}) => {
  const [present, absent] = await Promise.all(
    [SECRETS, {}].map(async (secrets) => {
      const root = world(code, files, links, secrets);
      const { code: errorCode, message } = await failure(build(join(root, "p")));
      return `${errorCode} ${message.replaceAll(root, "")}`;
    }),
  );
  expect(present).toMatch(/^(LOAD_FAILED|INVALID_PACKAGE|INVALID_MANIFEST) /);
  expect(present).not.toContain(CANARY);
  expect(present).toBe(absent);
});

test("tsconfig extends and sourceMappingURL are not followed", async () => {
  const code = "export default 1\n//# sourceMappingURL=file://ROOT/secret/code.map";
  const bundle = await build(join(world(code, { "tsconfig.json": '{"extends":"../secret/tsconfig.json"}' }), "p"));
  expect(await run(bundle)).toBe(1);
  expect(JSON.parse(bundle.sourceMap).sources.filter(Boolean)).toEqual(["index.ts"]);
});

// esbuild fails a build in which it meets one of these, so a build that succeeds shows that it met none.
const UP = `"${"../".repeat(20)}ROOT/secret/" + globalThis.name`;
test.each([
  `require(${UP})`,
  `import(${UP})`,
  `import /* a */ (\n// b\n${UP})`,
  `requir\\u0065(${UP})`,
  `(true && require)(${UP})`,
  `require(Math.PI ? ${UP} : "fs")`,
  `module.require(${UP})`,
  `(module as any)["req" + "uire"](${UP})`,
  `var module; module.require(${UP})`,
  `import "fs"; var module; module["require"](${UP})`,
  `(__dirname && module).require(${UP})`,
])("a computed path never reaches esbuild: %#", async (code) => {
  const bundle = await build(join(world(code), "p"));
  expect(bundle.code).not.toContain(CANARY);
});

test.each([`require(${UP})`, `with ({}) require(${UP})`, 'require("ROOT/secret/labels.json")'])(
  "sloppy CommonJS cannot reach outside: %#",
  async (code) => {
    const bundle = await build(join(world("import './a.cjs'", { "a.cjs": code }), "p"));
    expect(bundle.code).not.toContain(CANARY);
    expect((await failure(run(bundle))).code).toBe("MODULE_NOT_FOUND");
  },
);

test("a computed path in a with statement that esbuild would bundle stops at the statement", async () => {
  const root = world("import './a.cjs'", { "a.cjs": `with ({}) require(${UP}); import("fs")` });
  expect((await failure(build(join(root, "p")))).message).toMatch(/^a\.cjs:1:1: With statements/);
});

test("a computed path fails when it runs, with advice", async () => {
  const error = await failure(exportOf(folder(plugin("await import('./' + String('a.js'))", { "a.js": "" }))));
  expect(error.message).toContain("written out in full");
});

test("a pipe is never opened", async () => {
  const dir = folder(plugin("import './a.js'"));
  execFileSync("mkfifo", [join(dir, "a.js"), join(dir, "package.json")]);
  expect((await failure(build(dir))).message).toContain('Could not resolve "./a.js"');
});

test("a data folder inside the plugin's folder is neither imported nor an asset", async () => {
  const dir = folder(
    plugin(from("./data/labels.json"), { ...withAssets("**/*.json"), "a.json": "1", "data/labels.json": "2" }),
  );
  expect(await exportOf(dir)).toBe(2);
  const given = { ...options(), dataDir: join(dir, "data") };
  expect((await failure(build(dir, given))).code).toBe("LOAD_FAILED");
  writeFiles(dir, { "index.ts": "" });
  expect([...(await build(dir, given)).assets.keys()]).toEqual(["a.json"]);
});

test("a package in memory imports only from itself", async () => {
  expect(await exportOf({ files: plugin(from("a"), npmPackage("node_modules/a", "module.exports = 1")) })).toBe(1);
  for (const specifier of ["semver", `..${ROOT}package.json`]) {
    expect((await failure(build({ files: plugin(from(specifier)) }))).code).toBe("LOAD_FAILED");
  }
});

const inside = join(ROOT, "test", "packages", `.plugin-${process.pid}`);
afterAll(() => rmSync(inside, { recursive: true, force: true }));

test("a plugin inside Glovebox's package gets its npm packages, and nothing else of it", async () => {
  writeFiles(inside, plugin("import { parse } from 'csv-parse/sync'; export default parse('a')"));
  expect(await exportOf(inside)).toEqual([["a"]]);
  mkdirSync(join(inside, "node_modules"));
  symlinkSync(ROOT, join(inside, "node_modules", "alias"));
  for (const specifier of ["../../../package.json", "alias/package.json", "glovebox/package.json"]) {
    writeFiles(inside, { "index.ts": from(specifier) });
    expect((await failure(build(inside))).code).toBe("LOAD_FAILED");
  }
});
