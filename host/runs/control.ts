/** Why a run stops early. `close` is a pause that cannot wait, and `time` is the end of `wall_seconds`. */
export type Stop = "pause" | "close" | "time" | "cancel";

const URGENCY: Stop[] = ["pause", "close", "time", "cancel"];

/** Work in flight. */
export interface Flight {
  controller: AbortController;
  /** Doing it again would cost budget, an attempt or a second effect on the world, so a pause waits for it. */
  isPaidFor: boolean;
}

/** Carries a stop to the work in flight. */
export class Control {
  stop: Stop | undefined;
  readonly #flights = new Set<Flight>();

  /** The run can go on later, so work that this cuts short has no result. */
  get isPausing(): boolean {
    return this.stop === "pause" || this.stop === "close";
  }

  ask(stop: Stop): void {
    if (this.stop && URGENCY.indexOf(stop) <= URGENCY.indexOf(this.stop)) return;
    this.stop = stop;
    for (const { controller, isPaidFor } of this.#flights) if (stop !== "pause" || !isPaidFor) controller.abort();
  }

  async fly<T>(work: (flight: Flight) => Promise<T>): Promise<T> {
    const flight = { controller: new AbortController(), isPaidFor: false };
    if (this.stop) flight.controller.abort();
    this.#flights.add(flight);
    try {
      return await work(flight);
    } finally {
      this.#flights.delete(flight);
    }
  }
}
