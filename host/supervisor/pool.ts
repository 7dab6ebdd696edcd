import type { ErrorInfo } from "../../src/errors.ts";
import type { Limits } from "../../src/limits.ts";
import { runtimeOf } from "../runtimes/index.ts";
import { CANCELLED, Call, type Outcome, type Program, type Task } from "./call.ts";
import { Backoff, type Death, Suspects } from "./death.ts";
import { isBehind, PLACEMENTS, type Placement, type Wish } from "./placement.ts";
import type { PluginProcess, ProcessOwner } from "./process.ts";
import { Queue } from "./queue.ts";

/** Ticks in a row that a plugin must be behind before it gets another process. */
const BUSY_TICKS = 6;
const MAX_LOSSES = 10_000;

/** What a pool needs from the supervisor. */
export interface PoolHost {
  /** This pool has calls: tick it until it has none, and give it processes when it wants them. */
  watch(pool: Pool): void;
  /** Hands out processes now, without waiting for the next tick. */
  allocate(): void;
}

/** The processes of one plugin, and the calls that wait for them. */
export class Pool implements ProcessOwner {
  readonly program: Program;
  readonly processes: PluginProcess[] = [];
  readonly isLasting: boolean;
  /** Ends what a service has kept between this pool's calls. */
  onClosed: (() => Promise<void>) | undefined;
  readonly #host: PoolHost;
  readonly #queue: Queue;
  readonly #placement: Placement;
  /** For the crashes that no user is suspected of. */
  readonly #backoff = new Backoff();
  readonly #suspects = new Suspects();
  /** For each scope whose lasting process has ended, what its next call is told. Oldest first. */
  readonly #losses = new Map<string, ErrorInfo>();
  #busyTicks = 0;
  #closing: Promise<void> | undefined;
  #onQuiet: (() => void) | undefined;

  constructor(program: Program, limits: Limits, host: PoolHost) {
    this.program = program;
    this.#host = host;
    this.#queue = new Queue(limits);
    const { placement } = runtimeOf(program);
    this.isLasting = placement === "lasting";
    this.#placement = PLACEMENTS[placement](limits, this.#suspects);
  }

  get queued(): number {
    return this.#queue.size;
  }

  get hasCalls(): boolean {
    return this.#queue.size > 0 || this.processes.some(({ inFlight }) => inFlight.size > 0);
  }

  /** It has calls, and no process at all that could take them. */
  get isStarved(): boolean {
    return this.#queue.size > 0 && this.processes.every((process) => process.ending);
  }

  /** Resolves with exactly one outcome, by the task's deadline. It never rejects. */
  run(task: Task): Promise<Outcome> {
    return new Promise((resolve) => {
      const call = new Call(task, resolve);
      if (task.signal?.aborted) return call.answer(CANCELLED);
      if (this.#closing) return call.fail("UNAVAILABLE", `${this.program.id} has been unloaded.`);
      const loss = this.#losses.size > 0 && this.#losses.get(task.scope.key);
      if (loss && this.#losses.delete(task.scope.key)) return call.answer(loss);
      this.#host.watch(this);
      const process = this.#queue.size === 0 ? this.#placement.choose(this.processes, call) : undefined;
      if (process) return process.send(call, call.madeAt);
      this.#queue.add(call, this.program.id);
      if (this.#queue.size > 1) this.freed();
      else this.#host.allocate();
    });
  }

  waitingNested(scopeKey: string): Call[] {
    return this.#queue.of(scopeKey).filter(({ task, answered }) => task.callers && !answered);
  }

  tick(now: number): void {
    for (const process of this.processes) process.tick(now);
    this.#queue.expire(now);
    this.freed();
    const isWarm = this.processes.some((process) => process.inFlight.lastBegun > 1);
    this.#busyTicks = isWarm && (this.#queue.size > 0 || this.processes.some(isBehind)) ? this.#busyTicks + 1 : 0;
  }

  wishes(now: number): Wish[] {
    // A pool that was busy a tick ago may be closed by now, and would never stop a new process.
    if (!this.hasCalls || !this.#backoff.allows(now)) return [];
    const wishes = this.#placement.wishes(this.processes, this.#queue, this.#busyTicks >= BUSY_TICKS);
    return wishes.filter(({ user }) => this.#suspects.backoffOf(user)?.allows(now) ?? true);
  }

  add(process: PluginProcess): void {
    this.#busyTicks = 0;
    this.processes.push(process);
    process.assign(this);
    this.freed();
  }

  freed(): void {
    if (this.#onQuiet && !this.hasCalls) this.#onQuiet();
    if (this.#queue.size === 0 || !this.#hasRoom()) return;
    const now = performance.now();
    for (const call of this.#queue.heads()) {
      const process = this.#placement.choose(this.processes, call);
      if (!process) continue;
      this.#queue.take(call);
      process.send(call, now, this.#queue.size > 0);
      if (!this.#hasRoom()) return;
    }
  }

  takeBack(call: Call): void {
    this.#queue.putBack(call);
  }

  suspect(user: string): void {
    this.#suspects.add(user);
  }

  ended(process: PluginProcess, death: Death): void {
    this.processes.splice(this.processes.indexOf(process), 1);
    if (this.isLasting && death.answered && !death.isForgotten)
      this.#reportLoss(process.scopeKey as string, death.reason);
    const now = performance.now();
    // One user's crashes slow only that user's restarts.
    const own = death.began ? this.#suspects.backoffOf(death.suspect ?? process.user) : undefined;
    own?.record(death, now);
    this.#backoff.record(own ? { ...death, expected: true } : death, now);
    if (this.#backoff.cannotStart && this.processes.length === 0) {
      const code = death.outOfMemory ? "MEMORY_LIMIT" : "CRASHED";
      this.failWaiting({
        code,
        message: `The process of ${this.program.id} keeps ending as it starts: ${death.reason}.`,
      });
    }
    this.freed();
  }

  failWaiting(error: ErrorInfo): void {
    for (const call of this.#queue.all()) call.abort(error);
  }

  /** Cancels every call. Each is signalled first, and killed soon after. */
  cancelAll(error: ErrorInfo): void {
    this.failWaiting(error);
    for (const { inFlight } of this.processes) for (const { call } of inFlight.all()) call.abort(error);
  }

  /** Takes no more calls, lets those in flight finish, and then stops every process. */
  close(): Promise<void> {
    this.#closing ??= new Promise<void>((resolve) => {
      this.#onQuiet = resolve;
      this.freed();
    }).then(async () => {
      this.#onQuiet = undefined;
      await Promise.all(this.processes.map((process) => process.stop()));
      await this.onClosed?.();
    });
    return this.#closing;
  }

  /** The next call fails once, or it would act on state that its caller believes to be there. */
  #reportLoss(scopeKey: string, reason: string): void {
    const problem = `The process of ${this.program.id} has ended (${reason}), so its state in memory is gone`;
    const loss: ErrorInfo = {
      code: "UNAVAILABLE",
      message: `${problem}. This call did not run. Call again to start it afresh.`,
    };
    const next = this.#queue.all().find(({ task, answered }) => task.scope.key === scopeKey && !answered);
    if (next) next.abort(loss);
    else this.#losses.set(scopeKey, loss);
    if (this.#losses.size > MAX_LOSSES) this.#losses.delete(this.#losses.keys().next().value as string);
  }

  #hasRoom(): boolean {
    return this.processes.some((process) => process.hasRoom);
  }
}
