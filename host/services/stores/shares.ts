import { type Limits, MiB } from "../../../src/limits.ts";
import { type Claim, claimant, type MemoryBudget } from "../../budget/memory.ts";
import type { CallContext, ServiceEnvironment } from "../context.ts";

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

const OF_KERNEL = new WeakMap<MemoryBudget, Map<string, Shares>>();

/** Keeps to the operator's caps on processes, so that neither one user nor one plugin can take them all. */
export class Shares {
  readonly #ofUser: Slots;
  readonly #ofPlugin: Slots;
  readonly #ofKernel: Slots;

  /** The caps are the kernel's, so all its tenants have the same `Shares` of a kind. */
  static of(
    kind: "program" | "database" | "job",
    { memory, limits }: Pick<ServiceEnvironment, "memory" | "limits">,
  ): Shares {
    const kinds = OF_KERNEL.get(memory) ?? new Map<string, Shares>();
    const shares = kinds.get(kind) ?? new Shares(limits);
    OF_KERNEL.set(memory, kinds.set(kind, shares));
    return shares;
  }

  private constructor({ processes, processesPerPlugin }: Limits) {
    this.#ofUser = new Slots(Math.ceil(processesPerPlugin / 2));
    this.#ofPlugin = new Slots(processesPerPlugin);
    this.#ofKernel = new Slots(processes);
  }

  /** Waits until the call may have one more process. Gives the function that hands it back. */
  async take(
    { environment, plugin, scope }: Pick<CallContext, "environment" | "plugin" | "scope">,
    signal: AbortSignal,
  ): Promise<() => void> {
    // One of the operator's plugins has the same store key in every tenant.
    const owner = JSON.stringify([environment.store.tenant?.id, plugin.storeKey]);
    const held: (() => void)[] = [];
    const free = () => {
      for (const release of held.splice(0)) release();
    };
    try {
      held.push(await this.#ofUser.take(`${owner} ${scope.fairnessKey}`, signal));
      held.push(await this.#ofPlugin.take(owner, signal));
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
