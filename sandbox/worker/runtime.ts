import { join } from "node:path";
import { Piscina } from "piscina";
import type { ErrorCode } from "../../src/errors.ts";
import { NO_CALL } from "../../src/protocol/messages.ts";
import type { Setup } from "../../src/protocol/payloads.ts";
import type { Reporter } from "../process/reporter.ts";
import type { LoadPlugin, Runtime } from "../process/runtime.ts";
import { Blame } from "./blame.ts";
import { heapLimits, MAX_THREADS, Memory } from "./memory.ts";
import type { Waiting } from "./offers.ts";
import { type Shared, Thread } from "./thread.ts";

const TICK_MS = 4;
/** Ticks for which calls must wait behind others before another thread starts. */
const BUSY_TICKS = 5;
/** A call that has waited this long in a thread goes back to the queue, even if no thread is free. */
const STALL_MS = 50;
/** A thread that has no call and still takes none for this long is running what a call left behind. */
const STUCK_MS = 1_000;

/** The main thread, and the plugin's. */
export const BUSY_THREADS = 2;

let warmed: Pick<Shared, "pool" | "memory"> | undefined;

/** Starts the first thread, which holds nothing of a plugin until it gets its assignment. */
export function warm(memoryMb: number): Pick<Shared, "pool" | "memory"> {
  if (warmed) return warmed;
  const memory = new Memory(memoryMb, process.memoryUsage.rss());
  const pool = new Piscina({
    filename: join(__dirname, "inside.js"),
    minThreads: 1,
    maxThreads: Number.POSITIVE_INFINITY,
    idleTimeout: Number.POSITIVE_INFINITY,
    atomics: "disabled",
    recordTiming: false,
    resourceLimits: heapLimits(memoryMb),
  });
  // From here on `Workers` decides when to start a thread. One that is on its way out must not hold a place.
  pool.options.minThreads = 0;
  warmed = { pool, memory };
  return warmed;
}

export function prepare(): LoadPlugin {
  return (setup, code, reporter) => new Workers(setup, code, reporter);
}

/** A pool of threads, each with its own instance. It grows only while calls wait behind other calls' code. */
class Workers implements Runtime {
  readonly #shared: Shared;
  readonly #blame: Blame;
  readonly #threads: Thread[] = [];
  /** Calls that the kernel takes to have begun, but that are in no thread. */
  #queue: Waiting[] = [];
  readonly #unadmitted: (() => void)[] = [];
  #ticker: NodeJS.Timeout | undefined;
  #flushPlanned = false;
  #busyTicks = 0;
  #suspect = NO_CALL;

  constructor(setup: Setup, code: string, reporter: Reporter) {
    const { pool, memory } = warm(setup.memoryMb);
    this.#blame = new Blame(memory);
    this.#shared = {
      pool,
      setup,
      code,
      memory,
      reporter,
      putBack: (calls) => this.#queue.unshift(...calls),
      changed: () => this.#changed(),
    };
  }

  /**
   * Runs `begin` once a thread has room for a call. Until then the kernel holds back further calls, and can still
   * move this one to a new process.
   */
  admit(begin: () => void): void {
    this.#unadmitted.push(begin);
    this.#dispatch();
  }

  begin(call: number, _scope: number, head: string, inputs: string): void {
    this.#queue.push({ call, head, inputs });
    // Beginning a call moves the blame to it.
    if (this.#holderOf(this.#suspect)) this.#shared.reporter.enter(this.#suspect);
  }

  reply(call: number, request: number, text: string, bytes: Uint8Array | null): void {
    this.#holderOf(call)?.reply(call, request, text, bytes);
    this.#shared.memory.collectIfTight();
  }

  cancel(call: number, code: ErrorCode): void {
    this.#holderOf(call)?.recall();
    const holder = this.#holderOf(call);
    if (holder) {
      holder.cancel(call, code);
    } else {
      this.#queue = this.#queue.filter((waiting) => waiting.call !== call);
      this.#shared.reporter.fail(call, "CRASHED", "The call was ended before it began.");
    }
    this.#dispatch();
  }

  async stop(): Promise<void> {
    const threads = this.#threads.filter((thread) => !thread.booting);
    for (const thread of threads) thread.retire();
    await Promise.all(threads.map((thread) => thread.gone));
  }

  get #isIdle(): boolean {
    return this.#queue.length === 0 && this.#threads.every((thread) => thread.size === 0);
  }

  #holderOf(call: number): Thread | undefined {
    return this.#threads.find((thread) => thread.holds(call));
  }

  /** Among equals the oldest, so that calls made one after another meet one instance. */
  #choose(): Thread | undefined {
    let best: Thread | undefined;
    for (const thread of this.#threads) {
      if (thread.hasRoom && (!best || (thread.load - best.load || thread.size - best.size) < 0)) best = thread;
    }
    return best;
  }

  #dispatch(): void {
    while (this.#queue.length > 0 || this.#unadmitted.length > 0) {
      this.#ticker ??= setInterval(() => this.#tick(), TICK_MS);
      const thread = this.#choose();
      if (thread && this.#queue.length > 0) thread.offer(this.#queue.shift() as Waiting);
      // The kernel ends a process that has no call and begins none.
      else if (thread || this.#isIdle) this.#unadmitted.shift()?.();
      else break;
    }
    if (this.#queue.length > 0 && this.#threads.every((thread) => thread.retiring)) this.#startThread();
  }

  #changed(): void {
    this.#dispatch();
    this.#shared.memory.collectIfTight();
    if (this.#flushPlanned) return;
    this.#flushPlanned = true;
    setImmediate(() => {
      this.#flushPlanned = false;
      this.#shared.reporter.flush();
    });
  }

  #startThread(): void {
    const thread = new Thread(this.#shared);
    this.#threads.push(thread);
    this.#busyTicks = 0;
    void thread.gone.then(() => {
      this.#threads.splice(this.#threads.indexOf(thread), 1);
      this.#changed();
    });
  }

  #tick(): void {
    const now = performance.now();
    const working = this.#threads.filter((thread) => !thread.retiring);
    const hasFree = working.some((thread) => thread.hasRoom && thread.load === 0);
    for (const thread of working) {
      const stalledMs = thread.offers.tick(now);
      if (stalledMs > STUCK_MS && thread.size === 0) thread.terminate();
      else if (stalledMs > (hasFree && thread.size > 1 ? 0 : STALL_MS)) thread.recall();
    }
    this.#growIfBehind(working);

    this.#suspect = this.#blame.suspect(this.#threads);
    if (this.#suspect !== NO_CALL) this.#shared.reporter.enter(this.#suspect);
    this.#changed();
    if (!this.#isIdle) return;
    clearInterval(this.#ticker);
    this.#ticker = undefined;
  }

  #growIfBehind(working: Thread[]): void {
    const waits = this.#queue.length + this.#unadmitted.length > 0 || working.some(({ load }) => load > 1);
    const isBehind = waits && working.every(({ load }) => load > 0);
    this.#busyTicks = Math.max(0, Math.min(BUSY_TICKS, this.#busyTicks + (isBehind ? 1 : -1)));
    if (this.#busyTicks < BUSY_TICKS || working.length >= MAX_THREADS) return;
    if (this.#shared.memory.fitsAnother(this.#threads.length)) this.#startThread();
  }
}
