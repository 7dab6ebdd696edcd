/** The one name through which a bundle reaches its runtime. */
export const LINK_NAME = "__glovebox";

/** The file name under which a bundle is compiled, and so the name in its raw stacks. */
export const BUNDLE_FILE = "glovebox:plugin";

interface BundleLink {
  /** Takes the entry point's default export. */
  register(plugin: unknown): void;
  /** One of Node's built-in modules, named without `node:`. A shim in the isolate, the real one in a worker. */
  require(name: string): unknown;
}

/** A bundle's text is one expression, which evaluates to this function. It settles when the top level has run. */
export type BundleFunction = (link: BundleLink) => Promise<void>;
