export { readRecords, readSample, type Sample } from "../formats/samples.ts";
export type { ArtifactRecord, ArtifactType, Producer, Visibility } from "../values/artifact.ts";
export type { Json, JsonObject } from "../values/json.ts";
export type { CallResult } from "../values/result.ts";
export type * from "./candidate.ts";
export type { Artifact, CallerContext, Context, EvaluationContext, StartContext } from "./context.ts";
export {
  type DirectExecutor,
  defineExecutor,
  type Job,
  type JobResult,
  type JobState,
  type Launch,
  type SchedulingExecutor,
} from "./executor.ts";
export type * from "./outside.ts";
export { definePlugin, type Plugin, type PluginArtifact, type PluginResult } from "./plugin.ts";
export type * from "./reasoner.ts";
export type * from "./storage.ts";
