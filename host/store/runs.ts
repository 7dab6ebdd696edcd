import { type ErrorInfo, GloveboxError } from "../../src/errors.ts";
import { MiB } from "../../src/limits.ts";
import type { Producer } from "../../src/values/artifact.ts";
import type { JsonObject } from "../../src/values/json.ts";
import type { Content } from "./content.ts";
import type { Database } from "./database.ts";
import type { Events, SealedTable } from "./events.ts";
import { type Page, type PageQuery, readPage } from "./paging.ts";
import { type Part, randomId } from "./part.ts";
import type { Presence } from "./presence.ts";
import { RunState, type Standing } from "./run-state.ts";
import type { ContentRef } from "./staging.ts";
import type { Steps } from "./turns.ts";

const SCHEMA = `
  CREATE TABLE IF NOT EXISTS runs (
    seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, driver TEXT NOT NULL, record TEXT NOT NULL, contract TEXT NOT NULL
  ) STRICT;
  CREATE TABLE IF NOT EXISTS steps (
    seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, run_id TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    position INTEGER NOT NULL, record TEXT NOT NULL
  ) STRICT;
  CREATE INDEX IF NOT EXISTS steps_by_run ON steps (run_id, position);`;

export type RunStatus = "running" | "paused" | "interrupted" | "succeeded" | "rejected" | "failed" | "cancelled";

const ENDED: readonly RunStatus[] = ["succeeded", "rejected", "failed", "cancelled"];

export interface StoredRun extends Standing {
  id: string;
  name: string;
  status: RunStatus;
  plugins: Producer[];
  budget: Record<string, number>;
  error?: ErrorInfo;
  /** Its contract hands no score to any plugin, so no plugin may read one. */
  hidesScores?: boolean;
  startedAt: number;
  endedAt?: number;
}

export type RunChange = Partial<Pick<StoredRun, "status" | "error"> & Standing>;

export type NewRun = Pick<StoredRun, "name" | "plugins"> &
  Partial<Pick<StoredRun, "id" | "budget" | "hidesScores">> & { contract: object };

export interface StoredStep<Result = JsonObject> {
  id: string;
  position: number;
  /** Anything that JSON holds. */
  result: Result;
  /** The private artifacts that it made, which no report shows. */
  hidden?: (ContentRef & { id: string; name: string })[];
}

interface Row {
  seq: number;
  /** The id of the presence that last set it running. */
  driver: string;
  record: string;
}

const WITHOUT_CONTRACTS = "(SELECT seq, id, driver, record FROM runs)";

export class Runs implements Part {
  /** What changes too often to be sealed, and matters only until the run ends. */
  readonly state: RunState;
  readonly #db: Database;
  readonly #content: Content;
  readonly #presence: Presence;
  readonly #runs: SealedTable;
  readonly #steps: SealedTable;

  constructor(db: Database, content: Content, events: Events, presence: Presence) {
    db.exec(SCHEMA);
    this.state = new RunState(db);
    this.#content = content;
    this.#db = db;
    this.#presence = presence;
    this.#runs = events.sealedTable("runs");
    this.#steps = events.sealedTable("steps");
  }

  /** Closing it leaves its run `interrupted`, if that still says `running`, and needs no write. */
  newDriver(): Presence {
    return this.#presence.another();
  }

