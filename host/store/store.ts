import { chmodSync, mkdirSync, statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { GloveboxError, messageOf } from "../../src/errors.ts";
import { DEFAULT_LIMITS, type Limits } from "../../src/limits.ts";
import { scopeOf } from "../../src/values/scope.ts";
import { ActiveUsers, makeUserFolders } from "./active-users.ts";
import { Artifacts } from "./artifacts.ts";
import { Attempts } from "./attempts.ts";
import { CallLog } from "./call-log.ts";
import { ClosedFiles } from "./closed-files.ts";
import { Content, syncFolder } from "./content.ts";
import { Database, type WriteOptions } from "./database.ts";
import { Decisions } from "./decisions.ts";
import { type Erased, Eraser } from "./erasing.ts";
import { Evaluations } from "./evaluations.ts";
import { Events } from "./events.ts";
import { storeFailed } from "./failure.ts";
import { Inspect } from "./inspect.ts";
import { Installs } from "./installs.ts";
import { LateEvents } from "./late-events.ts";
import { type Job, Maintenance, type Order, type Place } from "./maintenance.ts";
import { Marks } from "./marks.ts";
import { FORMAT, formatOf, migrate } from "./migrations.ts";
import { OwnKeys } from "./own-keys.ts";
import type { Part } from "./part.ts";
import { PassingStores } from "./passing-stores.ts";
import { Presence } from "./presence.ts";
import { Revision } from "./revision.ts";
import { Revocations } from "./revocations.ts";
import { Runs } from "./runs.ts";
import { Scores } from "./scores.ts";
import { scrub } from "./scrub.ts";
import { type Cipher, readKey, SecretKey, tenantCipher } from "./secret-key.ts";
import type { Tenancy } from "./tenancy.ts";
import { TenantLog } from "./tenant-log.ts";
import { TenantUsage } from "./tenant-usage.ts";
import { Tenants, tenantFolder } from "./tenants.ts";
import { Tokens } from "./tokens.ts";
import type { Steps } from "./turns.ts";
import { Usage } from "./usage.ts";

/** A store that is damaged throughout would otherwise give a list as large as itself. */
const MAX_PROBLEMS = 1000;

type Under = Tenancy & { root: Store };

/** One data folder. Several processes may have it open at once. See docs/store.md. */
export class Store {
  readonly dataDir: string;
  /** Set if this is a tenant's store. */
  readonly tenant: Tenancy | undefined;
  /** The operator's store, which may be this one. */
  readonly root: Store;
  readonly tenants: Tenants;
  readonly tenantLog: TenantLog;
  /** Only a tenant's use is counted. */
  readonly tenantUsage: TenantUsage | undefined;
  readonly content: Content;
  readonly events: Events;
  readonly lateEvents: LateEvents;
  readonly usage: Usage;
  readonly artifacts: Artifacts;
  readonly evaluations: Evaluations;
  readonly attempts: Attempts;
  readonly runs: Runs;
  readonly scores: Scores;
  readonly revision: Revision;
  readonly revocations: Revocations;
  readonly decisions: Decisions;
  readonly marks: Marks;
  readonly installs: Installs;
  readonly callLog: CallLog;
  readonly closedFiles: ClosedFiles;
  readonly ownKeys: OwnKeys;
  readonly cipher: Cipher;
  readonly passingStores: PassingStores;
  readonly inspect: Inspect;
  readonly activeUsers: ActiveUsers;
  /** Erases what a user has outside the database. The services set it. */
  eraseFiles: (userId: string) => Promise<unknown> = async () => {};
  readonly #tokens: Tokens | undefined;
  readonly #db: Database;
  readonly #maintenance: Maintenance;
  readonly presence: Presence;
  readonly #secretKey: SecretKey;
  readonly #parts: Part[];
  readonly #limits: Limits;
  #sweeping: Promise<void> | undefined;

  static open(dataDir: string, limits: Limits = DEFAULT_LIMITS): Promise<Store> {
    return Store.#open({ dataDir: resolve(dataDir), rootDir: resolve(dataDir), limits }, false);
  }

  /** What the maintenance process does. It leaves the database open, as its exit does no harm and needs no lock. */
  static async maintain({ job, ...place }: Order): Promise<unknown> {
    const store = await Store.#open(place, true);
    const eraser = new Eraser(store.#db, store, store.#parts);
    try {
      if (job.kind === "forget") return await eraser.forget(job.userId);
      if (job.kind === "prune") return await eraser.prune(job.before);
      if (job.kind === "scrub") return await scrub(store.#db);
      return job.kind === "verify" ? await store.#findProblems() : undefined;
    } finally {
      store.presence.close(store.content.hasDoubts);
    }
  }

  static async #open(place: Place, isMaintainer: boolean, tenant?: Under): Promise<Store> {
    const { dataDir: dir } = place;
    let opened: Database | undefined;
    try {
      const db = await Database.open(...makeFolders(place));
      opened = db;
      const format = formatOf(db);
      const isOld = format > 0 && format < FORMAT;
      if (isOld && !isMaintainer) await new Maintenance(place).run({ kind: "migrate" });
      const create = () => Store.#create(place, db, tenant);
      // Another process may be migrating it, which takes as long as the folder is large.
      const deadline = isOld ? Number.POSITIVE_INFINITY : undefined;
      const store = formatOf(db) === FORMAT ? new Store(place, db, tenant) : await db.write(create, { deadline });
      await store.#sweep();
      if (isMaintainer) db.log.onLong = undefined;
      else if (!tenant && store.#secretKey.isNew) await store.rotateKey(undefined);
      return store;
    } catch (error) {
      await opened?.close();
      throw isMaintainer ? error : cannotOpen(tenant ? "the tenant's store" : `the data folder ${dir}`, error);
    }
  }

  static #create(place: Place, db: Database, tenant: Under | undefined): Store {
    migrate(db, place.dataDir);
    return new Store(place, db, tenant);
  }

  private constructor(place: Place, db: Database, tenant: Under | undefined) {
    const { dataDir: dir, limits } = place;
    this.dataDir = dir;
    this.tenant = tenant;
    this.root = tenant?.root ?? this;
    this.#db = db;
    this.#limits = limits;
    this.#secretKey = new SecretKey(db);
    const cipher = tenant ? tenantCipher(tenant.id, tenant.root.ownKeys) : this.#secretKey;
    this.cipher = cipher;
    this.presence = new Presence(join(dir, "tmp"));
    this.content = new Content(db, join(dir, "content"), this.presence, limits);
    this.events = new Events(db);
    this.lateEvents = new LateEvents(db, this.events);
    this.usage = new Usage(db, limits);
    this.artifacts = new Artifacts(db, this.content, this.events, this.usage, limits);
    this.evaluations = new Evaluations(db, this.content, this.artifacts, this.events);
    this.attempts = new Attempts(db, this.evaluations, this.artifacts, this.events, this.presence);
    this.runs = new Runs(db, this.content, this.events, this.presence);
    this.scores = new Scores(db);
    this.revision = new Revision(db, this.events);
    this.revocations = new Revocations(db, this.revision);
    this.decisions = new Decisions(db, this.content, this.revision, this.revocations, cipher);
    this.marks = new Marks(db, this.revision, tenant);
    this.tenants = new Tenants(db, this.revision);
    if (place.dataDir === place.rootDir) this.#tokens = new Tokens(db, this.events, this.revision);
    this.installs = new Installs(db, this.content, this.revision);
    this.callLog = new CallLog(db, limits);
    this.tenantLog = new TenantLog(db);
    if (tenant) {
      this.usage.countFor(tenant);
      tenant.bill = (pluginId, cpuMs) => this.tenantUsage?.add(pluginId, "cpuMs", cpuMs);
    }
    this.tenantUsage = tenant && new TenantUsage(db, tenant, () => this.usage.requireTenantRoom());
    this.closedFiles = new ClosedFiles(db, this.revision);
    this.ownKeys = new OwnKeys(db, cipher);
    this.passingStores = new PassingStores(db, this.presence);
    this.inspect = new Inspect(db);
    this.activeUsers = new ActiveUsers(
      join(dir, "users"),
      this.presence,
      this.usage,
      () => this.#flush(),
      (userId) => this.#eraseUser(userId),
    );
    for (const part of [this.events, this.usage, this.tenantLog]) {
      part.isForgotten = (userId) => this.activeUsers.isOvertaken(userId);
    }
    this.#maintenance = new Maintenance(place);
    db.log.onLong = () => this.root.#maintenance.checkpoint(place);
    // Events come late, since the others may append some as they erase.
    this.#parts = [
      this.content,
      this.attempts,
      this.artifacts,
      this.evaluations,
      this.runs,
      this.scores,
      this.decisions,
      this.revocations,
      this.marks,
      this.callLog,
      this.tenantLog,
      this.events,
      this.usage,
    ];
  }

  /** They are all in the operator's store. */
  get tokens(): Tokens {
    return this.root.#tokens as Tokens;
  }

  /** It waits for locks, and migrates the store. */
  openTenant(id: string): Promise<Store> {
    return Store.#open(this.#placeOf(id), false, this.#tenancyOf(id));
  }

  /** As `openTenant`, but it gives `undefined` where that would have to wait. */
  tryOpenTenant(id: string): Store | undefined {
    const [place, tenant] = [this.#placeOf(id), this.#tenancyOf(id)];
    let db: Database | undefined;
    let store: Store | undefined;
    try {
      const opened = Database.tryOpen(...makeFolders(place))?.value;
      if (!opened) return undefined;
      db = opened;
      const format = formatOf(db);
      if (format === FORMAT) store = new Store(place, db, tenant);
      else if (format === 0) store = db.tryWrite(() => Store.#create(place, opened, tenant))?.value;
      // What it fails to sweep stays for the next to open the store.
      if (store) store.#sweeping = store.#sweep().catch(() => {});
      return store;
    } catch (error) {
      throw cannotOpen("the tenant's store", error);
    } finally {
      if (!store) void db?.close();
    }
  }

  /** Follows which tenants each process has open, as `activeUsers` does for users. */
  watchTenants(dir: string, erase: (id: string) => Promise<void>): ActiveUsers {
    makePrivateFolder(dir);
    makeUserFolders(dir);
    return new ActiveUsers(
      dir,
      this.presence,
      { hasUnwritten: () => false, dropUnwritten() {} },
      async () => {},
      erase,
    );
  }

  /**
   * The one way to change the store. All of `work` is stored durably, or none of it, and it cannot be async. While
   * another process holds the write lock, this waits its turn, and the event loop goes on.
   */
  write<T>(work: () => T, options?: WriteOptions): Promise<T> {
    return this.#db.write(work, options);
  }

  /** As `write`, for work that may be long. At its `yield`s the event loop goes on, and sees none of it yet. */
  writeInSteps<T>(work: () => Steps<T>, options?: WriteOptions): Promise<T> {
    return this.#db.writeInSteps(work(), options);
  }

  /** As `write`, for code that cannot wait, not even for the disk. If the lock is taken, it gives `undefined`. */
  tryWrite<T>(work: () => T): { value: T } | undefined {
    return this.#db.tryWrite(work);
  }

  /** A part of a `write` that rolls back alone. */
  transaction<T>(work: () => T): T {
    return this.#db.transaction(work);
  }

  /** Closes these real paths to every plugin, of the operator and of every tenant. */
  closeFiles(paths: string[]): Promise<void> {
    return this.root.write(() => this.root.closedFiles.add(paths));
  }

  /** Checks the database, every content hash, the chain, and that rows still agree with their events. */
  async verify(): Promise<{ ok: boolean; problems: string[] }> {
    this.#db.checkUsable();
    const problems = await this.#maintenance.run<string[]>({ kind: "verify" });
    return { ok: problems.length === 0, problems };
  }

  /** Ends a user's calls in every process, and erases the user. If it fails, call it again. */
  async forget(id: string): Promise<void> {
    // An empty or missing id would name the operator's own data.
    const { userId } = scopeOf({ userId: id ?? "" });
    this.#db.checkUsable();
    await this.activeUsers.without(userId, () => this.#eraseUser(userId));
  }

  /** Erases the runs that ended, and the artifacts and calls that were made, more than `olderThanMs` ago. */
  async prune(olderThanMs: number): Promise<Erased> {
    if (!Number.isFinite(olderThanMs) || olderThanMs < 0) {
      throw new GloveboxError("INVALID_INPUT", "The age to prune must be a number of milliseconds, 0 or more.");
    }
    return this.#erase({ kind: "prune", before: Date.now() - olderThanMs });
  }

  /** Encrypts every secret with this process's key, and leaves no trace of how they were stored before. */
  async rotateKey(oldKey: string | undefined, isOldLost = false): Promise<void> {
    const old = isOldLost ? "lost" : readKey(oldKey, "The old key");
    await this.write(() => {
      const rewrite = this.#secretKey.takeOver(old);
      if (!rewrite) return;
      this.decisions.rewriteSecrets(rewrite);
      this.ownKeys.rewrite(rewrite);
      this.revision.changed({ type: "secret_key.set", data: { isOldLost } });
    });
    await this.scrub();
  }

  /** Erases those of a tenant's secrets and keys that were encrypted under a key which the operator has lost. */
  async dropLostSecrets(): Promise<void> {
    const { unlessLost } = this.cipher;
    if (!unlessLost) return;
    await this.write(() => {
      this.decisions.rewriteSecrets(unlessLost);
      this.ownKeys.rewrite(unlessLost);
    });
  }

  /** Overwrites what deleted rows have left on the disk. */
  async scrub(): Promise<void> {
    await this.#erase({ kind: "scrub" });
  }

  async close(): Promise<void> {
    if (!this.#db.isOpen) return;
    await Promise.all([this.activeUsers.eraseOvertaken(), this.#sweeping]);
    const counted = this.tenantUsage?.flush().catch((error) => {
      process.emitWarning(`A tenant's last usage could not be stored: ${messageOf(error)}`, "GloveboxWarning");
    });
    await Promise.all([this.#maintenance.close(), this.#flush(), this.content.removing, counted]);
    const closing = this.#db.close();
    this.activeUsers.close();
    this.presence.close(this.content.hasDoubts);
    await closing;
  }

  #placeOf(id: string): Place {
    return { dataDir: tenantFolder(this.dataDir, id), rootDir: this.dataDir, limits: this.#limits };
  }

  #tenancyOf(id: string): Under {
    return { id, root: this, settings: this.tenants.follow(id), bill() {} };
  }

  #sweep(): Promise<void> {
    return this.presence.sweep((left) => this.content.recover(left));
  }

  async #flush(): Promise<void> {
    await Promise.all([this.lateEvents.flush(), this.callLog.drain(), this.usage.flush(), this.tenantLog.flush()]);
  }

  async #eraseUser(userId: string): Promise<void> {
    // The files go first, which makes room on a full disk.
    await this.eraseFiles(userId);
    await this.#erase({ kind: "forget", userId });
  }

  async #erase<T>(job: Job): Promise<T> {
    this.#db.checkUsable();
    await this.#flush();
    await this.content.settle();
    const result = await this.#maintenance.run<T>(job);
    // Another connection has changed the decisions.
    if (this.#db.isOpen) this.revision.current();
    return result;
  }

  async #findProblems(): Promise<string[]> {
    const problems: string[] = [];
    let count = 0;
    const note = (problem: string) => count++ < MAX_PROBLEMS && problems.push(problem);
    for (const part of [this.#db, ...this.#parts]) {
      try {
        for await (const problem of part.problems?.() ?? []) note(problem);
      } catch (error) {
        note(storeFailed(error).message);
      }
    }
    return count > MAX_PROBLEMS ? [...problems, `There are ${count - MAX_PROBLEMS} more problems.`] : problems;
  }
}

/** Gives the database's file, and that of the database whose reserve it uses. */
function makeFolders({ dataDir, rootDir }: Place): [string, string] {
  for (const folder of [dataDir, join(dataDir, "content"), join(dataDir, "tmp")]) makePrivateFolder(folder);
  makeUserFolders(join(dataDir, "users"));
  return [join(dataDir, "store.db"), join(rootDir, "store.db")];
}

function cannotOpen(what: string, cause: unknown): GloveboxError {
  return new GloveboxError("STORE_FAILED", `Cannot open ${what}. ${storeFailed(cause).message}`, { cause });
}

function makePrivateFolder(dir: string): void {
  if (mkdirSync(dir, { recursive: true, mode: 0o700 })) syncFolder(dirname(dir));
  const { mode } = statSync(dir);
  // The sticky bit marks a folder such as /tmp, which closing would take away from everyone else.
  if (mode & 0o1000) throw new GloveboxError("STORE_FAILED", "All users share it. Choose a folder of its own.");
  if (mode & 0o077) chmodSync(dir, 0o700);
}
