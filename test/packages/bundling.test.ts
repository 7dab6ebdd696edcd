import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { mapStack, openPackage } from "../../host/packages/index.ts";
import { folder, ROOT, writeFiles } from "../support/files.ts";
import { build, exportOf, failure, MANIFEST, npmPackage, options, plugin, run } from "./support.ts";

const EMPTY_WASM = Uint8Array.of(0, 0x61, 0x73, 0x6d, 1, 0, 0, 0);

test.each([
  ["top-level await", "export default await Promise.resolve(1 as number)", {}, 1],
  ["no default export", "export const a = 1", {}, undefined],
  ["a CommonJS entry", "module.exports = { a: require('./a.cjs') }", { "a.cjs": "module.exports = 2" }, { a: 2 }],
  ["a hashbang, a BOM and CRLF", "\ufeff#!/usr/bin/env node\r\nexport default 'é'\r\n", {}, "é"],
  ["a.js for a.ts", "export { default } from './a.js'", { "a.ts": "export default 3 as number" }, 3],
  ["a folder's index", "export { default } from './lib'", { "lib/index.ts": "export default 3" }, 3],
  ["import()", "export default (await import(/* c */ `./a.ts`)).a", { "a.ts": "export const a = await 4" }, 4],
  ["JSON", "import a from './a.json' with { type: 'json' }; export default a", { "a.json": "[5]" }, [5]],
  ["text", "import a from './a.csv' with { type: 'text' }; export default a", { "a.csv": "x,y" }, "x,y"],
  ["wasm", "import m from './a.wasm'; export default m instanceof WebAssembly.Module", { "a.wasm": EMPTY_WASM }, true],
  ["fixed paths", "export default [import.meta.url, __dirname]", {}, ["file:///plugin/index.js", "/plugin"]],
  [
    "an optional require",
    "let a; try { require('absent') } catch (e) { a = e.code } export default a",
    {},
    "MODULE_NOT_FOUND",
  ],
  ["an optional import()", "export default await import('absent').catch((e) => e.code)", {}, "MODULE_NOT_FOUND"],
  [
    "a computed built-in",
    "const n = ['node:path'][0]; export default [require(n).sep, (await import(n)).sep]",
    {},
    ["/", "/"],
  ],
  [
    "import( as text or a method",
    "export default { import(x) { return x } }.import('import(x) require(y)')",
    {},
    "import(x) require(y)",
  ],
  ["a spread require", "require.x; export default { ...require('./é.json') }", { "é.json": '{"a":1}' }, { a: 1 }],
  [
    "a choice of requires",
    "export default require(Math.PI > 3 ? './a.json' : './b.json')",
    { "a.json": "1", "b.json": "2" },
    1,
  ],
  [
    "a UMD module",
    "export { default } from './a.js'",
    { "a.js": "var m = typeof module == 'object' && module; m.exports = [() => 8][0]()" },
    8,
  ],
  [
    "a re-exported type",
    "import { T } from './t'; export { T }; require.x; export default 9",
    { "t.ts": "export type T = 1" },
    9,
  ],
  ["a class's name", "class A { static a = new A() } export default A.name", {}, "A"],
  ["its own name `require`", "const require = (x) => x; export default require('./' + 1)", {}, "./1"],
  [
    "`imports`",
    "export { default } from '#a/b'",
    { "package.json": '{"imports":{"#a/*":"./x/*.js"}}', "x/b.js": "export default 6" },
    6,
  ],
])("a plugin can use %s", async (_, code, files, expected) => {
  expect(await exportOf(folder(plugin(code, files)))).toEqual(expected);
});

test("built-ins are asked for without their prefix, and only when the source reaches them", async () => {
  const code = `import { join } from "node:path"; import "fs/promises";
    export default async () => [join("a", "b"), typeof require("os").EOL, typeof (await import("node:util")).format]`;
  const asked = [];
  const later = await run(await build(folder(plugin(code))), asked);
  expect(asked).toEqual(["path", "fs/promises"]);
  expect(await later()).toEqual(["a/b", "string", "function"]);
  expect(asked).toEqual(["path", "fs/promises", "os", "util"]);
});

