// Each tenant has a core of its own, on a store of its own, so no lookup can reach another's. This opens them on first
// use, closes the idle ones, and erases one in every process.
import { mkdir, readdir, rename } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { GloveboxError, messageOf } from "../../src/errors.ts";
import { quote } from "../../src/formats/wording.ts";
import { forgetBundles } from "../packages/cache.ts";
import { erase } from "../services/stores/places.ts";
import type { ActiveUsers, Activity } from "../store/active-users.ts";
import { ifThere } from "../store/files.ts";
import { everyItem } from "../store/index.ts";
import { randomId } from "../store/part.ts";
import { tenantFolder, tenantsFolder } from "../store/tenants.ts";
import { Serial } from "../store/turns.ts";
import type { Core } from "./core.ts";

/** An open tenant holds about five descriptors. Past this many, the longest unused are closed. */
const MOST_OPEN = 1_000;
const IDLE_MS = 10 * 60_000;
const SWEEP_MS = 10_000;
/** How long a removal waits for operations under way. A stream that nobody reads would hold it up for ever. */
const RELEASE_MS = 2_000;

/** @internal */
export interface OpenTenant<Front> {
  core: Core;
  front: Front;
  /** How many operations are under way. */
  holds: number;
  usedAt: number;
  /** Whether the operator's list has it. Nothing may be stored for it before. */
  isListed: boolean;
  activity: Activity;
}

/** `Front` is what is built on each core. @internal */
export class OpenTenants<Front> {
  readonly #root: Core;
  readonly #frontOf: (core: Core) => Front;
  readonly #open = new Map<string, OpenTenant<Front>>();
  readonly #closing = new Set<Promise<void>>();
  #active: ActiveUsers | undefined;
  #timer: NodeJS.Timeout | undefined;
  readonly #erasures = new Serial();
  #isClosed = false;

  constructor(root: Core, frontOf: (core: Core) => Front) {
    this.#root = root;
    this.#frontOf = frontOf;
  }

  /** Keeps the tenant open until `release`. It gives a promise only if it has to wait. */
  hold(id: string, mayOpen?: () => void): OpenTenant<Front> | Promise<OpenTenant<Front>> {
    const open = this.#open.get(id);
    if (!open?.isListed) return mayOpen ? this.#openIf(id, mayOpen) : this.#openAndHold(id);
    open.holds++;
    return open;
  }

  release(open: OpenTenant<Front>): void {
    open.holds--;
    open.usedAt = performance.now();
  }

  /** `mayOpen` runs before the tenant is opened, while no removal can overlap, and throws to keep it closed. */
  async using<T>(id: string, work: (front: Front, core: Core) => T | Promise<T>, mayOpen?: () => void): Promise<T> {
    const held = this.hold(id, mayOpen);
    const open = held instanceof Promise ? await held : held;
    try {
      return await work(open.front, open.core);
    } finally {
      this.release(open);
    }
  }

  /** One tenant after another, whatever fails. Gives the problems that `work` gave or threw, each with its tenant. */
  async each(work: (core: Core) => Promise<string[]>): Promise<string[]> {
    const { tenants } = this.#root.store;
    const all: string[] = [];
    for (const { id } of everyItem((page) => tenants.list(page))) {
      // It may have been removed since its page was read, and must not come back.
      const requireListed = () => {
        if (!tenants.find(id)) throw beingRemoved();
      };
      const problems = await this.using(id, (_, core) => work(core), requireListed).catch((error) =>
        tenants.find(id) ? [messageOf(error)] : [],
      );
      all.push(...problems.map((problem) => `Tenant ${quote(id)}: ${problem}`));
    }
    return all;
  }

  /** For a read that cannot wait. */
  now(id: string): Front {
    const open = this.#tryOpen(id);
    if (!open) throw new GloveboxError("UNAVAILABLE", "Another process holds this tenant's store. Try again.");
    open.usedAt = performance.now();
    return open.front;
  }

