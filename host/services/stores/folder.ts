import { randomUUID } from "node:crypto";
import { constants, existsSync, type Stats } from "node:fs";
import { chmod, type FileHandle, lstat, open, opendir, rename, rmdir, unlink } from "node:fs/promises";
import { join } from "node:path";
import { ifThere } from "../../store/files.ts";

/** Folders nest no deeper than this, so that a walk holds few descriptors. */
export const MAX_DEPTH = 64;

// Node has no openat(), but a path through /proc does the same. Without /proc there is no jail either, and so no
// confined program that could swap a folder for a link.
const HAS_PROC = existsSync("/proc/self/fd");
/** Linux's O_PATH, which opens a folder whatever its mode. */
const LOCATE_ONLY = HAS_PROC ? 0o10000000 : constants.O_RDONLY;
const BATCH = 32;

export interface Entry {
  /** Bytes, since a program can make names that are not text. */
  name: Buffer;
  stats: Stats;
}

/** An open folder. Names are looked up in this very folder, whatever has become of the path that led to it. */
export class Folder {
  readonly path: string;
  readonly stats: Stats;
  readonly #handle: FileHandle;
  readonly #isOwn: boolean;

  /** Refuses a link. A folder that `isOwn` is ours to unlock: a program may have taken its permissions away. */
  static async open(path: string | Buffer, isOwn: boolean): Promise<Folder> {
    const handle = await open(path, LOCATE_ONLY | constants.O_DIRECTORY | constants.O_NOFOLLOW);
    try {
      const folder = new Folder(handle, await handle.stat(), path, isOwn);
      if (isOwn && (folder.stats.mode & 0o700) !== 0o700) await chmod(folder.path, 0o700);
      return folder;
    } catch (error) {
      await handle.close();
      throw error;
    }
  }

  private constructor(handle: FileHandle, stats: Stats, path: string | Buffer, isOwn: boolean) {
    this.#handle = handle;
    this.#isOwn = isOwn;
    this.stats = stats;
    this.path = HAS_PROC ? `/proc/self/fd/${handle.fd}` : String(path);
  }

  /** The path of one entry. It is good only until the folder is closed. */
  at(name: string | Buffer): string | Buffer {
    return typeof name === "string" ? join(this.path, name) : Buffer.concat([Buffer.from(`${this.path}/`), name]);
  }

  enter(name: string | Buffer): Promise<Folder> {
    return Folder.open(this.at(name), this.#isOwn);
  }

  async *entries(): AsyncGenerator<Entry> {
    let batch: Buffer[] = [];
    const described = async () => {
      const all = await Promise.all(batch.map(async (name) => ({ name, stats: await ifThere(lstat(this.at(name))) })));
      batch = [];
      return all.filter((entry): entry is Entry => entry.stats !== undefined);
    };
    for await (const { name } of await opendir(this.path, { encoding: "latin1" })) {
      if (batch.push(Buffer.from(name, "latin1")) === BATCH) yield* await described();
    }
    yield* await described();
  }

  /** Runs `work`, and then closes the folder. */
  async use<T>(work: (folder: Folder) => Promise<T>): Promise<T> {
    try {
      return await work(this);
    } finally {
      await this.close();
    }
  }

  close(): Promise<void> {
    return this.#handle.close();
  }
}

/** Removes a folder and all in it, following no link. Gives the bytes freed. `check` may refuse an entry. */
export async function removeTree(parent: Folder, name: string, check?: (stats: Stats) => void): Promise<number> {
  let bytes = 0;
  let lifted = true;
  const empty = async (top: Folder, folder: Folder, depth: number): Promise<void> => {
    for await (const { name, stats } of folder.entries()) {
      check?.(stats);
      if (!stats.isDirectory()) {
        bytes += stats.size;
        await ifThere(unlink(folder.at(name)));
      } else if (depth < MAX_DEPTH) {
        await (await ifThere(folder.enter(name)))?.use((inner) => empty(top, inner, depth + 1));
        await ifThere(rmdir(folder.at(name)));
      } else {
        // A program can nest folders without end. What lies too deep is lifted to the top, for the next pass.
        await (await folder.enter(name)).close();
        await rename(folder.at(name), top.at(randomUUID()));
        lifted = true;
      }
    }
  };
  await (await ifThere(parent.enter(name)))?.use(async (top) => {
    while (lifted) {
      lifted = false;
      await empty(top, top, 0);
    }
  });
  await ifThere(rmdir(parent.at(name)));
  return bytes;
}
