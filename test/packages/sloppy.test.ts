import { createRequire } from "node:module";
import { join } from "node:path";
import { expect, test } from "vitest";
import { mapStack } from "../../host/packages/bundle.ts";
import { folder } from "../support/files.ts";
import { build, exportOf, failure, npmPackage, options, plugin, run } from "./support.ts";

const withPackage = (code, more = {}) =>
  folder(plugin('export { default } from "old";', { ...npmPackage("node_modules/old", code), ...more }));

test.each([
  "for (sloppyCounter = 0; sloppyCounter < 3; sloppyCounter++); exports.a = sloppyCounter; delete sloppyCounter;",
  "with ({ a: 1 }) exports.a = a;",
  "exports.a = (function () { return this === globalThis; })();",
  "exports.a = (function (n) { return n ? n * arguments.callee(n - 1) : 1; })(4);",
  "exports.a = (function (a) { arguments[0] = 2; return a; })(1);",
  'var package = 010, interface = "\\033[0m"; exports.a = [package, interface];',
  "var frozen = Object.freeze({ a: 1 }); frozen.a = 2; exports.a = frozen.a;",
  'eval("var made = 1"); exports.a = typeof made;',
  "#!/usr/bin/env node\nvar exports = exports || {}; this.a = 1; return; exports.a = 2;",
  'exports.a = [require(Math.PI ? "./b" : "path"), require("path").sep, module.require("./b")];',
  'try { require("./absent"); } catch (error) { exports.a = error.code; }',
  "var A = 1; exports.a = (function () { class A {} return A.name; })();",
  '/* A header. */ "use strict"; exports.a = (function () { return typeof this; })();',
  `/*${" ".repeat(5000)}*/ "use strict"; exports.a = (function () { return typeof this; })();`,
])("CommonJS gives Node's value in the mode that Node gives it: %#", async (code) => {
  const dir = withPackage(code, { "node_modules/old/b.js": "module.exports = 7;" });
  expect(await exportOf(dir)).toEqual(createRequire(join(dir, "index.ts"))("old"));
});

test("an ES module stays strict beside sloppy code, whatever its file is called", async () => {
  const dir = withPackage('module.exports = require("./b.js").mode;', {
    "node_modules/old/b.js": "const mode = (function () { return typeof this; })(); export { mode };",
  });
  expect(await exportOf(dir)).toBe("undefined");
});

test("a stack shows the lines of sloppy files, and none of their stubs", async () => {
  const bundle = await build(
    withPackage('var text = `\n\n`;\nrequire("./b.js")();', {
      "node_modules/old/b.js": "// A comment.\nmodule.exports = function fail() {\n  throw new Error();\n};",
    }),
  );
  const places = mapStack(bundle, (await failure(run(bundle))).stack).match(/[\w/.]+:\d+/g);
  expect(places).toEqual(["node_modules/old/b.js:3", "node_modules/old/index.js:4", "index.ts:1"]);
});

test("the bundler is killed at its memory limit, and the next build works", async () => {
  const given = options({ bundleMemoryMb: 256 });
  const { code, message } = await failure(build(folder(plugin(`export default [${"[],".repeat(5e6)}]`)), given));
  expect([code, message]).toEqual(["LOAD_FAILED", expect.stringContaining("more than 256 MiB of memory")]);
  expect(await exportOf(folder(plugin("export default 1")), given)).toBe(1);
});
