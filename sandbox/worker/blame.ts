import { MiB } from "../../src/limits.ts";
import { NO_CALL } from "../../src/protocol/messages.ts";
import type { Memory } from "./memory.ts";
import type { Thread } from "./thread.ts";

const WEIGH_EVERY_BYTES = 2 * MiB;

interface Weight {
  bytes: number;
  /** The process's growth when `bytes` was measured. */
  growth: number;
  asking: boolean;
}

/** Finds the call that is at fault if the process is killed now: the one running in the heaviest thread. */
export class Blame {
  readonly #memory: Memory;
  readonly #weights = new WeakMap<Thread, Weight>();

  constructor(memory: Memory) {
    this.#memory = memory;
  }

  suspect(threads: Thread[]): number {
    const running = threads.filter((thread) => thread.running !== NO_CALL);
    if (running.length < 2) return running[0]?.running ?? NO_CALL;
    const { growth } = this.#memory;
    const weights = running.map((thread) => this.#weigh(thread, growth));
    return running[weights.indexOf(Math.max(...weights))]?.running ?? NO_CALL;
  }

  /** A thread that is filling one huge array does not answer, so it is charged with all growth since it last did. */
  #weigh(thread: Thread, growth: number): number {
    const weight = this.#weights.get(thread) ?? { bytes: 0, growth: 0, asking: false };
    this.#weights.set(thread, weight);
    if (!weight.asking && Math.abs(growth - weight.growth) > WEIGH_EVERY_BYTES) {
      weight.asking = true;
      thread.heldBytes().then(
        (bytes) => this.#weights.set(thread, { bytes, growth: this.#memory.growth, asking: false }),
        () => this.#weights.delete(thread),
      );
    }
    return weight.bytes + growth - weight.growth;
  }
}
