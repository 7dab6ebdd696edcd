import type { ScoreBasis } from "../../src/values/holdout.ts";
import type { Database } from "./database.ts";

const SCHEMA = `
  CREATE TABLE IF NOT EXISTS run_state (
    run_id TEXT PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE, standing TEXT, request TEXT
  ) STRICT;
  CREATE TABLE IF NOT EXISTS step_state (
    run_id TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE, id TEXT NOT NULL, record TEXT NOT NULL,
    PRIMARY KEY (run_id, id)
  ) STRICT;`;

/** The attempt that counts for an evaluation. */
export interface Counted {
  evaluationId: string;
  step: string;
  /** The final score once there is one, and until then the feedback. */
  metrics: Record<string, number>;
  /** Absent where the evaluator scored all rows, and did not count them. */
  basis?: ScoreBasis;
}

/** Where a run stands. */
export interface Standing {
  metrics: Record<string, number>;
  usage: Record<string, number>;
  counted: Counted[];
}

export type RunRequest = "pause" | "cancel";

/** A run's working state: its standing while it is driven, requests to its driver, and its unfinished steps. */
export class RunState {
  readonly #db: Database;

  constructor(db: Database) {
    db.exec(SCHEMA);
    this.#db = db;
  }

  standing(runId: string): Standing | undefined {
    const row = this.#db.get<{ standing: string | null }>("SELECT standing FROM run_state WHERE run_id = ?", runId);
    return row?.standing ? JSON.parse(row.standing) : undefined;
  }

  setStanding(runId: string, standing: Standing): void {
    const sql = "INSERT INTO run_state VALUES (?, ?, NULL) ON CONFLICT DO UPDATE SET standing = excluded.standing";
    this.#db.run(sql, runId, JSON.stringify(standing));
  }

  request(runId: string): RunRequest | undefined {
    const row = this.#db.get<{ request: RunRequest | null }>("SELECT request FROM run_state WHERE run_id = ?", runId);
    return row?.request ?? undefined;
  }

  /** A pause never takes the place of a cancel. */
  ask(runId: string, request: RunRequest): void {
    const sql = `INSERT INTO run_state VALUES (?, NULL, ?)
      ON CONFLICT DO UPDATE SET request = excluded.request WHERE request IS NOT 'cancel'`;
    this.#db.run(sql, runId, request);
  }

  /** By step id. `State` is the type that was given to `setStep`. */
  steps<State>(runId: string): Map<string, State> {
    const sql = "SELECT id, record FROM step_state WHERE run_id = ?";
    const rows = this.#db.all<{ id: string; record: string }>(sql, runId);
    return new Map(rows.map(({ id, record }) => [id, JSON.parse(record)]));
  }

  /** `undefined` removes it. */
  setStep(runId: string, id: string, state: object | undefined): void {
    if (state) this.#db.run("REPLACE INTO step_state VALUES (?, ?, ?)", runId, id, JSON.stringify(state));
    else this.#db.run("DELETE FROM step_state WHERE run_id = ? AND id = ?", runId, id);
  }

  /** For a change of status, which seals the standing and answers any request. */
  reset(runId: string, hasEnded: boolean): void {
    this.#db.run("DELETE FROM run_state WHERE run_id = ?", runId);
    if (hasEnded) this.#db.run("DELETE FROM step_state WHERE run_id = ?", runId);
  }
}
