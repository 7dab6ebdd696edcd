// Long work on the application's thread is written as a generator, and takes turns with the event loop.
import { setImmediate } from "node:timers/promises";

const TURN_MS = 10;

/** Work that may pause at each `yield`. */
export type Steps<T = void> = Generator<void, T, void>;

/** Takes steps until they end, or the event loop is due a turn. */
export function takeTurn<T>(steps: Steps<T>): IteratorResult<void, T> {
  const until = performance.now() + TURN_MS;
  let step = steps.next();
  while (!step.done && performance.now() < until) step = steps.next();
  return step;
}

/** Short work ends in the turn that it begins in. */
export async function inTurns<T>(steps: Steps<T>): Promise<T> {
  for (; ; await setImmediate()) {
    const step = takeTurn(steps);
    if (step.done) return step.value;
  }
}

export function atOnce<T>(steps: Steps<T>): T {
  for (;;) {
    const step = steps.next();
    if (step.done) return step.value;
  }
}

/** As `Array.from`, for items that are slow to read or to convert. */
export function* collect<Item, Made>(items: Iterable<Item>, make: (item: Item) => Made): Steps<Made[]> {
  const all: Made[] = [];
  for (const item of items) {
    all.push(make(item));
    yield;
  }
  return all;
}
