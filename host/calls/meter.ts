import type { Scope } from "../../src/values/scope.ts";
import type { Grant } from "../authority/grants.ts";
import type { Use } from "../authority/guard.ts";
import type { Ready } from "../registry/plugin.ts";
import type { Services } from "../services/services.ts";
import { type Caller, Session } from "../services/session.ts";
import type { Served } from "../supervisor/index.ts";

const MODEL_COSTS = ["llm_tokens", "cost_usd"];

/** Charges a run for what the kernel counts during a call, as it happens. */
export interface Meter {
  charge(name: string, amount: number): void;
  limits(name: string): boolean;
  /** Throws `BUDGET_EXCEEDED` if nothing of that name is left. */
  requireLeft(name: string): void;
}

/** A session in a run. Its model requests stop when the budget is spent, whatever its plugin estimated. */
export class MeteredSession extends Session {
  readonly #meter: Meter;
  #asking: Promise<unknown> = Promise.resolve();

  constructor(services: Services, plugin: Ready, scope: Scope, caller: Caller, meter: Meter) {
    super(services, plugin, scope, caller);
    this.#meter = meter;
  }

  /** Under a budget, model requests take turns. Many sent at once would all start before any was charged. */
  override request(name: string, args: string, bytes: Uint8Array | null): Promise<Served> {
    const serve = () => super.request(name, args, bytes);
    if (!name.startsWith("llm.") || !MODEL_COSTS.some((cost) => this.#meter.limits(cost))) return serve();
    const served = this.#asking.then(serve);
    this.#asking = served.catch(() => {});
    return served;
  }

  override authorise(use: Use): Grant[] {
    const grants = super.authorise(use);
    if (use.permission === "llm_call") for (const name of MODEL_COSTS) this.#meter.requireLeft(name);
    return grants;
  }

  override charge(name: string, amount: number): void {
    super.charge(name, amount);
    this.#meter.charge(name, amount);
  }
}
