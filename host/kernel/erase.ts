import type { Core } from "./core.ts";

export interface Pruned {
  runs: number;
  artifacts: number;
  bytes: number;
}

/** @internal */
export async function forget({ services, store }: Core, { userId }: { userId: string }): Promise<void> {
  store.forget(userId);
  await services.eraseStores({ userId });
}

/** @internal */
export async function prune({ store }: Core, { olderThan }: { olderThan: number | string }): Promise<Pruned> {
  return store.prune(Number(olderThan));
}
