// The console's pages: one script, one style sheet and no outside asset.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as esbuild from "esbuild";
import { ROOT } from "../install.mjs";

const SOURCE = "host/console/browser";
const OUT = "dist/console";

// dagre's own build holds graphlib, so that is not among the inputs.
const HELD_INSIDE = ["@dagrejs/graphlib"];

function licence(name) {
  const read = (file) => readFileSync(join(ROOT, "node_modules", name, file), "utf8");
  const { version, license } = JSON.parse(read("package.json"));
  return `${name} ${version} (${license})\n\n${read("LICENSE").trim()}\n`;
}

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
  const names = Object.keys(metafile.inputs).flatMap(
    (file) => file.match(/node_modules\/((@[^/]+\/)?[^/]+)/)?.[1] ?? [],
  );
  const texts = [...new Set([...names, ...HELD_INSIDE])].sort().map(licence);
  writeFileSync(
    join(ROOT, OUT, "THIRD_PARTY_LICENSES"),
    ["This folder holds code from these packages.\n", ...texts].join(`\n${"-".repeat(80)}\n\n`),
  );
}
