import type { ArtifactRecord } from "../../src/values/artifact.ts";
import type { JsonObject } from "../../src/values/json.ts";
import type { CallResult } from "../../src/values/result.ts";

/** What a sealed call does for the run whose step it is. */
export interface SealedStep {
  /** Takes the step's share of the budget, and records that it has begun. It throws if the step may not start. */
  admit(inputs: JsonObject): Promise<void>;
  /** Call it last in the transaction that stores the step's artifacts, so that a crash keeps both or neither. */
  keep(result: CallResult, hidden?: ArtifactRecord[]): void;
}
