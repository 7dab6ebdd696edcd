import { AsyncLocalStorage } from "node:async_hooks";

const current = new AsyncLocalStorage<typeof fetch>();
let live = 0;
let original = globalThis.fetch;

/** The global `fetch` is `standIn` for `work` alone, so that a direct test never reaches the network by accident. */
export async function withFetch<Result>(standIn: typeof fetch, work: () => Result): Promise<Awaited<Result>> {
  if (live++ === 0) {
    const outer = globalThis.fetch;
    original = outer;
    globalThis.fetch = (...args) => (current.getStore() ?? outer)(...args);
  }
  try {
    return await current.run(standIn, work);
  } finally {
    if (--live === 0) globalThis.fetch = original;
  }
}
