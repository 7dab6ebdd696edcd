import { errorInfo } from "../../src/errors.ts";
import type { Limits } from "../../src/limits.ts";
import type { Confined } from "../jail/index.ts";
import { DEFAULT_RUNTIME, type RuntimeDescriptor, runtimeOf } from "../runtimes/index.ts";
import type { Program } from "./call.ts";
import { IdleWatch } from "./idle.ts";
import { Pool, type PoolHost } from "./pool.ts";
import { PluginProcess } from "./process.ts";

const TICK_MS = 10;
const IDLE_TICK_MS = 250;
/** The next spare starts after the call that took the last one has had the machine to itself for a moment. */
const SPARE_AFTER_MS = 20;

export type Launcher = (runtime: RuntimeDescriptor) => Confined;

/** All plugin processes of one kernel: their number, their clock, and a spare that is ready for the next plugin. */
export class Supervisor implements PoolHost {
  readonly #launch: Launcher;
  readonly #limits: Limits;
  readonly #idleWatch: IdleWatch;
  readonly #pools = new Set<Pool>();
  readonly #watched = new Set<Pool>();
  readonly #assigned = new Set<PluginProcess>();
  #spare: PluginProcess | undefined;
  /** Runs only while there are calls, and is then what keeps Node alive. */
  #ticker: NodeJS.Timeout | undefined;
  #idleTicker: NodeJS.Timeout | undefined;
  #closed = false;

  constructor(launch: Launcher, limits: Limits) {
    this.#launch = launch;
    this.#limits = limits;
    this.#idleWatch = new IdleWatch(limits);
  }

  /** No process starts before the pool's first call. */
  open(program: Program): Pool {
    const pool = new Pool(program, this.#limits, this);
    this.#pools.add(pool);
    if (this.#closed) void this.retire(pool);
    return pool;
  }

  async retire(pool: Pool): Promise<void> {
    await pool.close();
    this.#pools.delete(pool);
  }

  /** Starts a process of the default runtime that belongs to no plugin yet. */
  prepareSpare(): void {
    if (this.#closed || (this.#spare && !this.#spare.ending) || this.#assigned.size >= this.#limits.processes) return;
    try {
      this.#spare = new PluginProcess(this.#launch(DEFAULT_RUNTIME), this.#limits);
    } catch {
      // The call that needs a process will try again, and report why it failed.
    }
  }

  watch(pool: Pool): void {
    this.#watched.add(pool);
    // After the loop has polled the pipes, so that an answer that waited for a busy application is not late.
    this.#ticker ??= setInterval(() => setImmediate(() => this.#tick()), TICK_MS);
  }

  allocate(): void {
    const now = performance.now();
    const wanting = [...this.#watched].filter((pool) => pool.wantsProcess(now));
    wanting.sort((a, b) => b.program.priority - a.program.priority || a.grewAt - b.grewAt);
    for (const pool of wanting) {
      if (pool.processes.length >= this.#limits.processesPerPlugin) {
        this.#makeRoom(pool.processes);
      } else if (this.#assigned.size >= this.#limits.processes) {
        this.#makeRoom([...this.#assigned]);
        if (pool.isStarved) this.#reclaimFor(pool);
        return;
      } else {
        this.#grow(pool, now);
      }
    }
  }

  async close(): Promise<void> {
    this.#closed = true;
    for (const pool of this.#pools) pool.cancelAll({ code: "CANCELLED", message: "The kernel was closed." });
    await Promise.all([this.#spare?.stop(), ...[...this.#pools].map((pool) => this.retire(pool))]);
  }

  #grow(pool: Pool, now: number): void {
    let process: PluginProcess;
    try {
      process = this.#takeProcess(runtimeOf(pool.program));
    } catch (error) {
      if (pool.isStarved) pool.failWaiting(errorInfo(error));
      return;
    }
    this.#assigned.add(process);
    void process.gone.then(() => {
      this.#assigned.delete(process);
      this.allocate();
    });
    this.#idleTicker ??= setInterval(() => this.#checkIdle(), IDLE_TICK_MS).unref();
    pool.add(process, now);
  }

  #takeProcess(runtime: RuntimeDescriptor): PluginProcess {
    if (runtime !== DEFAULT_RUNTIME) return new PluginProcess(this.#launch(runtime), this.#limits);
    const spare = this.#spare;
    const process = spare && !spare.ending ? spare : new PluginProcess(this.#launch(runtime), this.#limits);
    this.#spare = undefined;
    this.#replaceSpare(process);
    return process;
  }

  #replaceSpare(taken: PluginProcess): void {
    const wasStarting = taken.starting;
    setTimeout(() => (wasStarting ? this.#replaceSpare(taken) : this.prepareSpare()), SPARE_AFTER_MS).unref();
  }

  /** Stops the process that has been idle longest, unless one is on its way out already. */
  #makeRoom(processes: PluginProcess[]): void {
    if (processes.some((process) => process.ending)) return;
    const idle = processes.filter((process) => process.idle && process.inFlight.lastSent > 0);
    void idle.sort((a, b) => a.lastUsedAt - b.lastUsedAt)[0]?.stop();
  }

  /** Every process is busy. One finishes its calls and goes: an extra one, or else one of no higher priority. */
  #reclaimFor(starved: Pool): void {
    if ([...this.#assigned].some((process) => process.ending || process.draining)) return;
    const candidates = [...this.#watched].filter(
      (pool) => pool.processes.length > 1 || pool.program.priority <= starved.program.priority,
    );
    candidates.sort((a, b) => b.processes.length - a.processes.length || a.program.priority - b.program.priority);
    const process = candidates[0]?.processes.findLast((each) => each.inFlight.lastSent > 0);
    if (process) process.draining = true;
  }

  #tick(): void {
    const now = performance.now();
    for (const pool of this.#watched) {
      pool.tick(now);
      if (pool.hasCalls) continue;
      for (const { idle, confined } of pool.processes) if (idle) confined.setBusy(false);
      this.#watched.delete(pool);
    }
    this.allocate();
    if (this.#watched.size > 0) return;
    clearInterval(this.#ticker);
    this.#ticker = undefined;
  }

  #checkIdle(): void {
    const now = performance.now();
    for (const process of this.#assigned) this.#idleWatch.check(process, now);
    if (this.#assigned.size > 0) return;
    clearInterval(this.#idleTicker);
    this.#idleTicker = undefined;
  }
}
