import type { Failed, Program } from "./call.ts";

/** How a process ended. */
export interface Death {
  outOfMemory: boolean;
  /** The kernel ended it, for no fault of the process as a whole. */
  expected: boolean;
  reason: string;
  /** Whether it had begun any call, and whether it had answered any. */
  began: boolean;
  answered: boolean;
}

/** The error for a call that had begun in a process that died. */
export function errorFor(death: Death, { id, memoryMb }: Program, atFault: boolean): Failed {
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

/** Slows the restarts of a plugin whose processes keep crashing. */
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
