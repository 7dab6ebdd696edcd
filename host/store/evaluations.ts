import { GloveboxError } from "../../src/errors.ts";
import type { ArtifactRecord, Producer } from "../../src/values/artifact.ts";
import type { JsonObject } from "../../src/values/json.ts";
import type { Scope } from "../../src/values/scope.ts";
import type { Artifacts } from "./artifacts.ts";
import type { Content } from "./content.ts";
import type { Database } from "./database.ts";
import type { Events, SealedTable } from "./events.ts";
import { Inspect } from "./inspect.ts";
import { type Part, randomId } from "./part.ts";
import type { ContentRef } from "./staging.ts";

const SCHEMA = `
  CREATE TABLE IF NOT EXISTS evaluations (
    seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, run_id TEXT NOT NULL, record TEXT NOT NULL
  ) STRICT;
  CREATE INDEX IF NOT EXISTS evaluations_by_run ON evaluations (run_id);
  CREATE TABLE IF NOT EXISTS attempts (
    seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, evaluation TEXT NOT NULL,
    user_id TEXT NOT NULL, run_id TEXT NOT NULL, time INTEGER NOT NULL, record TEXT NOT NULL, detail TEXT
  ) STRICT;
  CREATE INDEX IF NOT EXISTS attempts_by_budget ON attempts (evaluation, user_id, run_id, time);`;

const DAY_MS = 86_400_000;

export interface EvaluationKey {
  id: string;
  /** The run whose contract defines it. Absent or empty for one that the application made. */
  runId?: string;
}

export interface EvaluationDefinition {
  /** The capability that scores. */
  evaluator: string;
  plugin: Producer;
  /** The evaluator's code: staged, or already stored. */
  bundle: ContentRef;
  /** Name → id of a private artifact. */
  targets: Record<string, string>;
  inputs: JsonObject;
  /** The operator's `custom` settings for the evaluator. */
  config: JsonObject;
  /** Name → id of an artifact that the caller cannot choose. */
  artifacts: Record<string, string>;
  maxCalls: number;
  per: "ever" | "day";
  significantDigits: number;
}

export interface Evaluation extends EvaluationKey, EvaluationDefinition {
  fingerprint: string;
  createdAt: number;
}

export interface AttemptOutcome {
  metrics?: Record<string, number>;
  diagnostics?: Record<string, number>;
  /** `code` is one that the evaluator declares, or `null` for any other failure. */
  failure?: { code: string | null };
  /** The `evaluation_result` artifact. */
  artifactId?: string;
}

export interface Attempt extends AttemptOutcome {
  id: string;
  evaluationId: string;
  userId?: string;
  runId?: string;
  time: number;
  /** The plugin that was scored, with its digest, where one made the predictions. */
  scored: Producer | null;
  /** `unfinished` is still under way, or its process died. It counts against the budget either way. */
  status: "unfinished" | "succeeded" | "failed";
  metrics: Record<string, number>;
  diagnostics: Record<string, number>;
}

/** Immutable evaluations, and the attempts that spend their budgets. */
export class Evaluations implements Part {
  readonly #db: Database;
  readonly #content: Content;
  readonly #artifacts: Artifacts;
  readonly #definitions: SealedTable;
  readonly #attempts: SealedTable;

  constructor(db: Database, content: Content, artifacts: Artifacts, events: Events) {
    db.exec(SCHEMA);
    this.#db = db;
    this.#content = content;
    this.#artifacts = artifacts;
    this.#definitions = events.sealedTable("evaluations");
    this.#attempts = events.sealedTable("attempts");
  }

