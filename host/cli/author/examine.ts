// All that can be found wrong with a plugin without running it.

import { isAbsolute, join } from "node:path";
import { errorInfo, GloveboxError } from "../../../src/errors.ts";
import { Document, type Path } from "../../../src/formats/document.ts";
import { MANIFEST_FILES, type Manifest, parseManifest } from "../../../src/formats/manifest.ts";
import { RUNTIMES } from "../../../src/formats/manifest-shape.ts";
import { compile } from "../../packages/compile.ts";
import { missingPackages, openPackage, type PackageOptions } from "../../packages/index.ts";
import { TreeModules } from "../../packages/modules.ts";
import { openSource } from "../../packages/source.ts";
import { readWithin, type Tree } from "../../packages/tree.ts";
import { type Place, type Problem, splitProblems } from "./problems.ts";
import { isPython, stateOfTypes, typesFormat } from "./types.ts";

export interface Examined {
  /** As the author gave it. */
  path: string;
  problems: Problem[];
  /** Absent if it is faulty. */
  manifest?: Manifest;
  /** Absent if it does not bundle. */
  digest?: string;
  /** Where a key of the manifest stands. */
  placeOf(key: Path): Place;
}

/** Throws only if `path` is no plugin at all. */
export async function examine(path: string, options: PackageOptions): Promise<Examined> {
  const source = await openSource(path, options);
  const tree = source.tree();
  const [found] = MANIFEST_FILES.flatMap((name) => {
    const bytes = readWithin(tree, tree.root, name);
    return bytes ? [{ file: join(path, name), text: new TextDecoder().decode(bytes) }] : [];
  });
  if (!found) {
    const fix = `Add one of ${MANIFEST_FILES.join(", ")}, or start a plugin with: glovebox new DIR`;
    throw new GloveboxError("INVALID_PACKAGE", `${path} has no manifest. ${fix}`);
  }
  const { file, text } = found;
  let document: Document | undefined;
  const placeOf = (key: Path): Place => ({ file, line: Number(document?.locate(key).slice(file.length + 1) ?? 1) });
  const examined: Examined = { path, problems: [], placeOf };

  try {
    document = new Document(text, file, "INVALID_MANIFEST", options.limits);
    examined.manifest = parseManifest(text, file, options.limits);
  } catch (error) {
    const { code, message } = errorInfo(error);
    examined.problems.push(...splitProblems("manifest", code, message, placeOf([])));
  }
  const { manifest, problems } = examined;
  if (manifest && source.folder && stateOfTypes(source.folder, manifest) === "stale") {
    const message = `It no longer matches the manifest. Renew it with: glovebox types ${path}`;
    problems.push({ stage: "types", code: "CONFLICT", file: join(path, typesFormat(manifest).file), line: 1, message });
  }

  try {
    if (manifest) await bundle(examined, options);
    else await bundleAnyway(tree, Object(document?.value), options);
  } catch (error) {
    const { code, message } = errorInfo(error);
    for (const problem of splitProblems("bundle", code, message, placeOf(["entrypoint"]))) {
      const isPlaced = problem.file === file || isAbsolute(problem.file);
      problems.push(isPlaced ? problem : { ...problem, file: join(path, problem.file) });
    }
  }
  return examined;
}

async function bundle(examined: Examined, options: PackageOptions): Promise<void> {
  const found = await openPackage(examined.path, options);
  const missing = await missingPackages(found);
  for (const message of missing) {
    examined.problems.push({ stage: "bundle", code: "LOAD_FAILED", ...examined.placeOf(["dependencies"]), message });
  }
  const { digest } = await found.build();
  if (missing.length === 0) examined.digest = digest;
}

/** Bundling needs just two fields, so a faulty manifest need not hide the faults of the code. */
async function bundleAnyway(tree: Tree, written: Record<string, unknown>, options: PackageOptions): Promise<void> {
  const { entrypoint } = written;
  if (typeof entrypoint !== "string" || isPython(entrypoint)) return;
  // An unknown runtime has been reported already, and this bundle never runs.
  const runtime = RUNTIMES.find((name) => name === written.runtime) ?? RUNTIMES[0];
  await compile(new TreeModules(tree, { entrypoint, runtime } as Manifest, options), 0, options.limits);
}
