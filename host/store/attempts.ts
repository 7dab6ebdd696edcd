import { type ErrorInfo, GloveboxError } from "../../src/errors.ts";
import type { Best } from "../../src/formats/contract.ts";
import type { ArtifactRecord, Producer } from "../../src/values/artifact.ts";
import type { Scope } from "../../src/values/scope.ts";
import type { Artifacts } from "./artifacts.ts";
import type { Database } from "./database.ts";
import { type Evaluation, type EvaluationKey, type Evaluations, isClosed, rowId } from "./evaluations.ts";
import type { Events, SealedTable } from "./events.ts";
import { everyItem, type PageQuery, readPage } from "./paging.ts";
import { type Part, randomId } from "./part.ts";
import type { Presence } from "./presence.ts";
import { atOnce, inTurns, type Steps } from "./turns.ts";

const UNFINISHED = "record ->> 'status' = 'unfinished'";

const SCHEMA = `
  CREATE TABLE IF NOT EXISTS attempts (
    seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, evaluation TEXT NOT NULL,
    user_id TEXT NOT NULL, run_id TEXT NOT NULL, time INTEGER NOT NULL, record TEXT NOT NULL, detail TEXT
  ) STRICT;
  CREATE INDEX IF NOT EXISTS attempts_by_budget ON attempts (evaluation, user_id, run_id, time);
  CREATE INDEX IF NOT EXISTS attempts_in_order ON attempts (evaluation);
  CREATE INDEX IF NOT EXISTS attempts_unfinished ON attempts (evaluation) WHERE ${UNFINISHED};
  CREATE INDEX IF NOT EXISTS attempts_by_user ON attempts (user_id);
  CREATE INDEX IF NOT EXISTS attempts_by_run ON attempts (run_id);`;

const DAY_MS = 86_400_000;
/** After its deadline, an attempt has this long to store its result before a close stops waiting for it. */
const STORING_MS = 60_000;

type Metrics = Record<string, number>;

/** An artifact that was handed in, and the files that it was made from, such as a job's script. */
export interface Submitted extends Pick<ArtifactRecord, "id" | "name" | "sha256"> {
  madeFrom: Pick<ArtifactRecord, "name" | "sha256">[];
}

export interface AttemptOutcome {
  metrics?: Metrics;
  /** With `rows` and `rows_held_back`, where the evaluator uses `select`. */
  diagnostics?: Metrics;
  /** `code` is one that the evaluator declares, or `null` for any other failure. */
  failure?: { code: string | null };
  /** The `evaluation_result` artifact. */
  artifactId?: string;
}

/** What the close found on the held-back rows. */
export interface FinalScore {
  metrics: Metrics;
  diagnostics: Metrics;
  error?: ErrorInfo | undefined;
}

export interface Attempt extends AttemptOutcome {
  id: string;
  evaluationId: string;
  userId?: string;
  runId?: string;
  time: number;
  /** What made the predictions, where a plugin or a job did. */
  scored: Producer | null;
  /** By the names of the evaluator's artifact inputs. */
  submitted?: Record<string, Submitted>;
  /** `unfinished` is still under way, or its process died. It counts against the budget either way. */
  status: "unfinished" | "succeeded" | "failed";
  metrics: Metrics;
  diagnostics: Metrics;
  /** Only on an attempt that counts, after the close. */
  final?: FinalScore;
  /** While it is unfinished: the process that makes it, and by when it must end. */
  running?: { process: string; deadline: number } | undefined;
}

export interface AttemptRange {
  /** The id of an attempt. Only later ones are given. */
  after?: string;
  /** Default: all. */
  limit?: number;
}

/** Whoever has a budget of attempts: a user, or a run. */
interface Entrant {
  attempt: Attempt;
  number: number;
  made: number;
}

interface Row {
  seq: number;
  record: string;
}

const WITHOUT_DETAILS = "(SELECT seq, evaluation, record FROM attempts)";

/** Of attempts in order: the best, and the earlier of two equals. With no `best`, or none that has its metric, the last. */
export function countedAttempt<Each extends { metrics: Metrics }>(attempts: Each[], best?: Best): Each | undefined {
  if (!best || !attempts.some(({ metrics }) => Object.hasOwn(metrics, best.metric))) return attempts.at(-1);
  const { metric, goal } = best;
  const merit = ({ metrics }: Each) =>
    Object.hasOwn(metrics, metric) ? (metrics[metric] as number) * (goal === "max" ? 1 : -1) : -Infinity;
  return attempts.reduce((kept, next) => (kept && merit(next) > merit(kept) ? next : kept), attempts[0]);
}

