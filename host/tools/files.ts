import { constants, realpathSync, statSync } from "node:fs";
import { type FileHandle, open, realpath } from "node:fs/promises";
import { relative, resolve, sep } from "node:path";
import { GloveboxError } from "../../src/errors.ts";
import { quote } from "../../src/formats/wording.ts";
import { type Closed, closedPlaces, isSame } from "../authority/closed.ts";
import { holds } from "../store/files.ts";
import type { Store } from "../store/index.ts";

/** The real path of the folder whose files a model may name. */
export function realFolder(folder: string): string {
  if (typeof folder === "string" && statSync(folder, { throwIfNoEntry: false })?.isDirectory()) {
    return realpathSync.native(folder);
  }
  throw new GloveboxError("INVALID_INPUT", `files must name a folder, and ${quote(folder)} is not one.`);
}

/**
 * Opens a regular file inside `folder`, a real path. One that is missing, hidden, outside, in the data folder or an
 * evaluation's target gets the same error, so that a model cannot learn what exists there.
 */
export async function openOffered(folder: string, path: string, store: Store): Promise<FileHandle> {
  const closed = await closedPlaces(store);
  const named = resolve(folder, path);
  const real = await realpath(named).catch(() => undefined);
  const isOffered = real !== undefined && holds(folder, real) && !isHidden(folder, named) && !isHidden(folder, real);
  if (isOffered && !closed.some((place) => holds(place.path, real))) {
    // Without O_NONBLOCK, opening a named pipe would wait for a writer.
    const file = await open(real, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK).catch(() => {});
    if (file && (await isAsChecked(file, real, closed).catch(() => false))) return file;
    await file?.close();
  }
  throw new GloveboxError(
    "ARTIFACT_NOT_FOUND",
    `${quote(path)} is neither an artifact's id nor a file that is offered. ` +
      `Give the path of a file in ${folder}. Hidden files and folders are not offered.`,
  );
}

/** Such as `.env` or `.git/config`, where secrets lie. The folder's own path may have any name. */
function isHidden(folder: string, path: string): boolean {
  return holds(folder, path) && `${sep}${relative(folder, path)}`.includes(`${sep}.`);
}

/** A folder on the way may have become a link since the check, and a target may have a hard link. */
async function isAsChecked(file: FileHandle, real: string, closed: Closed[]): Promise<boolean> {
  const stats = await file.stat();
  const opened = await realpath(process.platform === "linux" ? `/proc/self/fd/${file.fd}` : real);
  return opened === real && stats.isFile() && !closed.some((place) => isSame(place.stats, stats));
}
