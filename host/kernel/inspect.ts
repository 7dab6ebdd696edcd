import * as z from "zod";
import { GloveboxError } from "../../src/errors.ts";
import {
  NO_OPTIONS,
  type NoOptions,
  optionalFlag,
  optionalText,
  optionsOf,
  readOptions,
  wholeNumber,
} from "../../src/formats/options.ts";
import { quote } from "../../src/formats/wording.ts";
import type { Limits } from "../../src/limits.ts";
import { PERMISSIONS } from "../../src/metadata/enums.ts";
import { type LeaderboardEntry, leaderboard, rankingsOf } from "../evaluations/leaderboard.ts";
import { keptCode } from "../evaluations/score.ts";
import { type Diagnosis, doctor } from "../jail/index.ts";
import type { PackageSource } from "../packages/index.ts";
import type { StepReport } from "../runs/report.ts";
import { isClosed } from "../store/evaluations.ts";
import type {
  ArtifactQuery,
  Attempt,
  EventQuery,
  InspectedArtifact,
  InspectOptions,
  Page,
  StoredEvent,
} from "../store/index.ts";
import { listAttempts } from "./attempt-lists.ts";
import { describeStep, type PluginChange, type PluginCommand, plan } from "./changing.ts";
import type { Core } from "./core.ts";
import { planGrant } from "./deciding.ts";
import { type AttemptInfo, attemptInfo } from "./evaluations.ts";
import { type PackageReview, review } from "./installing.ts";
import { type Lineage, lineage } from "./lineage.ts";
import { PAGE_FIELDS } from "./runs.ts";
import { describeAuthority, type PluginAuthority, subjectOf, type VersionOption } from "./subject.ts";

export type { Diagnosis, WallReport } from "../jail/index.ts";
export type { PackageReview } from "./installing.ts";
export type { Lineage } from "./lineage.ts";

export interface InspectedAttempt extends AttemptInfo {
  /** The evaluator's own error, observations and logs. It may quote the targets. */
  detail: string | null;
}

const OWNER = { runId: optionalText, userId: optionalText };
const VIEW = optionsOf({ includePrivate: optionalFlag });
const ARTIFACTS = optionsOf({ ...PAGE_FIELDS, ...OWNER, parent: optionalText, includePrivate: optionalFlag });
const EVENTS = optionsOf({
  ...PAGE_FIELDS,
  ...OWNER,
  type: optionalText,
  pluginId: optionalText,
  since: z.number().optional(),
});
const AUTHORITY = optionsOf({ version: optionalText });
const PLAN = optionsOf({
  command: z.enum(["enable", "rollback", "disable", "discard", "remove"]),
  version: optionalText,
  keepAuthority: optionalFlag,
}).refine(
  ({ command, version, keepAuthority }) => command === "enable" || (version ?? keepAuthority) === undefined,
  "may have version and keepAuthority only with the command enable.",
);
const PLAN_GRANT = optionsOf({
  command: z.literal("grant"),
  version: optionalText,
  permission: z.enum(PERMISSIONS),
  targets: z.array(z.string()).optional(),
});
const ATTEMPTS = optionsOf({
  runId: optionalText,
  evaluationId: optionalText,
  after: optionalText,
  limit: wholeNumber(1),
}).refine(
  ({ evaluationId, after, limit }) => evaluationId !== undefined || (after ?? limit) === undefined,
  "may have after and limit only with evaluationId.",
);

