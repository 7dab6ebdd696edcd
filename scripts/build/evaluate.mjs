import { createRequire } from "node:module";
import * as esbuild from "esbuild";
import { ROOT } from "../install.mjs";

/** Runs a module that imports the project's TypeScript, and gives its exports. */
export async function evaluate(contents, plugins = []) {
  const { outputFiles } = await esbuild.build({
    stdin: { contents, resolveDir: ROOT },
    ...{ bundle: true, format: "cjs", platform: "node", packages: "external", write: false, logLevel: "warning" },
    plugins,
  });
  const module = {};
  new Function("module", "require", outputFiles[0].text)(module, createRequire(import.meta.url));
  return module.exports;
}
