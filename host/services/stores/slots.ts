/** Lets a number of holders in for each key, and makes the others wait their turn. */
export class Slots {
  readonly #size: number;
  readonly #keys = new Map<string, { held: number; waiting: Set<() => void> }>();

  constructor(size: number) {
    this.#size = size;
  }

  /** Gives the function that frees the slot. */
  async take(key: string, signal: AbortSignal): Promise<() => void> {
    signal.throwIfAborted();
    const line = this.#keys.get(key) ?? { held: 0, waiting: new Set() };
    this.#keys.set(key, line);
    if (line.held < this.#size) line.held++;
    else {
      await new Promise<void>((resolve, reject) => {
        const admit = () => {
          signal.removeEventListener("abort", leave);
          line.waiting.delete(admit);
          resolve();
        };
        const leave = () => {
          line.waiting.delete(admit);
          reject(signal.reason);
        };
        line.waiting.add(admit);
        signal.addEventListener("abort", leave, { once: true });
      });
    }
    return () => {
      const [next] = line.waiting;
      if (next) next();
      else if (--line.held === 0) this.#keys.delete(key);
    };
  }
}
