import * as esbuild from "esbuild";
import { ROOT } from "../install.mjs";
import { buildCli } from "./cli.mjs";
import { buildSchemas } from "./schemas.mjs";

const common = { absWorkingDir: ROOT, bundle: true, format: "esm", outdir: "dist", logLevel: "warning" };

export async function build() {
  await Promise.all([
    buildCli(common),
    buildSchemas(),
    esbuild.build({
      ...common,
      entryPoints: { index: "host/kernel/index.ts", testing: "host/testing/index.ts" },
      platform: "node",
      target: "node20",
      packages: "external",
      splitting: true,
      chunkNames: "chunks/[name]-[hash]",
    }),
    // A program of its own, in one file so that it starts quickly.
    esbuild.build({
      ...common,
      entryPoints: { database: "host/services/database/helper/main.ts" },
      platform: "node",
      target: "node20",
      packages: "external",
    }),
    // The SDK is bundled into plugins, so it is one file that imports nothing.
    esbuild.build({ ...common, entryPoints: { sdk: "src/sdk/index.ts" }, platform: "neutral", target: "es2023" }),
  ]);
}
