import type { Stats } from "node:fs";
import { lstat, mkdir, realpath } from "node:fs/promises";
import { isAbsolute, join, normalize, relative } from "node:path";
import { GloveboxError } from "../../../src/errors.ts";
import { quote } from "../../../src/formats/wording.ts";
import { type Closed, isSame } from "../../authority/closed.ts";
import { codeOf, holds, ifThere } from "../../store/files.ts";
import { Folder, MAX_DEPTH } from "../stores/folder.ts";
import type { Quota } from "../stores/quota.ts";

export const ONE_FILE = { bytes: 0, files: 1 };

/** The folder that a path may not leave. */
export interface Bounds {
  root: string;
  isWorkspace: boolean;
  closed: Closed[];
  quota: Quota;
}

/** A path as the plugin wrote it, without `.` and `..`. */
export function tidy(path: string): string {
  const tidied = normalize(path).replace(/(?<=.)\/$/, "");
  if (path.includes("\0") || tidied.split("/").length > MAX_DEPTH) {
    throw new GloveboxError("INVALID_INPUT", `A path has at most ${MAX_DEPTH} parts, and no NUL character.`);
  }
  return tidied;
}

/** A path within its bounds. Every step to it is taken from an open folder, so no link is ever followed. */
export class Place {
  readonly bounds: Bounds;
  /** As the plugin wrote it. A message never holds more of the host's paths than that. */
  readonly shown: string;
  readonly #parts: string[];

  /** `path` is relative to the root. */
  constructor(bounds: Bounds, path: string, written = path) {
    this.bounds = bounds;
    this.shown = quote(written);
    const tidied = tidy(path);
    this.#parts = tidied === "." ? [] : tidied.split("/");
    if (isAbsolute(tidied) || this.#parts[0] === "..") {
      throw this.denied("lies outside the workspace. Give a relative path that stays inside it");
    }
    if (bounds.closed.some((closed) => holds(closed.path, join(bounds.root, tidied)))) throw this.#closed();
  }

  /** Its last part. */
  get name(): string {
    const name = this.#parts.at(-1);
    if (name === undefined) throw new GloveboxError("INVALID_INPUT", `${this.shown} is the top folder. Name a file.`);
    return name;
  }

  /** Whether something closed lies beneath it. */
  get holdsClosed(): boolean {
    const path = join(this.bounds.root, ...this.#parts);
    return this.bounds.closed.some((closed) => closed.stats && holds(path, closed.path));
  }

  /** By identity, since a mount or a file system that ignores case gives one thing several paths. */
  isClosed(stats: Stats): boolean {
    return this.bounds.closed.some((closed) => isSame(closed.stats, stats));
  }

  requireOpen(stats: Stats): void {
    if (this.isClosed(stats)) throw this.#closed();
  }

  requirePlainFile(stats: Stats): void {
    this.requireOpen(stats);
    if (stats.isDirectory()) throw new GloveboxError("INVALID_INPUT", `${this.shown} is a folder, not a file.`);
    if (!stats.isFile()) throw this.denied("is a link, a pipe or a device. Only plain files can be used");
  }

  openFolder(): Promise<Folder> {
    return this.#walk(this.#parts, false);
  }

  openParent({ create = false } = {}): Promise<Folder> {
    return this.#walk(this.#parts.slice(0, -1), create);
  }

  denied(problem: string): GloveboxError {
    return new GloveboxError("PERMISSION_DENIED", `${this.shown} ${problem}.`);
  }

  /** Runs `work`, and words the system's errors for the plugin. */
  async explained<T>(work: () => Promise<T>): Promise<T> {
    try {
      return await work();
    } catch (error) {
      const known = SYSTEM_ERRORS[codeOf(error)];
      throw known ? new GloveboxError(known[0], `${this.shown} ${known[1]}.`) : error;
    }
  }

  #closed(): GloveboxError {
    return this.denied("is closed to every plugin, whatever is granted");
  }

  async #walk(parts: string[], create: boolean): Promise<Folder> {
    const { root, isWorkspace } = this.bounds;
    let folder = await Folder.open(root, isWorkspace);
    try {
      if (!isWorkspace && relative(root, await realpath(folder.path))) throw this.#throughLink();
      for (const part of parts) {
        this.requireOpen(folder.stats);
        const outer = folder;
        folder = await this.#enter(outer, part, create);
        await outer.close();
      }
      this.requireOpen(folder.stats);
      return folder;
    } catch (error) {
      await folder.close();
      throw error;
    }
  }

  async #enter(outer: Folder, name: string, create: boolean): Promise<Folder> {
    try {
      return await outer.enter(name);
    } catch (error) {
      if ((await ifThere(lstat(outer.at(name))))?.isSymbolicLink()) throw this.#throughLink();
      if (!create || codeOf(error) !== "ENOENT") throw error;
    }
    await this.bounds.quota
      .spend(ONE_FILE, () => mkdir(outer.at(name)))
      .catch((error) => {
        if (codeOf(error) !== "EEXIST") throw error;
      });
    return outer.enter(name);
  }

  #throughLink(): GloveboxError {
    return this.denied("leads through a link, and links are not followed");
  }
}

const SYSTEM_ERRORS: Record<string, [GloveboxError["code"], string]> = {
  ENOENT: ["NOT_FOUND", "does not exist"],
  ENOTDIR: ["INVALID_INPUT", "names a file where a folder is needed"],
  EISDIR: ["INVALID_INPUT", "is a folder, not a file"],
  ENAMETOOLONG: ["INVALID_INPUT", "has a name that is too long for the file system"],
  ENOTEMPTY: ["CONFLICT", "is a folder that is not empty. Remove it with { recursive: true }"],
  ELOOP: ["PERMISSION_DENIED", "is a link, and links are not followed"],
  ENXIO: ["PERMISSION_DENIED", "is not a plain file"],
  EACCES: ["PERMISSION_DENIED", "is closed to the account that runs Glovebox"],
  EPERM: ["PERMISSION_DENIED", "is closed to the account that runs Glovebox"],
  EROFS: ["PERMISSION_DENIED", "is on a read-only disk"],
  ENOSPC: ["LIMIT_EXCEEDED", "cannot be written: the disk is full"],
  EDQUOT: ["LIMIT_EXCEEDED", "cannot be written: the disk quota is used up"],
};
