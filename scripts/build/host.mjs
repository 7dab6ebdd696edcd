// The kernel and the command line. A package in `dependencies` is installed with Glovebox. Of one in
// `devDependencies`, only the code that is used is bundled, which keeps an install small.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as esbuild from "esbuild";
import { ROOT } from "../install.mjs";
import { buildBuiltIns } from "./built-ins.mjs";
import { writeLicences } from "./licences.mjs";
import { buildSchemas } from "./schemas.mjs";

const INSTALLED = Object.keys(JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8")).dependencies);

/** Native, shared or seldom used. The command line inlines the rest: finding their files takes longer than a call. */
const OUTSIDE_CLI = [
  "@opentelemetry/api",
  "@photostructure/sqlite",
  "esbuild",
  "proper-lockfile",
  "sqlite-vec",
  "undici",
];

const unusedModules = {
  name: "unused-modules",
  setup(build) {
    // zod's `z` export holds every translation of its messages, and Glovebox shows none of them.
    build.onLoad({ filter: /zod[\\/]v4[\\/]locales[\\/]index\.js$/ }, () => ({ contents: "export {};" }));
    // Anthropic's client checks webhooks with this package, which has no licence text to ship. Glovebox takes none.
    build.onResolve({ filter: /^standardwebhooks$/ }, ({ path }) => ({ path, namespace: "unused" }));
    build.onLoad({ filter: /./, namespace: "unused" }, () => ({ contents: "export const Webhook = undefined;" }));
  },
};

/** Importing one of Node's modules runs all its lazy getters, which load dozens more. Requiring it does not. */
const requiredBuiltins = {
  name: "required-builtins",
  setup(build) {
    build.onResolve({ filter: /^node:/ }, ({ path, kind }) =>
      kind === "import-statement" ? { path, namespace: "builtin" } : undefined,
    );
    build.onLoad({ filter: /./, namespace: "builtin" }, ({ path }) => ({
      contents: `module.exports = require(${JSON.stringify(path)});`,
    }));
  },
};

/** Large and seldom used, so each is a file beside the command line's script. */
const MODEL_CLIENTS = { openai: "openai", "@anthropic-ai/sdk": "anthropic" };

const modelClientsBeside = {
  name: "model-clients-beside",
  setup(build) {
    build.onResolve({ filter: /^(openai|@anthropic-ai\/sdk)$/ }, ({ path }) => ({ path, namespace: "beside" }));
    build.onResolve({ filter: /./, namespace: "beside" }, ({ path }) => ({ path, external: true }));
    build.onLoad({ filter: /./, namespace: "beside" }, ({ path }) => ({
      contents: `export default require("./${MODEL_CLIENTS[path]}.cjs").default;`,
    }));
  },
};

const common = { absWorkingDir: ROOT, bundle: true, format: "esm", outdir: "dist", logLevel: "warning" };
const forNode = { ...common, platform: "node", target: "node20", external: INSTALLED };

/** What is imported on first use becomes a file of its own, beside the licences of all that is bundled. */
async function buildLibrary() {
  const { metafile } = await esbuild.build({
    ...forNode,
    entryPoints: { index: "host/kernel/index.ts", testing: "host/testing/index.ts" },
    ...{ splitting: true, chunkNames: "chunks/[name]-[hash]", metafile: true, plugins: [unusedModules] },
  });
  const heading = "This folder and index.js and testing.js hold code from these packages.";
  writeLicences("dist/chunks", Object.keys(metafile.inputs), heading);
}

/** One script, which host/cli/compiled.ts runs. What is imported on first use still runs only then. */
async function buildCommandLine() {
  const shared = { ...forNode, external: OUTSIDE_CLI, metafile: true };
  const script = { ...shared, format: "cjs", outExtension: { ".js": ".cjs" }, minifyWhitespace: true, lineLimit: 200 };
  const builds = await Promise.all([
    esbuild.build({
      ...shared,
      entryPoints: { cli: "host/cli/main.ts" },
      banner: {
        js: 'import { createRequire as requireAt } from "node:module"; const require = requireAt(import.meta.url);',
      },
      plugins: [requiredBuiltins],
    }),
    esbuild.build({
      ...script,
      entryPoints: { "cli/commands": "host/cli/execute.ts" },
      ...{ supported: { "dynamic-import": false }, legalComments: "none" },
      define: { "import.meta.url": "programUrl" },
      banner: { js: '(function (require, programUrl) { "use strict";' },
      footer: { js: "})" },
      plugins: [unusedModules, modelClientsBeside],
    }),
    ...Object.entries(MODEL_CLIENTS).map(([name, file]) =>
      esbuild.build({
        ...script,
        stdin: { contents: `export { default } from "${name}";`, resolveDir: ROOT },
        ...{ outdir: undefined, outfile: `dist/cli/${file}.cjs`, plugins: [unusedModules] },
      }),
    ),
  ]);
  // esbuild escapes all other characters, but not those in regular expressions.
  const file = join(ROOT, "dist/cli/commands.cjs");
  const escaped = (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  writeFileSync(file, readFileSync(file, "utf8").replace(/[\u0080-\uffff]/g, escaped));
  const inputs = builds.flatMap(({ metafile }) => Object.keys(metafile.inputs));
  writeLicences("dist/cli", inputs, "This folder and cli.js hold code from these packages.");
}

export async function build() {
  await Promise.all([
    buildSchemas(),
    buildBuiltIns(),
    buildLibrary(),
    buildCommandLine(),
    // Programs of their own, each in one file so that it starts quickly.
    esbuild.build({
      ...forNode,
      entryPoints: { database: "host/services/database/helper/main.ts", maintenance: "host/store/maintenance-main.ts" },
    }),
    esbuild.build({ ...forNode, entryPoints: { preflight: "host/kernel/preflight.ts" } }),
    esbuild.build({ ...forNode, entryPoints: { parse: "host/packages/parse-thread.ts" } }),
    esbuild.build({ ...forNode, external: [], entryPoints: { "check-inputs": "host/registry/schemas/main.ts" } }),
    // The SDK is bundled into plugins, so it is one file that imports nothing.
    esbuild.build({ ...common, entryPoints: { sdk: "src/sdk/index.ts" }, platform: "neutral", target: "es2023" }),
  ]);
  // Written afterwards, since esbuild puts the imports of its chunks before all others.
  for (const file of ["index.js", "testing.js"].map((name) => join(ROOT, "dist", name))) {
    writeFileSync(file, `import "./preflight.js";\n${readFileSync(file, "utf8")}`);
  }
}
