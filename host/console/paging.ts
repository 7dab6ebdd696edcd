/** Rows on a page of any list. */
export const PAGE_SIZE = 50;

/** One page of a list that the kernel gives whole. */
export function paged<Item>(all: Item[], cursor = 0): { items: Item[]; next?: number } {
  const end = cursor + PAGE_SIZE;
  return { items: all.slice(cursor, end), next: end < all.length ? end : undefined };
}
