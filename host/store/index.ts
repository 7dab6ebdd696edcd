export type { Artifacts, NewArtifact, Room } from "./artifacts.ts";
export type { LoggedCall } from "./call-batch.ts";
export type { CallLog, CallStats } from "./call-log.ts";
export type { Content, ContentSource } from "./content.ts";
export type { Decided, Decisions, Pin, StoredGrant } from "./decisions.ts";
export type {
  Attempt,
  AttemptOutcome,
  Evaluation,
  EvaluationDefinition,
  EvaluationKey,
  Evaluations,
} from "./evaluations.ts";
export type { EventQuery, Events, NewEvent, StoredEvent } from "./events.ts";
export type { ArtifactQuery, Inspect, InspectedArtifact, InspectOptions } from "./inspect.ts";
export type { Install, InstalledVersion, Installs, NewVersion } from "./installs.ts";
export { everyItem, type Page, type PageQuery } from "./paging.ts";
export type { Counted, RunRequest, Standing } from "./run-state.ts";
export type { RunChange, RunStatus, Runs, StoredRun, StoredStep } from "./runs.ts";
export type { ContentRef, ContentWriter, StagedContent } from "./staging.ts";
export { Store } from "./store.ts";
