/** One instance's real timers, by the isolate's numbers for them. */
export class Timers {
  readonly #clearers = new Map<number, () => void>();

  set(timer: number, delayMs: number, callback: () => void): void {
    const fire = () => {
      this.#clearers.delete(timer);
      callback();
    };
    if (delayMs > 0) this.#clearers.set(timer, clearTimeout.bind(null, setTimeout(fire, delayMs)));
    else this.#clearers.set(timer, clearImmediate.bind(null, setImmediate(fire)));
  }

  clear(timer: number): void {
    this.#clearers.get(timer)?.();
    this.#clearers.delete(timer);
  }

  clearAll(): void {
    if (this.#clearers.size > 0) for (const timer of this.#clearers.keys()) this.clear(timer);
  }
}
