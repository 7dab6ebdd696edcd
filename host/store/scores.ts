// The verdicts on a file of samples, so that a score which was interrupted can go on.
import type { Database } from "./database.ts";
import type { Part } from "./part.ts";

const SCHEMA = `
  CREATE TABLE IF NOT EXISTS scores (
    id INTEGER PRIMARY KEY AUTOINCREMENT, time INTEGER NOT NULL, user_id TEXT NOT NULL, tasks_hash TEXT NOT NULL,
    attempt INTEGER NOT NULL, resume_key TEXT
  ) STRICT;
  CREATE INDEX IF NOT EXISTS scores_by_tasks ON scores (tasks_hash, user_id);
  CREATE TABLE IF NOT EXISTS verdicts (
    score INTEGER NOT NULL REFERENCES scores (id) ON DELETE CASCADE, sample INTEGER NOT NULL, result TEXT NOT NULL,
    PRIMARY KEY (score, sample)
  ) STRICT, WITHOUT ROWID;`;

const PAGE = 1000;

export interface StoredScore {
  id: number;
  /** Its number among this user's scores on these tasks. */
  attempt: number;
}

export class Scores implements Part {
  readonly #db: Database;

  constructor(db: Database) {
    db.exec(SCHEMA);
    this.#db = db;
  }

  /** The unfinished score that has this key, or else a new one. */
  begin(userId: string, tasksHash: string, resumeKey: string): StoredScore {
    const same = "FROM scores WHERE tasks_hash = ? AND user_id = ?";
    const found = this.#db.get<StoredScore>(
      `SELECT id, attempt ${same} AND resume_key = ?`,
      tasksHash,
      userId,
      resumeKey,
    );
    const insert = `INSERT INTO scores VALUES (NULL, ?, ?, ?, (SELECT count(*) + 1 ${same}), ?) RETURNING id, attempt`;
    const values = [Date.now(), userId, tasksHash, tasksHash, userId, resumeKey];
    return found ?? (this.#db.get<StoredScore>(insert, ...values) as StoredScore);
  }

  add(id: number, verdicts: [sample: number, result: string][]): void {
    // Two processes may be at the same score. The first verdict stands.
    const sql = "INSERT OR IGNORE INTO verdicts SELECT ?, value ->> 0, value ->> 1 FROM json_each(?)";
    this.#db.run(sql, id, JSON.stringify(verdicts));
  }

  /** Gives each sample's result, if it has one. It is quick where they are asked for in order. */
  reader(id: number): (sample: number) => string | undefined {
    const sql = "SELECT sample, result FROM verdicts WHERE score = ? AND sample >= ? AND sample < ?";
    let page = { start: -1, results: new Map<number, string>() };
    return (sample) => {
      const start = sample - (sample % PAGE);
      if (page.start !== start) {
        const rows = this.#db.all<{ sample: number; result: string }>(sql, id, start, start + PAGE);
        page = { start, results: new Map(rows.map((row) => [row.sample, row.result])) };
      }
      return page.results.get(sample);
    };
  }

  /** The same files are then scored afresh, since what Python has installed may have changed. */
  finish(id: number): void {
    this.#db.run("UPDATE scores SET resume_key = NULL WHERE id = ?", id);
  }

  forget(userId: string): void {
    this.#db.run("DELETE FROM scores WHERE user_id = ?", userId);
  }

  /** The scores' own rows stay, so that attempts keep their numbers. */
  prune(before: number): void {
    this.#db.run("DELETE FROM verdicts WHERE score IN (SELECT id FROM scores WHERE time < ?)", before);
  }
}
