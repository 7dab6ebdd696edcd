import type { JsonObject } from "./json.ts";

export const ARTIFACT_TYPES = [
  "dataset",
  "trained_model",
  "predictor_output",
  "analysis_result",
  "scientific_report",
  "log",
  "other",
] as const;
export type ArtifactType = (typeof ARTIFACT_TYPES)[number];

export const VISIBILITIES = ["research", "evaluator_private"] as const;
export type Visibility = (typeof VISIBILITIES)[number];

/** Only the kernel makes artifacts of this kind. */
export const EVALUATION_RESULT_KIND = "evaluation_result";

export interface Producer {
  plugin: string;
  version: string;
  digest: string;
  /** Where an executor ran a program for it: the SHA-256 of the job's command, variables and input files. */
  job?: string;
}

/** What is known about an artifact. The kernel computes every id, hash, link and visibility in it. */
export interface ArtifactRecord {
  id: string;
  name: string;
  type: ArtifactType;
  kind: string | null;
  mediaType: string;
  visibility: Visibility;
  sha256: string;
  size: number;
  metadata: JsonObject;
  /** Ids. */
  parents: string[];
  /** `null` for an artifact that the application stored. */
  producer: Producer | null;
}
