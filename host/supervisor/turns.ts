import type { Pool } from "./pool.ts";

const OPERATOR = {};
const ownerOf = ({ program }: Pool): object => program.tenant ?? OPERATOR;

/** Who gets the next process. At one priority tenants take turns, and within a tenant its plugins do. */
export class Turns {
  /** When each pool, and each owner of pools, last got a process. */
  readonly #servedAt = new WeakMap<object, number>();

  note(pool: Pool, now: number): void {
    this.#servedAt.set(pool, now).set(ownerOf(pool), now);
  }

  order(pools: Iterable<Pool>): Pool[] {
    const servedAt = (key: object) => this.#servedAt.get(key) ?? 0;
    const counts = new Map<object, number>();
    return [...pools]
      .sort((a, b) => servedAt(a) - servedAt(b))
      .map((pool) => {
        const owner = ownerOf(pool);
        const round = counts.get(owner) ?? 0;
        counts.set(owner, round + 1);
        return { pool, priority: pool.program.priority, round, ownerServedAt: servedAt(owner) };
      })
      .sort((a, b) => b.priority - a.priority || a.round - b.round || a.ownerServedAt - b.ownerServedAt)
      .map(({ pool }) => pool);
  }
}
