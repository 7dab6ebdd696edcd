import { GloveboxError } from "../../src/errors.ts";
import type { Manifest } from "../../src/formats/manifest.ts";
import { readAssets } from "./assets.ts";
import { assemble } from "./bundle.ts";
import { compile } from "./compile.ts";
import { writeContainer } from "./container.ts";
import type { PackageOptions } from "./disk.ts";
import { fingerprint, TreeModules } from "./modules.ts";
import { type Files, toFiles } from "./names.ts";
import type { Home } from "./npm-packages.ts";
import { billFor, isPython, missingPackages, npmDependencies, readManifest, sizeOf, versionOf } from "./open.ts";
import { PACKED_CODE, PACKED_LICENSES, readPacked, writePacked } from "./packed.ts";
import { pythonCode, readSources } from "./python.ts";
import { openSource, type PackageSource } from "./source.ts";
import { readWithin, type Tree } from "./tree.ts";

const README = /^readme(\.(md|markdown|txt|rst))?$/i;
const LICENSE = /^(licen[cs]es?|copying|notice)([-_][\w-]+(\.\d)?)?(\.(md|markdown|txt|rst))?$/i;

/** A ZIP that needs nothing installed. It has the digest of the folder, and the same bytes for the same sources. */
export async function pack(dir: string, options: PackageOptions): Promise<Uint8Array> {
  const { files } = await gather(dir, options);
  const { readZip, writeZip } = await import("./zip.ts");
  const zip = await writeZip(files);
  // The author hears now what an operator would be told later.
  toFiles(await readZip(zip, options.limits));
  return zip;
}

/**
 * What `pack` would hold, as a snapshot for the kernel's store, free of a ZIP's limits. `openPackage` opens the bytes.
 * It comes from one reading of the source, and writes no file.
 */
export async function installable(
  source: PackageSource,
  options: PackageOptions,
): Promise<{ bytes: Uint8Array; manifest: Manifest; digest: string }> {
  const { files, manifest, digest } = await gather(source, options);
  return { bytes: writeContainer("snapshot", [...files.keys()], [...files.values()]), manifest, digest };
}

interface Gathered {
  files: Files;
  manifest: Manifest;
  digest: string;
}

async function gather(source: PackageSource, options: PackageOptions): Promise<Gathered> {
  const opened = await openSource(source, options);
  const tree = opened.tree();
  const { name, bytes, manifest } = await readManifest(tree, opened.folder, options);
  const assets = readAssets(tree, manifest.assets, options.limits);
  const files: Files = new Map([...filesLike(tree, tree.root, [README, LICENSE]), ...assets]);
  files.set(name, bytes);
  if (isPython(manifest, options)) {
    const sources = readSources(tree, sizeOf(assets), options.limits);
    const { digest } = assemble(manifest, bytes, assets, pythonCode(manifest, sources, assets));
    return { files: new Map([...files, ...sources]), manifest, digest };
  }
  const modules = readPacked(tree, manifest) ?? new TreeModules(tree, manifest, options);
  const { graph, code } = await compile(modules, sizeOf(assets), options.limits, billFor(manifest, options));
  const { digest } = assemble(manifest, bytes, assets, { code, sourceMap: Buffer.alloc(0), ...fingerprint(graph) });

  const versions = new Map<string, string>();
  for (const dependency of npmDependencies(manifest)) {
    const version = versionOf(tree, manifest, dependency.name);
    if (version !== undefined) versions.set(dependency.name, version);
  }
  files.set(PACKED_CODE, writePacked(graph, Object.fromEntries(versions)));
  const licenses =
    modules instanceof TreeModules ? licensesOf(tree, modules.homes()) : readWithin(tree, tree.root, PACKED_LICENSES);
  if (licenses?.length) files.set(PACKED_LICENSES, licenses);
  const missing = await missingPackages({ manifest, versionOf: (name) => versions.get(name) });
  if (missing.length > 0) throw new GloveboxError("INVALID_PACKAGE", missing.join("\n"));
  return { files, manifest, digest };
}

function filesLike(tree: Tree, folder: string, patterns: RegExp[]): [string, Uint8Array][] {
  return tree.list(folder).flatMap((name) => {
    const content = patterns.some((pattern) => pattern.test(name)) && readWithin(tree, folder, name);
    return content ? [[name, content]] : [];
  });
}

function licensesOf(tree: Tree, homes: Home[]): Uint8Array {
  const sections = homes.flatMap(({ folder, prefix }) =>
    filesLike(tree, folder, [LICENSE]).map(
      ([name, text]) => `== ${prefix}${name} ==\n\n${new TextDecoder().decode(text)}\n`,
    ),
  );
  return Buffer.from([...new Set(sections)].sort().join("\n"));
}
