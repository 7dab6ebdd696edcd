import { mkdir, realpath, utimes } from "node:fs/promises";
import { join } from "node:path";
import type { Usage } from "../../store/usage.ts";
import type { CallContext } from "../context.ts";
import { workspaceFolder, workspaceKey } from "./places.ts";
import { Quota } from "./quota.ts";

/** Calls that use one workspace at once share its quota. */
const IN_USE = new Map<string, { quota: Quota; calls: number }>();

/** One call's hold on the folder that belongs to its plugin and its scope, or to its job. */
export class Workspace {
  readonly quota: Quota;
  /** Beside the files: programs' temporary folders. They count against the quota too. */
  readonly scratch: string;
  readonly #home: string;
  readonly #usage: Usage;
  #root: Promise<string> | undefined;

  constructor(call: CallContext) {
    const { environment, plugin, scope } = call;
    const { store, limits } = environment;
    this.#home = call.job?.home ?? workspaceFolder(store.dataDir, plugin.storeKey, scope);
    this.scratch = join(this.#home, "scratch");
    this.#usage = store.usage;
    // A job's folder goes with the job.
    const account = call.job ? undefined : store.usage.files(scope, workspaceKey(this.#home));
    const shared = IN_USE.get(this.#home) ?? {
      quota: new Quota("The workspace would hold", limits, [join(this.#home, "files"), this.scratch], account),
      calls: 0,
    };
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
      return realpath(files);
    })();
    return this.#root;
  }

  /** By now the call's programs have ended, and its unfinished files are gone. */
  async afterEnd(): Promise<void> {
    try {
      await this.quota.settle();
    } finally {
      const shared = IN_USE.get(this.#home);
      if (shared && --shared.calls === 0) IN_USE.delete(this.#home);
      this.#usage.write();
    }
  }
}
