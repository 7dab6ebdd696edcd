// Plugin code runs in turns, one at a time. Most run on the main thread, which is quickest, but there only a kill of
// the process can stop them. So while another scope has a call that could not simply run again, a turn runs on one of
// the engine's threads. The main thread then stays free to go on without it, and to end it alone.
import { performance } from "node:perf_hooks";
import type { Reporter } from "../process/reporter.ts";

const WATCH_EVERY_MS = 2;
/** A turn that has used this much CPU, or this much time, no longer holds the others back. */
const LONG_CPU_MS = 200;
const LONG_MS = 1_000;
/** After a blame the kernel sends no more calls here, so the threads that are left running stay few. */
const LONG_AFTER_BLAME_MS = 20;

/** An instance, as its turns see it. */
export interface Runner {
  readonly scope: number;
  /** It is through its top level and `start()`, which may take long for any user. */
  readonly hasStarted: boolean;
  /** Ends its turn, and with it the instance. */
  outOfMemory(): void;
}

interface Turn {
  call: number;
  at: number;
  cpuMs: number;
  residentBytes: number;
  isBlamed?: true;
}

function cpuMs(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

export class Turns {
  readonly #reporter: Reporter;
  readonly #limitBytes: number;
  /** The turns that are on other threads. */
  readonly #running = new Map<Runner, Turn>();
  /** The one of them that the next must wait for. */
  #current: Runner | undefined;
  readonly #waiting: { runner: Runner | undefined; work(): void }[] = [];
  #watch: NodeJS.Timeout | undefined;
  #hasBlamed = false;

  constructor(reporter: Reporter, limitBytes: number) {
    this.#reporter = reporter;
    this.#limitBytes = limitBytes;
  }

  of(runner: Runner): Turn | undefined {
    return this.#running.get(runner);
  }

  mustWait(runner: Runner | undefined): boolean {
    return this.#running.size > 0 && (this.#current !== undefined || this.#running.has(runner as Runner));
  }

  /** Does the work now, or else in its order once the runner may have a turn. */
  take(runner: Runner | undefined, work: () => void): void {
    if (this.mustWait(runner)) this.#waiting.push({ runner, work });
    else work();
  }

  /** The runner's turn has gone to another thread. `end` is told what it threw, if it did. */
  follow(runner: Runner, call: number, turn: Promise<unknown>, end: (failure?: { thrown: unknown }) => void): void {
    this.#running.set(runner, {
      call,
      at: performance.now(),
      cpuMs: cpuMs(),
      residentBytes: process.memoryUsage.rss(),
    });
    this.#current = runner;
    this.#watch ??= setInterval(() => this.#check(), WATCH_EVERY_MS);
    const ended = (failure?: { thrown: unknown }) => {
      this.#running.delete(runner);
      if (this.#current === runner) this.#current = undefined;
      end(failure);
      this.#resume();
    };
    turn.then(
      () => ended(),
      (thrown) => ended({ thrown }),
    );
  }

  #resume(): void {
    for (let at = 0; at < this.#waiting.length && !this.#current; ) {
      if (this.mustWait(this.#waiting[at]?.runner)) at++;
      else this.#waiting.splice(at, 1)[0]?.work();
    }
    this.#reporter.flush();
  }

  #check(): void {
    if (this.#running.size === 0) {
      clearInterval(this.#watch);
      this.#watch = undefined;
      return;
    }
    const [now, usedMs, resident] = [performance.now(), cpuMs(), process.memoryUsage.rss()];
    // Where two turns could have taken it, the kernel finds out which, by running each alone.
    const [bomb, other] = [...this.#running].filter(([, turn]) => resident - turn.residentBytes > this.#limitBytes);
    if (bomb && !other) {
      this.#blame(...bomb);
      bomb[0].outOfMemory();
    }
    for (const [runner, turn] of this.#running) {
      const isLong = usedMs - turn.cpuMs > LONG_CPU_MS || now - turn.at > LONG_MS;
      if (isLong && runner.hasStarted) this.#blame(runner, turn);
      const goesOnAlone = isLong || (this.#hasBlamed && now - turn.at > LONG_AFTER_BLAME_MS);
      if (goesOnAlone && this.#current === runner) this.#current = undefined;
    }
    // If the process is killed now, the oldest turn is the likeliest cause.
    const [oldest] = this.#running.values();
    if (oldest) this.#reporter.enter(oldest.call);
    this.#resume();
  }

  #blame({ scope }: Runner, turn: Turn): void {
    if (!turn.isBlamed) this.#reporter.blame(scope);
    turn.isBlamed = this.#hasBlamed = true;
  }
}
