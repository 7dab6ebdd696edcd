import type { Core } from "./core.ts";

export class Secrets {
  /** @internal */
  constructor(core: Core) {
    void core;
  }
}
