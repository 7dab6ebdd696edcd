import { GloveboxError } from "../../src/errors.ts";
import { formatBytes } from "../../src/limits.ts";
import type { Scope } from "../../src/values/scope.ts";
import type { Grant } from "../authority/grants.ts";
import type { Use } from "../authority/guard.ts";
import type { Ready } from "../registry/plugin.ts";
import type { Services } from "../services/services.ts";
import { type Caller, Session } from "../services/session.ts";
import type { Room } from "../store/artifacts.ts";
import type { Served } from "../supervisor/index.ts";

const MODEL_COSTS = ["llm_tokens", "cost_usd"];

/** Charges a run for what the kernel counts during a call, as it happens. */
export interface Meter {
  charge(name: string, amount: number): void;
  limits(name: string): boolean;
  /** Throws `BUDGET_EXCEEDED` if nothing of that name is left. */
  requireLeft(name: string): void;
  /** For a candidate: the ids of the only artifacts that exist for it, and its share of the run's quota. */
  candidate?: { inputs: string[]; share: Room };
}

/** For `start()`, which comes before any budget. It has no `ctx.llm`, so only a process that has escaped would ask. */
export const NO_SPENDING: Meter = {
  charge() {},
  limits: () => false,
  requireLeft() {
    throw new GloveboxError("PERMISSION_DENIED", "start() may not use the model.");
  },
};

/** A session in a run. Its model requests stop when the budget is spent, whatever its plugin estimated. */
export class MeteredSession extends Session {
  readonly #meter: Meter;
  readonly #written: Room = { bytes: 0, artifacts: 0 };
  #asking: Promise<unknown> = Promise.resolve();

  constructor(services: Services, plugin: Ready, scope: Scope, caller: Caller, meter: Meter) {
    const sealed = meter.candidate?.inputs.map((id) => services.environment.store.artifacts.get(id, scope));
    super(services, plugin, scope, caller, sealed);
    this.#meter = meter;
  }

  /** Under a budget, model requests take turns. Many sent at once would all start before any was charged. */
  override request(name: string, args: string, bytes: Uint8Array | null): Promise<Served> {
    const refusal = this.#countOutput(name, bytes);
    if (refusal) return Promise.reject(refusal);
    const serve = () => super.request(name, args, bytes);
    if (!name.startsWith("llm.") || !MODEL_COSTS.some((cost) => this.#meter.limits(cost))) return serve();
    const served = this.#asking.then(serve);
    this.#asking = served.catch(() => {});
    return served;
  }

  override authorise(use: Use): Grant[] {
    const grants = super.authorise(use);
    if (use.permission !== "llm_call") return grants;
    for (const name of MODEL_COSTS) this.#meter.requireLeft(name);
    const { llm } = this.services.environment;
    if (llm && this.#meter.limits("cost_usd") && (llm.inputUsdPerMillion ?? llm.outputUsdPerMillion) === undefined) {
      const problem = "The run has a budget for cost_usd, and the model has no prices to count it by";
      const mend = "Set llm.input_usd_per_million and llm.output_usd_per_million in config.yaml, to 0 if it is free.";
      throw new GloveboxError("UNAVAILABLE", `${problem}. ${mend}`);
    }
    return grants;
  }

  override check(use: Use): Grant[] {
    if (this.#meter.candidate) throw new GloveboxError("PERMISSION_DENIED", "A candidate has no permissions.");
    return super.check(use);
  }

  override charge(name: string, amount: number): void {
    super.charge(name, amount);
    this.#meter.charge(name, amount);
  }

  /** Gives the refusal once a candidate's outputs pass its share. */
  #countOutput(name: string, bytes: Uint8Array | null): GloveboxError | undefined {
    const share = this.#meter.candidate?.share;
    if (!share || (name !== "artifact.write" && name !== "artifact.finish")) return undefined;
    this.#written.bytes += bytes?.length ?? 0;
    if (name === "artifact.finish") this.#written.artifacts++;
    if (this.#written.bytes <= share.bytes && this.#written.artifacts <= share.artifacts) return undefined;
    const problem = `This candidate's share of the run's quota is ${formatBytes(share.bytes)} in ${share.artifacts} artifacts`;
    const mend = "Return less, lower reasoner.max_steps, or raise limits.scopeBytes and limits.scopeArtifacts.";
    return new GloveboxError("LIMIT_EXCEEDED", `${problem}. ${mend}`);
  }
}
