// A call that has passed the pipeline's checks, as each of its kinds gets it.
import type { CallFacts } from "../../src/protocol/payloads.ts";
import type { JsonObject } from "../../src/values/json.ts";
import type { Scope } from "../../src/values/scope.ts";
import type { SealedCalls, SealedStep } from "../evaluations/sealed.ts";
import type { Durability } from "../executors/job.ts";
import type { Placement } from "../executors/placed.ts";
import type { Invoker } from "../invoke/invoke.ts";
import type { PreparedPlugin, Route } from "../registry/plugin.ts";
import type { CallSetup } from "../services/context.ts";
import type { CallOptions } from "./options.ts";

/** What only a run may add to a call. */
export interface Step extends SealedStep {
  /** The contract itself lists this step, and no reasoner chose it. */
  isWritten: boolean;
  /** The run's budget, and for a candidate its confinement. */
  setup: Pick<CallSetup, "budget" | "artifacts" | "unprivileged" | "outputShare">;
  /** More parents for its artifacts: a candidate's code. */
  parents: string[];
  /** The names of its outputs that a generator takes. */
  privateNames: string[];
  /** Where the contract has placed an ordinary plugin's step. */
  placement: Placement | undefined;
  /** Lets a job outlast the process. */
  durability: Durability;
}

export interface Call {
  invoker: Invoker;
  sealed: SealedCalls;
  route: Route;
  plugin: PreparedPlugin;
  scope: Scope;
  inputs: JsonObject;
  /** The inputs as text, which nobody can change after their check. */
  text: string;
  facts: CallFacts;
  options: CallOptions;
  step: Step | undefined;
  /** Aborts when the kernel closes. */
  closing: AbortSignal;
}
