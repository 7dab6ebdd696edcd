import { basename, dirname, join, resolve } from "node:path";
import { holds } from "../store/files.ts";
import type { Files } from "./names.ts";

export interface Found {
  /** With every link followed. */
  path: string;
  isFolder: boolean;
}

/** All that the bundler can learn of the world. Paths are absolute. */
export interface Tree {
  /** The plugin's folder. */
  readonly root: string;
  /** A plain file or a folder. What may never be read is not there. */
  find(path: string): Found | undefined;
  /** `read` and `list` take a path that `find` gave. */
  read(path: string): Uint8Array;
  list(path: string): string[];
}

/** Finds `path` only if it lies in `folder` both as written and with its links followed. */
export function findWithin(tree: Tree, folder: string, path: string): Found | undefined {
  const found = holds(folder, path) ? tree.find(path) : undefined;
  return found && holds(folder, found.path) ? found : undefined;
}

export function readWithin(tree: Tree, folder: string, name: string): Uint8Array | undefined {
  const found = findWithin(tree, folder, join(folder, name));
  return found && !found.isFolder ? tree.read(found.path) : undefined;
}

/** A package in memory. Nothing else exists for it. */
export function memoryTree(files: Files): Tree {
  const root = resolve("/plugin");
  const contents = new Map([...files].map(([name, content]) => [join(root, name), content]));
  const folders = new Map<string, Set<string>>();
  for (const file of contents.keys()) {
    for (let path = file; path !== root; path = dirname(path)) {
      folders.set(dirname(path), (folders.get(dirname(path)) ?? new Set<string>()).add(basename(path)));
    }
  }
  return {
    root,
    find: (path) => (contents.has(path) || folders.has(path) ? { path, isFolder: folders.has(path) } : undefined),
    read: (path) => contents.get(path) as Uint8Array,
    list: (path) => [...(folders.get(path) ?? [])].sort(),
  };
}
