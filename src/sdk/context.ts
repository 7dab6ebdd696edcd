import type { ArtifactRecord } from "../values/artifact.ts";
import type { Rows } from "../values/holdout.ts";
import type { JsonObject } from "../values/json.ts";
import type { Candidate, CandidateOptions } from "./candidate.ts";
import type { OutsideContext } from "./outside.ts";
import type { StorageContext } from "./storage.ts";

/** An artifact's record and its content. Content is checked against its hash as it is read. */
export interface Artifact extends ArtifactRecord {
  bytes(): Promise<Uint8Array>;
  text(): Promise<string>;
  json<T = unknown>(): Promise<T>;
  stream(): ReadableStream<Uint8Array>;
}

/** What the caller says about a call. */
export interface CallerContext {
  query: string;
  userId: string;
  sessionId: string;
  runId: string;
  traceId: string;
  maxTokens: number;
  metadata: JsonObject;
}

export interface StartContext {
  /** The operator's `custom` settings. */
  config: JsonObject;
  /** The bytes of an asset or a resource. */
  asset(name: string): Promise<Uint8Array>;
}

/** A plugin's only way to the world. It stops working when its call ends. */
export interface Context extends CallerContext, StartContext, StorageContext, OutsideContext {
  /** Aborts when the call is cancelled or reaches its deadline. */
  readonly signal: AbortSignal;
  progress(fraction: number, message?: string): void;
  /** The call's artifact inputs, by their logical names. */
  resolvedArtifacts: Record<string, Artifact>;
  readArtifact(id: string): Promise<Artifact>;
  /** The records of this scope's visible artifacts. */
  artifactGraph(): Promise<ArtifactRecord[]>;
  /** Only in a trusted evaluator's `execute` and `checkTargets`. */
  evaluation?: EvaluationContext;
}

export interface EvaluationContext {
  id: string;
  /** The id of the capability that scores it. */
  capability: string;
  /** The inputs that it fixes. */
  inputs: JsonObject;
  /** The hidden answers. */
  targets: Record<string, Artifact>;
  /** Which rows `select` gives. */
  readonly rows: Rows;
  /**
   * Of all the targets' ids, those to score this time, in the given order. Read no other row's answer.
   * Give `heldBack` only where the targets themselves say which ids are held back.
   */
  select<Id extends string | number>(ids: Iterable<Id>, heldBack?: Iterable<Id>): Id[];
  /** Untrusted code to run, which gets only what it is handed. */
  candidate(options: CandidateOptions): Promise<Candidate>;
}
