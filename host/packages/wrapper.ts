import { LINK_NAME } from "../../src/protocol/bundle.ts";
import { COMPUTED_IMPORT, COMPUTED_REQUIRE } from "./computed-imports.ts";

// The code that Glovebox puts around a plugin's own. All of it runs in the sandbox.

/** The table of CommonJS files that run in sloppy mode. */
export const SCRIPTS = "__glovebox_scripts";

/** Bundling renames classes, and without `keepNames` code such as `this.name = new.target.name` would see it. */
export const LANGUAGE = { target: "es2023", keepNames: true };

/** `require` is left only where a path was computed or did not resolve, so only a built-in can answer it. */
export const BANNER = `((${SCRIPTS})=>async function(${LINK_NAME}){"use strict";
const ${COMPUTED_REQUIRE} = (name) => {
  let cause;
  try { return ${LINK_NAME}.require(String(name).replace(/^node:/, "")); } catch (error) { cause = error; }
  const advice = "Only installed packages and the plugin's own files are bundled, where their path is written out in full.";
  throw Object.assign(new Error("Cannot find module '" + name + "'. " + advice, { cause }), { code: "MODULE_NOT_FOUND" });
}, require = ${COMPUTED_REQUIRE}, ${COMPUTED_IMPORT} = async (name) => {
  const exports = require(name);
  return { ...exports, default: exports };
};`;

export const FOOTER = "})";

const meta = { url: "file:///plugin/index.js", dirname: "/plugin", filename: "/plugin/index.js" };

export const DEFINES = {
  "import.meta": JSON.stringify(meta),
  __dirname: JSON.stringify(meta.dirname),
  __filename: JSON.stringify(meta.filename),
};

export const ENTRY = `import * as entry from "entry"; ${LINK_NAME}.register(entry.default);`;

export const WASM = 'import bytes from "bytes"; export default new WebAssembly.Module(bytes);';

export const builtinModule = (name: string): string =>
  `module.exports = ${LINK_NAME}.require(${JSON.stringify(name)});`;

export const missingModule = (name: string): string => `${COMPUTED_REQUIRE}(${JSON.stringify(name)}); module.exports;`;
