// A Python plugin is not bundled. Its process gets these files and no others, so the digest covers all it can import.
import { join } from "node:path";
import { GloveboxError } from "../../src/errors.ts";
import type { Manifest } from "../../src/formats/manifest.ts";
import { type Limits, limitExceeded, MiB } from "../../src/limits.ts";
import { sha256 } from "../store/part.ts";
import type { BundledCode } from "./bundle.ts";
import { type Files, nameProblem } from "./names.ts";
import { invalidPackage, quoted } from "./refusal.ts";
import { findWithin, type Tree } from "./tree.ts";

const SOURCE = /\.(py|so)$/;
/** Python would run one in place of the source that a reviewer reads. */
const COMPILED = /\.pyc$/i;
const NOT_THE_PLUGINS = /^(\..*|__pycache__|node_modules)$/;
const ENVIRONMENT_MARKS = ["pyvenv.cfg", "conda-meta"];

/** What a Python process is sent as its code. */
interface PythonCode {
  entry: string;
  class: string | null;
  manifest: Manifest;
  /** In Base64. */
  files: Record<string, string>;
}

/** Every module in the plugin's folder, by name. Hidden folders and environments are left out. */
export function readSources(tree: Tree, assetBytes: number, limits: Limits): Files {
  const sources: Files = new Map();
  let bytes = assetBytes;
  const walk = (folder: string, prefix: string): void => {
    const entries = tree.list(folder);
    if (prefix && entries.some((entry) => ENVIRONMENT_MARKS.includes(entry))) return;
    for (const entry of entries.filter((each) => !NOT_THE_PLUGINS.test(each))) {
      const [path, name] = [join(folder, entry), (prefix + entry).normalize("NFC")];
      const found = findWithin(tree, tree.root, path);
      if (found?.isFolder && found.path === path) walk(path, `${name}/`);
      if (!found || found.isFolder || !SOURCE.test(entry)) continue;
      const problem = nameProblem(name);
      if (problem) throw invalidPackage(`The name ${quoted(name)} ${problem}. Rename the file.`);
      const content = tree.read(found.path);
      bytes += content.length;
      if (bytes > limits.packageBytes) {
        const { message } = limitExceeded(`The plugin is too large with ${quoted(name)}`, limits, "packageBytes");
        throw new GloveboxError("LOAD_FAILED", message);
      }
      sources.set(name, content);
    }
  };
  walk(tree.root, "");
  return new Map([...sources].sort(([a], [b]) => (a < b ? -1 : 1)));
}

export function pythonCode(manifest: Manifest, sources: Files, assets: Files): BundledCode {
  const [, entry = "", name = null] = /^(.*?)(?::([^:/]+))?$/s.exec(manifest.entrypoint.normalize("NFC")) ?? [];
  if (!sources.has(entry)) {
    const problem = `The entrypoint ${quoted(entry)} is not a Python file in the plugin's folder`;
    throw new GloveboxError("LOAD_FAILED", `${problem}. Add the file, or correct the manifest.`);
  }
  const sent = [...assets, ...sources].filter(([path]) => !COMPILED.test(path));
  const files = Object.fromEntries(sent.map(([path, content]) => [path, Buffer.from(content).toString("base64")]));
  const hashes = [...sources].map(([path, content]) => [path, sha256(content)] as const);
  return {
    code: JSON.stringify({ entry, class: name, manifest, files } satisfies PythonCode),
    sourceMap: Buffer.alloc(0),
    codeDigest: sha256(JSON.stringify(hashes)),
    hashes: hashes.map(([, hash]) => hash),
  };
}

const IMPORT = /^[ \t]{0,80}(?:from ([\w.]{1,200}) import \(?([\w, ]{0,400})|import ([\w.]{1,200}))/gm;
const MAX_IMPORTS = 200;

/** The dotted names that the sources seem to import. It is a guess, used only to import them early. */
export function importsOf(code: string): string[] {
  const names = new Set<string>();
  for (const [path, content] of Object.entries((JSON.parse(code) as PythonCode).files)) {
    if (!path.endsWith(".py") || content.length > MiB || /(^|\/)(tests?\/|test_|conftest)/.test(path)) continue;
    for (const [, from, members = "", whole] of Buffer.from(content, "base64").toString().matchAll(IMPORT)) {
      const modules = members.split(",").flatMap((member) => /^[a-z]\w*/.exec(member.trim()) ?? []);
      for (const name of from ? [from, ...modules.map((module) => `${from}.${module}`)] : [whole]) {
        if (name?.includes(".") && names.size < MAX_IMPORTS) names.add(name);
      }
    }
  }
  return [...names].sort();
}