  /** Ends the tenant's calls and processes in every kernel, and erases it. If it fails, call it again. */
  remove(id: string): Promise<void> {
    return this.#activity().without(id, () => this.#erase(id));
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    clearInterval(this.#timer);
    for (const id of this.#open.keys()) this.#shut(id);
    await Promise.all(this.#closing);
    await this.#active?.eraseOvertaken();
    this.#active?.close();
  }

  async #openIf(id: string, mayOpen: () => void): Promise<OpenTenant<Front>> {
    const activity = this.#begin(id);
    try {
      mayOpen();
      return await this.#openAndHold(id);
    } finally {
      activity.end();
    }
  }

  async #openAndHold(id: string): Promise<OpenTenant<Front>> {
    const { store } = this.#root;
    let open = this.#tryOpen(id);
    for (; !open; open = this.#tryOpen(id)) {
      // The usual way to open it waits for locks, and migrates it.
      const activity = this.#begin(id);
      await store
        .openTenant(id)
        .then((opened) => opened.close())
        .finally(activity.end);
    }
    open.holds++;
    try {
      const { signal } = open.activity;
      // A removal may have got the lock first.
      if (!store.tenants.find(id)) await store.write(() => signal?.aborted || store.tenants.add(id));
      if (signal?.aborted) throw beingRemoved();
    } catch (error) {
      this.release(open);
      throw error;
    }
    open.isListed = true;
    return open;
  }

  #tryOpen(id: string): OpenTenant<Front> | undefined {
    const known = this.#open.get(id);
    if (known) return known;
    const activity = this.#begin(id);
    let open: OpenTenant<Front> | undefined;
    try {
      const core = this.#root.tryOpenTenant(id);
      open = core && {
        core,
        front: this.#frontOf(core),
        holds: 0,
        usedAt: performance.now(),
        isListed: false,
        activity,
      };
    } finally {
      if (!open) activity.end();
    }
    if (!open) return undefined;
    if (this.#open.size >= MOST_OPEN) this.#sweep(Math.ceil(MOST_OPEN / 100));
    this.#open.set(id, open);
    activity.signal?.addEventListener("abort", () => this.#open.get(id) === open && this.#shut(id));
    this.#timer ??= setInterval(() => this.#sweep(0), SWEEP_MS).unref();
    return open;
  }

  #begin(id: string): Activity {
    if (this.#isClosed) throw new GloveboxError("UNAVAILABLE", "The kernel is closed.");
    try {
      // With a signal of its own, so that no listener outlives the activity.
      return this.#activity().begin(id, new AbortController().signal);
    } catch (cause) {
      if (!(cause instanceof GloveboxError) || cause.code !== "UNAVAILABLE") throw cause;
      throw beingRemoved();
    }
  }

  #activity(): ActiveUsers {
    const { store } = this.#root;
    this.#active ??= store.watchTenants(tenantsFolder(store.dataDir), (id) => this.#erase(id));
    return this.#active;
  }

  /** Closes those that have long been idle, and at least so many. */
  #sweep(least: number): void {
    const idle = [...this.#open].filter(([, { holds }]) => holds === 0).sort(([, a], [, b]) => a.usedAt - b.usedAt);
    const before = performance.now() - IDLE_MS;
    for (const [at, [id, { usedAt }]] of idle.entries()) if (at < least || usedAt < before) this.#shut(id);
  }

  #shut(id: string): void {
    const open = this.#open.get(id) as OpenTenant<Front>;
    const { core, activity } = open;
    this.#open.delete(id);
    const closing = core
      .close()
      .catch((error) => process.emitWarning(`A tenant did not close cleanly: ${messageOf(error)}`, "GloveboxWarning"))
      .finally(async () => {
        // What is still under way could write to the folder after it is erased.
        const deadline = performance.now() + (activity.signal?.aborted ? RELEASE_MS : 0);
        while (open.holds > 0 && performance.now() < deadline) await sleep(10);
        activity.end();
        this.#closing.delete(closing);
      });
    this.#closing.add(closing);
  }

  /** One at a time, since each empties the same bin. */
  #erase(id: string): Promise<void> {
    return this.#erasures.run(() => this.#eraseNow(id));
  }

  async #eraseNow(id: string): Promise<void> {
    const { store } = this.#root;
    // Moved first, so that a crash cannot leave half a tenant. What it does leave goes with the next removal.
    const bin = join(tenantsFolder(store.dataDir), "removed");
    await mkdir(bin, { recursive: true });
    await ifThere(rename(tenantFolder(store.dataDir, id), join(bin, randomId())));
    for (const name of await readdir(bin)) {
      await forgetBundles(store.dataDir, join(bin, name));
      await erase(join(bin, name));
    }
    await store.write(() => {
      store.tokens.erase(id);
      store.tenants.remove(id);
    });
    await store.scrub();
  }
}

function beingRemoved(): GloveboxError {
  return new GloveboxError("UNAVAILABLE", "This tenant is being removed.");
}
