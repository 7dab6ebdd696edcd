import { randomUUID } from "node:crypto";
import { mkdirSync, statSync } from "node:fs";
import { mkdir, realpath } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Scope } from "../../../src/values/scope.ts";
import { pidsOf, type Walled } from "../../jail/index.ts";
import type { Store } from "../../store/index.ts";
import type { CallContext } from "../context.ts";
import { erase, homeFolder, workspaceFolder, workspaceKey } from "../stores/places.ts";
import { Quota } from "../stores/quota.ts";
import { unlinkedBytes } from "../stores/workspace.ts";

/** The least pause between two measures. A measure that takes long is followed by a longer one. */
const POLL_MS = 100;
/** A process that has used no CPU has written next to nothing, so it is measured only at every so many polls. */
const RESTING_POLLS = 100;

/** All that one process of a server may write outside its granted folders. It counts as its user's storage. */
export class Home {
  /** Its `HOME`, which all of the user's sessions share. */
  readonly files: string;
  /** What it writes next to its own script. It lasts as `files` does. */
  readonly beside: string;
  /** Its /tmp, which goes with the process. */
  readonly temporary: string;
  readonly #store: Store;
  readonly #scope: Scope;
  readonly #quota: Quota;
  #inode = 0;
  /** Its process is gone, and its /tmp may be. That comes before the process's `exited` settles. */
  #hasLeft = false;

  static async open(call: CallContext): Promise<Home> {
    const home = new Home(call, await realpath(call.environment.store.dataDir));
    await mkdir(home.files, { recursive: true, mode: 0o700 });
    home.#inode = statSync(home.files).ino;
    return home;
  }

  private constructor({ environment: { store, limits }, plugin, scope }: CallContext, dataDir: string) {
    const folder = homeFolder(dataDir, plugin.storeKey, scope);
    this.files = join(folder, "files");
    this.beside = join(folder, "beside");
    // Among the workspaces, so that `prune` finds what a killed kernel leaves.
    this.temporary = `${workspaceFolder(dataDir, plugin.storeKey, scope)}-${randomUUID()}`;
    this.#store = store;
    this.#scope = scope;
    const account = store.usage.files(scope, workspaceKey(folder));
    this.#quota = new Quota("The server's home holds", limits, [folder, this.temporary], account);
  }

  /** Its user has been forgotten, or its plugin removed. */
  get isErased(): boolean {
    return statSync(this.files, { throwIfNoEntry: false })?.ino !== this.#inode;
  }

  /** Its server may start only once this has passed. */
  requireRoom(): Promise<void> {
    return this.#quota.check();
  }

  enter(): void {
    mkdirSync(this.temporary, { recursive: true, mode: 0o700 });
  }

  /** Resolves when the process has ended, and rejects if it stores too much. */
  async watch(confined: Walled): Promise<void> {
    for (let polls = 1, took = 0, cpuMs: number | undefined; ; polls++) {
      await sleep(Math.max(POLL_MS, 10 * took), undefined, { ref: false });
      const root = !this.#hasLeft && confined.root();
      if (!root) return;
      if (confined.cpuMs() === cpuMs && polls % RESTING_POLLS !== 0) continue;
      cpuMs = confined.cpuMs();
      const began = performance.now();
      await this.#measure(await unlinkedBytes(pidsOf(root), statSync(this.temporary).dev));
      took = performance.now() - began;
    }
  }

  /** Call it once the process is gone. It never rejects: the next start measures again. */
  async leave(): Promise<void> {
    this.#hasLeft = true;
    await erase(this.temporary)
      .then(() => this.#measure(0))
      .catch(() => {});
  }

  /** As the user's activity, so that no size is noted for one who has just been forgotten. */
  #measure(unseenBytes: number): Promise<void> {
    return this.#store.activeUsers.during(this.#scope.userId, async () => {
      if (!this.isErased) await this.#quota.check(unseenBytes).finally(() => this.#store.usage.write());
    });
  }
}
