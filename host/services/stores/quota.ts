import type { Stats } from "node:fs";
import { type Limits, limitExceeded } from "../../../src/limits.ts";
import { codeOf } from "../../store/files.ts";
import { Serial } from "../../store/turns.ts";
import { ENTRY_BYTES, type FilesAccount } from "../../store/usage.ts";
import { Folder, MAX_DEPTH } from "./folder.ts";
import type { SizeRecord } from "./size-record.ts";

export interface Amount {
  bytes: number;
  files: number;
}

function add(to: Amount, { bytes, files }: Amount, sign = 1): void {
  to.bytes += sign * bytes;
  to.files += sign * files;
}

const onDisk = ({ bytes, files }: Amount): number => bytes + files * ENTRY_BYTES;

/** What a walk meets when a program moves things under it. */
const MOVED = ["ENOENT", "ENOTDIR", "ELOOP"];

/** Keeps writes within `workspaceBytes`, `workspaceFiles` and `userBytes`. With no folders to measure, it only counts. */
export class Quota {
  readonly #what: string;
  readonly #limits: Limits;
  readonly #folders: string[];
  /** Never too low, since removals count only in `settle`: the folders are measured again before a refusal. */
  #used: Amount = { bytes: 0, files: 0 };
  readonly #writing: Amount = { bytes: 0, files: 0 };
  #measuring: Promise<void> | undefined;
  #isMeasured = false;
  /** The folders may have changed in a way that `#used` does not show. */
  #isStale = false;
  /** What the kernel has removed since the last walk began. */
  #freed: Amount = { bytes: 0, files: 0 };
  /** The last walk saw every entry, and nothing changed under it. */
  #isExact = false;
  /** Something other than the kernel may write to the folders. */
  #isExposed = false;
  #walkedAt = 0;
  readonly #changes = { begun: 0, ended: 0 };
  /** Or two removals of one file would both count it. */
  readonly #removals = new Serial();
  #recalling: Promise<void> | undefined;
  readonly #account: FilesAccount | undefined;
  readonly #record: SizeRecord | undefined;

  /** `what` begins a refusal: "The workspace would hold". */
  constructor(what: string, limits: Limits, folders: string[] = [], account?: FilesAccount, record?: SizeRecord) {
    this.#record = record;
    this.#account = account;
    this.#what = what;
    this.#limits = limits;
    this.#folders = folders;
  }