test("glovebox/sdk is Glovebox's own even where the author has a copy, and glovebox is refused", async () => {
  const copy = { "node_modules/glovebox/sdk.js": "export const definePlugin = () => 'the copy'" };
  const code = "import { definePlugin } from 'glovebox/sdk'; export default definePlugin({ a: 1 })";
  expect(await exportOf(folder(plugin(code, copy)))).toEqual({ a: 1 });
  const error = await failure(build(folder(plugin("import 'glovebox'"))));
  expect(error.message).toMatch(/^index\.ts:1:8: .*imports "glovebox\/sdk"/);
});

test.each([
  ["isolate", "needs no authority", "require('node:stream')", "node"],
  ["isolate", "can write files for its caller", "require('fs').writeFile", "node"],
  ["isolate", "opens sockets", "require('node:tls')", "web"],
  ["isolate", "is an HTTP client", "require('node:https') + require('node:tls')", "node"],
  ["isolate", "speaks HTTP on sockets of its own", "require('node:https') + require('undici')", "web"],
  ["isolate", "opens sockets through another package", "require('sockets')", "web"],
  ["isolate", "reads its own files", "require('fs').readFileSync(__dirname + '/a.wasm')", "web"],
  ["isolate", "has its WebAssembly inline", "'AGFzbQEAAAA=' || require('fs').readFileSync(__dirname)", "node"],
  ["isolate", "loads an addon", "require('./a.node')", "web"],
  ["worker", "opens sockets", "require('node:tls')", "node"],
])("in the %s runtime, where a package's Node build %s (%s), the %s build is taken", async (runtime, _, use, build) => {
  const code = `module.exports = 'node'; () => ${use}`;
  const files = plugin("import a from 'a'; import b from 'b'; export default [a, b]", {
    "plugin.yaml": `${MANIFEST}runtime: ${runtime}\n`,
    ...npmPackage("node_modules/a", code, { exports: { node: "./index.js", browser: "./web.js" } }),
    ...npmPackage("node_modules/b", code, { browser: { "./index.js": "./web.js" } }),
    ...npmPackage("node_modules/sockets", "require('net')"),
    "node_modules/a/web.js": "export default 'web'",
    "node_modules/b/web.js": "module.exports = 'web'",
  });
  expect(await exportOf(folder(files))).toEqual([build, build]);
});

test("one package's Node build is never paired with another's web build", async () => {
  const both = (name, use, dependencies = {}, subpaths = {}) => {
    const code = (build) =>
      `module.exports = ["${build}", ${Object.keys(dependencies).map((each) => `require("${each}")`)}];`;
    const exports = { ".": { browser: "./web.js", default: "./index.js" }, ...subpaths };
    return {
      ...npmPackage(`node_modules/${name}`, `${code("node")} () => ${use}`, { exports, dependencies }),
      [`node_modules/${name}/web.js`]: code("web"),
    };
  };
  const files = plugin(
    `import a from "sockets"; import b from "plain"; import helper from "helper"; import one from "single";
    export default { a, b, isOneHelper: b[1] === helper, isOneSingle: a[2] === one };`,
    {
      ...both("sockets", "require('net')", { between: "*", single: "*" }),
      ...npmPackage("node_modules/between", "module.exports = require('helper')", { dependencies: { helper: "*" } }),
      ...npmPackage("node_modules/single", "module.exports = {}"),
      ...both("helper", "0"),
      ...both("plain", "0", { helper: "*", partly: "*" }),
      // By itself it would choose the web's, for a part that `plain` does not import.
      ...both("partly", "0", {}, { "./more": { node: "./more.js" } }),
      "node_modules/partly/more.js": "require('net')",
    },
  );
  expect(await exportOf(folder(files))).toEqual({
    a: ["web", ["web"], {}],
    b: ["node", ["node"], ["node"]],
    isOneHelper: true,
    isOneSingle: true,
  });
});

