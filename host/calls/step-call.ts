import type { CallResult } from "../../src/values/result.ts";
import type { SealedStep } from "../evaluations/sealed.ts";
import type { Execution } from "./attempt.ts";
import type { Meter } from "./meter.ts";

/** What only a run may add to a call. */
export interface StepCall extends SealedStep {
  /** The contract itself lists this step, and no reasoner chose it. */
  isWritten: boolean;
  /** More parents for its artifacts: a candidate's code. */
  parents: string[];
  /** The names of its outputs that a generator takes. */
  privateNames: string[];
  meter: Meter;
  /** Does the work of a step that has passed every check. */
  perform(execution: Execution): Promise<CallResult>;
}
