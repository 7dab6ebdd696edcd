import { existsSync, type FSWatcher, readdirSync, watch } from "node:fs";
import { join } from "node:path";

/** One save is several events, and "save all" is several files. */
const SETTLE_MS = 50;

/** npm's packages, or a virtualenv or conda environment: thousands of folders that the author does not edit. */
function isInstalled(folder: string, name: string): boolean {
  return name === "node_modules" || ["pyvenv.cfg", "conda-meta"].some((mark) => existsSync(join(folder, name, mark)));
}

/**
 * Calls `onChange` after anything under `root` changes, and gives the function that stops it. Folders are watched, not
 * files, since an editor may save by renaming a new file over the old. Node's recursive watch would enter node_modules.
 */
export function watchFolder(root: string, onChange: () => void): () => void {
  let watchers: FSWatcher[] = [];
  let timer: NodeJS.Timeout | undefined;

  function notice(): void {
    // Not put off by later events, or a file that is written all the time would hold up every reload.
    timer ??= setTimeout(() => {
      timer = undefined;
      // Anew, since folders come and go. The old ones are closed last, so that no event falls between.
      const old = watchers;
      watchers = watchAll(root);
      for (const watcher of old) watcher.close();
      onChange();
    }, SETTLE_MS);
  }

  function watchAll(folder: string): FSWatcher[] {
    try {
      const inner = readdirSync(folder, { withFileTypes: true }).filter(
        (entry) => entry.isDirectory() && !isInstalled(folder, entry.name) && !entry.name.startsWith("."),
      );
      return [watch(folder, notice).on("error", notice), ...inner.flatMap(({ name }) => watchAll(join(folder, name)))];
    } catch (error) {
      if (["ENOENT", "ENOTDIR", "EACCES"].includes((error as NodeJS.ErrnoException).code ?? "")) return [];
      throw error;
    }
  }

  watchers = watchAll(root);
  return () => {
    clearTimeout(timer);
    for (const watcher of watchers) watcher.close();
  };
}
