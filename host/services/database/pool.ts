import { mkdirSync } from "node:fs";
import type { Limits } from "../../../src/limits.ts";
import type { CallContext } from "../context.ts";
import { databaseFolder } from "../stores/places.ts";
import { Shares } from "../stores/shares.ts";
import { launchDatabase } from "./jail.ts";
import { DatabaseProcess } from "./process.ts";

/** Idle processes, of all plugins together. */
const MAX_IDLE = 8;

export interface Loan {
  process: DatabaseProcess;
  giveBack(): void;
}

/** A kernel's database processes, for SQL and vectors alike. Each serves one plugin, and one call at a time. */
export class Pool {
  readonly #limits: Limits;
  readonly #shares: Shares;
  readonly #all = new Set<DatabaseProcess>();
  /** Oldest first. */
  readonly #idle = new Map<DatabaseProcess, { owner: string; timer: NodeJS.Timeout }>();

  constructor(limits: Limits) {
    this.#limits = limits;
    this.#shares = new Shares(limits);
  }

  async borrow(call: CallContext): Promise<Loan> {
    const { storeKey, settings } = call.plugin;
    const owner = `${storeKey} ${settings.memoryMb}`;
    const free = await this.#shares.take(call, call.signal);
    try {
      const [process = this.#start(call)] = [...this.#idle].findLast(([, idle]) => idle.owner === owner) ?? [];
      this.#wake(process);
      const giveBack = () => {
        this.#rest(process, owner);
        free();
      };
      return { process, giveBack };
    } catch (error) {
      free();
      throw error;
    }
  }

  async close(): Promise<void> {
    for (const process of this.#all) this.#retire(process);
    await Promise.all([...this.#all].map(({ exited }) => exited));
  }

  #start({ environment, plugin }: CallContext): DatabaseProcess {
    const { store, walls } = environment;
    const folder = databaseFolder(store.dataDir, plugin.storeKey);
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    const child = launchDatabase(walls(), folder, this.#limits);
    const process = new DatabaseProcess(child, this.#limits, plugin.settings.memoryMb);
    this.#all.add(process);
    void process.exited.then(() => {
      this.#wake(process);
      this.#all.delete(process);
    });
    return process;
  }

  #rest(process: DatabaseProcess, owner: string): void {
    if (!process.isReusable) {
      process.kill();
      return;
    }
    const timer = setTimeout(() => this.#retire(process), this.#limits.idleProcessMs).unref();
    this.#idle.set(process, { owner, timer });
    const [oldest] = this.#idle.keys();
    if (oldest && this.#idle.size > MAX_IDLE) this.#retire(oldest);
  }

  #wake(process: DatabaseProcess): void {
    clearTimeout(this.#idle.get(process)?.timer);
    this.#idle.delete(process);
  }

  #retire(process: DatabaseProcess): void {
    this.#wake(process);
    process.kill();
  }
}
