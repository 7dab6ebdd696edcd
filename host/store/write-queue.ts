import { performance } from "node:perf_hooks";
import { setTimeout as sleep } from "node:timers/promises";
import { GloveboxError } from "../../src/errors.ts";
import { storeFailed } from "./failure.ts";

/** How long a write with no deadline waits for the lock. */
export const LOCK_WAIT_MS = 30_000;
/** No system call tells when another process lets go of the lock, so it is asked for again this often. */
export const RETRY_MS = 4;

/** Between the transactions of a long job: long enough for those who wait to ask again. */
export function letOthersWrite(): Promise<void> {
  return sleep(3 * RETRY_MS);
}

/** Both end only the wait. A write that finds the lock free is made. */
export interface Patience {
  signal?: Pick<AbortSignal, "aborted"> | undefined;
  /** By `performance.now()`. */
  deadline?: number | undefined;
}

export function eitherOf(...signals: Patience["signal"][]): Patience["signal"] {
  return {
    get aborted() {
      return signals.some((signal) => signal?.aborted);
    },
  };
}

/** Gives `undefined`, having done nothing, while another process holds the lock. */
export type Try<T> = () => { value: T } | undefined;

interface Waiter extends Patience {
  since: number;
  attempt: Try<unknown>;
  resolve(value: unknown): void;
  reject(error: unknown): void;
}

/** Writes that wait for the database's lock, in order of arrival, while the event loop goes on. */
export class WriteQueue {
  readonly #waiting = new Set<Waiter>();

  get isEmpty(): boolean {
    return this.#waiting.size === 0;
  }

  /** With nothing ahead of it, the first try is made before this returns. */
  add<T>(attempt: Try<T | Promise<T>>, { signal, deadline }: Patience = {}): Promise<T> {
    return new Promise((resolve, reject) => {
      const done = this.isEmpty && attempt();
      if (done) return resolve(done.value);
      // The timer keeps Node alive, so that an application that ends without `close()` loses no write.
      if (this.isEmpty) setTimeout(this.#serve, RETRY_MS);
      this.#waiting.add({ attempt, signal, deadline, since: performance.now(), resolve, reject });
    });
  }

  // One write for each turn of the loop, so that a pile of them does not hold it up.
  readonly #serve = (): void => {
    const [first] = this.#waiting;
    const isServed = first !== undefined && settle(first);
    if (isServed) this.#waiting.delete(first);
    else this.#dropImpatient();
    if (this.isEmpty) return;
    if (isServed) setImmediate(this.#serve);
    else setTimeout(this.#serve, RETRY_MS);
  };

  #dropImpatient(): void {
    const now = performance.now();
    for (const waiter of this.#waiting) {
      const reason = reasonToLeave(waiter, now);
      if (!reason) continue;
      this.#waiting.delete(waiter);
      waiter.reject(reason);
    }
  }
}

function settle({ attempt, resolve, reject }: Waiter): boolean {
  try {
    const done = attempt();
    if (!done) return false;
    resolve(done.value);
  } catch (error) {
    reject(error);
  }
  return true;
}

function reasonToLeave({ signal, deadline, since }: Waiter, now: number): GloveboxError | undefined {
  if (signal?.aborted) return new GloveboxError("CANCELLED", "It was cancelled while it waited to write to the store.");
  if (now < (deadline ?? since + LOCK_WAIT_MS)) return undefined;
  if (deadline === undefined) return storeFailed({ code: "SQLITE_BUSY" });
  const problem = "Another process kept the store locked until the deadline, so nothing was stored";
  return new GloveboxError("TIMEOUT", `${problem}. Try again, or end that process.`);
}
