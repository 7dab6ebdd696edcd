import type { ErrorCode } from "../../src/errors.ts";

/** The failures that show a fault in the plugin. Bad inputs, refusals and failures that it returns are not. */
const EXECUTION_FAILURES: ReadonlySet<ErrorCode> = new Set<ErrorCode>([
  "PLUGIN_THREW",
  "INVALID_RESULT",
  "LOAD_FAILED",
  "TIMEOUT",
  "MEMORY_LIMIT",
  "CRASHED",
]);

const TRIP_ABOVE_FAILURES = 10;
/** At this many calls both counts are halved, so that a long good past does not hide a bad present. */
const MEMORY_CALLS = 200;
const RECENT_MS = 10 * 60_000;
const SWEEP_ABOVE_USERS = 10_000;
/** A sweep keeps no more than this many, however recent. Those that it has known longest start afresh. */
const KEPT_USERS = 25_000;

interface Tally {
  calls: number;
  failures: number;
  seenAt: number;
  /** Set while tripped. */
  trialAt: number | undefined;
}

/** Whether a plugin works, judged for each user apart, so that one cannot trip it for the others. */
export class Health {
  readonly #trialAfterMs: number;
  readonly #tallies = new Map<string, Tally>();
  #sweepAbove = SWEEP_ABOVE_USERS;

  constructor(trialAfterMs: number) {
    this.#trialAfterMs = trialAfterMs;
  }

  /** Milliseconds until this user may call again, or 0. A tripped plugin lets one trial through after each rest. */
  admit(user: string, now: number): number {
    const tally = this.#tallies.get(user);
    if (tally?.trialAt === undefined) return 0;
    tally.seenAt = now;
    if (now < tally.trialAt) return tally.trialAt - now;
    tally.trialAt = now + this.#trialAfterMs;
    return 0;
  }

  /** Counts a call that ran. `code` is its error, if it had one. */
  record(user: string, code: ErrorCode | undefined, now: number): void {
    const failed = code !== undefined && EXECUTION_FAILURES.has(code);
    if (!failed && code !== undefined && code !== "PLUGIN_FAILED") return;
    const tally = this.#tallies.get(user) ?? this.#add(user, now);
    tally.seenAt = now;
    if (tally.trialAt !== undefined) {
      if (!failed) Object.assign(tally, { calls: 1, failures: 0, trialAt: undefined });
      return;
    }
    tally.calls++;
    if (failed && ++tally.failures > TRIP_ABOVE_FAILURES && tally.failures * 2 > tally.calls) {
      tally.trialAt = now + this.#trialAfterMs;
    } else if (tally.calls >= MEMORY_CALLS) {
      tally.calls /= 2;
      tally.failures /= 2;
    }
  }

  /** Tripped for this user, with no trial due. */
  isResting(user: string, now: number): boolean {
    return now < (this.#tallies.get(user)?.trialAt ?? 0);
  }

  /** When the first trial is due, if it has tripped for every recent user. */
  firstTrialAt(now: number): number | undefined {
    let first: number | undefined;
    for (const { seenAt, trialAt } of this.#tallies.values()) {
      if (now - seenAt > RECENT_MS) continue;
      if (trialAt === undefined) return undefined;
      first = Math.min(first ?? trialAt, trialAt);
    }
    return first;
  }

  #add(user: string, now: number): Tally {
    if (this.#tallies.size > this.#sweepAbove) {
      for (const [key, { seenAt }] of this.#tallies) {
        if (now - seenAt > RECENT_MS || this.#tallies.size > KEPT_USERS) this.#tallies.delete(key);
      }
      this.#sweepAbove = Math.max(SWEEP_ABOVE_USERS, this.#tallies.size * 2);
    }
    const tally: Tally = { calls: 0, failures: 0, seenAt: now, trialAt: undefined };
    this.#tallies.set(user, tally);
    return tally;
  }
}
