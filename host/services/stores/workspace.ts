import { mkdir, readdir, realpath, stat, utimes } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Usage } from "../../store/usage.ts";
import type { CallContext } from "../context.ts";
import { jobKey, workspaceFolder, workspaceKey } from "./places.ts";
import { Quota } from "./quota.ts";
import { SizeRecord } from "./size-record.ts";

/** The least pause between two measures of the disk. A measure that takes long is followed by a longer one. */
const DISK_POLL_MS = 50;

interface Shared {
  quota: Quota;
  record: SizeRecord | undefined;
  calls: number;
  /** Set once its last call has ended. */
  closing?: Promise<void>;
}

/** Calls that use one workspace at once share its quota. */
const IN_USE = new Map<string, Shared>();

/** One call's hold on the folder that belongs to its plugin and its scope, or to its job. */
export class Workspace {
  readonly quota: Quota;
  /** Beside the files: programs' temporary folders. They count against the quota too. */
  readonly scratch: string;
  readonly #home: string;
  readonly #usage: Usage;
  readonly #shared: Shared;
  readonly #authority: CallContext["plugin"]["authority"];
  #root: Promise<string> | undefined;

  constructor(call: CallContext, job = call.job ?? null) {
    const { environment, plugin, scope } = call;
    const { store, limits } = environment;
    this.#home = job?.home ?? workspaceFolder(store.dataDir, plugin.storeKey, scope);
    this.scratch = join(this.#home, "scratch");
    this.#usage = store.usage;
    const account = store.usage.files(scope, (job ? jobKey : workspaceKey)(this.#home));
    let shared = IN_USE.get(this.#home);
    if (!shared || shared.closing) {
      // A job writes to its folder from elsewhere, at any time.
      const record = job ? undefined : new SizeRecord(this.#home, store.presence, shared?.closing);
      const folders = [join(this.#home, "files"), this.scratch];
      shared = { quota: new Quota("The workspace would hold", limits, folders, account, record), record, calls: 0 };
    }
    this.#shared = shared;
    this.#authority = plugin.authority;
    shared.calls++;
    IN_USE.set(this.#home, shared);
    this.quota = shared.quota;
  }

  /** The real path of the plugin's files. The folder is made on first need. */
  root(): Promise<string> {
    this.#root ??= (async () => {
      const files = join(this.#home, "files");
      await mkdir(files, { recursive: true, mode: 0o700 });
      // `prune` goes by this time.
      await utimes(this.#home, new Date(), new Date());
      await this.#shared.record?.renew();
      // What runs outside the jail may outlast its call.
      if (this.#authority.unjailed) await this.quota.expose();
      return realpath(files);
    })();
    return this.#root;
  }

  /** Measures it again and again, and rejects once it holds too much. `writers` gives pids, or nothing if none has run. */
  async watch(writers: () => number[] | undefined, signal: AbortSignal): Promise<never> {
    for (let took = 0; ; ) {
      await sleep(Math.max(DISK_POLL_MS, 2 * took), undefined, { signal, ref: false });
      const began = performance.now();
      const pids = writers();
      if (pids) await this.quota.check(await unlinkedBytes(pids, (await stat(this.#home)).dev));
      took = performance.now() - began;
    }
  }

  /** By now the call's programs have ended, and its unfinished files are gone. */
  async afterEnd(): Promise<void> {
    try {
      await this.quota.settle();
    } finally {
      const shared = this.#shared;
      this.#usage.write();
      if (--shared.calls === 0) {
        shared.closing = this.quota.close();
        await shared.closing.finally(() => IN_USE.get(this.#home) === shared && IN_USE.delete(this.#home));
      }
    }
  }
}

/** The size of the files that a process tree has removed but holds open. No walk of a folder sees them. */
export async function unlinkedBytes(pids: number[], device: number): Promise<number> {
  const nothing = () => undefined;
  const sizes = new Map<number, number>();
  for (const pid of pids) {
    const fds = (await readdir(`/proc/${pid}/fd`).catch(nothing)) ?? [];
    for (const file of await Promise.all(fds.map((fd) => stat(`/proc/${pid}/fd/${fd}`).catch(nothing)))) {
      if (file?.isFile() && file.nlink === 0 && file.dev === device) sizes.set(file.ino, file.size);
    }
  }
  return [...sizes.values()].reduce((total, size) => total + size, 0);
}
