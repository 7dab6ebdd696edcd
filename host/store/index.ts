export type { Artifacts, NewArtifact } from "./artifacts.ts";
export type { CallStats } from "./call-log.ts";
export type { Content } from "./content.ts";
export type { Decided, Pin } from "./decisions.ts";
export type {
  Attempt,
  Evaluation,
  EvaluationKey,
} from "./evaluations.ts";
export type { EventQuery, StoredEvent } from "./events.ts";
export type { ArtifactQuery, InspectedArtifact, InspectOptions } from "./inspect.ts";
export type { Install, InstalledVersion } from "./installs.ts";
export { everyItem, type Page, type PageQuery } from "./paging.ts";
export type { Counted, RunRequest, Standing } from "./run-state.ts";
export type { RunStatus, StoredRun, StoredStep } from "./runs.ts";
export type { ContentRef, ContentWriter, StagedContent } from "./staging.ts";
export { Store } from "./store.ts";
