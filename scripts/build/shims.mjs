// Each file in a folder of sandbox/shims/ becomes one chunk, `FOLDER-FILE.js`, which an isolate loads on first use.
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { dirname, join, relative, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import * as esbuild from "esbuild";
import { ROOT } from "../install.mjs";
import { writeLicences } from "./licences.mjs";

const SOURCE = join(ROOT, "sandbox/shims");
const OUT = join(ROOT, "dist/sandbox/shims");
const STAMP = join(ROOT, "dist/.built-shims");

const chunkName = (file) => relative(SOURCE, file).replace(/\.ts$/, "").replace(/[\\/]/, "-");

/** Keeps one copy of everything: an import of another chunk, or of a Node module, is left to the loader. */
const separateChunks = {
  name: "separate-chunks",
  setup(build) {
    build.onResolve({ filter: /./ }, ({ path, importer, kind }) => {
      if (kind === "entry-point") return;
      if (importer.startsWith(SOURCE)) {
        // Its client alone. For browsers, the package has only an error.
        if (path === "ws") return { path: join(ROOT, "node_modules/ws/lib/websocket.js") };
        if (!path.startsWith(".")) return;
        return { path: chunkName(resolve(dirname(importer), path)), external: true };
      }
      if (path === "abort-controller") return { path: "web-abort", external: true };
      // `ws` has these only for connections of its own, and `node:http` asks it for none here.
      if (path === "net" || path === "tls") return { path: "shared-unavailable", external: true };
      const name = path.replace(/^node:|\/$/g, "");
      if (isBuiltin(name)) return { path: `node-${name.replace(/[/_]/g, "-")}`, external: true };
    });
  },
};

/** What the plugin process's own program is made of. */
async function processInputs() {
  const { metafile } = await esbuild.build({
    absWorkingDir: ROOT,
    entryPoints: ["sandbox/process/main.ts"],
    bundle: true,
    platform: "node",
    write: false,
    metafile: true,
    logLevel: "silent",
  });
  return metafile.inputs;
}

export async function build() {
  const files = readdirSync(SOURCE, { recursive: true })
    .filter((file) => /[\\/].*\.ts$/.test(file))
    .sort()
    .map((file) => join(SOURCE, file));
  const hash = createHash("sha256").update(files.join());
  for (const file of [...files, join(ROOT, "package-lock.json"), fileURLToPath(import.meta.url)]) {
    hash.update(readFileSync(file));
  }
  const wanted = hash.digest("hex");
  if (existsSync(STAMP) && existsSync(OUT) && readFileSync(STAMP, "utf8") === wanted) return;

  rmSync(OUT, { recursive: true, force: true });
  mkdirSync(OUT, { recursive: true });
  const { metafile } = await esbuild.build({
    absWorkingDir: ROOT,
    entryPoints: Object.fromEntries(files.map((file) => [chunkName(file), file])),
    outdir: OUT,
    bundle: true,
    format: "cjs",
    platform: "browser",
    target: "es2023",
    minify: true,
    // Packages and `console.log` read the names of classes.
    keepNames: true,
    legalComments: "none",
    // In strict mode, neither a stack trace nor `caller` gives plugin code these arguments.
    banner: { js: '(function(module,require,host){"use strict";' },
    footer: { js: "})" },
    plugins: [separateChunks],
    metafile: true,
    logLevel: "warning",
  });
  writeLicences(
    "dist",
    Object.keys({ ...metafile.inputs, ...(await processInputs()) }),
    "dist/sandbox/ holds code from these packages. Its worker/ folder has a list of its own.",
  );
  writeFileSync(STAMP, wanted);
}
