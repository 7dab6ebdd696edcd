import { extname } from "node:path";
import mime from "mime";
import { GloveboxError } from "../../src/errors.ts";
import { KiB, type Limits, limitExceeded } from "../../src/limits.ts";
import {
  type ArtifactRecord,
  type ArtifactType,
  EVALUATION_RESULT_KIND,
  type Producer,
  type Visibility,
} from "../../src/values/artifact.ts";
import type { JsonObject } from "../../src/values/json.ts";
import type { Scope } from "../../src/values/scope.ts";
import type { Content } from "./content.ts";
import type { Database, Value } from "./database.ts";
import type { Events, SealedTable } from "./events.ts";
import type { Claim } from "./growth.ts";
import { type Part, RANDOM_ID, randomId } from "./part.ts";
import type { PrivateAccess } from "./private.ts";
import { siblingParents } from "./siblings.ts";
import { type ContentRef, STAGED_FILE } from "./staging.ts";
import { atOnce, type Steps } from "./turns.ts";
import { ARTIFACT_TRIGGERS, type Usage } from "./usage.ts";

const SCHEMA = `
  CREATE TABLE IF NOT EXISTS artifacts (
    seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, time INTEGER NOT NULL,
    scope TEXT NOT NULL, user_id TEXT NOT NULL, session_id TEXT NOT NULL, run_id TEXT NOT NULL,
    visibility TEXT NOT NULL, size INTEGER NOT NULL,
    record TEXT NOT NULL,     -- as its scope sees it
    all_parents TEXT NOT NULL -- with the private ones, and those of other scopes
  ) STRICT;
  CREATE INDEX IF NOT EXISTS artifacts_by_scope ON artifacts (scope, visibility);
  CREATE INDEX IF NOT EXISTS artifacts_by_user ON artifacts (user_id);
  CREATE INDEX IF NOT EXISTS artifacts_by_run ON artifacts (run_id);

  CREATE TABLE IF NOT EXISTS lineage (
    parent TEXT NOT NULL, child TEXT NOT NULL REFERENCES artifacts (id) ON DELETE CASCADE, PRIMARY KEY (parent, child)
  ) STRICT, WITHOUT ROWID;
  CREATE INDEX IF NOT EXISTS lineage_by_child ON lineage (child);
  CREATE TABLE IF NOT EXISTS artifact_pins (
    id TEXT NOT NULL REFERENCES artifacts (id) ON DELETE CASCADE, owner TEXT NOT NULL, PRIMARY KEY (id, owner)
  ) STRICT, WITHOUT ROWID;
  CREATE INDEX IF NOT EXISTS artifact_pins_by_owner ON artifact_pins (owner);`;

/** The most that is read for a listing in one turn of the event loop. */
const PAGE = { records: 500, bytes: 256 * KiB };

/** Few enough that what a step writes fits in the reserve of a full disk. */
const REMOVED_PER_STEP = 50;

const ADDED_WITHOUT_PAUSE = 10;

/** Ample for an artifact's rows, its names and its parents. */
const RECORD_BYTES = 64 * KiB;

const VISIBLE = "scope = ? AND visibility = 'research'";

export interface NewArtifact {
  name: string;
  /** Staged, or already stored. */
  content: ContentRef;
  type?: ArtifactType;
  kind?: string | null;
  mediaType?: string;
  visibility?: Visibility;
  metadata?: JsonObject;
  producer?: Producer | null;
  /** Ids that the scope can see. Any other is `ARTIFACT_NOT_FOUND`. */
  parents?: readonly string[];
  /** Ids of any scope or visibility, such as an evaluation's targets. Never take them from a caller or a plugin. */
  unscopedParents?: readonly string[];
  /** Others of the same `add`, by index or name. */
  siblingParents?: readonly (number | string)[];
}

/** An artifact, or other content that a plugin may be given, such as its own package. */
export type Readable = ContentRef & Partial<Pick<ArtifactRecord, "visibility">>;

export interface Outputs {
  shown: ArtifactRecord[];
  hidden: ArtifactRecord[];
}

export interface Room {
  bytes: number;
  artifacts: number;
}

/** The same for a private id, another scope's and a made-up one, so that nobody can probe for artifacts. */
export function artifactNotFound(): GloveboxError {
  return new GloveboxError(
    "ARTIFACT_NOT_FOUND",
    "There is no artifact with that id here. Check the id, and its scope.",
  );
}