/** The attempts that spend evaluations' budgets. */
export class Attempts implements Part {
  readonly #db: Database;
  readonly #evaluations: Evaluations;
  readonly #artifacts: Artifacts;
  readonly #presence: Presence;
  readonly #sealed: SealedTable;

  constructor(db: Database, evaluations: Evaluations, artifacts: Artifacts, events: Events, presence: Presence) {
    db.exec(SCHEMA);
    this.#db = db;
    this.#evaluations = evaluations;
    this.#artifacts = artifacts;
    this.#presence = presence;
    this.#sealed = events.sealedTable("attempts");
  }

  /** For the scope's run, or for its user over all their sessions. */
  callsLeft(evaluation: Evaluation, { userId, runId }: Scope, now = Date.now()): number {
    const since = evaluation.per === "day" ? now - (now % DAY_MS) : 0;
    const sql =
      "SELECT count(*) AS spent FROM attempts WHERE evaluation = ? AND user_id = ? AND run_id = ? AND time >= ?";
    const row = this.#db.get<{ spent: number }>(sql, rowId(evaluation), userId, runId, since);
    return Math.max(0, evaluation.maxCalls - (row?.spent ?? 0));
  }

  /** Throws unless the scope may make an attempt now, beside so many that it has waiting. */
  requireRoom(key: EvaluationKey, scope: Scope, waiting = 0, now = Date.now()): void {
    const evaluation = this.#evaluations.get(key);
    const { id, maxCalls, per } = evaluation;
    if (isClosed(evaluation, now)) {
      throw new GloveboxError("CONFLICT", `The evaluation ${id} is closed, and takes no more attempts.`);
    }
    if (this.callsLeft(evaluation, scope, now) > waiting) return;
    const allowed = `${maxCalls} ${maxCalls === 1 ? "call" : "calls"}${per === "day" ? " a day" : ""}`;
    const fix = per === "day" ? "Try again after midnight UTC." : "More calls need a new evaluation.";
    throw new GloveboxError(
      "BUDGET_EXCEEDED",
      `The evaluation ${id} allows ${allowed}, and this ${scope.runId ? "run" : "user"} has none left. ${fix}`,
    );
  }

