import { GloveboxError } from "../../src/errors.ts";
import type { Best } from "../../src/formats/contract.ts";
import { quote } from "../../src/formats/wording.ts";
import type { Producer } from "../../src/values/artifact.ts";
import type { JsonObject } from "../../src/values/json.ts";
import type { Artifacts } from "./artifacts.ts";
import type { Content } from "./content.ts";
import type { Database } from "./database.ts";
import type { Events, SealedTable } from "./events.ts";
import { Inspect } from "./inspect.ts";
import type { Part } from "./part.ts";
import type { ContentRef } from "./staging.ts";

const SCHEMA = `
  CREATE TABLE IF NOT EXISTS evaluations (
    seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, run_id TEXT NOT NULL, record TEXT NOT NULL
  ) STRICT;
  CREATE INDEX IF NOT EXISTS evaluations_by_run ON evaluations (run_id);`;

export interface EvaluationKey {
  id: string;
  /** The run whose contract defines it. Absent or empty for one that the application made. */
  runId?: string;
}

export interface EvaluationRules {
  maxCalls: number;
  per: "ever" | "day";
  significantDigits: number;
  /** The share of rows that only the close scores. */
  holdout: number;
  /** Which of a user's attempts counts. Absent: the last that has a score. */
  best?: Best | undefined;
  /** In milliseconds since 1970. */
  closesAt?: number | undefined;
}

export interface EvaluationDefinition extends EvaluationRules {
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
  /** What leaving `holdout` out meant when it was made, and so means when it is created again. */
  defaultHoldout: number;
  lowerIsBetter: string[];
  /** As `checkTargets` counted them. */
  split?: { rows: number; rowsHeldBack: number } | undefined;
  /** Those that its code had. Absent: what that code's manifest asks for. */
  limits?: { timeoutMs: number; memoryMb: number };
  /** Whether a flag or a `plugins` entry let its code run with no jail. */
  unjailed: boolean;
  /** The number of the latest revocation when it was made. Format 1 did not record it. */
  trustedAsOf?: number;
}

export interface Evaluation extends EvaluationKey, EvaluationDefinition {
  fingerprint: string;
  createdAt: number;
  closedAt?: number;
}

export function isClosed({ closedAt, closesAt }: Evaluation, now = Date.now()): boolean {
  return closedAt !== undefined || (closesAt !== undefined && now >= closesAt);
}

export function rowId({ id, runId = "" }: EvaluationKey): string {
  return JSON.stringify([runId, id]);
}

/** Evaluations. Nothing about one ever changes, but that it is closed. */
export class Evaluations implements Part {
  readonly #db: Database;
  readonly #content: Content;
  readonly #artifacts: Artifacts;
  readonly #sealed: SealedTable;

  constructor(db: Database, content: Content, artifacts: Artifacts, events: Events) {
    db.exec(SCHEMA);
    this.#db = db;
    this.#content = content;
    this.#artifacts = artifacts;
    this.#sealed = events.sealedTable("evaluations");
  }

  /** `define` runs only if the id is new, and in the same transaction: add the targets there. */
  create(key: EvaluationKey, fingerprint: string, define: () => EvaluationDefinition): Evaluation {
    const { id, runId = "" } = key;
    return this.#db.transaction(() => {
      const existing = this.findSame(key, fingerprint);
      if (existing) return existing;
      const definition = define();
      const bundle = this.#content.keep(definition.bundle, `evaluations/${rowId(key)}`);
      const evaluation = { ...definition, id, ...(runId && { runId }), bundle, fingerprint, createdAt: Date.now() };
      for (const [name, target] of Object.entries(evaluation.targets)) {
        if (new Inspect(this.#db).artifact(target, { includePrivate: true }).visibility !== "research") continue;
        throw new GloveboxError("INVALID_INPUT", `The target ${name} is not private. Store it as evaluator_private.`);
      }
      for (const used of [...Object.values(evaluation.targets), ...Object.values(evaluation.artifacts)]) {
        this.#artifacts.pin(used, "evaluations");
      }

      this.#db.run("INSERT INTO evaluations VALUES (NULL, ?, ?, ?)", rowId(key), runId, JSON.stringify(evaluation));
      const { evaluator, plugin, maxCalls, per, holdout } = evaluation;
      const data = { id, evaluator, digest: plugin.digest, maxCalls, per, holdout };
      this.#sealed.seal(rowId(key), { type: "evaluation.created", runId, pluginId: plugin.plugin, data });
      return evaluation;
    });
  }

  find(key: EvaluationKey): Evaluation | undefined {
    return this.#records("id = ?", rowId(key))[0];
  }

  get(key: EvaluationKey): Evaluation {
    const evaluation = this.find(key);
    if (evaluation) return evaluation;
    throw new GloveboxError("NOT_FOUND", `There is no evaluation ${quote(key.id)}. Check its id.`);
  }

  /** `find`, which throws `CONFLICT` if the one that it finds has another definition. */
  findSame(key: EvaluationKey, fingerprint: string): Evaluation | undefined {
    const existing = this.find(key);
    if (!existing || existing.fingerprint === fingerprint) return existing;
    throw new GloveboxError(
      "CONFLICT",
      `The evaluation ${key.id} already exists with another definition, and an evaluation never changes. Use a new id.`,
    );
  }

  /** Those of one run, or the application's own. */
  list(runId = ""): Evaluation[] {
    return this.#records("run_id = ?", runId);
  }

  /** From here on no attempt begins. */
  close(key: EvaluationKey): Evaluation {
    return this.#db.transaction(() => {
      const evaluation = this.get(key);
      if (evaluation.closedAt !== undefined) return evaluation;
      const { id, runId, plugin, closesAt = Number.POSITIVE_INFINITY } = evaluation;
      const closed = { ...evaluation, closedAt: Math.min(Date.now(), closesAt) };
      this.#db.run("UPDATE evaluations SET record = ? WHERE id = ?", JSON.stringify(closed), rowId(key));
      this.#sealed.seal(rowId(key), { type: "evaluation.closed", runId, pluginId: plugin.plugin, data: { id } });
      return closed;
    });
  }

  eraseRun(runId: string): void {
    for (const evaluation of this.list(runId)) this.#content.release(`evaluations/${rowId(evaluation)}`);
    this.#db.run("DELETE FROM evaluations WHERE run_id = ?", runId);
  }

  #records(condition: string, value: string): Evaluation[] {
    const sql = `SELECT record FROM evaluations WHERE ${condition} ORDER BY seq`;
    return this.#db.all<{ record: string }>(sql, value).map((row) => JSON.parse(row.record));
  }
}