  /** Runs `write` if there is room for its cost. */
  async spend<T>(cost: Amount, write: () => Promise<T>): Promise<T> {
    await this.#recall();
    if (!this.#isMeasured || this.#excess(cost)) await this.#measure();
    const take = () => {
      const excess = this.#excess(cost);
      if (excess) throw excess;
      add(this.#writing, cost);
      this.#note();
    };
    await (this.#account ? this.#account.claim(onDisk(cost), take) : take());
    try {
      this.#changes.begun++;
      return await write();
    } catch (error) {
      this.#isStale = true;
      throw error;
    } finally {
      add(this.#writing, cost, -1);
      add(this.#used, cost);
      this.#changes.ended++;
    }
  }

  /** Runs `remove`, which may also replace a file. It tells `count` of each entry that goes. */
  async free(remove: (count: (stats: Stats) => void) => Promise<void>): Promise<void> {
    // Files must go even when the record cannot be changed.
    await this.#recall().catch(() => this.noteRemoval());
    await this.#removals.run(async () => {
      const freed = { bytes: 0, files: 0 };
      try {
        this.#changes.begun++;
        await remove((stats) => add(freed, { bytes: stats.isDirectory() ? 0 : stats.size, files: 1 }));
        add(this.#freed, freed);
      } catch (error) {
        this.#isStale = true;
        throw error;
      } finally {
        this.#changes.ended++;
      }
    });
  }

  /** Call it before anything but the kernel can write to the folders. From then on, only a walk tells their size. */
  expose(): Promise<void> {
    this.#isExposed = true;
    return this.#recall();
  }

  /** Throws if the folders, as they are now, hold too much with `unseen` bytes more. */
  async check(unseen = 0): Promise<void> {
    await this.expose();
    // A walk that is under way may have passed what was written since.
    await this.#measuring;
    this.#isStale = false;
    await this.#measure();
    const excess = this.#excess({ bytes: unseen, files: 0 });
    if (excess) throw excess;
  }

  /** Call it when files go that `free` was not told of. */
  noteRemoval(): void {
    this.#isStale = true;
  }

  /** Leaves the user's account with what the folders really hold. */
  async settle(): Promise<void> {
    if (this.#freed.files > 0) {
      // Otherwise what went may never have been counted, as with a file that was added by hand.
      const fits = this.#freed.bytes <= this.#used.bytes && this.#freed.files <= this.#used.files;
      if (fits && this.#isKnown && this.#record?.isAlone) {
        add(this.#used, this.#freed, -1);
        this.#note();
      } else this.#isStale = true;
      this.#freed = { bytes: 0, files: 0 };
    }
    if (!this.#account || !this.#isStale) return;
    this.#isStale = false;
    this.#isExact = false;
    await this.#measuring;
    await this.#measure();
  }

  /** Call it last, after `settle`. The size is kept for the next call, if it is known exactly. */
  async close(): Promise<void> {
    const isAtRest = this.#changes.begun === this.#changes.ended && this.#freed.files === 0;
    await this.#record?.leave(this.#isKnown && isAtRest ? { ...this.#used, walkedAt: this.#walkedAt } : undefined);
  }

  get #isKnown(): boolean {
    return this.#isExact && !this.#isStale && !this.#isExposed;
  }

  #recall(): Promise<void> {
    this.#recalling ??= (async () => {
      const size = await this.#record?.take();
      if (!size || this.#isMeasured || this.#measuring) return;
      this.#used = { bytes: size.bytes, files: size.files };
      this.#walkedAt = size.walkedAt;
      this.#isMeasured = true;
      this.#isExact = true;
    })().catch((error) => {
      this.#recalling = undefined;
      throw error;
    });
    return this.#recalling;
  }

  #note(): void {
    this.#account?.note(onDisk(this.#used) + onDisk(this.#writing));
  }

  #excess(cost: Amount): Error | undefined {
    const total = (key: keyof Amount) => this.#used[key] + this.#writing[key] + cost[key];
    if (total("bytes") > this.#limits.workspaceBytes) {
      return limitExceeded(`${this.#what} too much`, this.#limits, "workspaceBytes");
    }
    if (total("files") > this.#limits.workspaceFiles) {
      return limitExceeded(`${this.#what} too many files, or folders too deep`, this.#limits, "workspaceFiles");
    }
    const size = onDisk({ bytes: total("bytes"), files: total("files") });
    return this.#account && size > this.#account.allowed() ? this.#account.full() : undefined;
  }

  #measure(): Promise<void> | undefined {
    if (this.#folders.length === 0) return undefined;
    this.#measuring ??= (async () => {
      const before = { ...this.#used };
      const found = { bytes: 0, files: 0 };
      const { ended } = this.#changes;
      this.#freed = { bytes: 0, files: 0 };
      this.#isExact = false;
      this.#walkedAt = Date.now();
      for (const path of this.#folders) await this.#walk(Folder.open(path, true), found, 0);
      this.#isExact = this.#changes.begun === ended && found.files <= this.#limits.workspaceFiles;
      // Writes that ended meanwhile may have been missed.
      add(found, this.#used);
      add(found, before, -1);
      this.#used = found;
      this.#isMeasured = true;
      this.#note();
    })().finally(() => {
      this.#measuring = undefined;
    });
    return this.#measuring;
  }

  async #walk(opening: Promise<Folder>, found: Amount, depth: number): Promise<void> {
    const { workspaceFiles } = this.#limits;
    try {
      await (await opening).use(async (folder) => {
        for await (const { name, stats } of folder.entries()) {
          found.files += depth < MAX_DEPTH ? 1 : workspaceFiles + 1;
          if (found.files > workspaceFiles) return;
          if (stats.isDirectory()) await this.#walk(folder.enter(name), found, depth + 1);
          else found.bytes += stats.size;
        }
      });
    } catch (error) {
      if (!MOVED.includes(codeOf(error))) throw error;
    }
  }
}
