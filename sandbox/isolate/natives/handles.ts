/** Objects that stay in the process between two natives. The isolate knows them only by number. */
export class Handles<Held> {
  readonly #open = new Map<unknown, Held>();
  #last = 0;

  add(held: Held): number {
    this.#open.set(++this.#last, held);
    return this.#last;
  }

  get(handle: unknown): Held {
    const held = this.#open.get(handle);
    if (held) return held;
    throw Object.assign(new Error("This object is finished, and cannot be used again."), { code: "ERR_INVALID_STATE" });
  }

  take(handle: unknown): Held {
    const held = this.get(handle);
    this.#open.delete(handle);
    return held;
  }
}
