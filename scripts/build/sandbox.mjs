import * as esbuild from "esbuild";
import { ROOT } from "../install.mjs";

const common = { absWorkingDir: ROOT, bundle: true, target: "es2023", logLevel: "warning" };

export async function build() {
  await Promise.all([
    // One CommonJS file starts fastest.
    esbuild.build({
      ...common,
      entryPoints: ["sandbox/process/main.ts"],
      outfile: "dist/sandbox/process.cjs",
      platform: "node",
      format: "cjs",
    }),
    // One expression, so that it leaves no name behind in the isolate.
    esbuild.build({
      ...common,
      entryPoints: ["sandbox/isolate/inside/main.ts"],
      outfile: "dist/sandbox/isolate.js",
      platform: "neutral",
      format: "iife",
      globalName: "inside",
      minify: true,
      banner: { js: '(()=>{"use strict";' },
      footer: { js: "return inside.boot})()" },
    }),
  ]);
}
