import { randomUUID } from "node:crypto";
import type { Stats } from "node:fs";
import { type FileHandle, lstat, open, rename, rmdir, unlink } from "node:fs/promises";
import { ifThere } from "../../store/files.ts";
import { type Folder, removeTree } from "../stores/folder.ts";
import { ONE_FILE, type Place } from "./place.ts";

/** A new file beside its place. It takes the place whole or not at all, and so never writes through a link. */
export class Draft {
  readonly place: Place;
  readonly file: FileHandle;
  readonly #parent: Folder;
  readonly #name: string;
  #isCommitted = false;

  static begin(place: Place, { executable = false } = {}): Promise<Draft> {
    return place.explained(async () => {
      const { name } = place;
      const parent = await place.openParent({ create: true });
      try {
        const old = await ifThere(lstat(parent.at(name)));
        if (old) place.requirePlainFile(old);
        const mode = (old ? old.mode & 0o777 : 0o666) | (executable ? 0o100 : 0);
        const draft = `.glovebox-${randomUUID()}`;
        const file = await place.bounds.quota.spend(ONE_FILE, () => open(parent.at(draft), "ax", mode));
        return new Draft(place, parent, draft, file);
      } catch (error) {
        await parent.close();
        throw error;
      }
    });
  }

  private constructor(place: Place, parent: Folder, name: string, file: FileHandle) {
    this.place = place;
    this.file = file;
    this.#parent = parent;
    this.#name = name;
  }

  append(bytes: Uint8Array): Promise<void> {
    const cost = { bytes: bytes.length, files: 0 };
    return this.place.explained(() => this.place.bounds.quota.spend(cost, () => this.file.appendFile(bytes)));
  }

  commit(): Promise<void> {
    return this.place.explained(async () => {
      // Or a crash could leave an empty file where the old one was.
      await this.file.datasync();
      const path = this.#parent.at(this.place.name);
      await this.place.bounds.quota.free(async (count) => {
        const old = await ifThere(lstat(path));
        await rename(this.#parent.at(this.#name), path);
        if (old) count(old);
      });
      this.#isCommitted = true;
    });
  }

  /** Call it once, whatever happened. What was not committed goes. */
  close(): Promise<void> {
    return this.#parent.use(async (parent) => {
      await this.file.close();
      if (!this.#isCommitted) await ifThere(unlink(parent.at(this.#name)));
      if (!this.#isCommitted) this.place.bounds.quota.noteRemoval();
    });
  }
}

/** Removes a link itself, never what it leads to. What is not there is no error. */
export function remove(place: Place, recursive: boolean): Promise<void> {
  return place.explained(async () => {
    const { name } = place;
    if (place.holdsClosed) throw place.denied("cannot be removed whole");
    await (await ifThere(place.openParent()))?.use((parent) =>
      place.bounds.quota.free(async (count) => {
        const admit = (stats: Stats) => {
          place.requireOpen(stats);
          count(stats);
        };
        const stats = await ifThere(lstat(parent.at(name)));
        if (!stats) return;
        admit(stats);
        if (!stats.isDirectory()) await ifThere(unlink(parent.at(name)));
        else if (recursive) await removeTree(parent, name, admit);
        else await rmdir(parent.at(name));
      }),
    );
  });
}
