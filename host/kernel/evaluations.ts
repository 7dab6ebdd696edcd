import { realpathSync, statSync } from "node:fs";
import { basename } from "node:path";
import * as z from "zod";
import { GloveboxError } from "../../src/errors.ts";
import { readArtifactFields } from "../../src/formats/artifact-fields.ts";
import type { Best } from "../../src/formats/contract.ts";
import { BEST, HOLDOUT, SIGNIFICANT_DIGITS } from "../../src/formats/contract-shape.ts";
import {
  NO_OPTIONS,
  type NoOptions,
  optionalText,
  optionsOf,
  readOptions,
  wholeNumber,
} from "../../src/formats/options.ts";
import { anything, matching, positiveInteger, table, text } from "../../src/formats/shape.ts";
import type { Producer } from "../../src/values/artifact.ts";
import { requireJson } from "../calls/options.ts";
import { closeEvaluation } from "../evaluations/close.ts";
import { defineEvaluation } from "../evaluations/define.ts";
import { mostBits } from "../evaluations/disclose.ts";
import { type LeaderboardEntry, leaderboard, rankingsOf } from "../evaluations/leaderboard.ts";
import { keptCode } from "../evaluations/score.ts";
import { readUserFile } from "../store/files.ts";
import { type Attempt, type Evaluation, isClosed, type StagedContent } from "../store/index.ts";
import { type Content, stage } from "./artifacts.ts";
import { listAttempts } from "./attempt-lists.ts";
import type { Core } from "./core.ts";

export type { Best } from "../../src/formats/contract.ts";
export type { LeaderboardEntry } from "../evaluations/leaderboard.ts";

export interface EvaluationOptions {
  id: string;
  /** A capability of a trusted evaluator. */
  evaluator: string;
  /** The hidden answers. They become private artifacts. A file at `path` is also closed to plugins, whatever is granted. */
  targets: Record<string, { name: string; content: Content } | { path: string }>;
  /** The evaluator's inputs, which no caller can change. */
  inputs?: Record<string, unknown>;
  /** Attempts for each user, failed ones too. Default: 10. */
  maxCalls?: number;
  /** With `"day"`, the count starts again at midnight UTC. */
  per?: "day";
  /** Metrics are rounded to this many. Default: 4. */
  significantDigits?: number;
  /** The share of rows that only the close scores. Default: 0.5, where the evaluator can hold rows back. */
  holdout?: number;
  /** Picks each user's counted attempt by its feedback. Default: the last that has a score. */
  best?: Best;
  /** When attempts end: a `Date`, milliseconds since 1970, or ISO 8601 with a time zone. */
  closesAt?: Date | number | string;
}

export interface EvaluationInfo {
  id: string;
  evaluator: string;
  /** The code that marks it, for good. */
  plugin: Producer;
  maxCalls: number;
  per: "ever" | "day";
  significantDigits: number;
  holdout: number;
  best?: Best;
  /** ISO 8601. */
  closesAt?: string;
  closedAt?: string;
}

export interface EvaluationDetail extends EvaluationInfo {
  /** What its leaderboard is ranked by. */
  ranking?: Best;
  /** How many rows are scored in all, and how many of them only at the close, where the evaluator counts them. */
  rows?: number;
  rowsHeldBack?: number;
  /** The names of the artifacts that an attempt takes. */
  artifactInputs: string[];
  attempts: number;
  /** The most that one user's attempts can tell about the feedback rows: in all, or with `per: "day"` in a day. */
  maxBits: number;
}

export interface AttemptInfo extends Omit<Attempt, "time" | "running"> {
  /** ISO 8601. */
  time: string;
  /** Of the code that made the predictions, where a plugin or a job did. */
  digest: string | null;
}

const iso = (ms: number) => new Date(ms).toISOString();

/** @internal */
export function attemptInfo({ running, ...attempt }: Attempt): AttemptInfo {
  return { ...attempt, time: iso(attempt.time), digest: attempt.scored?.job ?? attempt.scored?.digest ?? null };
}

function infoOf(evaluation: Evaluation): EvaluationInfo {
  const { id, evaluator, plugin, maxCalls, per, significantDigits, holdout, best, closesAt } = evaluation;
  const closedAt = isClosed(evaluation) ? (evaluation.closedAt ?? closesAt) : undefined;
  return {
    ...{ id, evaluator, plugin, maxCalls, per, significantDigits, holdout },
    ...(best && { best }),
    ...(closesAt !== undefined && { closesAt: iso(closesAt) }),
    ...(closedAt !== undefined && { closedAt: iso(closedAt) }),
  };
}

// A time with no zone would close at another moment on each machine.
const ZONED = z.union([z.iso.datetime({ offset: true }), z.iso.datetime({ offset: true, precision: -1 })]);
const TIME = z
  .union([z.date(), z.int(), ZONED], "must be a Date, or a time with its zone, such as 2030-06-30T23:59:00Z.")
  .transform((time) => new Date(time).getTime())
  .refine(Number.isFinite, "is not a time that a Date can hold.");