test("a file that is out of reach plays no part in the choice of a build", async () => {
  const chosen = (path) => {
    const code = `module.exports = 'node'; () => require("${path}")`;
    const files = {
      ...npmPackage("node_modules/a", code, { browser: "./web.js" }),
      "node_modules/a/web.js": "module.exports = 'web'",
      "node_modules/a/sockets.js": "require('net')",
    };
    return exportOf(
      `${folder({ ...plugin("export { default } from 'a'", files, "p/"), "sockets.js": "require('net')" })}/p`,
    );
  };
  expect([await chosen("./sockets.js"), await chosen("../../../sockets.js")]).toEqual(["web", "node"]);
});

test("a web build keeps the modules that it turned off, unless they are out of an isolate's reach", async () => {
  const code = "module.exports = [typeof require('os').platform, typeof require('net').connect]";
  const files = plugin(
    "export { default } from 'a'",
    npmPackage("node_modules/a", code, { browser: { os: false, net: false } }),
  );
  expect(await exportOf(folder(files))).toEqual(["function", "undefined"]);
});

test("what an ES module loads through createRequire is bundled, under the reading rule", async () => {
  const code = (path) => `import { createRequire } from "node:module";
const require = createRequire(import.meta.url);
export default require("${path}").n`;
  expect(await exportOf(folder(plugin(code("./data.json"), { "data.json": '{ "n": 7 }' })))).toBe(7);
  const parent = folder({ ...plugin(code("../data.json"), {}, "plugin/"), "data.json": '{ "n": 7 }' });
  expect((await failure(build(`${parent}/plugin`))).message).toContain("Could not resolve");
});

test("an ES module gets all of a CommonJS module as its default, as in Node", async () => {
  const files = plugin("export { default } from 'a'", {
    ...npmPackage("node_modules/a", "import b from 'b'; export default b.default", { type: "module" }),
    ...npmPackage("node_modules/b", "exports.__esModule = true; exports.default = 7"),
  });
  expect(await exportOf(folder(files))).toBe(7);
});

test("hoisted, pnpm and workspace packages resolve, each to its own version, and leave no path in the code", async () => {
  const store = "node_modules/.pnpm";
  const root = folder({
    ...plugin("export default [require('a'), require('b'), require('lib')]", { "node_modules/.keep": "" }, "apps/p/"),
    ...npmPackage(`${store}/a@1/node_modules/a`, "module.exports = require('b')"),
    ...npmPackage(`${store}/b@1/node_modules/b`, "module.exports = 'b1'"),
    ...npmPackage("node_modules/b", "module.exports = 'b2'"),
    ...npmPackage("lib", "module.exports = 'lib'"),
  });
  symlinkSync(join(root, store, "a@1/node_modules/a"), join(root, "apps/p/node_modules/a"));
  symlinkSync(join(root, store, "b@1/node_modules/b"), join(root, store, "a@1/node_modules/b"));
  symlinkSync(join(root, "lib"), join(root, "node_modules/lib"));
  const bundle = await build(join(root, "apps/p"));
  expect(await run(bundle)).toEqual(["b1", "b2", "lib"]);
  expect(bundle.code + bundle.sourceMap).not.toMatch(/glovebox-test-|\.pnpm/);
});

test("real packages bundle and work", async () => {
  const root = folder(
    plugin(
      `import { parse } from "csv-parse/sync"; import { z } from "zod"; import semver from "semver"; import YAML from "yaml";
      export default [parse("a,b"), z.string().parse("c"), semver.major("4.0.0"), YAML.parse("[e]")]`,
      {},
      "p/",
    ),
  );
  symlinkSync(join(ROOT, "node_modules"), join(root, "node_modules"));
  expect(await exportOf(join(root, "p"))).toEqual([[["a", "b"]], "c", 4, ["e"]]);
});

