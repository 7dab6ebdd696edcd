// The kernel and the command line. A package in `dependencies` is installed with Glovebox. Of one in
// `devDependencies`, only the code that is used is bundled, which keeps an install small.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as esbuild from "esbuild";
import { ROOT } from "../install.mjs";
import { writeLicences } from "./licences.mjs";
import { buildSchemas } from "./schemas.mjs";

const INSTALLED = Object.keys(JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8")).dependencies);

/** What every command loads. As packages they are some 300 files, and finding those takes longer than the call. */
const INLINED_IN_CLI = [
  ...["@jridgewell/trace-mapping", "commander", "env-paths", "fastest-levenshtein", "mime", "msgpackr"],
  ...["picomatch", "semver", "yaml", "zod"],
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

const common = { absWorkingDir: ROOT, bundle: true, format: "esm", outdir: "dist", logLevel: "warning" };
const forNode = { ...common, platform: "node", target: "node20", external: INSTALLED };

/** What is imported on first use becomes a file of its own in `folder`, beside the licences of all that is bundled. */
async function buildInChunks(folder, options) {
  const chunks = { splitting: true, chunkNames: `${folder}/[name]-[hash]`, metafile: true };
  const { metafile } = await esbuild.build({ ...forNode, ...chunks, ...options });
  const entries = Object.keys(options.entryPoints).map((name) => `${name}.js`);
  const heading = `This folder and ${entries.join(" and ")} hold code from these packages.`;
  writeLicences(`dist/${folder}`, Object.keys(metafile.inputs), heading);
}

export async function build() {
  await Promise.all([
    buildSchemas(),
    buildInChunks("chunks", {
      entryPoints: { index: "host/kernel/index.ts", testing: "host/testing/index.ts" },
      plugins: [unusedModules],
    }),
    buildInChunks("cli", {
      entryPoints: { cli: "host/cli/main.ts" },
      external: INSTALLED.filter((name) => !INLINED_IN_CLI.includes(name)),
      // The CommonJS packages ask for Node's own modules.
      banner: {
        js: 'import { createRequire as requireAt } from "node:module"; const require = requireAt(import.meta.url);',
      },
      plugins: [unusedModules, requiredBuiltins],
    }),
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