const TARGET = optionsOf({ name: anything.optional(), content: anything.optional(), path: text.optional() }).refine(
  ({ path, content }) => (path === undefined) !== (content === undefined),
  "needs a name and content, or else a path.",
);

const OPTIONS = optionsOf({
  id: matching(/^[\w.:-]{1,128}$/, "Use 1 to 128 letters, digits and _ . : -"),
  evaluator: z.string(),
  targets: table(TARGET).refine(
    (targets) => Object.keys(targets).length > 0,
    "is empty. Give name → { name, content }.",
  ),
  inputs: anything.default({}),
  maxCalls: positiveInteger.default(10),
  per: z.enum(["day"]).optional(),
  significantDigits: SIGNIFICANT_DIGITS,
  holdout: HOLDOUT,
  best: BEST,
  closesAt: TIME.optional(),
});

const RESULTS = optionsOf({ runId: optionalText, after: optionalText, limit: wholeNumber(1) });

export class Evaluations {
  readonly #core: Core;
  /** Closes under way, so that two at once score nothing twice. */
  readonly #closing = new Map<string, Promise<void>>();

  /** @internal */
  constructor(core: Core) {
    this.#core = core;
  }

  /** The evaluator checks the targets first. The same definition again changes nothing; any other is `CONFLICT`. */
  async create(options: EvaluationOptions): Promise<EvaluationInfo> {
    const { sealed, store, limits, registry } = this.#core;
    const { per = "ever", ...read } = readOptions(OPTIONS, options, "evaluations.create()");
    requireJson(read.inputs, "inputs", limits);
    const evaluator = registry.resolve(read.evaluator);

    const targets: Record<string, { name: string; content: StagedContent }> = Object.create(null);
    try {
      for (const [key, target] of Object.entries(read.targets)) {
        const { path, name = path && basename(path), content = readUserFile(path as string) } = target;
        const fields = readArtifactFields({ name }, limits);
        if (typeof fields === "string") throw new GloveboxError("INVALID_INPUT", `In the target ${key}, ${fields}`);
        targets[key] = { name: fields.name, content: await stage(this.#core, content, `The content of ${key}`) };
      }
      const evaluation = await defineEvaluation(sealed, { ...read, per, evaluator, targets, artifacts: {} });
      const paths = Object.values(read.targets).flatMap(({ path }) => (path && statSync(path).isFile() ? [path] : []));
      if (paths.length > 0) await store.closeFiles(paths.map((path) => realpathSync(path)));
      return infoOf(evaluation);
    } finally {
      await Promise.all(Object.values(targets).map(({ content }) => content.discard()));
    }
  }

  /** The application's own, oldest first. Those of a contract are in its run's report. */
  async list(options: NoOptions = {}): Promise<EvaluationInfo[]> {
    readOptions(NO_OPTIONS, options, "evaluations.list()");
    return this.#core.store.evaluations.list().map(infoOf);
  }

  async show(id: string, options: NoOptions = {}): Promise<EvaluationDetail> {
    readOptions(NO_OPTIONS, options, "evaluations.show()");
    const { store } = this.#core;
    const evaluation = store.evaluations.get({ id });
    const [, capability] = await keptCode(store, evaluation);
    return {
      ...infoOf(evaluation),
      ranking: rankingsOf(evaluation, capability)[0],
      ...evaluation.split,
      artifactInputs: Object.keys(capability.artifactInputs),
      attempts: store.attempts.count(evaluation),
      maxBits: mostBits(capability, evaluation),
    };
  }

  /** Every attempt, oldest first, or `limit` of them `after` one. Give `runId` for an evaluation of a contract. */
  async results(id: string, options: { runId?: string; after?: string; limit?: number } = {}): Promise<AttemptInfo[]> {
    const { runId, ...range } = readOptions(RESULTS, options, "evaluations.results()");
    return listAttempts(this.#core.store.attempts.each({ id, runId }, range), attemptInfo, this.#core.limits);
  }

  /** Each user's counted attempt, best first. Past `closesAt`, it closes the evaluation first. */
  async leaderboard(id: string, options: NoOptions = {}): Promise<LeaderboardEntry[]> {
    readOptions(NO_OPTIONS, options, "evaluations.leaderboard()");
    const { store } = this.#core;
    const evaluation = store.evaluations.get({ id });
    const [, capability] = await keptCode(store, evaluation);
    const isFinal = isClosed(store.evaluations.get({ id }));
    if (isFinal) await this.#close(id);
    return leaderboard(store, evaluation, rankingsOf(evaluation, capability), isFinal, this.#core.limits);
  }

  /** Ends attempts for good, scores each counted one on the held-back rows, and gives the final leaderboard. */
  async close(id: string, options: NoOptions = {}): Promise<LeaderboardEntry[]> {
    readOptions(NO_OPTIONS, options, "evaluations.close()");
    await this.#close(id);
    return this.leaderboard(id);
  }

  #close(id: string): Promise<void> {
    const { sealed, registry } = this.#core;
    const closing =
      this.#closing.get(id) ??
      closeEvaluation(sealed, { id }, (name) => registry.resolve(name)).finally(() => this.#closing.delete(id));
    this.#closing.set(id, closing);
    return closing;
  }
}
