// For kernels on a temporary data folder, which must open nothing that the user's own kernel closes.
import { realClosedFolders } from "../authority/closed.ts";
import { readClosedFiles } from "../store/closed-files.ts";
import { Store } from "../store/index.ts";
import { defaultDataDir } from "../store/layout.ts";

/**
 * The real paths that a kernel on that data folder would close to a plugin, as of now.
 * @internal
 */
export async function closedBy(dataDir: string): Promise<string[]> {
  return [...realClosedFolders(dataDir).keys(), ...(await readClosedFiles(dataDir))];
}

/** @internal */
export async function closeAsUsual(scratchDir: string): Promise<void> {
  const closed = await closedBy(defaultDataDir());
  const store = await Store.open(scratchDir);
  await store.closeFiles(closed).finally(() => store.close());
}
