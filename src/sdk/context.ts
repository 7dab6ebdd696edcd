import type { ArtifactRecord } from "../values/artifact.ts";
import type { JsonObject } from "../values/json.ts";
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
  /** Only in a trusted evaluator's `execute`, during an evaluation. */
  evaluation?: { id: string; targets: Record<string, Artifact> };
}