  /** `define` runs only if the id is new, and in the same transaction: add the targets there. */
  create(key: EvaluationKey, fingerprint: string, define: () => EvaluationDefinition): Evaluation {
    const { id, runId = "" } = key;
    return this.#db.transaction(() => {
      const existing = this.find(key);
      if (existing?.fingerprint === fingerprint) return existing;
      if (existing) {
        throw new GloveboxError(
          "CONFLICT",
          `The evaluation ${id} already exists with another definition, and an evaluation never changes. Use a new id.`,
        );
      }
      const definition = define();
      const bundle = this.#content.keep(definition.bundle, `evaluations/${rowId(key)}`);
      const evaluation = { ...definition, id, ...(runId && { runId }), bundle, fingerprint, createdAt: Date.now() };
      const { targets, artifacts } = this.sealedInputs(evaluation);
      for (const [name, target] of Object.entries(targets)) {
        if (target.visibility === "evaluator_private") continue;
        throw new GloveboxError("INVALID_INPUT", `The target ${name} is not private. Store it as evaluator_private.`);
      }
      for (const used of [...Object.values(targets), ...Object.values(artifacts)]) this.#artifacts.pin(used.id);

      this.#db.run("INSERT INTO evaluations VALUES (NULL, ?, ?, ?)", rowId(key), runId, JSON.stringify(evaluation));
      const { evaluator, plugin, maxCalls, per } = evaluation;
      const data = { id, evaluator, digest: plugin.digest, maxCalls, per };
      this.#definitions.seal(rowId(key), { type: "evaluation.created", runId, pluginId: plugin.plugin, data });
      return evaluation;
    });
  }

  find(key: EvaluationKey): Evaluation | undefined {
    return this.#records<Evaluation>("evaluations WHERE id = ?", rowId(key))[0];
  }

  /** Those of one run, or the application's own. */
  list(runId = ""): Evaluation[] {
    return this.#records("evaluations WHERE run_id = ?", runId);
  }

  /** The records of an evaluation's targets and fixed artifacts, for its evaluator alone. */
  sealedInputs(evaluation: Evaluation): Record<"targets" | "artifacts", Record<string, ArtifactRecord>> {
    const inspect = new Inspect(this.#db);
    const resolve = (ids: Record<string, string>) =>
      Object.fromEntries(
        Object.entries(ids).map(([name, id]) => {
          const { userId, sessionId, runId, createdAt, ...record } = inspect.artifact(id, { includePrivate: true });
          return [name, record];
        }),
      );
    return { targets: resolve(evaluation.targets), artifacts: resolve(evaluation.artifacts) };
  }

  /** For the scope's run, or for its user over all their sessions. */
  callsLeft(evaluation: Evaluation, { userId, runId }: Scope, now = Date.now()): number {
    const since = evaluation.per === "day" ? now - (now % DAY_MS) : 0;
    const sql =
      "SELECT count(*) AS spent FROM attempts WHERE evaluation = ? AND user_id = ? AND run_id = ? AND time >= ?";
    const row = this.#db.get<{ spent: number }>(sql, rowId(evaluation), userId, runId, since);
    return Math.max(0, evaluation.maxCalls - (row?.spent ?? 0));
  }

  /** Spends one call, durably. Do it before the evaluator starts, and outside any transaction that could roll back. */
  reserve(evaluation: Evaluation, scope: Scope, scored: Producer | null): Attempt {
    const { userId, runId } = scope;
    return this.#db.transaction(() => {
      const time = Date.now();
      if (this.callsLeft(evaluation, scope, time) === 0) throw budgetSpent(evaluation, scope);
      const attempt: Attempt = {
        id: randomId(),
        evaluationId: evaluation.id,
        ...(userId && { userId }),
        ...(runId && { runId }),
        time,
        scored,
        status: "unfinished",
        metrics: {},
        diagnostics: {},
      };
      const values = [attempt.id, rowId(evaluation), userId, runId, time, JSON.stringify(attempt)];
      this.#db.run("INSERT INTO attempts VALUES (NULL, ?, ?, ?, ?, ?, ?, NULL)", ...values);
      this.#seal("evaluation.started", attempt);
      return attempt;
    });
  }

  /** `detail` is for the operator, and comes back only from `inspect.attemptDetail`. */
  finish({ id }: Attempt, { detail, ...outcome }: AttemptOutcome & { detail?: string }): Attempt {
    return this.#db.transaction(() => {
      const [begun] = this.#records<Attempt>("attempts WHERE id = ?", id);
      if (!begun)
        throw new GloveboxError("NOT_FOUND", "The attempt was erased, with its user or run, before it ended.");
      if (begun.status !== "unfinished") throw new GloveboxError("CONFLICT", "The attempt already has its result.");
      const { metrics = {}, diagnostics = {}, failure } = outcome;
      const attempt: Attempt = { ...begun, ...outcome, metrics, diagnostics, status: failure ? "failed" : "succeeded" };
      const text = detail?.replaceAll("\0", "\\0") ?? null;
      this.#db.run("UPDATE attempts SET record = ?, detail = ? WHERE id = ?", JSON.stringify(attempt), text, id);
      this.#seal("evaluation.finished", attempt);
      return attempt;
    });
  }

  /** Every attempt, oldest first. */
  results(key: EvaluationKey): Attempt[] {
    if (!this.find(key)) throw new GloveboxError("NOT_FOUND", `There is no evaluation ${key.id}. Check its id.`);
    return this.#records("attempts WHERE evaluation = ?", rowId(key));
  }

  forget(userId: string): void {
    this.#db.run("DELETE FROM attempts WHERE user_id = ?", userId);
  }

  eraseRun(runId: string): void {
    this.#db.run("DELETE FROM attempts WHERE run_id = ?", runId);
    for (const evaluation of this.list(runId)) this.#content.release(`evaluations/${rowId(evaluation)}`);
    this.#db.run("DELETE FROM evaluations WHERE run_id = ?", runId);
  }

  #records<T>(from: string, value: string): T[] {
    const rows = this.#db.all<{ record: string }>(`SELECT record FROM ${from} ORDER BY seq`, value);
    return rows.map((row) => JSON.parse(row.record));
  }

  #seal(type: string, { id, evaluationId, userId, runId, scored, status, metrics }: Attempt): void {
    const data = { id, evaluationId, digest: scored?.digest ?? null, status, metrics };
    this.#attempts.seal(id, { type, userId, runId, pluginId: scored?.plugin, data });
  }
}

function rowId({ id, runId = "" }: EvaluationKey): string {
  return JSON.stringify([runId, id]);
}

function budgetSpent({ id, maxCalls, per }: Evaluation, scope: Scope): GloveboxError {
  const allowed = `${maxCalls} ${maxCalls === 1 ? "call" : "calls"}${per === "day" ? " a day" : ""}`;
  const mend = per === "day" ? "Try again after midnight UTC." : "More calls need a new evaluation.";
  return new GloveboxError(
    "BUDGET_EXCEEDED",
    `The evaluation ${id} allows ${allowed}, and this ${scope.runId ? "run" : "user"} has none left. ${mend}`,
  );
}
