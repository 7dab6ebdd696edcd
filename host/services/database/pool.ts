import { mkdirSync } from "node:fs";
import type { Limits } from "../../../src/limits.ts";
import type { Lease, MemoryBudget } from "../../budget/memory.ts";
import type { CallContext, ServiceEnvironment } from "../context.ts";
import { databaseFolder } from "../stores/places.ts";
import { helperClaim, Shares } from "../stores/shares.ts";
import { launchDatabase } from "./jail.ts";
import { DatabaseProcess, LEAST_MEMORY_MB } from "./process.ts";

export interface Loan {
  process: DatabaseProcess;
  giveBack(): void;
}

/** A kernel's database processes, for SQL and vectors alike. Each serves one plugin, and one call at a time. */
export class Pool {
  readonly #limits: Limits;
  readonly #memory: MemoryBudget;
  readonly #shares: Shares;
  readonly #all = new Map<Lease, DatabaseProcess>();
  /** Oldest first. */
  readonly #idle = new Map<Lease, { owner: string; since: number; timer: NodeJS.Timeout }>();

  constructor({ limits, memory }: ServiceEnvironment) {
    this.#limits = limits;
    this.#memory = memory;
    this.#shares = Shares.of("database", { limits, memory });
  }

  async borrow(call: CallContext): Promise<Loan> {
    const { storeKey, settings } = call.plugin;
    const memoryMb = Math.max(settings.memoryMb, LEAST_MEMORY_MB);
    const owner = `${storeKey} ${memoryMb}`;
    const claim = helperClaim("database", call, memoryMb);
    const reuse = () => this.#takeIdle(owner);
    const free = await call.waitForRoom(this.#shares.take(call, call.signal));
    try {
      const lease = reuse() ?? (await call.waitForRoom(this.#memory.take(claim, call.signal, reuse)));
      lease.claim = claim;
      const process = this.#all.get(lease) ?? this.#start(call, lease, memoryMb);
      const giveBack = () => {
        this.#rest(lease, process, owner);
        free();
      };
      return { process, giveBack };
    } catch (error) {
      free();
      throw error;
    }
  }

  async close(): Promise<void> {
    for (const lease of this.#all.keys()) this.#retire(lease);
    await Promise.all([...this.#all.values()].map(({ exited }) => exited));
  }

  #start({ environment, plugin }: CallContext, lease: Lease, memoryMb: number): DatabaseProcess {
    const { store, walls } = environment;
    const forget = () => {
      this.#wake(lease);
      this.#all.delete(lease);
      this.#memory.release(lease);
    };
    try {
      const folder = databaseFolder(store.dataDir, plugin.storeKey);
      mkdirSync(folder, { recursive: true, mode: 0o700 });
      const child = launchDatabase(walls(), folder, this.#limits);
      const process = new DatabaseProcess(child, this.#limits, memoryMb);
      this.#all.set(lease, process);
      this.#memory.occupy(lease, {
        watch: child,
        idleSince: () => this.#idle.get(lease)?.since,
        isEnding: () => process.isEnding,
        stop: () => this.#retire(lease),
      });
      void process.exited.then(forget);
      return process;
    } catch (error) {
      forget();
      throw error;
    }
  }

  #takeIdle(owner: string): Lease | undefined {
    const [lease] =
      [...this.#idle].findLast(([each, idle]) => idle.owner === owner && !each.occupant?.isEnding()) ?? [];
    if (lease) this.#wake(lease);
    return lease;
  }

  #rest(lease: Lease, process: DatabaseProcess, owner: string): void {
    if (!process.isReusable) {
      process.kill();
      return;
    }
    const timer = setTimeout(() => this.#retire(lease), this.#limits.idleProcessMs).unref();
    this.#idle.set(lease, { owner, since: performance.now(), timer });
    this.#memory.rested();
    const [oldest] = this.#idle.keys();
    if (oldest && this.#all.size > this.#limits.processes) this.#retire(oldest);
  }

  #wake(lease: Lease): void {
    clearTimeout(this.#idle.get(lease)?.timer);
    this.#idle.delete(lease);
  }

  #retire(lease: Lease): void {
    this.#wake(lease);
    this.#all.get(lease)?.kill();
  }
}
