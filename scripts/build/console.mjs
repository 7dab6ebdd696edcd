// The console's pages: one script, one style sheet and no outside asset.
import * as esbuild from "esbuild";
import { ROOT } from "../install.mjs";
import { writeLicences } from "./licences.mjs";

const SOURCE = "host/console/browser";
const OUT = "dist/console";

// dagre's own build holds graphlib, so that is not among the inputs.
const HELD_INSIDE = ["node_modules/@dagrejs/graphlib"];

export async function build() {
  const { metafile } = await esbuild.build({
    absWorkingDir: ROOT,
    entryPoints: { console: `${SOURCE}/main.tsx`, index: `${SOURCE}/index.html`, icon: `${SOURCE}/icon.svg` },
    loader: { ".html": "copy", ".svg": "copy" },
    outdir: OUT,
    bundle: true,
    format: "esm",
    target: "es2023",
    minify: true,
    legalComments: "none",
    metafile: true,
    logLevel: "warning",
  });
  writeLicences(OUT, [...Object.keys(metafile.inputs), ...HELD_INSIDE]);
}
