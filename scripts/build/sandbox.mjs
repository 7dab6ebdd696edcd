import { cpSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as esbuild from "esbuild";
import { ROOT } from "../install.mjs";
import { writeLicences } from "./licences.mjs";

const common = { absWorkingDir: ROOT, bundle: true, target: "es2023", logLevel: "warning" };

const WORKER_OUT = "dist/sandbox/worker";

/** piscina and comlink are bundled in, since the jail holds no node_modules. */
async function buildWorker() {
  const { metafile } = await esbuild.build({
    ...common,
    entryPoints: {
      runtime: "sandbox/worker/runtime.ts",
      inside: "sandbox/worker/inside/main.ts",
      // piscina starts each thread from a file of this name beside its own.
      worker: "node_modules/piscina/dist/worker.js",
    },
    outdir: WORKER_OUT,
    platform: "node",
    format: "cjs",
    // piscina's optional addon for thread priorities, which is never asked for.
    external: ["@napi-rs/nice"],
    // The name in stacks, in place of a path of the host.
    footer: { js: "//# sourceURL=glovebox:worker" },
    metafile: true,
  });
  writeLicences(WORKER_OUT, Object.keys(metafile.inputs));
}

function copyPython(folder) {
  const out = join(ROOT, "dist", folder);
  rmSync(out, { recursive: true, force: true });
  cpSync(join(ROOT, folder), out, { recursive: true, filter: (path) => !/(__pycache__|_cache|\.ts)$/.test(path) });
}

export async function build() {
  copyPython("sandbox/python");
  copyPython("sandbox/candidate");
  copyPython("sandbox/route");
  cpSync(join(ROOT, "sandbox/python/glovebox_route.py"), join(ROOT, "dist/sandbox/route/glovebox_route.py"));
  cpSync(join(ROOT, "sandbox/python/glovebox/_plain.py"), join(ROOT, "dist/sandbox/candidate/_plain.py"));
  await Promise.all([
    buildWorker(),
    esbuild.build({
      ...common,
      entryPoints: ["sandbox/route/node.ts"],
      outfile: "dist/sandbox/route/node.cjs",
      platform: "node",
      format: "cjs",
    }),
    esbuild.build({
      ...common,
      entryPoints: ["sandbox/route/before.ts"],
      outfile: "dist/sandbox/route/handover.mjs",
      platform: "node",
      format: "esm",
    }),
    esbuild.build({
      ...common,
      entryPoints: ["sandbox/candidate/javascript.ts"],
      outfile: "dist/sandbox/candidate/javascript.cjs",
      platform: "node",
      format: "cjs",
    }),
    // CommonJS starts fastest.
    esbuild.build({
      ...common,
      entryPoints: ["sandbox/process/main.ts"],
      outfile: "dist/sandbox/process.cjs",
      platform: "node",
      format: "cjs",
    }),
    esbuild.build({
      ...common,
      entryPoints: ["sandbox/isolate/runtime.ts"],
      outfile: "dist/sandbox/isolate/runtime.js",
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
  writeFileSync(join(ROOT, "dist/sandbox/package.json"), '{ "type": "commonjs" }\n');
}
