export type Pair<Value> = [name: string, value: Value];

/** Reads the `init` of `Headers` and `URLSearchParams`: pairs, or a record. */
export function pairsOf(init: object): Pair<unknown>[] {
  if (!(Symbol.iterator in init)) return Object.entries(init);
  return Array.from(init as Iterable<Iterable<unknown>>, (entry) => {
    const pair = typeof entry === "string" ? [] : [...entry];
    if (pair.length !== 2) throw new TypeError("Each entry must be a [name, value] pair.");
    return pair as Pair<unknown>;
  });
}

/** The list with one value for the name, in the place of its first. */
export function withOnly<Value>(pairs: Pair<Value>[], pair: Pair<Value>): Pair<Value>[] {
  const first = pairs.findIndex(([name]) => name === pair[0]);
  if (first < 0) return [...pairs, pair];
  return pairs.with(first, pair).filter(([name], index) => index === first || name !== pair[0]);
}

export const byName = ([a]: Pair<unknown>, [b]: Pair<unknown>): number => (a < b ? -1 : a > b ? 1 : 0);

/** A subclass may build its `entries` on `keys`, as node-fetch's does, so `keys` must not be built on `entries`. */
export const PAIRS = Symbol("pairs");

/** What `Headers`, `FormData` and `URLSearchParams` have in common. */
export abstract class Pairs<Value> {
  abstract [PAIRS](): IterableIterator<Pair<Value>>;

  entries(): IterableIterator<Pair<Value>> {
    return this[PAIRS]();
  }

  *keys(): IterableIterator<string> {
    for (const [name] of this[PAIRS]()) yield name;
  }

  *values(): IterableIterator<Value> {
    for (const [, value] of this[PAIRS]()) yield value;
  }

  forEach(visit: (value: Value, name: string, pairs: this) => void, self?: unknown): void {
    for (const [name, value] of this[PAIRS]()) visit.call(self, value, name, this);
  }

  [Symbol.iterator](): IterableIterator<Pair<Value>> {
    return this[PAIRS]();
  }
}