export function tooLongToList(limits: Limits): GloveboxError {
  return limitExceeded(
    "This scope's artifacts have too much metadata to list, so read them by id",
    limits,
    "listBytes",
  );
}

/** A draft's record, with no parents. Its content can be read through it, also while that is only staged. */
export function recordOf(id: string, draft: NewArtifact): ArtifactRecord {
  const { sha256, size, [STAGED_FILE]: file } = draft.content;
  return {
    id,
    name: draft.name,
    type: draft.type ?? "other",
    kind: draft.kind ?? null,
    mediaType: draft.mediaType ?? mime.getType(extname(draft.name)) ?? "application/octet-stream",
    visibility: draft.visibility ?? "research",
    sha256,
    size,
    ...(file && { [STAGED_FILE]: file }),
    metadata: draft.metadata ?? {},
    parents: [],
    producer: draft.producer ?? null,
  };
}

/** Artifacts as a scope sees them. Nothing here reads a private one, or another scope's. */
export class Artifacts implements Part {
  readonly #db: Database;
  readonly #content: Content;
  readonly #sealed: SealedTable;
  readonly #usage: Usage;
  readonly #limits: Limits;

  constructor(db: Database, content: Content, events: Events, usage: Usage, limits: Limits) {
    db.exec(SCHEMA + ARTIFACT_TRIGGERS);
    this.#usage = usage;
    this.#db = db;
    this.#content = content;
    this.#sealed = events.sealedTable("artifacts");
    this.#limits = limits;
  }

  /** Stores all or none. Returns a record for each, in order, with only the parents that the scope can see. */
  add(drafts: readonly NewArtifact[], scope: Scope): ArtifactRecord[] {
    return drafts.length === 0 ? [] : this.#db.transaction(() => atOnce(this.addInSteps(drafts, scope)));
  }

