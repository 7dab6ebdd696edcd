import { GloveboxError } from "../../src/errors.ts";
import { quote } from "../../src/formats/wording.ts";
import type { Limits } from "../../src/limits.ts";
import { type Diagnosis, doctor } from "../jail/index.ts";
import type { PackageSource } from "../packages/index.ts";
import type { StepReport } from "../runs/report.ts";
import type {
  ArtifactQuery,
  EventQuery,
  InspectedArtifact,
  InspectOptions,
  Page,
  StoredEvent,
} from "../store/index.ts";
import type { Core } from "./core.ts";
import { type AttemptInfo, attemptInfo } from "./evaluations.ts";
import { type Lineage, lineage } from "./lineage.ts";
import { type PackageReview, review } from "./review.ts";
import { describeAuthority, type PluginAuthority, subjectOf, type VersionOption } from "./subject.ts";

export type { Diagnosis, WallReport } from "../jail/index.ts";
export type { Lineage } from "./lineage.ts";
export type { PackageReview } from "./review.ts";

export interface InspectedAttempt extends AttemptInfo {
  /** The evaluator's own error, observations and logs. It may quote the targets. */
  detail: string | null;
}

/** The operator's view of everything. Never pass what it gives on to a plugin, a model or a scored user. */
export class Inspect {
  readonly #core: Core;

  /** @internal */
  constructor(core: Core) {
    this.#core = core;
  }

  /** Of every scope. Private ones only with `includePrivate`. */
  async artifacts(query: ArtifactQuery = {}): Promise<Page<InspectedArtifact>> {
    return this.#core.store.inspect.artifacts(query);
  }

  async artifact(id: string, options: InspectOptions = {}): Promise<InspectedArtifact> {
    return this.#core.store.inspect.artifact(id, options);
  }

  async read(id: string, options: InspectOptions = {}): Promise<Uint8Array> {
    return this.#core.store.content.read(await this.artifact(id, options));
  }

  async *stream(id: string, options: InspectOptions = {}): AsyncGenerator<Uint8Array, void> {
    yield* this.#core.store.content.stream(await this.artifact(id, options));
  }

  /** Its nearest ancestors and descendants, across scopes. */
  async lineage(id: string, options: InspectOptions = {}): Promise<Lineage> {
    return lineage(this.#core.store, id, options);
  }

  /** One finished step of a run. */
  async step(runId: string, stepId: string): Promise<StepReport> {
    const step = this.#core.store.runs.step<StepReport>(runId, stepId);
    if (!step) throw new GloveboxError("NOT_FOUND", `The run ${quote(runId)} has no finished step ${quote(stepId)}.`);
    return step.result;
  }

  /** What a path, ZIP bytes or `{ files }` asks for and would change. It stores nothing, and runs none of its code. */
  package(source: PackageSource): Promise<PackageReview> {
    return review(this.#core, source);
  }

  /** All that a plugin may do. */
  async authority(id: string, { version }: VersionOption = {}): Promise<PluginAuthority> {
    return describeAuthority(await subjectOf(this.#core, id, version));
  }

  /** Tries each wall, as `glovebox doctor` does. */
  walls(): Promise<Diagnosis> {
    return doctor();
  }

  /** The limits in force. */
  get limits(): Limits {
    return { ...this.#core.limits };
  }

  async events(query: EventQuery = {}): Promise<Page<StoredEvent>> {
    return this.#core.store.events.list(query);
  }

  /** The attempts at a run's evaluations, or with no `runId` at the application's, with what was kept from callers. */
  async attempts({ runId, evaluationId }: { runId?: string; evaluationId?: string } = {}): Promise<InspectedAttempt[]> {
    const { evaluations, attempts, inspect } = this.#core.store;
    const ids = evaluationId === undefined ? evaluations.list(runId).map(({ id }) => id) : [evaluationId];
    return ids
      .flatMap((id) => attempts.list({ id, runId }))
      .map((attempt) => ({ ...attemptInfo(attempt), detail: inspect.attemptDetail(attempt.id) }));
  }
}
