// For kernels on a temporary data folder, which must open nothing that the user's own kernel closes.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { realClosedFolders } from "../authority/closed.ts";
import { Store } from "../store/index.ts";
import { defaultDataDir } from "../store/layout.ts";

/**
 * The real paths that a kernel on that data folder would close to a plugin, as of now.
 * @internal
 */
export async function closedBy(dataDir: string): Promise<string[]> {
  const folders = [...realClosedFolders(dataDir).keys()];
  if (!existsSync(join(dataDir, "store.db"))) return folders;
  return [...folders, ...(await withStore(dataDir, (store) => store.closedFiles.list()))];
}

/** @internal */
export async function closeAsUsual(scratchDir: string): Promise<void> {
  const closed = await closedBy(defaultDataDir());
  await withStore(scratchDir, (store) => store.write(() => store.closedFiles.add(closed)));
}

async function withStore<T>(dataDir: string, use: (store: Store) => T | Promise<T>): Promise<T> {
  const store = await Store.open(dataDir);
  try {
    return await use(store);
  } finally {
    await store.close();
  }
}
