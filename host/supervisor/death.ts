import { OVERLOADED } from "../../src/limits.ts";
import type { Failed, Program } from "./call.ts";

/** How a process ended. */
export interface Death {
  outOfMemory: boolean;
  /** It was killed to keep all processes within `totalMemoryMb`. */
  evicted: boolean;
  /** The kernel ended it, for no fault of the process as a whole. */
  expected: boolean;
  reason: string;
  /** Whether it had begun any call, and whether it had answered any. */
  began: boolean;
  answered: boolean;
  /** Nobody will miss the state that it kept between calls. */
  isForgotten?: boolean | undefined;
  /** The user whose code ran last, if the process was at fault. That is the process's word, and may be wrong. */
  suspect: string | undefined;
}

/** The error for a call that had begun in a process that died, and cannot run again. */
export function errorFor(death: Death, { id, memoryMb }: Program, atFault: boolean): Failed {
  if (death.evicted) {
    return {
      code: "MEMORY_LIMIT",
      message: `The process of ${id} was ended for memory. ${OVERLOADED}`,
      blameless: true,
    };
  }
  if (death.outOfMemory && atFault) {
    const fix = "Raise limits.memory_mb in its manifest, or work on less at a time.";
    return { code: "MEMORY_LIMIT", message: `${id} passed its memory limit of ${memoryMb} MiB. ${fix}` };
  }
  const cause = death.outOfMemory ? "another call in it passed the memory limit" : death.reason;
  const message = `The process of ${id} ended during this call: ${cause}.`;
  return atFault && !death.expected ? { code: "CRASHED", message } : { code: "CRASHED", message, blameless: true };
}

const FREE_CRASHES = 3;
const FIRST_DELAY_MS = 100;
const MAX_DELAY_MS = 3_200;

/** Slows the restarts of a plugin's processes, or of one user's, while they keep crashing. */
export class Backoff {
  #crashes = 0;
  #failedStarts = 0;
  #until = 0;

  /** Several processes in a row died before they began a call, so waiting calls have little to wait for. */
  get cannotStart(): boolean {
    return this.#failedStarts >= FREE_CRASHES;
  }

  allows(now: number): boolean {
    return now >= this.#until;
  }

  record(death: Death, now: number): void {
    if (death.answered) this.#crashes = 0;
    if (death.began) this.#failedStarts = 0;
    if (death.expected) return;
    if (!death.began) this.#failedStarts++;
    if (++this.#crashes < FREE_CRASHES) return;
    this.#until = now + Math.min(FIRST_DELAY_MS * 2 ** (this.#crashes - FREE_CRASHES), MAX_DELAY_MS);
  }
}

const SUSPECT_MS = 60 * 60_000;
const MAX_SUSPECTS = 10_000;

/**
 * The users who have lately blocked, filled or killed a process of one plugin. They share none with others. A process
 * can name any of its users, but all that they lose by it is their warm instances.
 */
export class Suspects {
  /** Oldest first. */
  readonly #users = new Map<string, { until: number; backoff: Backoff }>();

  has(user: string, now: number): boolean {
    return this.#users.size > 0 && now < (this.#users.get(user)?.until ?? 0);
  }

  backoffOf(user: string | undefined): Backoff | undefined {
    return user === undefined ? undefined : this.#users.get(user)?.backoff;
  }

  add(user: string): void {
    const backoff = this.backoffOf(user) ?? new Backoff();
    this.#users.delete(user);
    this.#users.set(user, { until: performance.now() + SUSPECT_MS, backoff });
    if (this.#users.size > MAX_SUSPECTS) this.#users.delete(this.#users.keys().next().value as string);
  }
}
