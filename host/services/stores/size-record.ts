// A workspace's size, kept between calls so that a write need not walk the folder. It lies in the names of empty
// folders beside the plugin's own, where every kernel sees it and no plugin does:
// - `writer-PROCESS-ID`: a kernel may be changing the workspace. It gains `.shared` once another kernel has come too.
// - `size-BYTES-FILES-TIME`: what a writer that stayed alone left. TIME is that of the last walk.
// A writer removes the size before it changes anything, so a crash leaves none.
import { existsSync } from "node:fs";
import { mkdir, readdir, rename, rmdir } from "node:fs/promises";
import { uptime } from "node:os";
import { join } from "node:path";
import { codeOf, ifThere } from "../../store/files.ts";
import { randomId } from "../../store/part.ts";
import type { Presence } from "../../store/presence.ts";
import { Serial } from "../../store/turns.ts";

const WRITER = /^writer-([0-9a-f]+)-/;
const SIZE = /^size-(\d+)-(\d+)-(\d+)$/;
const SHARED = ".shared";
/** The operator may change the folder by hand, which only a walk shows. */
const MAX_AGE_MS = 10 * 60_000;
/** A full disk must still let files go, and an earlier try may have made the entry. */
const UNMARKED = ["ENOSPC", "EDQUOT", "EEXIST"];

export interface Size {
  bytes: number;
  files: number;
  walkedAt: number;
}

/** One kernel's use of the record, from `take` to `leave`. */
export class SizeRecord {
  readonly #home: string;
  readonly #presence: Presence;
  readonly #name: string;
  readonly #path: string;
  readonly #serial = new Serial();
  #isTaken = false;
  #hasLeft = false;
  #hasHadCompany = false;

  /** It waits for `earlier`, the `leave` of this kernel's last use. */
  constructor(home: string, presence: Presence, earlier?: Promise<unknown>) {
    this.#home = home;
    this.#presence = presence;
    this.#name = `writer-${presence.id}-${randomId()}`;
    this.#path = join(home, this.#name);
    void this.#serial.run(() => earlier);
  }

  /** Since `take`, no other kernel has written here, and the workspace has not been erased. */
  get isAlone(): boolean {
    return this.#isTaken && !this.#hasHadCompany && existsSync(this.#path);
  }

  /** Call it before the first change. Gives the size, if it can be believed. */
  take(): Promise<Size | undefined> {
    return this.#serial.run(async () => {
      // A removal that its call did not wait for. It can only make the size too high.
      if (this.#hasLeft) return undefined;
      this.#isTaken = true;
      return ifThere(this.#enter());
    });
  }

  /** Call it when the workspace may have been erased and made again, which removes this writer's entry too. */
  renew(): Promise<void> {
    return this.#serial.run(async () => {
      if (!this.#isTaken || existsSync(this.#path) || existsSync(this.#path + SHARED)) return;
      this.#hasHadCompany = true;
      await this.#enter();
    });
  }

  /** Call it after the last change, with the size if that is known exactly. */
  leave(size: Size | undefined): Promise<void> {
    return this.#serial.run(async () => {
      this.#hasLeft = true;
      if (!this.#isTaken) return;
      this.#isTaken = false;
      if (size && !this.#hasHadCompany) {
        // This fails if another writer has renamed it.
        const kept = rename(this.#path, join(this.#home, `size-${size.bytes}-${size.files}-${size.walkedAt}`));
        if (await ifThere(kept.then(() => true))) return;
      }
      await this.#removeSizes((await ifThere(readdir(this.#home))) ?? []);
      for (const path of [this.#path, this.#path + SHARED]) await ifThere(rmdir(path));
    });
  }

  async #enter(): Promise<Size | undefined> {
    await mkdir(this.#path).catch((error) => {
      if (!UNMARKED.includes(codeOf(error))) throw error;
      // Another kernel may come and go unseen.
      this.#hasHadCompany = true;
    });
    const names = await readdir(this.#home);
    const others = names.filter((name) => WRITER.test(name) && !name.startsWith(this.#name));
    if (others.length === 0) {
      const [only, ...more] = await this.#removeSizes(names);
      return only && more.length === 0 && isRecent(only) ? only : undefined;
    }
    const gone = others.filter((name) => !this.#presence.isAlive(WRITER.exec(name)?.[1] as string));
    this.#hasHadCompany ||= gone.length < others.length;
    for (const name of others.filter((each) => !gone.includes(each) && !each.endsWith(SHARED))) {
      await ifThere(rename(join(this.#home, name), join(this.#home, name + SHARED)));
    }
    // One of them may have left a size since the listing.
    await this.#removeSizes(await readdir(this.#home));
    for (const name of gone) await ifThere(rmdir(join(this.#home, name)));
    return undefined;
  }

  async #removeSizes(names: string[]): Promise<Size[]> {
    const sizes: Size[] = [];
    for (const [name, bytes, files, walkedAt] of names.map((each) => SIZE.exec(each) ?? [])) {
      if (name === undefined) continue;
      await ifThere(rmdir(join(this.#home, name)));
      sizes.push({ bytes: Number(bytes), files: Number(files), walkedAt: Number(walkedAt) });
    }
    return sizes;
  }
}

/** A power cut may keep a file and lose the removal of the size, so none from before this boot is believed. */
function isRecent({ walkedAt }: Size): boolean {
  const age = Date.now() - walkedAt;
  return age >= 0 && age < Math.min(MAX_AGE_MS, uptime() * 1000);
}
