// Long work on the application's thread is written as a generator, and takes turns with the event loop.
import { setImmediate } from "node:timers/promises";
import { type Limits, limitExceeded } from "../../src/limits.ts";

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

/** For a loop that is async anyway. Await what it gives at each step. */
export function pacer(): () => Promise<void> | undefined {
  let until = performance.now() + TURN_MS;
  const pause = async () => {
    await setImmediate();
    until = performance.now() + TURN_MS;
  };
  return () => (performance.now() < until ? undefined : pause());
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

const SORTED_AT_ONCE = 4096;

/** As `items.sort(compare)`. */
export function* sortInSteps<Item>(items: Item[], compare: (one: Item, other: Item) => number): Steps<Item[]> {
  if (items.length <= SORTED_AT_ONCE) return items.sort(compare);
  const left = yield* sortInSteps(items.slice(0, items.length >> 1), compare);
  const right = yield* sortInSteps(items.slice(left.length), compare);
  for (let at = 0, taken = 0; at < items.length; at++) {
    if (at % SORTED_AT_ONCE === 0) yield;
    const [one, other] = [left[taken] as Item, right[at - taken] as Item];
    const isLeft = at - taken === right.length || (taken < left.length && compare(one, other) <= 0);
    items[at] = isLeft ? one : other;
    if (isLeft) taken++;
  }
  return items;
}

/** Runs each piece of work once the one before has settled, however that ended. */
export class Serial {
  /** Settles after all that has been asked for so far. It never rejects. */
  idle: Promise<unknown> = Promise.resolve();

  run<T>(work: () => T | Promise<T>): Promise<T> {
    const done = this.idle.then(work);
    this.idle = done.catch(() => {});
    return done;
  }
}

/** As `collect`, but it stops reading at `listBytes`, and refuses with `problem`. */
export function collectWithin<Item, Shown>(
  items: Iterable<Item>,
  show: (item: Item) => Shown,
  limits: Limits,
  problem: string,
): Steps<Shown[]> {
  let bytes = 0;
  return collect(items, (item) => {
    const shown = show(item);
    bytes += Buffer.byteLength(JSON.stringify(shown));
    if (bytes > limits.listBytes) throw limitExceeded(problem, limits, "listBytes");
    return shown;
  });
}