  /** A new run, `running` for as long as `driver` stays open. */
  create(
    { id = randomId(), name, contract, plugins, budget = {}, hidesScores }: NewRun,
    driver = this.#presence,
  ): StoredRun {
    const standing = { metrics: {}, usage: {}, counted: [] };
    const run: StoredRun = {
      id,
      name,
      status: "running",
      plugins,
      budget,
      ...standing,
      hidesScores,
      startedAt: Date.now(),
    };
    return this.#db.transaction(() => {
      const values = [id, driver.id, JSON.stringify(run), JSON.stringify(contract)];
      if (this.#db.run("INSERT OR IGNORE INTO runs VALUES (NULL, ?, ?, ?, ?)", ...values) === 0) {
        throw new GloveboxError("CONFLICT", `The run ${id} already exists. Use a new id.`);
      }
      const data = { name, plugins: plugins.map((plugin) => ({ ...plugin })) };
      this.#runs.seal(id, { type: "run.started", runId: id, data });
      return run;
    });
  }

  /** Keeps content, such as a bundle, for as long as the run is stored. Call it in a transaction. */
  keep(runId: string, content: ContentRef): ContentRef {
    return this.#content.keep(content, `runs/${runId}`);
  }

  /** Setting `running` hands the run to `driver`, which is a `CONFLICT` while it has a live one. */
  update(id: string, change: RunChange, driver = this.#presence): StoredRun {
    return this.#db.transaction(() => {
      const before = this.get(id);
      if (ENDED.includes(before.status) || (before.status === "running" && change.status === "running")) {
        throw new GloveboxError("CONFLICT", `The run ${id} is already ${before.status}. See: glovebox runs show ${id}`);
      }
      const given = Object.entries(change).filter(([, value]) => value !== undefined);
      // The reason for a pause lasts only as long as the pause.
      const { error, ...rest } = before;
      const isKept = (change.status ?? "paused") === "paused";
      const run: StoredRun = { ...(isKept ? before : rest), ...Object.fromEntries(given) };
      if (ENDED.includes(run.status)) run.endedAt = Date.now();
      this.state.reset(id, run.endedAt !== undefined);
      this.#db.run(
        "UPDATE runs SET record = ?, driver = coalesce(?, driver) WHERE id = ?",
        JSON.stringify(run),
        change.status === "running" ? driver.id : null,
        id,
      );
      const data = { status: run.status, metrics: run.metrics, error: run.error?.code ?? null };
      this.#runs.seal(id, { type: run.endedAt === undefined ? "run.updated" : "run.ended", runId: id, data });
      return run;
    });
  }

  /** Stores a step, in place of an earlier one with its id. `text` is its JSON. */
  *putStepInSteps(runId: string, { id: name, position }: StoredStep<object>, text: string): Steps {
    const id = JSON.stringify([runId, name]);
    const isLarge = text.length > MiB;
    if (!this.#db.get("SELECT 1 FROM runs WHERE id = ?", runId)) throw noSuchRun(runId);
    if (isLarge) yield;
    this.#db.run("REPLACE INTO steps VALUES (NULL, ?, ?, ?, ?)", id, runId, position, text);
    if (isLarge) yield;
    yield* this.#steps.sealInSteps(id, { type: "run.step", runId, data: { id: name, position } });
  }

  get(id: string): StoredRun {
    const run = this.find(id);
    if (!run) throw noSuchRun(id);
    return run;
  }

  /** A placed step has its run's scope, in a store that does not hold the run. */
  find(id: string): StoredRun | undefined {
    const row = this.#db.get<Row>("SELECT seq, driver, record FROM runs WHERE id = ?", id);
    return row && this.#toRun(row);
  }

  contract(id: string): JsonObject {
    const row = this.#db.get<{ contract: string }>("SELECT contract FROM runs WHERE id = ?", id);
    if (!row) throw noSuchRun(id);
    return JSON.parse(row.contract);
  }

  step<Result = JsonObject>(runId: string, id: string): StoredStep<Result> | undefined {
    const row = this.#db.get<{ record: string }>("SELECT record FROM steps WHERE id = ?", JSON.stringify([runId, id]));
    return row && JSON.parse(row.record);
  }

  countSteps(runId: string): number {
    return this.#db.get<{ steps: number }>("SELECT count(*) AS steps FROM steps WHERE run_id = ?", runId)?.steps ?? 0;
  }

  /** Each step's JSON, in order of position. Any may be large, so each is read only when it is asked for. */
  *stepTexts(runId: string, from = 0): Generator<string> {
    const sql = "SELECT position, record FROM steps WHERE run_id = ? AND position >= ? ORDER BY position LIMIT 1";
    const at = (position: number) => this.#db.get<{ position: number; record: string }>(sql, runId, position);
    for (let row = at(from); row; row = at(row.position + 1)) yield row.record;
  }

  /** Newest first, unless the query says otherwise. */
  list(query: PageQuery = {}): Page<StoredRun> {
    return readPage(this.#db, WITHOUT_CONTRACTS, {}, { newestFirst: true, ...query }, (row: Row) => this.#toRun(row));
  }

  /** Paused and interrupted runs have not ended: they can still be resumed. */
  endedBefore(time: number): string[] {
    return this.#db.all<{ id: string }>("SELECT id FROM runs WHERE record ->> 'endedAt' < ?", time).map(({ id }) => id);
  }

  eraseRun(runId: string): void {
    this.#content.release(`runs/${runId}`);
    this.#db.run("DELETE FROM runs WHERE id = ?", runId);
  }

  #toRun(row: Row): StoredRun {
    const run: StoredRun = JSON.parse(row.record);
    if (run.status === "running") Object.assign(run, this.state.standing(run.id));
    if (run.status !== "running" || this.#presence.isAlive(row.driver)) return run;
    // The driver may have finished the run, and then gone, since the row was read.
    const now = this.#db.get<Row>("SELECT seq, driver, record FROM runs WHERE id = ?", run.id);
    const changed = now && (now.record !== row.record || now.driver !== row.driver);
    return changed ? this.#toRun(now) : { ...run, status: "interrupted" };
  }
}

function noSuchRun(id: string): GloveboxError {
  return new GloveboxError("NOT_FOUND", `There is no run ${id}. See them all with: glovebox runs list`);
}
