import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { MANIFEST_FILES } from "../../src/formats/manifest.ts";
import { formatBytes, type Limits } from "../../src/limits.ts";
import { isObject } from "../../src/values/json.ts";
import { sha256 } from "../store/part.ts";
import { isContainer, readContainer } from "./container.ts";
import { diskTree, findOnDisk, listOnDisk, type PackageOptions, readOnDisk } from "./disk.ts";
import { type Entry, type Files, nameProblem, toFiles } from "./names.ts";
import { invalidPackage, oversized, quoted } from "./refusal.ts";
import { memoryTree, type Tree } from "./tree.ts";

/** The path of a folder or a ZIP; the bytes of a ZIP or a snapshot; or files by name. */
export type PackageSource = string | Uint8Array | { files: Record<string, string | Uint8Array> };

export interface OpenSource {
  tree(): Tree;
  folder?: string;
  /** Names it in the bundle cache. Dynamically loaded code has none, and leaves nothing there. */
  cacheKey?: string;
}

export async function openSource(source: PackageSource, options: PackageOptions): Promise<OpenSource> {
  const { limits } = options;
  if (typeof source === "string") return openPath(source, options);
  if (!(source instanceof Uint8Array)) return inMemory(toFiles(givenFiles(source, limits)));
  if (isContainer("snapshot", source)) return { ...inMemory(readSnapshot(source, limits)), cacheKey: sha256(source) };
  // A copy, since the caller may go on to use its buffer.
  return inMemory(await unzip(Buffer.from(source.subarray(0, limits.zipBytes + 1)), limits));
}

const isZipName = (path: string): boolean => /\.zip$/i.test(path);

async function openPath(path: string, options: PackageOptions): Promise<OpenSource> {
  const found = findOnDisk(path);
  if (!found) throw invalidPackage(`There is no folder or ZIP at ${path}. Check the path.`);
  if (found.isFolder) return { tree: () => diskTree(found.path, options), folder: found.path, cacheKey: found.path };
  if (!isZipName(path))
    throw invalidPackage(`${path} is not a folder or a .zip file. Give the plugin's folder or its ZIP.`);
  const files = await unzip(readOnDisk(found.path, options.limits, "zipBytes"), options.limits);
  return { ...inMemory(files), cacheKey: found.path };
}

function inMemory(files: Files): OpenSource {
  const tree = memoryTree(files);
  return { tree: () => tree };
}

async function unzip(bytes: Buffer, limits: Limits): Promise<Files> {
  const { readZip } = await import("./zip.ts");
  return toFiles(await readZip(bytes, limits));
}

function givenFiles(source: unknown, limits: Limits): Entry[] {
  if (!isObject(source) || !isObject(source.files)) {
    throw invalidPackage("A plugin's source must be a path, the bytes of a ZIP, or { files: { name: content } }.");
  }
  const given = Object.entries(source.files as Record<string, unknown>);
  if (given.length > limits.zipFiles) throw oversized(`The package has ${given.length} files`, limits, "zipFiles");
  let bytes = 0;
  return given.map(([name, content]) => {
    if (typeof content !== "string" && !(content instanceof Uint8Array)) {
      throw invalidPackage(`The content of ${quoted(name)} must be a string or a Uint8Array.`);
    }
    bytes += Buffer.byteLength(content);
    if (bytes > limits.zipUnpackedBytes) {
      throw oversized(`The package is too large with ${quoted(name)}`, limits, "zipUnpackedBytes");
    }
    return { name, content: Buffer.from(content) };
  });
}

/** As little believed as a ZIP. It is not compressed, so it holds no more than it weighs. */
function readSnapshot(bytes: Uint8Array, limits: Limits): Files {
  // Twice, for sources that grow when they are written as JSON.
  if (bytes.length > 2 * limits.packageBytes) {
    throw oversized(`The stored plugin is ${formatBytes(bytes.length)}`, limits, "packageBytes");
  }
  const { header: names, parts = [] } = readContainer("snapshot", Buffer.from(bytes)) ?? {};
  const isName = (name: unknown) =>
    typeof name === "string" && !nameProblem(name.replaceAll("\\", "/")) && !/(^|\/)\.?(\/|$)/.test(name);
  if (!Array.isArray(names) || names.length !== parts.length || !names.every(isName)) {
    throw invalidPackage("The stored plugin is damaged. Install it again.");
  }
  return new Map(parts.map((content, index) => [names[index], content]));
}

function isPlugin(path: string): boolean {
  const found = findOnDisk(path);
  if (!found) return false;
  return found.isFolder ? MANIFEST_FILES.some((name) => existsSync(join(path, name))) : isZipName(path);
}

/** The absolute paths of the plugins at `path`: itself, or the folders and ZIPs directly in it, by name. */
export async function discover(path: string): Promise<string[]> {
  const start = resolve(path);
  if (isPlugin(start)) return [start];
  const found = findOnDisk(start);
  if (!found) throw invalidPackage(`There is no folder or ZIP at ${start}. Check the path.`);
  if (!found.isFolder)
    throw invalidPackage(`${start} is not a folder or a .zip file. Give the plugin's folder or its ZIP.`);
  const plugins = listOnDisk(start)
    .filter((name) => !name.startsWith(".") && name !== "node_modules")
    .map((name) => join(start, name))
    .filter(isPlugin);
  if (plugins.length > 0) return plugins;
  throw invalidPackage(
    `${start} holds no plugin. Add one of ${MANIFEST_FILES.join(", ")} to it, or to a folder directly in it.`,
  );
}
