import { PING } from "../../src/protocol/messages.ts";
import type { Walled } from "../jail/index.ts";
import type { Wire } from "./channel.ts";
import type { InFlightCalls } from "./in-flight.ts";

const PING_EVERY_MS = 50;
/** One user's code blocks a process once it has used this much CPU without a break, or with none, this much time. */
const BLOCKED_CPU_MS = 250;
const BLOCKED_MS = 2_000;

/** Tells a process whose calls all await something from one in which they cannot go on. */
export class BlockWatch {
  readonly #channel: Wire;
  readonly #confined: Walled;
  readonly #inFlight: InFlightCalls;
  #pingedAt = 0;
  #isWaiting = false;
  /** Whose code has been running since when, while the ping has had no answer. */
  #run: { user: string | undefined; lastBegun: number; at: number; cpuMs: number } | undefined;

  constructor(channel: Wire, confined: Walled, inFlight: InFlightCalls) {
    this.#channel = channel;
    this.#confined = confined;
    this.#inFlight = inFlight;
  }

  get isWaiting(): boolean {
    return this.#isWaiting;
  }

  answered(): void {
    this.#isWaiting = false;
    this.#run = undefined;
  }

  /** Gives for how long the running call has kept the process to itself, or 0 if that is too short to count. */
  check(now: number): number {
    if (now - this.#pingedAt < PING_EVERY_MS) return 0;
    if (!this.#isWaiting) {
      this.#isWaiting = true;
      this.#pingedAt = now;
      this.#channel.send([PING]);
      return 0;
    }
    this.#channel.readJournal();
    const { running, lastBegun } = this.#inFlight;
    const user = running?.call.fairnessKey;
    const cpuMs = this.#confined.cpuMs() ?? 0;
    if (this.#run?.lastBegun !== lastBegun || this.#run.user !== user) this.#run = { user, lastBegun, at: now, cpuMs };
    const isBlocked = cpuMs - this.#run.cpuMs >= BLOCKED_CPU_MS || now - this.#run.at >= BLOCKED_MS;
    return isBlocked ? now - this.#run.at : 0;
  }
}
