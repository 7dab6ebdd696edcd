import { GloveboxError } from "../../src/errors.ts";
import { OVERLOADED } from "../../src/limits.ts";
import { Slots } from "../services/stores/shares.ts";

/** The signal is looked at, since Node warns once eleven calls listen to the same one. */
const LOOK_MS = 50;
export const EVALUATIONS_AT_ONCE = 32;

/** Each evaluation has memory of its own in the kernel, whatever others hold. So it is their number that is bounded. */
export class Places {
  readonly #ofEntrant = new Slots(EVALUATIONS_AT_ONCE / 2);
  readonly #ofKernel = new Slots(EVALUATIONS_AT_ONCE);

  async hold<T>(
    entrant: string,
    timeoutMs: number,
    signal: AbortSignal | undefined,
    work: () => Promise<T>,
  ): Promise<T> {
    const waiting = new AbortController();
    const cancel = () => waiting.abort(new GloveboxError("CANCELLED", "The call was cancelled."));
    const problem = `Too many other evaluations were under way for ${timeoutMs} ms. ${OVERLOADED}`;
    const timer = setTimeout(() => waiting.abort(new GloveboxError("TIMEOUT", problem)), timeoutMs);
    const stopWaiting = () => {
      clearTimeout(timer);
      clearInterval(look);
    };
    const look = setInterval(() => signal?.aborted && cancel(), LOOK_MS);
    const frees = [stopWaiting];
    try {
      frees.push(await this.#ofEntrant.take(entrant, waiting.signal));
      frees.push(await this.#ofKernel.take("", waiting.signal));
      stopWaiting();
      return await work();
    } finally {
      for (const free of frees) free();
    }
  }
}
