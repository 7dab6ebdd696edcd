import { LRUCache } from "lru-cache";

export default async function () {
  const cache = new LRUCache({ max: 2, ttl: 600_000, fetchMethod: async (key) => key.toUpperCase() });
  for (const key of ["a", "b", "c"]) await cache.fetch(key);
  return [...cache.entries()];
}
