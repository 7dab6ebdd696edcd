import type { PackageSource } from "../packages/index.ts";
import type { LoadOptions } from "../registry/entries.ts";
import type { Core } from "./core.ts";
import { loadHandle, type PluginHandle } from "./handle.ts";

export class Plugins {
  readonly #core: Core;

  /** @internal */
  constructor(core: Core) {
    this.#core = core;
  }

  /** Checks and bundles a path, ZIP bytes or `{ files }`. None of its code runs before the first call. */
  load(source: PackageSource, options: LoadOptions = {}): Promise<PluginHandle> {
    return loadHandle(this.#core, source, options);
  }
}