/** A failed login must not be shown everyone's. */
function readQuery<Query>(shape: z.ZodType<Query>, query: { userId?: string }, method: string): Query {
  const read = readOptions(shape, query, method);
  if (!("userId" in query) || query.userId !== undefined) return read;
  throw new GloveboxError(
    "INVALID_INPUT",
    `In ${method}, userId is undefined. Give the user's id, or leave the key out.`,
  );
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
    return this.#core.store.inspect.search(readQuery(ARTIFACTS, query, "inspect.artifacts()"));
  }

  async artifact(id: string, options: InspectOptions = {}): Promise<InspectedArtifact> {
    return this.#core.store.inspect.artifact(id, readOptions(VIEW, options, "inspect.artifact()"));
  }

  async read(id: string, options: InspectOptions = {}): Promise<Uint8Array> {
    return this.#core.store.content.read(await this.artifact(id, options));
  }

  async *stream(id: string, options: InspectOptions = {}): AsyncGenerator<Uint8Array, void> {
    yield* this.#core.store.content.stream(await this.artifact(id, options));
  }

  /** Its nearest ancestors and descendants, across scopes. */
  async lineage(id: string, options: InspectOptions = {}): Promise<Lineage> {
    return lineage(this.#core.store, id, readOptions(VIEW, options, "inspect.lineage()"));
  }

  /** One finished step of a run. */
  async step(runId: string, stepId: string, options: NoOptions = {}): Promise<StepReport> {
    readOptions(NO_OPTIONS, options, "inspect.step()");
    const step = this.#core.store.runs.step<StepReport>(runId, stepId);
    if (!step) throw new GloveboxError("NOT_FOUND", `The run ${quote(runId)} has no finished step ${quote(stepId)}.`);
    return step.result;
  }

  /** What a path, ZIP bytes or `{ files }` asks for and would change. It stores nothing, and runs none of its code. */
  async package(source: PackageSource, options: NoOptions = {}): Promise<PackageReview> {
    readOptions(NO_OPTIONS, options, "inspect.package()");
    return review(this.#core, source);
  }

  /** What a command would do to an installed plugin now, in the words that its result will have. It changes nothing. */
  async plan(id: string, command: PluginCommand): Promise<PluginChange> {
    if (command?.command === "grant") {
      const { version, permission, targets } = readOptions(PLAN_GRANT, command, "inspect.plan()");
      return planGrant(this.#core, id, { permission, targets }, { version });
    }
    return describeStep(plan(this.#core, id, readOptions(PLAN, command, "inspect.plan()")));
  }

  /** As `evaluations.leaderboard`, but it never closes or scores. No entry has `final` until all have been scored. */
  async leaderboard(id: string, options: NoOptions = {}): Promise<{ entries: LeaderboardEntry[]; isFinal: boolean }> {
    readOptions(NO_OPTIONS, options, "inspect.leaderboard()");
    const { store, limits } = this.#core;
    const evaluation = store.evaluations.get({ id });
    const [, capability] = await keptCode(store, evaluation);
    const isFinal =
      isClosed(evaluation) &&
      store.attempts.unfinished(evaluation).length === 0 &&
      (evaluation.holdout === 0 || (await store.attempts.counted(evaluation)).every(({ attempt }) => attempt.final));
    const entries = await leaderboard(store, evaluation, rankingsOf(evaluation, capability), isFinal, limits);
    return { entries, isFinal };
  }

  /** All that a plugin may do. */
  async authority(id: string, options: VersionOption = {}): Promise<PluginAuthority> {
    const { version } = readOptions(AUTHORITY, options, "inspect.authority()");
    return describeAuthority(await subjectOf(this.#core, id, version));
  }

  /** Tries each wall, as `glovebox doctor` does. */
  async walls(options: NoOptions = {}): Promise<Diagnosis> {
    readOptions(NO_OPTIONS, options, "inspect.walls()");
    return doctor();
  }

  /** The limits in force. */
  get limits(): Limits {
    return { ...this.#core.limits };
  }

  async events(query: EventQuery = {}): Promise<Page<StoredEvent>> {
    const { events, lateEvents } = this.#core.store;
    const read = readQuery(EVENTS, query, "inspect.events()");
    await lateEvents.drain();
    return events.search(read);
  }

  /** The end of the event chain. Kept elsewhere, it shows later that nobody has rewritten the log up to there. */
  async head(options: NoOptions = {}): Promise<{ seq: number; hash: string }> {
    readOptions(NO_OPTIONS, options, "inspect.head()");
    return this.#core.store.events.head();
  }

  /** The attempts at a run's evaluations, or with no `runId` at the application's, with what was kept from callers. */
  async attempts(
    query: { runId?: string; evaluationId?: string; after?: string; limit?: number } = {},
  ): Promise<InspectedAttempt[]> {
    const { runId, evaluationId, ...range } = readOptions(ATTEMPTS, query, "inspect.attempts()");
    const { evaluations, attempts, inspect } = this.#core.store;
    const ids = evaluationId === undefined ? evaluations.list(runId).map(({ id }) => id) : [evaluationId];
    const inspected = (attempt: Attempt) => ({ ...attemptInfo(attempt), detail: inspect.attemptDetail(attempt.id) });
    function* all() {
      for (const id of ids) yield* attempts.each({ id, runId }, range);
    }
    return listAttempts(all(), inspected, this.#core.limits);
  }
}