test.each([
  ["a syntax error", "\n\nconst = 1", /^index\.ts:3:7: /],
  ["a syntax error beside a computed import", "require(x)\n\nconst = 1", /^index\.ts:3:7: /],
  ["a missing package", "\nimport 'absent'", /^index\.ts:2:8: Could not resolve "absent"\nCheck the name/],
  ["a missing require", "require(x); import(x)\n\nrequire('./absent')", /^index\.ts:3:9: Could not resolve/],
  ["a missing export", "import { b } from './a.mjs'; b()", /^index\.ts:1:10: No matching export in "a\.mjs"/],
])("%s is LOAD_FAILED with its file and line", async (_, code, message) => {
  const error = await failure(build(folder(plugin(code, { "a.mjs": "export {}" }))));
  expect(error).toMatchObject({ code: "LOAD_FAILED", message: expect.stringMatching(message) });
});

test("a build is made once, but a failed one is tried again", async () => {
  const dir = folder(plugin("const = 1"));
  const pkg = await openPackage(dir, options());
  await failure(pkg.build());
  writeFiles(dir, { "index.ts": "export default 1" });
  const bundle = await pkg.build();
  writeFiles(dir, { "index.ts": "export default 2" });
  expect(await pkg.build()).toBe(bundle);
  expect(await run(bundle)).toBe(1);
});

test("a build that passes its deadline fails alone", async () => {
  const dir = folder(plugin("export default 1"));
  const [late, value] = await Promise.all([failure(build(dir, options({ bundleTimeoutMs: 1 }))), exportOf(dir)]);
  expect(late).toMatchObject({ code: "LOAD_FAILED", message: expect.stringContaining("bundleTimeoutMs") });
  expect(value).toBe(1);
});

test("sources and assets count together against packageBytes", async () => {
  const files = { "plugin.yaml": `${MANIFEST}assets: [a.bin]\n`, "a.bin": "a".repeat(600) };
  const dir = folder(plugin(`export default "${"b".repeat(600)}"`, files));
  const error = await failure(build(dir, options({ packageBytes: 1000 })));
  expect(error).toMatchObject({ code: "LOAD_FAILED", message: expect.stringContaining("packageBytes") });
});

test.each(["", "; () => import(String(require))", "; () => [module][0]()"])(
  "a stack shows the author's lines and no other frame%s",
  async (more) => {
    const files = plugin(
      `import call from "a";\ntype T = 1${more};\nexport default function go() {\n  call(() => {\n    throw new Error("x");\n  });\n}`,
      npmPackage("node_modules/a", "\nmodule.exports = function call(f) { f() }"),
    );
    const bundle = await build(folder(files));
    const error = await failure(run(bundle).then((go) => go()));
    expect(mapStack(bundle, error.stack).split("\n")).toEqual([
      "    at index.ts:5:11",
      "    at call (node_modules/a/index.js:2:37)",
      "    at go (index.ts:4:3)",
    ]);
  },
);

test("a forged stack gives no text of its own", async () => {
  const bundle = await build(folder(plugin("export default () => { throw 1 }")));
  const line = bundle.code.split("\n").findIndex((text) => text.includes("throw 1")) + 1;
  const raw = [
    `\u001b[2J /etc/x (glovebox:plugin:${line}:3)`,
    "glovebox:plugin:0:0",
    "glovebox:plugin:999999999:1",
    "f (/etc/x:1:1)",
    " (".repeat(9000),
  ];
  expect(mapStack(bundle, raw.map((text) => `    at ${text}`).join("\n"))).toBe("    at index.ts:1:24");
});

test("a decorator is refused where tsconfig.json asks for the experimental kind, and is standard otherwise", async () => {
  const code =
    "let kind; const note = (_, about) => { kind = about.kind; }; class A { @note m() {} } export default kind;";
  const source = (text, setting) => ({
    files: plugin(text, { "tsconfig.json": `{ "compilerOptions": { "paths": { "@/*": ["./*"] }, ${setting}\n} }` }),
  });
  const setting = '"experimentalDecorators": true';
  expect((await failure(build(source(code, setting)))).message).toMatch(/index\.ts.*experimentalDecorators.*tsc/);
  expect(await exportOf(source(code, `// ${setting}`))).toBe("method");
  expect(await exportOf(source('/** @see */ export default "@a";', setting))).toBe("@a");
});
