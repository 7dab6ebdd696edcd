import type { Limits } from "../../../src/limits.ts";
import type { CallContext } from "../context.ts";
import { Slots } from "./slots.ts";

/** Shares processes out, so that neither one user nor one plugin can take them all. */
export class Shares {
  readonly #ofTenant: Slots;
  readonly #ofPlugin: Slots;
  readonly #ofKernel: Slots;

  constructor({ processes, processesPerPlugin }: Limits) {
    this.#ofTenant = new Slots(Math.ceil(processesPerPlugin / 2));
    this.#ofPlugin = new Slots(processesPerPlugin);
    this.#ofKernel = new Slots(processes);
  }

  /** Waits until the call may have one more process. Gives the function that hands it back. */
  async take({ plugin, scope }: Pick<CallContext, "plugin" | "scope">, signal: AbortSignal): Promise<() => void> {
    const held: (() => void)[] = [];
    const free = () => {
      for (const release of held.splice(0)) release();
    };
    try {
      held.push(await this.#ofTenant.take(`${plugin.storeKey} ${scope.fairnessKey}`, signal));
      held.push(await this.#ofPlugin.take(plugin.storeKey, signal));
      held.push(await this.#ofKernel.take("", signal));
      return free;
    } catch (error) {
      free();
      throw error;
    }
  }
}
