import { type Limits, MiB } from "../../../src/limits.ts";
import { type Claim, claimant } from "../../budget/memory.ts";
import type { CallContext } from "../context.ts";

/** Lets a number of holders in for each key, and makes the others wait their turn. */
export class Slots {
  readonly #size: number;
  readonly #keys = new Map<string, { held: number; waiting: Set<() => void> }>();

  constructor(size: number) {
    this.#size = size;
  }

  /** Gives the function that frees the slot. */
  async take(key: string, signal: AbortSignal): Promise<() => void> {
    signal.throwIfAborted();
    const line = this.#keys.get(key) ?? { held: 0, waiting: new Set() };
    this.#keys.set(key, line);
    if (line.held < this.#size) line.held++;
    else {
      await new Promise<void>((resolve, reject) => {
        const admit = () => {
          signal.removeEventListener("abort", leave);
          line.waiting.delete(admit);
          resolve();
        };
        const leave = () => {
          line.waiting.delete(admit);
          reject(signal.reason);
        };
        line.waiting.add(admit);
        signal.addEventListener("abort", leave, { once: true });
      });
    }
    return () => {
      const [next] = line.waiting;
      if (next) next();
      else if (--line.held === 0) this.#keys.delete(key);
    };
  }
}

/** Keeps to the operator's caps on processes, so that neither one user nor one plugin can take them all. */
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

/** What a program or a database of this call asks of the memory budget. */
export function helperClaim(kind: "program" | "database", call: CallContext, memoryMb: number): Claim {
  const { environment, plugin, scope } = call;
  const limitBytes = memoryMb * MiB;
  return {
    kind,
    ...claimant(environment.store.tenant, plugin.manifest.id, scope.fairnessKey),
    limitBytes,
    since: performance.now(),
  };
}
