import type { ErrorInfo } from "../errors.ts";
import type { ArtifactInput } from "../formats/capability.ts";
import type { Property } from "../formats/schema.ts";
import type { ArtifactRecord } from "../values/artifact.ts";
import type { Json, JsonObject } from "../values/json.ts";
import type { Context } from "./context.ts";

export interface ViewCapability {
  id: string;
  description: string;
  inputSchema: Property[];
  /** Where the capability has one. `inputSchema` is then empty. */
  jsonSchema?: JsonObject;
  inputGuidance: string;
  artifactInputs: Record<string, ArtifactInput>;
  artifactOutputs: string[];
  metrics: string[];
}

export interface ViewEvaluation {
  id: string;
  /** The capability to call, with `inputs: { evaluation_id: id }`. */
  evaluator: string;
  callsLeft: number;
  best?: { metric: string; goal: "min" | "max" };
}

export interface ViewArtifact extends ArtifactRecord {
  /** Its name in a contract: a key of `artifacts`, or `step/file`. */
  key: string;
}

export interface ViewStep {
  id: string;
  capability: string;
  inputs: JsonObject;
  success: boolean;
  metrics: Record<string, number>;
  /** Whether an evaluator gave the metrics. */
  trusted: boolean;
  observations: JsonObject;
  artifacts: ArtifactRecord[];
  /** The last of what it logged. */
  logs: string;
  error?: ErrorInfo;
}

/** All that a reasoner knows of its run. Nothing private is in it. */
export interface View<Memo = Json> {
  goal: string;
  /** The contract's `reasoner.inputs`. */
  inputs: JsonObject;
  capabilities: ViewCapability[];
  evaluations: ViewEvaluation[];
  /** Oldest first. In a very long run the oldest are left out. */
  steps: ViewStep[];
  artifacts: ViewArtifact[];
  /** For each name that the contract limits. */
  budgetLeft: Record<string, number>;
  stepsLeft: number;
  /** Whether an action may carry new code. */
  candidates: boolean;
  /** The last one that an action carried, or `null`. */
  memo: Memo | null;
}

export interface Action<Memo = Json> {
  capability: string;
  inputs?: Record<string, unknown>;
  /** Logical name → an artifact's id. */
  artifacts?: Record<string, string>;
  memo?: Memo;
  /** New code, loaded for this step alone with no authority. `capability` is then one of its own. */
  plugin?: { files: Record<string, string> };
}

export type Decision<Memo = Json> = Action<Memo> | { done: true };

/** It keeps no state but the memo, so that a run can resume in a new process. */
export interface Reasoner<Memo = Json> {
  next(view: View<Memo>, ctx: Context): Decision<Memo> | Promise<Decision<Memo>>;
}