  /** Spends one call, durably. Do it before the evaluator starts, and outside any transaction that could roll back. */
  reserve(evaluation: Evaluation, scope: Scope, what: Pick<Attempt, "scored" | "submitted">, timeoutMs = 0): Attempt {
    const { userId, runId } = scope;
    return this.#db.transaction(() => {
      const time = Date.now();
      this.requireRoom(evaluation, scope, 0, time);
      const attempt: Attempt = {
        id: randomId(),
        evaluationId: evaluation.id,
        ...(userId && { userId }),
        ...(runId && { runId }),
        time,
        ...what,
        status: "unfinished",
        metrics: {},
        diagnostics: {},
        running: { process: this.#presence.id, deadline: time + timeoutMs },
      };
      const values = [attempt.id, rowId(evaluation), userId, runId, time, JSON.stringify(attempt)];
      this.#db.run("INSERT INTO attempts VALUES (NULL, ?, ?, ?, ?, ?, ?, NULL)", ...values);
      // The close may have to score them, however long after.
      const kept = evaluation.holdout > 0 ? Object.values(what.submitted ?? {}) : [];
      for (const { id } of kept) this.#artifacts.pin(id, `attempts/${attempt.id}`);
      this.#seal("evaluation.started", attempt);
      return attempt;
    });
  }

  /** `detail` is for the operator, and comes back only from `inspect.attemptDetail`. */
  finish({ id }: Attempt, { detail, ...outcome }: AttemptOutcome & { detail?: string }): Attempt {
    return this.#db.transaction(() => {
      const found = this.find(id);
      if (!found)
        throw new GloveboxError("NOT_FOUND", "The attempt was erased, with its user or run, before it ended.");
      if (found.status !== "unfinished") throw new GloveboxError("CONFLICT", "The attempt already has its result.");
      const { running, ...begun } = found;
      const { metrics = {}, diagnostics = {}, failure } = outcome;
      const status = failure ? "failed" : "succeeded";
      return this.#update("evaluation.finished", { ...begun, ...outcome, metrics, diagnostics, status }, detail);
    });
  }

  /** The first final score of an attempt stands. One that was erased meanwhile gets none. */
  setFinal(id: string, final: FinalScore, detail?: string): void {
    this.#db.transaction(() => {
      const attempt = this.find(id);
      if (attempt && !attempt.final) this.#update("evaluation.scored", { ...attempt, final }, detail);
    });
  }

  /** Whether it is unfinished, and may still get its result. */
  isUnderWay({ running }: Attempt): boolean {
    return !!running && Date.now() < running.deadline + STORING_MS && this.#presence.isAlive(running.process);
  }

  find(id: string): Attempt | undefined {
    const row = this.#db.get<Row>("SELECT record FROM attempts WHERE id = ?", id);
    return row && JSON.parse(row.record);
  }

  /** Oldest first. */
  list(key: EvaluationKey): Attempt[] {
    return [...this.each(key)];
  }

  /** As `list`, read a page at a time. `after` is the id of an attempt. */
  *each(key: EvaluationKey, { after, limit = Number.POSITIVE_INFINITY }: AttemptRange = {}): Generator<Attempt> {
    const start = after === undefined ? { seq: 0 } : this.#db.get<Row>("SELECT seq FROM attempts WHERE id = ?", after);
    if (!start) throw new GloveboxError("NOT_FOUND", "after names no attempt. Give the id of the last that you have.");
    const filters = { "evaluation = ?": rowId(this.#evaluations.get(key)) };
    const read = ({ cursor = start.seq }: PageQuery) =>
      readPage(this.#db, WITHOUT_DETAILS, filters, { cursor }, (row: Row) => row.record);
    let left = limit;
    for (const record of everyItem(read)) {
      yield JSON.parse(record);
      if (--left === 0) return;
    }
  }

  count(key: EvaluationKey): number {
    return this.#db.get<{ n: number }>("SELECT count(*) AS n FROM attempts WHERE evaluation = ?", rowId(key))?.n ?? 0;
  }

  unfinished(key: EvaluationKey): Attempt[] {
    const sql = `SELECT record FROM attempts INDEXED BY attempts_unfinished WHERE evaluation = ? AND ${UNFINISHED}`;
    return this.#db.all<Row>(sql, rowId(key)).map(({ record }) => JSON.parse(record));
  }

  /** For each user who has a score: the attempt that counts, its number among theirs, and how many they made. */
  counted(evaluation: Evaluation): Promise<Entrant[]> {
    return inTurns(this.#counted(evaluation));
  }

  *#counted(evaluation: Evaluation): Steps<Entrant[]> {
    const entrants = new Map<string, Partial<Entrant> & { made: number }>();
    for (const attempt of this.each(evaluation)) {
      const key = JSON.stringify([attempt.userId, attempt.runId]);
      const entrant = entrants.get(key) ?? { made: 0 };
      entrants.set(key, entrant);
      entrant.made++;
      const rivals = entrant.attempt ? [entrant.attempt, attempt] : [attempt];
      if (attempt.status === "succeeded" && countedAttempt(rivals, evaluation.best) === attempt) {
        Object.assign(entrant, { attempt, number: entrant.made });
      }
      yield;
    }
    return [...entrants.values()].filter((entrant): entrant is Entrant => entrant.attempt !== undefined);
  }

  forget(userId: string): void {
    this.#db.run("DELETE FROM attempts WHERE user_id = ?", userId);
  }

  eraseRun(runId: string): void {
    this.#db.run("DELETE FROM attempts WHERE run_id = ?", runId);
  }

  /** Lets go of the submissions that no close will score. It must come before the artifacts' own pruning. */
  prune(): void {
    for (const evaluation of this.#evaluations.list().filter(({ holdout }) => holdout > 0)) {
      const needed = new Set(
        atOnce(this.#counted(evaluation)).flatMap(({ attempt }) => (attempt.final ? [] : [attempt.id])),
      );
      for (const attempt of this.list(evaluation)) {
        if (!needed.has(attempt.id) && !this.isUnderWay(attempt)) this.#artifacts.unpin(`attempts/${attempt.id}`);
      }
    }
  }

  #update(type: string, attempt: Attempt, detail: string | undefined): Attempt {
    const sql = `UPDATE attempts SET record = ?1, detail = coalesce(detail || char(10) || ?2, detail, ?2) WHERE id = ?3`;
    this.#db.run(sql, JSON.stringify(attempt), detail?.replaceAll("\0", "\\0") ?? null, attempt.id);
    this.#seal(type, attempt);
    return attempt;
  }

  #seal(type: string, { id, evaluationId, userId, runId, scored, status, metrics, final }: Attempt): void {
    const digest = scored?.job ?? scored?.digest ?? null;
    const data = { id, evaluationId, digest, status, metrics, ...(final && { final: final.metrics }) };
    this.#sealed.seal(id, { type, userId, runId, pluginId: scored?.plugin, data });
  }
}
