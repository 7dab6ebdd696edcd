// Imports the project's TypeScript for scripts, which run on a Node that cannot.
import { mkdirSync, renameSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { pathToFileURL } from "node:url";
import { build } from "esbuild";
import { ROOT } from "./install.mjs";

export const SCRIPT_CACHE = join(ROOT, "node_modules", ".cache", "glovebox");

export async function importSource(path) {
  const entry = join(ROOT, path);
  const { outputFiles } = await build({
    entryPoints: [entry],
    bundle: true,
    format: "esm",
    platform: "node",
    packages: "external",
    // The code finds its package from its own place, which must not be under node_modules.
    define: { "import.meta.url": JSON.stringify(pathToFileURL(entry).href) },
    write: false,
  });
  const file = join(SCRIPT_CACHE, `${basename(path, ".ts")}.mjs`);
  mkdirSync(SCRIPT_CACHE, { recursive: true });
  writeFileSync(`${file}.${process.pid}`, outputFiles[0].contents);
  renameSync(`${file}.${process.pid}`, file);
  return import(pathToFileURL(file).href);
}