  /** Stores one, in a write of its own. */
  put(draft: NewArtifact, scope: Scope): Promise<ArtifactRecord> {
    return this.withRoom([draft], scope, () => this.#db.write(() => this.add([draft], scope)[0] as ArtifactRecord));
  }

  /** Runs the `write` that adds them, once no other write under way could use the same part of `userBytes`. */
  withRoom<T>(
    drafts: readonly NewArtifact[],
    scope: Scope,
    write: () => Promise<T>,
    patience?: Pick<Claim, "signal" | "deadline">,
  ): Promise<T> {
    const each = this.#limits.metadataBytes + RECORD_BYTES;
    const bytes = drafts.filter(isResearch).reduce((sum, { content }) => sum + content.size + each, 0);
    return this.#usage.growth.during(scope, { bytes, ...patience }, write);
  }

  /** As `add`, for `store.writeInSteps`. If it throws, so must that write. */
  *addInSteps(drafts: readonly NewArtifact[], scope: Scope): Steps<ArtifactRecord[]> {
    const links = siblingParents(drafts);
    const batch = drafts.map((draft) => ({ id: randomId(), draft }));
    const counted = drafts.filter(isResearch).length;
    if (counted > this.room(scope).artifacts) {
      throw limitExceeded("This scope would have too many artifacts", this.#limits, "scopeArtifacts");
    }
    const records: ArtifactRecord[] = [];
    for (const [index, { id, draft }] of batch.entries()) {
      // A pause keeps the lock while the application's code runs, so an ordinary result has none.
      if (index >= ADDED_WITHOUT_PAUSE) yield;
      // Each parent's id, and whether the scope can see it.
      const parents = new Map<string, boolean>();
      for (const sibling of (links[index] ?? []).flatMap((link) => batch[link] ?? [])) {
        parents.set(sibling.id, isResearch(sibling.draft));
      }
      for (const parent of draft.parents ?? []) {
        if (!this.#isVisible(parent, scope)) throw artifactNotFound();
        parents.set(parent, true);
      }
      for (const parent of draft.unscopedParents ?? []) {
        if (!this.#db.get("SELECT 1 FROM artifacts WHERE id = ?", parent)) throw artifactNotFound();
        parents.set(parent, this.#isVisible(parent, scope));
      }
      records.push(this.#insert(id, draft, parents, scope));
    }
    if (counted > 0) this.#requireWithinQuotas(scope);
    return records;
  }

  /** Stores what a call made. Gives the records that its caller may see, and apart from them the private ones. */
  *addOutputsInSteps(
    drafts: readonly NewArtifact[],
    scope: Scope,
    privateNames: readonly string[] = [],
  ): Steps<Outputs> {
    const marked = drafts.map((draft) =>
      privateNames.includes(draft.name) ? ({ ...draft, visibility: "evaluator_private" } as const) : draft,
    );
    const stored = yield* this.addInSteps(marked, scope);
    return { shown: stored.filter(isResearch), hidden: stored.filter((record) => !isResearch(record)) };
  }

  get(id: string, scope: Scope): ArtifactRecord {
    const sql = `SELECT record FROM artifacts WHERE id = ? AND ${VISIBLE}`;
    const row = isId(id) && this.#db.get<{ record: string }>(sql, id, scope.key);
    if (!row) throw artifactNotFound();
    return JSON.parse(row.record);
  }

  /** Its content for a plugin, as `Content.stream` gives it. Without `access`, a private one does not exist. */
  stream(record: Readable, access?: PrivateAccess, kept?: number): AsyncGenerator<Uint8Array, void> {
    if (!isResearch(record) && !access) throw artifactNotFound();
    return this.#content.stream(record, kept);
  }

  /** The records as JSON arrays, oldest first. It refuses too long a list at once, and reads each page on demand. */
  pages(scope: Scope, hidesScores = () => false): Iterable<string> {
    if (this.#usage.ofScope(scope).recordBytes > this.#limits.listBytes) throw tooLongToList(this.#limits);
    return this.#pages(scope, hidesScores);
  }

  *#pages({ key }: Scope, hidesScores: () => boolean): Generator<string> {
    const rest = `FROM artifacts WHERE ${VISIBLE} AND seq > ?`;
    // SQLite knows a text's length without reading it.
    const ends = `SELECT max(seq) AS last FROM (
      SELECT seq, sum(bytes) OVER (ORDER BY seq) - bytes AS before
      FROM (SELECT seq, octet_length(record) AS bytes ${rest} ORDER BY seq LIMIT ${PAGE.records})
    ) WHERE before < ${PAGE.bytes}`;
    const read = `SELECT record, instr(record, '"kind":"${EVALUATION_RESULT_KIND}"') AS mayBeScore
      ${rest} AND seq <= ? ORDER BY seq`;
    for (let after = 0; ; ) {
      const last = this.#db.get<{ last: number | null }>(ends, key, after)?.last;
      if (!last) return;
      const rows = this.#db.all<{ record: string; mayBeScore: number }>(read, key, after, last);
      const isHiding = rows.some(({ mayBeScore }) => mayBeScore) && hidesScores();
      const shown = isHiding ? rows.filter(({ record }) => JSON.parse(record).kind !== EVALUATION_RESULT_KIND) : rows;
      yield `[${shown.map(({ record }) => record).join()}]`;
      after = last;
    }
  }

  /** What is left of the scope's quotas. */
  room(scope: Scope): Room {
    const used = this.#usage.ofScope(scope);
    return {
      bytes: Math.max(0, this.#limits.scopeBytes - used.bytes),
      artifacts: Math.max(0, this.#limits.scopeArtifacts - used.artifacts),
    };
  }

  /** Keeps an artifact from being pruned for its age, until `unpin(owner)`. It still goes with its user or its run. */
  pin(id: string, owner: string): void {
    this.#db.run("INSERT OR IGNORE INTO artifact_pins SELECT id, ? FROM artifacts WHERE id = ?", owner, id);
  }

  unpin(owner: string): void {
    this.#db.run("DELETE FROM artifact_pins WHERE owner = ?", owner);
  }

  /** Without its reference, an artifact's content would go unchecked, and then be collected. */
  problems(): string[] {
    const sql = `SELECT id FROM artifacts WHERE NOT EXISTS (
      SELECT 1 FROM content_refs WHERE owner = 'artifacts/' || id AND sha256 = record ->> 'sha256')`;
    return this.#db.all<{ id: string }>(sql).map(({ id }) => `artifacts/${id} has lost the reference to its content.`);
  }

  forget(userId: string): void {
    this.#remove("user_id = ?", userId);
  }

  eraseRun(runId: string): void {
    this.#remove("run_id = ?", runId);
  }

  /** Does ahead, in steps, the bulk of `forget` or `eraseRun`. */
  *removeInSteps(column: "user_id" | "run_id", value: string): Generator<{ artifacts: number }> {
    const some = `seq IN (SELECT seq FROM artifacts WHERE ${column} = ? LIMIT ${REMOVED_PER_STEP})`;
    for (let rows = this.#remove(some, value); rows.length > 0; rows = this.#remove(some, value)) {
      yield { artifacts: rows.length };
    }
  }

  /**
   * Old artifacts outside runs, but for the pinned, and for ancestors of those that stay. Only one with no child is
   * removed, so what others store between two steps keeps its ancestors too.
   */
  *pruneInSteps(before: number): Generator<{ artifacts: number }> {
    const page = "SELECT seq, id, time FROM artifacts WHERE seq < ? ORDER BY seq DESC LIMIT 500";
    // The plus keeps SQLite from going through the index of runs.
    const unneeded = `id IN (SELECT value FROM json_each(?)) AND +run_id = '' AND time < ?
      AND NOT EXISTS (SELECT 1 FROM artifact_pins WHERE artifact_pins.id = artifacts.id)
      AND NOT EXISTS (SELECT 1 FROM lineage WHERE parent = artifacts.id)`;
    for (let last: number | undefined = Number.MAX_SAFE_INTEGER; last !== undefined; ) {
      const rows: { seq: number; id: string; time: number }[] = this.#db.all(page, last);
      last = rows.at(-1)?.seq;
      const left = rows.flatMap(({ id, time }) => (time < before ? [id] : [])).reverse();
      do {
        const removed = this.#remove(unneeded, JSON.stringify(left.splice(-REMOVED_PER_STEP)), before);
        for (const parent of new Set<string>(removed.flatMap(({ parents }) => JSON.parse(parents)))) left.push(parent);
        yield { artifacts: removed.length };
      } while (left.length > 0);
    }
  }

  #isVisible(id: string, scope: Scope): boolean {
    return isId(id) && !!this.#db.get(`SELECT 1 FROM artifacts WHERE id = ? AND ${VISIBLE}`, id, scope.key);
  }

  /** The triggers have counted the new rows by now, and a refusal rolls them back. */
  #requireWithinQuotas(scope: Scope): void {
    if (this.#usage.ofScope(scope).bytes > this.#limits.scopeBytes) {
      throw limitExceeded("This scope's artifacts would take too much space", this.#limits, "scopeBytes");
    }
    this.#usage.requireRoom(scope, 0);
  }

  #insert(id: string, draft: NewArtifact, parents: Map<string, boolean>, scope: Scope): ArtifactRecord {
    const allParents = [...parents.keys()];
    const content = this.#content.keep(draft.content, `artifacts/${id}`);
    const record = { ...recordOf(id, { ...draft, content }), parents: allParents.filter((each) => parents.get(each)) };
    const { name, kind, visibility, sha256, size } = record;
    const { key, userId, sessionId, runId } = scope;
    this.#db.run(
      "INSERT INTO artifacts VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
      ...[id, Date.now(), key, userId, sessionId, runId, visibility, size],
      ...[JSON.stringify(record), JSON.stringify(allParents)],
    );
    for (const parent of allParents) this.#db.run("INSERT INTO lineage VALUES (?, ?)", parent, id);
    const data = { id, name, kind, visibility, sha256, size };
    this.#sealed.seal(id, { type: "artifact.added", userId, runId, pluginId: record.producer?.plugin, data });
    return record;
  }

  #remove(condition: string, ...values: Value[]): { parents: string }[] {
    const sql = `DELETE FROM artifacts WHERE ${condition} RETURNING id, all_parents AS parents`;
    const rows = this.#db.all<{ id: string; parents: string }>(sql, ...values);
    for (const { id } of rows) this.#content.release(`artifacts/${id}`);
    this.#sealed.erase(rows.map(({ id }) => id));
    return rows;
  }
}

function isResearch({ visibility = "research" }: Pick<NewArtifact, "visibility">): boolean {
  return visibility === "research";
}

function isId(id: unknown): boolean {
  return typeof id === "string" && RANDOM_ID.test(id);
}
