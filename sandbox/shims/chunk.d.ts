// What the loader in index.ts hands to every chunk.

/** Never pass it to a function or store it: plugin code may have replaced any built-in, and would get hold of it. */
declare const host: import("../../src/protocol/shims.ts").ShimHost;

/** Loads a package, or another chunk, when the line runs. An `import` loads it with the importer. */
declare function require<Exports>(path: string): Exports;

// V8 has these, but the standard libraries of TypeScript that the sandbox uses do not.
interface ErrorConstructor {
  captureStackTrace(target: object, above?: unknown): void;
}
interface SymbolConstructor {
  readonly dispose: unique symbol;
}
interface String {
  toWellFormed(): string;
}
