import { randomUUID } from "node:crypto";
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
  readonly #replaces: boolean;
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
        return new Draft(place, parent, draft, file, old !== undefined);
      } catch (error) {
        await parent.close();
        throw error;
      }
    });
  }

  private constructor(place: Place, parent: Folder, name: string, file: FileHandle, replaces: boolean) {
    this.#replaces = replaces;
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
      await rename(this.#parent.at(this.#name), this.#parent.at(this.place.name));
      this.#isCommitted = true;
    });
  }

  /** Call it once, whatever happened. What was not committed goes. */
  close(): Promise<void> {
    return this.#parent.use(async (parent) => {
      await this.file.close();
      if (!this.#isCommitted) await ifThere(unlink(parent.at(this.#name)));
      if (!this.#isCommitted || this.#replaces) this.place.bounds.quota.noteRemoval();
    });
  }
}

/** Removes a link itself, never what it leads to. What is not there is no error. */
export function remove(place: Place, recursive: boolean): Promise<void> {
  return place.explained(async () => {
    const { name } = place;
    if (place.holdsClosed) throw place.denied("cannot be removed whole");
    await (await ifThere(place.openParent()))?.use(async (parent) => {
      const stats = await ifThere(lstat(parent.at(name)));
      if (!stats) return;
      place.requireOpen(stats);
      place.bounds.quota.noteRemoval();
      if (!stats.isDirectory()) await ifThere(unlink(parent.at(name)));
      else if (recursive) await removeTree(parent, name, (inner) => place.requireOpen(inner));
      else await rmdir(parent.at(name));
    });
  });
}
