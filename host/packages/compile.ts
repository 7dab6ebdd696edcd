import { readFileSync } from "node:fs";
import { join, parse } from "node:path";
import { originalPositionFor, TraceMap } from "@jridgewell/trace-mapping";
import type { BuildFailure, Message } from "esbuild";
import { GloveboxError, messageOf } from "../../src/errors.ts";
import type { Limits } from "../../src/limits.ts";
import { cut, printable } from "../../src/values/text.ts";
import { PACKAGE_ROOT } from "../store/layout.ts";
import { Linker } from "./linker.ts";
import type { Graph, ModuleSource } from "./modules.ts";
import { withScripts } from "./scripts.ts";
import { type Bill, withEsbuild } from "./service.ts";
import { BANNER, DEFINES, FOOTER, LANGUAGE } from "./wrapper.ts";

export interface Compiled {
  code: string;
  sourceMap: string;
  graph: Graph;
}

const MAX_PROBLEMS = 10;
const UNRESOLVED_ADVICE =
  "Check the name, or install the package. A plugin can import only code, JSON and .wasm from its own folder and " +
  "from packages in node_modules. Paths and links that lead elsewhere are not followed; data files go in `assets`.";

export function readSdk(): Buffer {
  return readFileSync(join(PACKAGE_ROOT, "dist", "sdk.js"));
}

/** `assetBytes` is how much of `limits.packageBytes` is already taken. */
export async function compile(
  source: ModuleSource,
  assetBytes: number,
  limits: Limits,
  bill?: Bill,
): Promise<Compiled> {
  const linker = new Linker(source, readSdk(), assetBytes, limits);
  const root = parse(PACKAGE_ROOT).root;
  try {
    const { outputFiles } = await withEsbuild(limits, bill, (esbuild) =>
      esbuild.build({
        entryPoints: ["entry"],
        plugins: [linker.plugin(esbuild)],
        absWorkingDir: root,
        outfile: join(root, "plugin.js"),
        write: false,
        bundle: true,
        format: "esm",
        platform: "neutral",
        ...LANGUAGE,
        supported: { "dynamic-import": false },
        tsconfigRaw: {},
        define: DEFINES,
        banner: { js: BANNER },
        footer: { js: FOOTER },
        legalComments: "none",
        sourcemap: "external",
        sourcesContent: false,
        logLevel: "silent",
        logOverride: { "empty-glob": "error" },
      }),
    );
    const output = (extension: string) => outputFiles.find(({ path }) => path.endsWith(extension))?.text ?? "";
    const map: { sources: string[] } = JSON.parse(output(".map"));
    const modules = map.sources.map((file) => linker.moduleAt(file));
    const scripts = modules.flatMap((module) => (module && linker.scripts.get(module)) ?? []);
    // A script's stub is not the author's code.
    map.sources = modules.map((module) => (module && !linker.scripts.has(module) ? module.name : ""));
    return { ...withScripts(output(".js").trimEnd(), map, scripts), graph: linker.graph };
  } catch (error) {
    // Once esbuild has been killed for a limit, the linker's own requests to it fail too.
    const cause = error instanceof GloveboxError ? error : (linker.failure ?? error);
    throw new GloveboxError("LOAD_FAILED", cut(printable(explain(cause, linker)), limits.errorBytes));
  }
}

function explain(error: unknown, linker: Linker): string {
  const { errors } = error as Partial<BuildFailure>;
  if (!errors) return messageOf(error);
  // A disguised computed import has reached esbuild. What it found, or did not, must not show.
  const isStray = ({ id, text, location }: Message) =>
    id === "empty-glob" || /^Could not resolve [^"]/.test(text) || !linker.moduleAt(location?.file ?? "");
  if (linker.strayed || errors.some(isStray)) {
    return "The plugin imports a computed path in a way that cannot be bundled. Write the path out in full.";
  }
  const lines = errors.slice(0, MAX_PROBLEMS).map((message) => describe(message, linker, error === linker.failure));
  if (errors.some(({ text }) => text.startsWith("Could not resolve"))) lines.push(UNRESOLVED_ADVICE);
  return lines.join("\n");
}

function describe({ text, location }: Message, linker: Linker, beforeRewriting: boolean): string {
  const module = linker.moduleAt(location?.file ?? "");
  const map = module && !beforeRewriting && linker.rewritten.get(module);
  const at = { line: location?.line ?? 1, column: location?.column ?? 0 };
  const { line, column } = map ? originalPositionFor(new TraceMap(map), at) : at;
  const named = text.replace(/plugin:[\w./@~-]+/g, (file) => linker.moduleAt(file)?.name ?? file);
  return `${module?.name}:${line ?? 1}:${(column ?? 0) + 1}: ${named}`;
}
