import { GloveboxError, messageOf } from "../../src/errors.ts";
import { type Limits, MiB } from "../../src/limits.ts";
import { printable } from "../../src/values/text.ts";
import type { Customer, MemoryBudget } from "../budget/memory.ts";
import { type Jail, type JailSpec, WarmParent } from "../jail/index.ts";

const READY_WITHIN_MS = 120_000;
/** A parent that was just asked for is about to fork, so it is not idle. */
const WANTED_MS = 1_000;

/** Gives a parent's jail: with its imports, or with none if its children would share what those leave behind. */
export type ParentSpec = (withImports: boolean) => JailSpec;

interface Entry {
  parent: Promise<WarmParent>;
  wantedAt: number;
}

/** The warm parents of one kernel. Plugins that need the same of one share it, within a tenant. */
export class WarmParents {
  readonly #memory: MemoryBudget;
  readonly #limits: Limits;
  /** By tenant. The operator's are under `this`. */
  readonly #entries = new WeakMap<object, Map<string, Entry>>();
  readonly #running = new Set<WarmParent>();
  #closed = false;

  constructor(memory: MemoryBudget, limits: Limits) {
    this.#memory = memory;
    this.#limits = limits;
  }

  /**
   * `prepare` runs only if there is no parent for `key`. A failure is not kept, so that its fix works at once.
   * `importer` is the plugin that is billed for the parent's imports, if it has any.
   */
  get(
    tenant: Customer | undefined,
    key: string,
    jail: Jail,
    importer: string | undefined,
    prepare: () => Promise<ParentSpec>,
  ): Promise<WarmParent> {
    const entries = this.#entries.get(tenant ?? this) ?? new Map<string, Entry>();
    this.#entries.set(tenant ?? this, entries);
    const forget = () => void (entries.get(key) === entry && entries.delete(key));
    const start = async () => {
      const specFor = await prepare();
      let parent = this.#launch(jail, specFor(true), entry, forget);
      const bill = () => importer && tenant?.bill(importer, parent.process.usedCpuMs());
      if ((await this.#ready(parent).finally(bill)) === "shares") {
        parent = this.#launch(jail, specFor(false), entry, forget);
        await this.#ready(parent);
      }
      void parent.process.exited.then(forget);
      return parent;
    };
    const entry: Entry = entries.get(key) ?? { parent: start(), wantedAt: 0 };
    if (!entries.has(key)) entry.parent.catch(forget);
    entries.set(key, entry);
    entry.wantedAt = performance.now();
    return entry.parent;
  }

  /** A parent has its tenant's workspaces mounted, and that folder may be about to go. */
  closeTenant(tenant: Customer): void {
    for (const { parent } of this.#entries.get(tenant)?.values() ?? []) {
      parent.then(({ process }) => process.kill()).catch(() => {});
    }
    this.#entries.delete(tenant);
  }

  async close(): Promise<void> {
    this.#closed = true;
    for (const { process } of this.#running) process.ref();
    for (const { process } of this.#running) process.kill();
    await Promise.all([...this.#running].map(({ process }) => process.exited));
  }

  #launch(jail: Jail, spec: JailSpec, entry: Entry, forget: () => void): WarmParent {
    if (this.#closed) throw new GloveboxError("CANCELLED", "The kernel was closed.");
    const parent = new WarmParent(jail, spec, this.#limits.maxMemoryMb * MiB);
    let [isReady, isEnding] = [false, false];
    const idleSince = () => {
      const since = Math.max(parent.childlessSince ?? Number.POSITIVE_INFINITY, entry.wantedAt + WANTED_MS);
      return isReady && since <= performance.now() ? since : undefined;
    };
    const stop = () => {
      isEnding = true;
      forget();
      parent.process.kill();
    };
    // Its children wait for room. If it did too, one could hold the room that the other needs.
    const lease = this.#memory.grant({ kind: "plugin", plugin: "", user: undefined, limitBytes: 0, since: 0 });
    this.#memory.occupy(lease, { watch: parent.process, idleSince, isEnding: () => isEnding, stop });
    const clock = setInterval(() => {
      if (performance.now() - (idleSince() ?? Number.POSITIVE_INFINITY) > this.#limits.idleProcessMs) stop();
    }, WANTED_MS).unref();
    parent.ready.then(
      () => {
        isReady = true;
        entry.wantedAt = performance.now();
      },
      () => {},
    );
    this.#running.add(parent);
    void parent.process.exited.then(() => {
      clearInterval(clock);
      this.#memory.release(lease);
      this.#running.delete(parent);
    });
    return parent;
  }

  async #ready(parent: WarmParent): WarmParent["ready"] {
    const deadline = setTimeout(() => parent.process.kill(), READY_WITHIN_MS).unref();
    try {
      return await parent.ready;
    } catch (error) {
      const code = (await parent.process.exited).evicted ? "MEMORY_LIMIT" : "LOAD_FAILED";
      const problem = `Python did not start in the jail: ${printable(messageOf(error))}`;
      throw new GloveboxError(code, `${problem}\nFind the cause with: glovebox doctor`);
    } finally {
      clearTimeout(deadline);
    }
  }
}
