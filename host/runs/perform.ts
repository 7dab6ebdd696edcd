// How one step is performed, once it has passed every check and has its share of the budget.
import type { Json } from "../../src/values/json.ts";
import type { CallResult } from "../../src/values/result.ts";
import type { Execution, Sandbox } from "../calls/sandbox.ts";

export interface Job {
  /** The same for every try at this step, in whichever process, and for no other step. */
  key: string;
  /** Its `options.signal` aborts when the step must stop. */
  execution: Execution;
  sandbox: Sandbox;
  /** What an earlier try gave to `save`. */
  saved: Json | undefined;
  /** Durable when it returns. From then on a pause does not wait for the step, and a resume hands this back. */
  save(state: Json): void;
  /** After an abort: whether the run will go on later, so that work outside the kernel should be left running. */
  isPausing(): boolean;
}

/** Artifacts are stored in one transaction with `execution.step.keep`, as the sandbox does it. */
export function perform({ sandbox, execution }: Job): Promise<CallResult> {
  return sandbox.execute(execution);
}
