import type { Runtime } from "../../src/formats/manifest.ts";

export interface Conditions {
  /** Of `exports` and `imports` in a package.json, beside `default` and either `import` or `require`. */
  exports: string[];
  /** In order, for a package with no `exports`. `browser` also turns on that field's table of replacements. */
  mainFields: string[];
}

/** Which of a package's builds each runtime gets. */
export const CONDITIONS: Record<Runtime, Conditions> = {
  // The web's globals but no files or sockets, so web builds suit it. `worker` picks those that need no DOM.
  isolate: { exports: ["worker", "browser"], mainFields: ["browser", "main", "module"] },
  worker: { exports: ["node"], mainFields: ["main", "module"] },
};
