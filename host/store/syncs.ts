import { closeSync, fsync, openSync } from "node:fs";
import { promisify } from "node:util";
import { GloveboxError, messageOf } from "../../src/errors.ts";
import { io } from "./failure.ts";

interface Synced {
  descriptor: number;
  last: Promise<void>;
  /** It has not begun, so it also covers what is written now. */
  next?: Promise<void> | undefined;
}

/** Waits for the disk on other threads. All who ask while one sync is under way share the next. */
export class Syncs {
  /** After a failed sync the system may have dropped what it could not write, and a later one would not say so. */
  failure: GloveboxError | undefined;
  readonly #paths = new Map<string, Synced>();

  /** Never a database's own file: closing it would drop SQLite's locks. Open it before the change, as this can fail. */
  open(path: string, flags: "r" | "r+"): Synced {
    const synced = this.#paths.get(path) ?? { descriptor: io(() => openSync(path, flags)), last: Promise.resolve() };
    this.#paths.set(path, synced);
    return synced;
  }

  /** Settles once all that was written to it before now is on the disk. */
  sync(synced: Synced): Promise<void> {
    synced.next ??= synced.last.then(async () => {
      synced.next = undefined;
      try {
        await promisify(fsync)(synced.descriptor);
      } catch (cause) {
        const problem = `The store failed: the disk did not confirm a write (${messageOf(cause)})`;
        this.failure ??= new GloveboxError("STORE_FAILED", `${problem}. Check the disk, then restart.`, { cause });
        throw this.failure;
      }
    });
    synced.last = synced.next;
    return synced.next;
  }

  async close(): Promise<void> {
    const all = [...this.#paths.values()];
    this.#paths.clear();
    await Promise.allSettled(all.map(({ last }) => last));
    for (const { descriptor } of all) closeSync(descriptor);
  }
}
