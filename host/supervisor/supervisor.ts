import { errorInfo } from "../../src/errors.ts";
import { type Limits, MiB } from "../../src/limits.ts";
import { type Claim, type Customer, claimant, MemoryBudget, PATIENCE_MS } from "../budget/memory.ts";
import type { Program } from "./call.ts";
import { breakDeadlock, type HeldBack } from "./deadlock.ts";
import { IdleWatch } from "./idle.ts";
import { WarmParents } from "./parents.ts";
import type { Wish } from "./placement.ts";
import { Pool, type PoolHost } from "./pool.ts";
import { PluginProcess } from "./process.ts";
import { type Kind, type Launcher, Spares } from "./spares.ts";
import { Turns } from "./turns.ts";

const TICK_MS = 10;
const IDLE_TICK_MS = 250;

/** All plugin processes of one kernel: their number, their clock, and the spares that are ready for the next plugin or scope. */
export class Supervisor implements PoolHost {
  /** Programs and databases count in it too. They run only for calls, so the supervisor's clock serves them as well. */
  readonly memory: MemoryBudget;
  readonly parents: WarmParents;
  readonly #spares: Spares;
  readonly #limits: Limits;
  readonly #idleWatch: IdleWatch;
  readonly #pools = new Set<Pool>();
  readonly #watched = new Set<Pool>();
  readonly #assigned = new Set<PluginProcess>();
  readonly #turns = new Turns();
  readonly #closedTenants = new WeakSet<object>();
  #startsSpares = true;
  /** Runs only while there are calls, and is then what keeps Node alive. */
  #ticker: NodeJS.Timeout | undefined;
  #idleTicker: NodeJS.Timeout | undefined;
  #restarts = 0;
  #closed = false;

  constructor(launch: Launcher, limits: Limits) {
    this.#limits = limits;
    this.memory = new MemoryBudget(limits);
    this.parents = new WarmParents(this.memory, limits);
    this.#spares = new Spares(launch, limits, this.memory, (kind) => this.prepareSpare(kind));
    this.#idleWatch = new IdleWatch(limits);
  }

