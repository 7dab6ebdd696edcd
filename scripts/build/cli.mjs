import { readFileSync } from "node:fs";
import { join } from "node:path";
import * as esbuild from "esbuild";
import { ROOT } from "../install.mjs";
import { writeLicences } from "./licences.mjs";

/** What every command loads. As packages they are some 300 files, and finding those takes longer than the call. */
const INLINED = [
  ...["@jridgewell/trace-mapping", "commander", "env-paths", "fastest-levenshtein", "mime", "msgpackr"],
  ...["picomatch", "semver", "yaml", "zod"],
];

/** zod's `z` export holds every translation of its messages, and Glovebox shows none of them. */
const noTranslations = {
  name: "no-translations",
  setup(build) {
    build.onLoad({ filter: /zod[\\/]v4[\\/]locales[\\/]index\.js$/ }, () => ({ contents: "export {};" }));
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

export async function buildCli(common) {
  const { dependencies } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
  const { metafile } = await esbuild.build({
    ...common,
    entryPoints: { cli: "host/cli/main.ts" },
    platform: "node",
    target: "node20",
    external: Object.keys(dependencies).filter((name) => !INLINED.includes(name)),
    splitting: true,
    chunkNames: "cli/[name]-[hash]",
    // The CommonJS ones ask for Node's own modules.
    banner: {
      js: 'import { createRequire as requireAt } from "node:module"; const require = requireAt(import.meta.url);',
    },
    plugins: [noTranslations, requiredBuiltins],
    metafile: true,
  });
  writeLicences("dist/cli", Object.keys(metafile.inputs), "This folder and cli.js hold code from these packages.");
}
