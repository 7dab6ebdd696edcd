import { join } from "node:path";
import satisfies from "semver/functions/satisfies.js";
import { type Dependency, parseDependency } from "../../src/formats/dependency.ts";
import { MANIFEST_FILES, type Manifest } from "../../src/formats/manifest.ts";
import { sha256 } from "../store/part.ts";
import { readAssets } from "./assets.ts";
import { assemble, type Bundle, type BundledCode } from "./bundle.ts";
import { cached } from "./cache.ts";
import { compile } from "./compile.ts";
import type { PackageOptions } from "./disk.ts";
import { fingerprint, TreeModules } from "./modules.ts";
import type { Files } from "./names.ts";
import { NpmPackages } from "./npm-packages.ts";
import { readPacked } from "./packed.ts";
import { manifestFrom } from "./parse.ts";
import { pythonCode, readSources } from "./python.ts";
import { invalidPackage, quoted } from "./refusal.ts";
import { openSource, type PackageSource } from "./source.ts";
import { findWithin, readWithin, type Tree } from "./tree.ts";

export interface PluginPackage {
  readonly manifest: Manifest;
  /** The real path, where the source is a folder. */
  readonly folder?: string;
  /** Bundles once. After a failure, the next call tries again. */
  build(): Promise<Bundle>;
  /** The version of the npm package that the plugin would get by this name. */
  versionOf(name: string): string | undefined;
}

/** Reads and checks the manifest. It runs no plugin code, and bundles nothing. */
export async function openPackage(source: PackageSource, options: PackageOptions): Promise<PluginPackage> {
  const { tree, folder, cacheKey } = await openSource(source, options);
  const { manifest, bytes } = await readManifest(tree(), folder, options);
  const { limits } = options;

  async function build(): Promise<Bundle> {
    const files = tree();
    const assets = readAssets(files, manifest.assets, limits);
    const assetBytes = sizeOf(assets);
    if (isPython(manifest, options)) {
      return assemble(manifest, bytes, assets, pythonCode(manifest, readSources(files, assetBytes, limits), assets));
    }
    const bundle = async (from: Tree): Promise<BundledCode> => {
      const modules = readPacked(from, manifest) ?? new TreeModules(from, manifest, options);
      const { code, sourceMap, graph } = await compile(modules, assetBytes, limits, billFor(manifest, options));
      return { code, sourceMap: Buffer.from(sourceMap), ...fingerprint(graph) };
    };
    const bundled = await (cacheKey === undefined
      ? bundle(files)
      : cached(files, [cacheKey, sha256(bytes)], limits.packageBytes - assetBytes, options, bundle));
    return assemble(manifest, bytes, assets, bundled);
  }

  let built: Promise<Bundle> | undefined;
  return {
    manifest,
    ...(folder !== undefined && { folder }),
    build() {
      built ??= build().catch((error: unknown) => {
        built = undefined;
        throw error;
      });
      return built;
    },
    versionOf: (name) => versionOf(tree(), manifest, name),
  };
}

export const isPython = ({ runtime }: Manifest, { runtimes }: PackageOptions): boolean =>
  runtimes[runtime].packaging?.language === "python";

export const billFor =
  ({ id }: Manifest, { bill }: PackageOptions) =>
  (cpuMs: number) =>
    bill?.(id, cpuMs);

export const sizeOf = (files: Files): number => [...files.values()].reduce((sum, { length }) => sum + length, 0);

export async function readManifest(tree: Tree, folder: string | undefined, { limits }: PackageOptions) {
  const where = folder ?? "The package";
  const names = MANIFEST_FILES.filter((name) => findWithin(tree, tree.root, join(tree.root, name))?.isFolder === false);
  const [name] = names;
  if (name === undefined) throw invalidPackage(`${where} has no manifest. Add one of ${MANIFEST_FILES.join(", ")}.`);
  if (names.length > 1) throw invalidPackage(`${where} has more than one manifest: ${names.join(", ")}. Keep one.`);
  const bytes = readWithin(tree, tree.root, name) ?? new Uint8Array();
  const manifest = await manifestFrom(new TextDecoder().decode(bytes), join(folder ?? "", name), limits);
  return { name, bytes, manifest };
}

export function versionOf(tree: Tree, manifest: Manifest, name: string): string | undefined {
  const packed = readPacked(tree, manifest);
  const packages = new NpmPackages(tree);
  const home = packed ? undefined : packages.find(name, tree.root);
  const version = home ? packages.json(home.folder)?.version : packed?.versions[name];
  return typeof version === "string" ? version : undefined;
}

export function npmDependencies(manifest: Manifest): Dependency[] {
  return manifest.dependencies.map(parseDependency).filter(({ kind }) => kind === "npm");
}

/** One sentence, with its fix, for each `npm:` dependency that is not met. It never installs. */
export async function missingPackages(pkg: Pick<PluginPackage, "manifest" | "versionOf">): Promise<string[]> {
  return npmDependencies(pkg.manifest).flatMap(({ name, range }) => {
    const version = pkg.versionOf(name);
    if (version !== undefined && satisfies(version, range, { includePrerelease: range === "*" })) return [];
    const found = version === undefined ? "it is not installed" : `${quoted(version)} is installed`;
    return [
      `${pkg.manifest.id} needs the npm package ${name}@${range}, but ${found}. Install it in the plugin's folder.`,
    ];
  });
}