  /** No process starts before the pool's first call. */
  open(program: Program): Pool {
    const pool = new Pool(program, this.#limits, this);
    this.#pools.add(pool);
    if (this.#closed || (program.tenant && this.#closedTenants.has(program.tenant))) void this.retire(pool);
    return pool;
  }

  async retire(pool: Pool): Promise<void> {
    await pool.close();
    this.#pools.delete(pool);
  }

  /** Starts a process that belongs to no plugin yet. With no `kind`, it is of the default runtime. */
  prepareSpare(kind?: Kind): void {
    if (this.#closed || !this.#startsSpares) return;
    try {
      this.#spares.prepare(this.#limits.processes - this.#assigned.size, kind);
    } catch {
      // The call that needs a process will try again, and report why it failed.
    }
  }

  /** For a kernel that does one thing and closes, and would throw the next spare away. */
  startNoMoreSpares(): void {
    this.#startsSpares = false;
  }

  watch(pool: Pool): void {
    this.#watched.add(pool);
    // After the loop has polled the pipes, so that an answer that waited for a busy application is not late.
    this.#ticker ??= setInterval(() => setImmediate(() => this.#tick()), TICK_MS);
  }

  allocate(): void {
    const now = performance.now();
    this.memory.review();
    const pools = this.#turns.order(this.#watched);
    // Room is made for one wish at a time, the first in line.
    let isFirst = true;
    const heldBack: HeldBack[] = [];
    for (const pool of pools) {
      for (const wish of pool.wishes(now)) {
        if (wish.call?.isPlanned(() => this.allocate()) === false) continue;
        const claim = claimFor(pool.program, wish, now);
        const obstacle = this.#capReached(pool) ?? this.memory.obstacleTo(claim);
        if (!obstacle) {
          this.#grow(pool, claim, wish, now);
          break;
        }
        if (wish.call) wish.call.wasHeldBack = true;
        if (wish.call && wish.isNeeded && obstacle !== "starts") heldBack.push({ pool, call: wish.call, obstacle });
        const isOverdue = wish.isNeeded && now - claim.since > PATIENCE_MS;
        if (obstacle === "processesPerPlugin") this.#makeRoom(pool.processes);
        if (isOverdue && (obstacle === "processesPerPlugin" || obstacle === "plugin")) this.#rotate(pool);
        if (!isFirst || (obstacle !== "processes" && obstacle !== "full")) continue;
        isFirst = false;
        if (obstacle === "processes") this.#makeRoom([...this.#assigned]);
        else if (isOverdue) this.memory.preemptFor(claim, now);
        if (isOverdue || (obstacle === "processes" && pool.isStarved)) this.#reclaimFor(pool);
      }
    }
    if (heldBack.length > 0) breakDeadlock(heldBack, [...this.#assigned], now);
  }

  /** `restarts` counts the processes that crashed, or were killed for a fault. */
  state(): Record<"queued" | "processes" | "restarts" | "memoryBytes", number> {
    this.memory.review();
    const queued = [...this.#watched].reduce((sum, pool) => sum + pool.queued, 0);
    return { queued, processes: this.#assigned.size, restarts: this.#restarts, memoryBytes: this.memory.residentBytes };
  }

  /** Ends every process whose plan no longer holds, and waits until those are gone. */
  async reviewPlans(): Promise<void> {
    const stale = [...this.#assigned].filter((process) => process.scopeKey !== undefined && process.endIfStale());
    await Promise.all(stale.map((process) => process.stop()));
  }

  /** Until the function is called, a process that keeps this scope's state is not ended for being idle. */
  keepAlive(scopeKey: string, tenantId: string | undefined): () => void {
    return this.#idleWatch.keepAlive(scopeKey, tenantId);
  }

  async close(): Promise<void> {
    this.#closed = true;
    await Promise.all([this.#end([...this.#pools], "The kernel was closed."), this.#spares.close()]);
    await this.parents.close();
  }

  /** As `close`, for one tenant's processes. */
  async closeTenant(tenant: Customer): Promise<void> {
    this.#closedTenants.add(tenant);
    const pools = [...this.#pools].filter(({ program }) => program.tenant === tenant);
    await this.#end(pools, "The tenant was removed, or its kernel closed.");
    this.parents.closeTenant(tenant);
  }

  #end(pools: Pool[], message: string): Promise<unknown> {
    for (const pool of pools) pool.cancelAll({ code: "CANCELLED", message });
    return Promise.all(pools.map((pool) => this.retire(pool)));
  }

  #capReached(pool: Pool): "processesPerPlugin" | "processes" | undefined {
    if (pool.processes.length >= this.#limits.processesPerPlugin) return "processesPerPlugin";
    return this.#assigned.size >= this.#limits.processes ? "processes" : undefined;
  }

  #grow(pool: Pool, claim: Claim, { call, user }: Wish, now: number): void {
    const plan = call?.takePlan();
    let process: PluginProcess;
    const live = () => process.liveCalls;
    try {
      process = plan?.launch
        ? new PluginProcess(plan.launch(live), this.#limits, plan)
        : this.#spares.take(pool.program, plan?.route?.(live));
    } catch (error) {
      if (plan) call?.abort(errorInfo(error));
      else if (pool.isStarved) pool.failWaiting(errorInfo(error));
      return;
    }
    const lease = this.memory.grant(claim);
    this.memory.occupy(lease, {
      watch: process.confined,
      idleSince: () => (process.idle && !process.starting ? process.lastUsedAt : undefined),
      isEnding: () => process.ending,
      stop: () => void process.stop("its memory was needed for other work"),
      trim: () => process.trim(),
    });
    process.user = user;
    this.#turns.note(pool, now);
    if (plan) process.scopeKey = call?.task.scope.key;
    this.#assigned.add(process);
    this.#spares.fitIn(this.#limits.processes - this.#assigned.size);
    void process.gone.then(() => {
      this.memory.release(lease);
      this.#assigned.delete(process);
      if (!process.wasStopped) this.#restarts++;
      this.allocate();
    });
    this.#idleTicker ??= setInterval(() => this.#checkIdle(), IDLE_TICK_MS).unref();
    pool.add(process);
  }

  /** Stops the process that has been idle longest, unless one is on its way out already. */
  #makeRoom(processes: PluginProcess[]): void {
    if (processes.some((process) => process.ending)) return;
    const idle = processes.filter((process) => process.idle && !process.starting);
    void idle.sort((a, b) => a.lastUsedAt - b.lastUsedAt)[0]?.stop();
  }

  /** A stream of calls can keep every process of a plugin busy. The oldest finishes those that it has, and goes. */
  #rotate({ processes }: Pool): void {
    if (processes.some((process) => process.ending || process.draining)) return;
    const oldest = processes.find((process) => !process.idle && !process.stall);
    if (oldest) oldest.draining = true;
  }

  /** Every process is busy. One finishes its calls and goes: an extra one, or else one of no higher priority. */
  #reclaimFor(starved: Pool): void {
    if ([...this.#assigned].some((process) => process.ending || process.draining)) return;
    const candidates = [...this.#watched].filter(
      (pool) => pool.processes.length > 1 || pool.program.priority <= starved.program.priority,
    );
    candidates.sort((a, b) => b.processes.length - a.processes.length || a.program.priority - b.program.priority);
    const process = candidates[0]?.processes.findLast((each) => !each.idle);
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
    this.memory.review();
    if (this.#assigned.size > 0) return;
    clearInterval(this.#idleTicker);
    this.#idleTicker = undefined;
  }
}

function claimFor({ id, memoryMb, tenant }: Program, { user, call }: Wish, now: number): Claim {
  // It was still growing when it was ended.
  const needBytes = call?.outgrewBytes && 2 * call.outgrewBytes;
  return {
    kind: "plugin",
    ...claimant(tenant, id, user),
    limitBytes: memoryMb * MiB,
    needBytes,
    since: call?.queuedAt ?? now,
  };
}
