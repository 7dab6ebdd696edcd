import { chmodSync, mkdirSync, statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { GloveboxError } from "../../src/errors.ts";
import { DEFAULT_LIMITS, type Limits } from "../../src/limits.ts";
import { scopeOf } from "../../src/values/scope.ts";
import { Artifacts } from "./artifacts.ts";
import { Attempts } from "./attempts.ts";
import { CallLog } from "./call-log.ts";
import { ClosedFiles } from "./closed-files.ts";
import { Content, syncFolder } from "./content.ts";
import { Database, type WriteOptions } from "./database.ts";
import { Decisions } from "./decisions.ts";
import { Evaluations } from "./evaluations.ts";
import { Events } from "./events.ts";
import { storeFailed } from "./failure.ts";
import { Inspect } from "./inspect.ts";
import { Installs } from "./installs.ts";
import { LateEvents } from "./late-events.ts";
import { FORMAT, formatOf, migrate } from "./migrations.ts";
import type { Part } from "./part.ts";
import { PassingStores } from "./passing-stores.ts";
import { Presence } from "./presence.ts";
import { Revision } from "./revision.ts";
import { Revocations } from "./revocations.ts";
import { Runs } from "./runs.ts";

/** One data folder. Several processes may have it open at once. See docs/store.md. */
export class Store {
  readonly dataDir: string;
  readonly content: Content;
  readonly events: Events;
  readonly lateEvents: LateEvents;
  readonly artifacts: Artifacts;
  readonly evaluations: Evaluations;
  readonly attempts: Attempts;
  readonly runs: Runs;
  readonly revision: Revision;
  readonly revocations: Revocations;
  readonly decisions: Decisions;
  readonly installs: Installs;
  readonly callLog: CallLog;
  readonly closedFiles: ClosedFiles;
  readonly passingStores: PassingStores;
  readonly inspect: Inspect;
  readonly #db: Database;
  readonly #presence: Presence;
  readonly #parts: Part[];

  static async open(dataDir: string, limits: Limits = DEFAULT_LIMITS): Promise<Store> {
    const dir = resolve(dataDir);
    let opened: Database | undefined;
    try {
      for (const folder of [dir, join(dir, "content"), join(dir, "tmp")]) makePrivateFolder(folder);
      const db = await Database.open(join(dir, "store.db"));
      opened = db;
      const create = () => {
        migrate(db);
        return new Store(dir, db, limits);
      };
      const store = formatOf(db) === FORMAT ? new Store(dir, db, limits) : await db.write(create);
      await store.#presence.sweep(() => store.content.collect());
      return store;
    } catch (error) {
      opened?.close();
      const { message } = storeFailed(error);
      throw new GloveboxError("STORE_FAILED", `Cannot open the data folder ${dir}. ${message}`, { cause: error });
    }
  }

  private constructor(dir: string, db: Database, limits: Limits) {
    this.dataDir = dir;
    this.#db = db;
    this.#presence = new Presence(join(dir, "tmp"));
    this.content = new Content(db, join(dir, "content"), this.#presence, limits);
    this.events = new Events(db);
    this.lateEvents = new LateEvents(db, this.events);
    this.artifacts = new Artifacts(db, this.content, this.events, limits);
    this.evaluations = new Evaluations(db, this.content, this.artifacts, this.events);
    this.attempts = new Attempts(db, this.evaluations, this.artifacts, this.events, this.#presence);
    this.runs = new Runs(db, this.content, this.events, this.#presence);
    this.revision = new Revision(db, this.events);
    this.revocations = new Revocations(db, this.revision);
    this.decisions = new Decisions(db, this.content, this.revision, this.revocations);
    this.installs = new Installs(db, this.content, this.decisions, this.revision);
    this.callLog = new CallLog(db, limits);
    this.closedFiles = new ClosedFiles(db);
    this.passingStores = new PassingStores(db, this.#presence);
    this.inspect = new Inspect(db);
    // Events come last, since the others may append some as they erase.
    this.#parts = [
      this.content,
      this.attempts,
      this.artifacts,
      this.evaluations,
      this.runs,
      this.decisions,
      this.revocations,
      this.callLog,
      this.events,
    ];
  }

  /**
   * The one way to change the store. All of `work` is stored durably, or none of it, and it cannot be async. While
   * another process holds the write lock, this waits its turn, and the event loop goes on.
   */
  write<T>(work: () => T, options?: WriteOptions): Promise<T> {
    return this.#db.write(work, options);
  }

  /** As `write`, for code that cannot wait. If it would have to, it does nothing, and gives `undefined`. */
  tryWrite<T>(work: () => T): { value: T } | undefined {
    return this.#db.tryWrite(work);
  }

  /** A part of a `write` that rolls back alone. */
  transaction<T>(work: () => T): T {
    return this.#db.transaction(work);
  }

  /** Checks the database, every content hash, the chain, and that rows still agree with their events. */
  async verify(): Promise<{ ok: boolean; problems: string[] }> {
    const problems: string[] = [];
    for (const part of [this.#db, ...this.#parts]) {
      try {
        for await (const problem of part.problems?.() ?? []) problems.push(problem);
      } catch (error) {
        if (!this.#db.isOpen) throw error;
        problems.push(storeFailed(error).message);
      }
    }
    return { ok: problems.length === 0, problems };
  }

  /** Erases a user. It rewrites the database, so it takes time in proportion to that. If it fails, call it again. */
  async forget(userId: string): Promise<void> {
    // An empty or missing id would name the operator's own data.
    const user = scopeOf({ userId: userId ?? "" }).userId;
    await this.#flush();
    await this.#erase(() => {
      for (const part of this.#parts) part.forget?.(user);
    });
  }

  /** Erases the runs that ended, and the artifacts and calls that were made, more than `olderThanMs` ago. */
  async prune(olderThanMs: number): Promise<{ runs: number; artifacts: number; bytes: number }> {
    if (!Number.isFinite(olderThanMs) || olderThanMs < 0) {
      throw new GloveboxError("INVALID_INPUT", "The age to prune must be a number of milliseconds, 0 or more.");
    }
    const before = Date.now() - olderThanMs;
    await this.#flush();
    return this.#erase(() => {
      const had = this.inspect.totals();
      const runs = this.runs.endedBefore(before);
      for (const runId of runs) for (const part of this.#parts) part.eraseRun?.(runId);
      for (const part of this.#parts) part.prune?.(before);
      const left = this.inspect.totals();
      return { runs: runs.length, artifacts: had.artifacts - left.artifacts, bytes: had.bytes - left.bytes };
    });
  }

  async close(): Promise<void> {
    if (!this.#db.isOpen) return;
    await this.#flush();
    this.#db.close();
    this.#presence.close(this.content.hasDoubts);
  }

  async #flush(): Promise<void> {
    await Promise.all([this.lateEvents.flush(), this.callLog.drain()]);
  }

  async #erase<T>(work: () => T): Promise<T> {
    const result = await this.#db.write(work);
    await this.content.collect();
    await this.#presence.sweep(async () => {});
    await this.#db.scrub();
    return result;
  }
}

function makePrivateFolder(dir: string): void {
  if (mkdirSync(dir, { recursive: true, mode: 0o700 })) syncFolder(dirname(dir));
  const { mode } = statSync(dir);
  // The sticky bit marks a folder such as /tmp, which closing would take away from everyone else.
  if (mode & 0o1000) throw new GloveboxError("STORE_FAILED", "All users share it. Choose a folder of its own.");
  if (mode & 0o077) chmodSync(dir, 0o700);
}
