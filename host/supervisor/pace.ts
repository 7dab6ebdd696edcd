import type { InFlightCalls } from "./in-flight.ts";

/** A process is sent about this much work ahead. The rest waits in the kernel, where any process can take it. */
const AHEAD_MS = 4;
const MIN_AHEAD = 2;
const MAX_AHEAD = 256;
const MAX_LIVE = 4096;

/** How long a process takes to begin one call after another. */
export class Pace {
  msPerCall = 1;
  #lastMeasured = Number.POSITIVE_INFINITY;
  #since = 0;
  #lastBegun = 0;

  admits({ backlog, size }: InFlightCalls): boolean {
    if (size >= MAX_LIVE || backlog >= MAX_AHEAD) return false;
    return backlog < MIN_AHEAD || backlog * this.msPerCall < AHEAD_MS;
  }

  /** The process had nothing to begin until now. */
  resume(now: number): void {
    this.#since = now;
  }

  observe({ lastBegun, size }: InFlightCalls): void {
    if (lastBegun === this.#lastBegun) return;
    const now = performance.now();
    const begun = lastBegun - this.#lastBegun;
    // A whole batch was done before the kernel looked, so the time is partly the kernel's own. It can take a larger one.
    const most = size === 0 && begun > 1 ? this.msPerCall / 2 : Number.POSITIVE_INFINITY;
    const measured = Math.min(most, (now - this.#since) / begun);
    // One slow reading is as likely a pause of the kernel's own, so it takes two in a row.
    this.msPerCall += (Math.min(measured, this.#lastMeasured) - this.msPerCall) / 4;
    this.#lastMeasured = measured;
    this.#since = now;
    this.#lastBegun = lastBegun;
  }
}
